"""Files given to `score` and `monitor` that were not saved as the study's own was."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pdbench
from pdbench.study.score import score_file


def book(first_day, n, seed):
    random = np.random.default_rng(seed)
    rate, branch = random.uniform(0.02, 0.3, n).round(3), random.choice(["007", "012"], n)
    home = random.choice(["own", "rent"], n)
    return pd.DataFrame(
        {
            "loan": np.arange(n),
            "opened": pd.to_datetime(first_day) + pd.to_timedelta(random.integers(0, 700, n), "D"),
            "rate": rate,
            "home": home,
            "branch": branch,
            "bad": (random.random(n) < rate + 0.2 * (home == "rent") + 0.2 * (branch == "007")).astype(int),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A study of a file with decimal commas and a footer."""
    place = tmp_path_factory.mktemp("study")
    (path := place / "loans.csv").write_text(book("2019-01-01", 2000, 0).to_csv(sep=";", decimal=",") + "2000 rows\n")
    roles = {"id": "loan", "date": "opened", "target": "bad", "features": ["rate", "home", "branch"]}
    config = {
        "data": roles | {"path": str(path), "categorical": "branch", "footer_rows": 1, "decimal": ","},
        "split": {"test_from": "2020-07", "gap_months": 0},
        "champion": {"name": "card", "type": "woe_logistic"},
    }
    return pdbench.run(config, out=place / "run", mlflow=False).folder


@pytest.fixture
def newer():
    return book("2021-01-01", 300, 1)


@pytest.fixture(params=["score", "monitor"])
def pds(request, folder, tmp_path):
    """Return the PDs that a command gives the loans in some text, and what it says of them."""

    def of(text, folder=folder, **reading):
        (path := tmp_path / "newer.csv").write_text(text)
        if request.param == "score":
            lines = score_file(folder, path, "card", tmp_path / "pds.parquet", reading=reading)
            return pd.read_parquet(tmp_path / "pds.parquet")["pd"].tolist(), " ".join(lines)
        results = pdbench.monitor(folder, path, observed_until="2030-01-01", reading=reading, mlflow=False)
        return results.predictions["pd:card"].tolist(), " ".join(results.manifest["changes"])

    return of


def test_a_file_saved_another_way_gives_the_same_pds_and_keeps_its_last_row(pds, folder, newer):
    resaved = newer.assign(home=newer["home"].str.upper(), branch=newer["branch"].astype(int))
    text = resaved.iloc[:, ::-1].rename(columns=str.upper).to_csv(sep="\t", decimal=",", date_format="%d%b%Y")
    values, said = pds(text)
    assert values == pdbench.load_model(folder, "card").predict(newer).tolist() and len(set(values)) >= 8
    assert "home: levels respelt" in said and "branch: levels respelt" in said


@pytest.mark.parametrize(
    ("spoil", "advice", "reading"),
    [
        (lambda text, loans: text + "Total;;;;;\n", "--read footer_rows=1", {"footer_rows": "1"}),
        (lambda text, loans: text + f";;{loans['rate'].sum()};;;\n".replace(".", ","), "rows=1", {"footer_rows": 1}),
        (lambda text, loans: text.replace(",", "."), '--read decimal="."', {"decimal": "."}),
        (lambda text, loans: text.replace(";;", ";n/a;"), "--read missing_values=", {"missing_values": "n/a"}),
    ],
)
def test_a_refusal_names_an_option_that_gets_past_it(spoil, advice, reading, pds, folder, newer):
    newer.loc[5, "rate"] = np.nan
    text = spoil(newer.to_csv(sep=";", decimal=",", index=False), newer)
    with pytest.raises(pdbench.InputError, match=advice):
        pds(text)
    assert pds(text, **reading)[0] == pdbench.load_model(folder, "card").predict(newer).tolist()


def test_a_mistyped_reading_key_is_a_message(pds, newer):
    with pytest.raises(pdbench.InputError, match=r"--read footer: unknown key\. Did you mean 'footer_rows'"):
        pds(newer.to_csv(), footer="1")


