import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
from pdbench.config import load_config
from pdbench.data import read_book
from pdbench.study.draft.drafting import draft_config
from pdbench.support.errors import InputError
from pdbench.training.splits import make_folds


@pytest.fixture
def extract(tmp_path):
    random, n = np.random.default_rng(0), 3_000
    pds = random.beta(2, 12, n)
    bad = random.random(n) < pds
    frame = pd.DataFrame(
        {
            "Loan No": [f"L{number}" for number in range(n)],
            "CustomerID": random.integers(0, 2_000, n),
            "month": random.choice([100 * year + month for year in range(2016, 2022) for month in range(1, 13)], n),
            "prior_default": random.integers(0, 2, n),
            "status": np.where(bad, "Written off", random.choice(["Repaid", "Current"], n, p=[0.9, 0.1])),
            "bureau: score #1": np.where(random.random(n) < 0.05, -9, (800 - 900 * pds).round().clip(1)),
            "région": random.choice(["NA", "NO", "<b>x</b>"], n),
            "null": random.normal(size=n),
            "comment": [f"called on day {number}" for number in random.integers(0, 10**6, n)],
            "recovered": bad * random.random(n),
            "income": random.choice(["unknown", *map(str, range(100))], n),
            "pd_old": pds * 100,
            "pd_survival": 1 - pds,
        }
    )
    frame.to_csv(path := tmp_path / "extract.csv", index=False)
    return path


def drafted(path, folder, **options):
    (config := folder / "study.yaml").write_text(draft_config(path, config, **options), encoding="utf-8")
    return config


def test_a_draft_gives_each_column_its_role_and_says_why_others_are_left_out(extract, tmp_path):
    path = drafted(extract, tmp_path, exclude=["Current"])
    config, text = load_config(path), path.read_text(encoding="utf-8")
    data = config.data
    assert (data.path, data.id, data.obligor, data.date) == ("extract.csv", "Loan No", "CustomerID", "month")
    assert (data.target.bad, data.target.good, data.target.exclude) == (["Written off"], ["Repaid"], ["Current"])
    assert data.features == ["prior_default", "bureau: score #1", "région", "null"]
    assert data.special_values == {"bureau: score #1": [-9]}
    assert (config.champion.column, config.champion.kind) == ("pd_old", "percent") and config.split.test_from
    for reason in (
        "Loan No: an identifier",
        "comment: free text",
        "recovered: a suspected leak",
        "'unknown' in row",
        "wrong way",
    ):
        assert reason in text


def test_the_command_writes_a_config_that_runs_and_never_over_another(extract, tmp_path):
    command = [
        sys.executable,
        "-c",
        "from pdbench.cli import main; main()",
        "init",
        extract,
        "--exclude",
        "Current",
        "--out",
        tmp_path / "a/s.yaml",
    ]
    assert [subprocess.run(command, capture_output=True).returncode for _ in range(2)] == [0, 2]
    assert len(pdbench.run(tmp_path / "a/s.yaml", mlflow=False).predictions) > 500


def test_what_cannot_be_guessed_is_asked_for_and_can_be_given(tmp_path):
    frame = pd.DataFrame({"result": [3, 7, 7, 7] * 50, "amount": [f"1,{number % 37:03d}" for number in range(200)]})
    frame.to_csv(path := tmp_path / "loans.csv", index=False)
    with pytest.raises(InputError, match="--target"):
        draft_config(path)
    with pytest.raises(InputError, match="--bad"):
        draft_config(path, target="result")
    data = load_config(drafted(path, tmp_path, target="result", bad=["3"], reading={"decimal": "."})).data
    assert (data.target.bad, data.target.good, data.features, data.decimal) == (["3"], ["7"], ["amount"], ".")


def test_a_draft_says_why_an_identifier_with_duplicates_is_not_the_id(loans, tmp_path):
    pd.concat([loans, loans[:1]]).to_csv(path := tmp_path / "loans.csv", index=False)
    assert "It is not the `id`, since 'loan_id' must name each loan once" in draft_config(path)