def test_a_monitor_run_that_was_given_reading_keys_verifies(folder, newer, tmp_path):
    (path := tmp_path / "newer.csv").write_text(newer.to_csv() + "300 rows\n")
    results = pdbench.monitor(folder, path, reading={"footer_rows": 1, "decimal": ""}, mlflow=False)
    assert_frame_equal(results.metrics, pdbench.monitor(folder, newer, mlflow=False).metrics)
    assert pdbench.verify(results.folder).ok


def with_dates_and_a_flag(loans):
    """The rate sets both dates, and the home the flag, so that a model needs all three."""
    since = pd.to_datetime("2015-01-01") - pd.to_timedelta((loans["rate"] * 10_000).round(), "D")
    return loans.assign(since=since, moved=since.dt.strftime("%Y%m%d").astype(int), owns=loans["home"] == "own")


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    config = {
        "data": {"id": "loan", "date": "opened", "target": "bad", "features": ["since", "moved", "owns"]},
        "split": {"test_from": "2020-07", "gap_months": 0},
        "champion": {"name": "card", "type": "woe_logistic"},
    }
    loans = with_dates_and_a_flag(book("2019-01-01", 2000, 0))
    return pdbench.run(config, data=loans, out=tmp_path_factory.mktemp("typed") / "run", mlflow=False).folder


@pytest.mark.parametrize(("counted_by", "day_0"), [("excel", "1899-12-30"), ("sas", "1960-01-01")])
def test_a_date_feature_given_as_day_counts_is_asked_about(counted_by, day_0, pds, typed, newer):
    newer = with_dates_and_a_flag(newer)
    text = newer.assign(since=(newer["since"] - pd.Timestamp(day_0)).dt.days).to_csv()
    with pytest.raises(pdbench.InputError, match=r"'since' must hold dates.*--read date_format=.*excel or sas"):
        pds(text, typed)
    assert pds(text, typed, date_format=counted_by)[0] == pdbench.load_model(typed, "card").predict(newer).tolist()


def test_dates_are_refused_for_a_feature_that_was_fitted_on_numbers(pds, typed, newer):
    newer = with_dates_and_a_flag(newer)
    with pytest.raises(pdbench.InputError, match=r"'moved' must hold numbers.*They are dates"):
        pds(newer.assign(moved=newer["since"]).to_csv(), typed)


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (0, -1), ("f", "t"), ("N", "Y"), ("No", "Yes")])
def test_a_boolean_feature_may_be_exported_another_way(no, yes, typed, newer):
    newer, model = with_dates_and_a_flag(newer), pdbench.load_model(typed, "card")
    scoring = model.score(newer.assign(owns=np.where(newer["owns"], yes, no)))
    assert scoring.pds.tolist() == model.predict(newer).tolist()
    assert scoring.changes["owns: levels respelt as the model has them"] == len(newer)


def test_codes_that_may_be_either_way_round_are_not_taken_for_a_boolean(typed, newer):
    newer = with_dates_and_a_flag(newer)
    assert pdbench.load_model(typed, "card").score(newer.assign(owns=newer["owns"] + 1), accept_shift=["owns"]).unseen


def test_a_value_that_looks_like_advice_is_quoted_as_it_is(pds, newer):
    text = newer.assign(rate=["see `sheet: {}`", *range(299)]).to_csv()
    with pytest.raises(pdbench.InputError, match=r"'see `sheet: \{\}`' in row 2") as refusal:
        pds(text)
    assert "`--read missing_values=...`" in str(refusal.value) and "Only `--read`" not in str(refusal.value)


def test_advice_that_no_option_can_follow_says_so(folder, newer):
    with pytest.raises(pdbench.InputError, match=r"make it `obligor`\. Only `--read` keys can be set here"):
        pdbench.monitor(folder, pd.concat([newer, newer[:1]]), mlflow=False)