def test_a_default_date_serves_as_the_outcome(tmp_path):
    random = np.random.default_rng(0)
    opened = pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 2_000, 500), "D")
    defaulted = (opened + pd.Timedelta(days=200)).where(random.random(500) < 0.2)
    pd.DataFrame({"opened": opened, "DefaultDate": defaulted, "x": random.random(500)}).to_parquet(
        tmp_path / "x.parquet"
    )
    assert load_config(drafted(tmp_path / "x.parquet", tmp_path)).data.default_date == "DefaultDate"


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("lending_club_2007_2011.csv.gz", {"recoveries", "total_rec_prncp", "last_pymnt_d"}),
        ("sba_504.csv.gz", {"GrossChargeOffAmount", "ChargeOffDate"}),
        ("taiwan_cards.xlsx", {"ID"}),
        ("heloc.csv", {"RiskPerformance"}),
        ("heloc_predictions.csv", {"pd_xgboost"}),
        ("hmeq.sas7bdat", {"BAD"}),
    ],
)
def test_each_real_file_gets_a_draft_that_passes_its_check(name, left_out, real_data, tmp_path):
    manifest = pdbench.check(drafted(real_data / name, tmp_path))
    assert not left_out & {feature["name"] for feature in manifest["features"]}
    assert "leak" not in {finding["kind"] for finding in manifest["findings"]}


def book(rows=2_000, **columns):
    """Return loans with two honest features, and the given columns, each a function of who defaulted."""
    random = np.random.default_rng(1)
    x, u = random.normal(size=(2, rows)).round(4)
    bad = random.random(rows) < expit(x - 2)
    return pd.DataFrame({"x": x, "u": u} | {name: make(bad, random) for name, make in columns.items()})


def flag(bad_label=1, good_label=0):
    return lambda bad, random: np.where(bad, bad_label, good_label)


def labels(bad_labels, other_labels):
    return lambda bad, random: np.where(bad, *(random.choice(each, len(bad)) for each in (bad_labels, other_labels)))


def days(first="2015-01-01", span=2_500):
    return lambda bad, random: pd.Timestamp(first) + pd.to_timedelta(random.integers(0, span, len(bad)), "D")


def unrelated_flag(bad, random):
    return (random.random(len(bad)) < 0.2).astype(int)


@pytest.fixture
def draft(tmp_path):
    """Draft from a frame, and return the config and its text, having seen that it names every column."""

    def make(frame, sep=",", **options):
        frame.to_csv(tmp_path / "loans.csv", index=False, sep=sep)
        path = drafted(tmp_path / "loans.csv", tmp_path, **options)
        config, text = load_config(path), path.read_text(encoding="utf-8")
        assert [name for name in frame.columns if name.isprintable() and name not in text] == []
        return config, text

    return make


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("bad", flag("1.00", ".00")),
        ("Default_Flag", flag("Y", "N")),
        ("isDefaulted", flag(True, False)),
        ("TARGET", flag()),
        ("Risk", flag("bad", "good")),
        ("loan_status", labels(["Charged Off", "Default"], ["Fully Paid"])),
    ],
)
def test_a_plain_outcome_is_drafted_with_no_question_and_read_the_right_way_round(draft, name, make):
    status = labels(["single", "single", "wed"], ["single", "wed"])
    others = {"phone": unrelated_flag, "prior_default": unrelated_flag, "status": status}
    frame = book(**others, credit_history=labels(["good", "bad"], ["good", "bad"]), **{name: make})
    config, _ = draft(frame, sep=";")
    loans = read_book(config).loans
    assert list(loans.defaulted) == list(book(bad=flag()).bad[loans.row] == 1)
    assert {"phone", "prior_default", "status", "credit_history"} <= set(config.data.features)


PROSPER = labels(["Chargedoff", "Defaulted"], ["Completed", "Current", "Past Due (1-15 days)", "Cancelled"])


@pytest.mark.parametrize(
    ("columns", "given", "asked", "answer"),
    [
        ({"phone": unrelated_flag, "ausfall": flag()}, {}, "--target", {"target": "ausfall"}),
        ({"SeriousDlqin2yrs": flag()}, {}, "--target SeriousDlqin2yrs", {"target": "SeriousDlqin2yrs"}),
        ({"default": unrelated_flag, "y": flag()}, {}, "--target default or --target y", {"target": "y"}),
        ({"default_on_file": unrelated_flag, "loan_status": flag()}, {}, "--target", {"target": "loan_status"}),
        ({"not_default": flag(0, 1)}, {}, "--target not_default", {"target": "not_default", "bad": ["0"]}),
        ({"good_bad": flag(0, 1)}, {"target": "good_bad"}, "--bad 0 or --bad 1", {"bad": ["0"]}),
        ({"kredit": flag(0, 1)}, {"target": "kredit"}, "--bad 0 or --bad 1", {"good": ["1"]}),
        ({"target": flag(0, 1)}, {}, "--bad 0 or --bad 1", {"bad": ["0"]}),
        ({"bad": flag(0, 1)}, {}, "--bad 0 or --bad 1", {"bad": ["0"]}),
        ({"default": flag(2, 1)}, {}, "--bad 1 or --bad 2", {"bad": ["2"]}),
        ({"bad": flag("1", "")}, {}, '--good ""', {"bad": ["1"], "good": [""]}),
        ({"status": flag("Default", "Current")}, {"bad": ["Default"]}, "'Current'", {"good": ["Current"]}),
        ({"status": labels(["Bad"], ["Good", "Rejected"])}, {"bad": ["Bad"]}, "'Rejected'", {"exclude": ["Rejected"]}),
        ({"status": labels(["Default"], ["Paid", "Not fully paid"])}, {}, "Not fully", {"exclude": ["Not fully paid"]}),
        ({"state": labels([2], [0, 1])}, {"target": "state", "bad": ["2"]}, "'0'.*'1'", {"good": ["0", "1"]}),
        ({"bad": flag()}, {"bad": ["yes"]}, "never holds 'yes'", {"bad": ["1"]}),
        ({"bad": flag()}, {"bad": ["1"], "good": ["1.0"]}, "both --bad and --good", {"good": ["0"]}),
        (
            {"LoanStatus": PROSPER},
            {},
            "'Cancelled'.*'Completed'.*'Current'.*'Past Due",
            {"good": ["Completed"], "exclude": ["Current", "Past Due (1-15 days)", "Cancelled"]},
        ),
        (
            {"bad": flag(), "origination_date": days(), "report_date": days()},
            {},
            "--date origination_date or --date report_date",
            {"date": "report_date"},
        ),
        ({"bad": flag(), "Geburtsdatum": days("1950-01-01", 15_000)}, {}, '--date ""', {"date": ""}),
    ],
)
def test_where_two_readings_fit_it_asks_and_the_answer_gives_the_true_outcome(draft, columns, given, asked, answer):
    frame = book(**columns)
    with pytest.raises(InputError, match=asked):
        draft(frame, **given)
    loans = read_book(draft(frame, **given | answer)[0]).loans
    assert list(loans.defaulted) == list(book(bad=flag()).bad[loans.row] == 1)
    assert len(loans) == len(frame) - frame.isin(answer.get("exclude", [])).sum().sum()


def test_rejected_applications_beside_a_plain_flag_are_not_counted_as_good(draft):
    earlier = labels(["Refused", "Approved"], ["Refused", "Approved"])
    frame = book(bad=flag(), decision=labels(["Approved"], ["Approved", "Rejected"]), last_application=earlier)
    with pytest.raises(InputError, match="'Rejected' in 'decision'"):
        draft(frame)
    config, _ = draft(frame.assign(bad=frame.bad.where(frame.decision == "Approved")))
    assert len(read_book(config).loans) == (frame.decision == "Approved").sum()


def test_a_loan_date_that_reads_two_ways_is_asked_about_and_not_left_out(draft):
    frame = book(bad=flag(), opened=days())
    frame["opened"] = frame.opened.dt.strftime("01/%m/%Y")
    with pytest.raises(InputError, match="--read date_format"):
        draft(frame)
    assert draft(frame, reading={"date_format": "%d/%m/%Y"})[0].split.test_from


def test_a_second_date_in_digits_is_no_feature(draft):
    frame = book(bad=flag(), opened=days(), v1=days())
    frame = frame.assign(opened=frame.opened.dt.strftime("%d%m%Y"), v1=frame.v1.dt.strftime("%d%m%Y"))
    config, _ = draft(frame, date="opened", reading={"date_format": "%d%m%Y"})
    assert config.data.features == ["x", "u"]


def test_loans_too_young_to_have_defaulted_are_asked_about_by_the_option_that_settles_it(draft):
    frame = book(8_000, bad=flag(), opened=days("2018-01-01", 1_826))
    frame.loc[frame.opened > "2022-04-01", "bad"] = 0
    with pytest.raises(InputError, match="--observed-until"):
        draft(frame)
    assert read_book(draft(frame, observed_until="2022-12")[0]).loans.date.max() < np.datetime64("2022-01-01")


def test_no_date_fitted_pd_or_second_outcome_is_a_feature_whatever_it_is_called(draft):
    frame = book(bad=flag(), opened=days(), other=days(), default_after_restructuring=unrelated_flag)
    other, true_pd = frame.pop("other"), expit(frame.x - 2)
    frame = frame.assign(
        v1=other.dt.strftime("%Y%m%d"),
        v2=other.dt.strftime("%Y%m"),
        v3=other.dt.year,
        v7=(other - pd.Timestamp("1970-01-01")).dt.total_seconds(),
        v8=(other - pd.Timestamp("1899-12-30")).dt.days,
        v4=(frame.opened - pd.Timestamp("1960-01-01")).dt.days,
        review_dt=(other - pd.Timestamp("1960-01-01")).dt.days,
        v5=true_pd,
        preddef1=true_pd**2,
        pred_logit=frame.x - 2,
        sample=np.where(frame.u > 0, "train", "test"),
        utilisation=true_pd,
        months_since_review_date=other.dt.month,
        v6=expit(frame.u),
    )
    assert draft(frame)[0].data.features == ["x", "u", "utilisation", "months_since_review_date", "v6"]


@pytest.mark.parametrize(
    ("loan", "clock"),
    [("id", "time"), ("Kreditnummer", "Monat"), ("LOAN_SEQUENCE_NUMBER", "report_date"), ("k", "date")],
)
def test_a_panel_is_never_split_by_row(draft, loan, clock):
    frame = book(3_000, bad=flag())
    period = np.tile(np.arange(10), 300)
    frame[loan] = np.repeat(np.random.default_rng(2).permutation(9_000)[:300] + 10_000, 10)
    frame[clock] = np.datetime64("2020-01") + period if "date" in clock else period
    config, _ = draft(frame.sample(frac=1, random_state=0))
    loans = read_book(config).loans
    (fold,) = make_folds(config, loans)
    written = frame.sample(frac=1, random_state=0)[loan].to_numpy()[loans.row]
    assert not set(written[fold.train]) & set(written[fold.test])
    assert loan not in config.data.features


def test_twin_and_nameless_columns_are_listed_and_a_twin_outcome_is_refused(draft):
    frame = book(bad=flag(), a=unrelated_flag, b=unrelated_flag, c=unrelated_flag)
    _, text = draft(frame.set_axis(["x", "u", "bad", "income", "", "income"], axis=1))
    assert "income: columns 4 and 6" in text and "column 5: has no name" in text
    with pytest.raises(InputError, match="columns 3 and 4"):
        draft(frame.set_axis(["x", "u", "bad", "bad", "b", "target"], axis=1))


def test_names_in_any_script_are_written_as_they_are(draft):
    names = ["доход", "年龄", "two\nlines", "para\u2028graph"]
    frame = book(**{"статус": flag("дефолт", "погашен"), "a": unrelated_flag, "b": unrelated_flag})
    frame = frame.rename(columns=dict(zip(["x", "u", "a", "b"], names, strict=True)))
    config, text = draft(frame, target="статус", bad=["дефолт"])
    assert config.data.features == names and "bad: [дефолт], good: [погашен]" in text


def test_a_horizon_in_the_outcomes_name_is_the_studys(draft):
    assert draft(book(default_24m=flag()))[0].data.horizon_months == 24


HORIZONS = {"default_2y": 24, "default_within_3_years": 36, "bad24": 24, "bad_18mob": 18, "bad90": 12, "default_60": 12}


@pytest.mark.parametrize("name", HORIZONS)
def test_the_horizon_is_taken_from_the_outcomes_name_but_days_past_due_are_not(name, draft):
    config, _ = draft(book(**{name: flag()}))
    assert config.data.horizon_months == HORIZONS[name]


@pytest.mark.parametrize(("first", "second"), [("pd_challenger", "pd_champion"), ("pd_new", "pd"), ("pd", "pd_prod")])
def test_the_champion_is_the_pd_whose_name_says_so(first, second, draft):
    frame = book(bad=flag())
    config, _ = draft(frame.assign(**{first: expit(frame["x"] - 2), second: expit(frame["x"] - 2.1)}))
    assert config.champion.column == second and config.challengers[0].column == first


def test_what_identifies_a_person_is_no_feature_but_having_a_phone_is(draft):
    def between(low, high):
        return lambda bad, random: random.integers(low, high, len(bad))

    numbers = dict.fromkeys(["ssn", "Mobile Phone No", "mobile_spend"], between(10**8, 10**9))
    names = [f"Name {number}" for number in range(30)]
    people = {"last_name": labels(names, names), "phone": unrelated_flag, "cif": between(10**6, 10**6 + 1_500)}
    config, _ = draft(book(bad=flag(), **numbers, **people))
    assert config.data.features == ["x", "u", "mobile_spend", "phone"] and config.data.obligor == "cif"


@pytest.mark.parametrize(
    ("name", "made", "refused"), [("rejected", 0, 1), ("approved", "Yes", "No"), ("decision", "A", "D")]
)
def test_a_flag_that_shows_rejected_applications_among_the_good_loans_stops_the_draft(name, made, refused, draft):
    with pytest.raises(InputError, match=f"rows have '{refused}' in '{name}', and all count as good"):
        draft(book(bad=flag(), **{name: labels([made], [made, made, refused])}))
