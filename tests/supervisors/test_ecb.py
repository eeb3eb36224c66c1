"""The ECB's workbook, against the same counts made from the snapshots with pandas."""

import stat

import numpy as np
import openpyxl
import pandas as pd
import pytest
from riskvalidation.validation import calibration, discrimination, rating_system
from scipy import stats

import pdbench
import unwritten
from pdbench.tracking.mlflow.runs import AGGREGATES

SCALE = {"A": 0.01, "B": 0.04, "C": 0.1, "D": 0.25, "E": 0.5}
GRADES = list(SCALE)
DAYS = pd.to_datetime(["2020-12-31", "2021-12-31", "2022-12-31"])
MARKS = {
    "outdated_when": "age_of_rating > 12",
    "transferred_when": "transferred",
    "deficient_when": "segment = 'wrong'",
    "override_when": "overridden",
    "technical_default_when": "technical",
    "other_model_when": "method = 'standardised'",
}
INITIAL = {"auc": 0.78, "grades": [300, 300, 250, 150, 20], "start": "2018-01-01", "end": "2018-12"}
CHAMPION = {
    "name": "rating",
    "type": "scored",
    "column": "grade",
    "kind": "grade",
    "scale": SCALE,
    "missing": "exclude",
}
PANEL = {"date": "day", "id": "loan", "obligor": "customer", "default_when": "failed", "exit_when": "repaid"}


@pytest.fixture(scope="module")
def snapshots():
    """Three year-ends of 2,000 customers. A fifth have a second loan, some vanish, and three start in grade E."""
    rng = np.random.default_rng(0)
    size = 2_000
    grade, live, frames = rng.choice(4, size, p=[0.3, 0.4, 0.2, 0.1]), np.ones(size, bool), []

    def some(share):
        return rng.random(size) < share

    for day in DAYS:
        failed = some(np.take(list(SCALE.values()), grade)) & (day > DAYS[0])
        repaid = some(0.05) & ~failed
        grade = (grade + rng.choice([-2, -1, 0, 1, 2], size, p=[0.03, 0.1, 0.7, 0.13, 0.04])).clip(0, 3)
        grade[np.flatnonzero(live & ~failed & ~repaid)[:3]] = 4
        customers = {
            "customer": np.arange(size),
            "loan": np.arange(size),
            "day": day,
            "failed": failed,
            "repaid": repaid,
        }
        customers |= {"grade": np.where(some(0.02), None, np.take(GRADES, grade)), "technical": failed & some(0.1)}
        customers |= {"age_of_rating": np.where(some(0.04), 15, 3), "transferred": some(0.03), "overridden": some(0.1)}
        customers |= {
            "segment": np.where(some(0.01), "wrong", "right"),
            "amount": rng.integers(1, 99, size) * ~some(0.01),
        }
        first = pd.DataFrame(customers | {"method": np.where(some(0.02), "standardised", "irb")})[live]
        frames += [first, first[first["customer"] % 5 == 0].assign(loan=lambda own: own["loan"] + size, grade="B")]
        live &= ~failed & ~repaid & ~some(0.03)
    return pd.concat(frames, ignore_index=True)


def config(data=PANEL, champion=CHAMPION, **supervisory):
    return {"data": data | {"exposure": "amount"}, "champion": champion, "evaluation": {"supervisory": supervisory}}


def customers_on(snapshots, day):
    rows = snapshots[snapshots["day"] == day].assign(
        grade=lambda own: own["grade"].map(GRADES.index, na_action="ignore")
    )
    return rows.groupby("customer").agg(dict.fromkeys(rows.columns[3:], "max") | {"amount": "sum"})


@pytest.fixture(scope="module")
def portfolio(snapshots):
    start, end = (customers_on(snapshots, day) for day in DAYS[1:])
    start = start[~start["failed"] & ~start["repaid"] & (start["amount"] > 0)]
    end = end.reindex(start.index)
    technical = end["technical"].eq(True)
    defaulted = end["failed"].eq(True) & ~technical
    stays = end["failed"].eq(False) & end["repaid"].eq(False)
    stays |= technical
    status = np.select(
        [defaulted, stays & (end["method"] == "standardised"), stays & end["grade"].notna()], [5, 6, end["grade"]], 7
    )
    reasons = [start["age_of_rating"] > 12, start["transferred"], (start["segment"] == "wrong") | start["grade"].isna()]
    reason = np.select(reasons, ["outdated", "transferred", "deficient"], "sample")
    pds = start["grade"].map(dict(enumerate(SCALE.values())))
    return start.assign(defaulted=defaulted, technical=technical, status=status, reason=reason, pd=pds)


@pytest.fixture(scope="module")
def sample(portfolio):
    return portfolio[portfolio["reason"] == "sample"].astype({"grade": int, "status": int})


@pytest.fixture(scope="module")
def folder(snapshots, tmp_path_factory):
    place = tmp_path_factory.mktemp("ecb")
    snapshots.to_csv(place / "snapshots.csv", index=False)
    settings = config(PANEL | {"path": str(place / "snapshots.csv")}, **MARKS, initial=INITIAL)
    pdbench.run(settings, out=place / "run", mlflow=False)
    pdbench.report(place / "run", "ecb")
    return place / "run"


@pytest.fixture(scope="module")
def sheets(folder):
    """Each table of the workbook, by its name without the number."""
    read = pd.read_excel(folder / "ecb.xlsx", sheet_name=None, engine="openpyxl", header=3, index_col=0)
    return {name.partition(" ")[2]: table for name, table in read.items() if name.startswith("T")}


def test_the_sheets_follow_the_instructions(sheets):
    sections = ["2.5.2", "2.5.3", "2.5.4", *["2.5.5.1"] * 2, *["2.5.5.2"] * 3, "2.5.5.3"]
    assert [name.split()[0] for name in sheets] == sections


def test_customers_are_counted_once_and_each_exclusion_under_its_first_reason(sheets, portfolio, sample):
    table = sheets["2.5.2 Rating process"]
    assert table.loc["Portfolio before exclusions (M)", "Customers"] == len(portfolio)
    assert table.loc["Validation sample (N)", "Customers"] == len(sample)
    excluded = table[table.index.str.startswith("Excluded")]
    groups = portfolio.groupby("reason").agg(n=("pd", "size"), pd=("pd", "mean"), defaults=("defaulted", "sum"))
    groups = groups.loc[["outdated", "transferred", "deficient"]]
    assert excluded["Customers"].tolist() == groups["n"].tolist()
    assert excluded["Share"].tolist() == pytest.approx(groups["n"] / len(portfolio))
    np.testing.assert_allclose(excluded[["PD", "Defaults"]][:2], groups[["pd", "defaults"]][:2])


def test_overrides_and_technical_defaults_are_shares_of_the_sample(sheets, sample):
    shares = sheets["2.5.2 Rating process"]["Share"][-2:]
    assert shares.tolist() == pytest.approx([sample["overridden"].mean(), sample["technical"].mean()])
    assert sample["technical"].sum() > 5


def test_jeffreys_is_of_plain_counts_in_every_grade_with_its_exposure(sheets, sample):
    table = sheets["2.5.3 Jeffreys test"]
    groups = [sample, *(sample[sample["grade"] == grade] for grade in range(5))]
    assert table.index.tolist() == ["Portfolio", *GRADES] and 0 < len(groups[-1]) < 10
    for (_, row), own in zip(table.iterrows(), groups, strict=True):
        counts = len(own), own["defaulted"].sum(), own["pd"].mean()
        expected = [counts[2], *counts[:2], calibration.pd_jeffreys(*counts).p_value, own["amount"].sum()]
        assert row.iloc[:5].tolist() == pytest.approx(expected)


def test_auc_is_of_the_grades_against_a_fixed_initial_value(sheets, sample):
    values = sheets["2.5.4 AUC"]["Value"]
    outcomes = sample["grade"], sample["defaulted"].astype(int)
    theirs = discrimination.disc_auc_vs_initial(0.78, *outcomes)
    expected = [0.78, *discrimination.auc_with_variance(*outcomes)[:2], theirs.statistic, theirs.p_value]
    assert values.iloc[:5].tolist() == pytest.approx(expected)
    assert values[["Initial sample: end", "Initial sample: customers"]].tolist() == ["2018-12-31", 1_020]


def test_the_matrix_has_every_grade_and_three_further_ends(sheets, sample):
    counts = pd.crosstab(sample["grade"], sample["status"]).reindex(columns=range(8), fill_value=0).to_numpy()
    assert counts[:, 5:].sum(axis=0).min() > 10
    np.testing.assert_array_equal(sheets["2.5.5.1 Migration counts"], counts)
    np.testing.assert_allclose(sheets["2.5.5.2 Frequencies"], counts / counts.sum(axis=1, keepdims=True))
    bandwidths = rating_system.matrix_weighted_bandwidth(counts[:, :5])
    assert sheets["2.5.5.1 Bandwidths"]["Value"].tolist() == pytest.approx(bandwidths)


def test_z_tests_count_those_who_left_among_a_grades_customers(sheets, sample):
    own = sample[sample["grade"] == 1]
    for far, near in ((3, 2), (0, 1)):
        gaps = (own["status"] == near).astype(int) - (own["status"] == far)
        z = gaps.mean() / stats.sem(gaps, ddof=0)
        assert sheets["2.5.5.2 z-statistics"].iloc[1, far] == pytest.approx(z)
        assert sheets["2.5.5.2 p-values"].iloc[1, far] == pytest.approx(stats.norm.cdf(z))
    assert np.isnan(np.diag(sheets["2.5.5.2 z-statistics"])).all()


def test_concentration_is_tested_by_customers_given_by_exposure_and_said_to_have_no_power(sheets, sample, folder):
    by_grade = sample.groupby("grade")["amount"].agg(["size", "sum"])
    now, then, money = (
        rating_system.concentration(each)[1] for each in (by_grade["size"], INITIAL["grades"], by_grade["sum"])
    )
    p_value = rating_system.rating_hhi(by_grade["size"], INITIAL["grades"]).p_value
    assert sheets["2.5.5.3 Concentration"]["Value"].iloc[:4].tolist() == pytest.approx([now, then, p_value, money])
    assert "could not have rejected" in openpyxl.load_workbook(folder / "ecb.xlsx").worksheets[-1]["A2"].value


def test_the_exact_tables_are_their_owners_alone_and_the_folder_still_verifies(folder):
    private = [folder / "ecb.xlsx", *folder.glob("private/*")]
    assert len(private) == 4
    assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o600}
    assert not any(AGGREGATES.fullmatch(path.relative_to(folder).as_posix()) for path in private)
    assert "ecb.xlsx" in pdbench.load(folder).manifest["files"]
    assert not pdbench.verify(folder).problems


def test_a_monitor_run_takes_its_own_latest_year_and_the_study_as_initial(snapshots, sample, tmp_path):
    study = pdbench.run(
        config(**MARKS, start="2020-12"), snapshots[snapshots["day"] < DAYS[2]], out=tmp_path / "study", mlflow=False
    )
    later = pdbench.monitor(study.folder, snapshots[snapshots["day"] > DAYS[0]], out=tmp_path / "later", mlflow=False)
    then, now = (each.tables["ecb_samples"].set_index("sample") for each in (study, later))
    assert now.loc["current", ["start", "customers"]].tolist() == ["2021-12-31", len(sample)]
    assert now.loc["auc", ["start", "auc", "cv"]].tolist() == then.loc["current", ["start", "auc", "cv"]].tolist()
    assert later.private_tables["ecb_migration"]["n"].sum() == len(sample)


def results_of(settings, loans):
    return unwritten.study(pdbench.load_config(settings), loans)


def test_with_no_further_config_the_year_before_is_the_initial_one(snapshots):
    results = results_of(config(), snapshots)
    samples = results.tables["ecb_samples"].set_index("sample")
    assert samples["start"].to_dict() == {"current": "2021-12-31", "auc": "2020-12-31", "cv": "2020-12-31"}
    counts = results.private_tables["ecb_process"].set_index("item")["n"]
    assert counts[["outdated", "override", "technical_default"]].isna().all() and counts["deficient"] > 10


def test_a_trained_champion_is_reported_for_the_latest_year_that_has_its_grades_at_both_ends(snapshots):
    years = [snapshots.assign(day=snapshots["day"] - pd.DateOffset(years=3)), snapshots]
    loans = pd.concat([years[0].assign(loan=-1 - years[0]["loan"], customer=-1 - years[0]["customer"]), years[1]])
    champion = {"name": "card", "type": "woe_logistic", "features": ["grade"]}
    results = results_of(config(champion=champion) | {"split": {"test_from": "2020-12"}}, loans)
    assert results.tables["ecb_samples"]["start"].tolist() == ["2020-12-31"]
    assert results.tables["ecb"]["upper_bandwidth"].item() > 0


def test_a_loan_that_stops_meeting_where_keeps_its_closing_grade_and_another_product_gives_none(snapshots):
    own = snapshots[snapshots["loan"] == snapshots["customer"]].assign(product="mortgage")
    cards = own.assign(loan=-1 - own["loan"], product="card", grade="E")
    settings = config(PANEL | {"where": "product = 'mortgage' and grade in ('A', 'B')"})
    cells = results_of(settings, pd.concat([own, cards])).private_tables["ecb_migration"]
    start, end = (own[own["day"] == day].set_index("loan") for day in DAYS[1:])
    start = start[start["grade"].isin(["A", "B"]) & ~start["failed"] & ~start["repaid"] & (start["amount"] > 0)]
    to = end["grade"].mask(end["repaid"]).mask(end["failed"], "default").reindex(start.index).fillna("terminated")
    expected = start.groupby(["grade", to.rename("to")]).size().to_dict()
    assert expected["B", "C"] > 20
    assert cells[cells["n"] > 0].set_index(["from_grade", "to"])["n"].to_dict() == expected


def test_where_hides_no_technical_default_and_no_move_to_another_model(snapshots):
    loans = snapshots[(snapshots["day"] != DAYS[1]) | (snapshots["method"] == "irb")]
    whole, filtered = (
        results_of(config(PANEL | where, **MARKS), loans).private_tables
        for where in ({}, {"where": "method = 'irb' and not failed"})
    )
    assert whole["ecb_migration"].groupby("to")["n"].sum()["other model"] > 10
    for name in ("ecb_process", "ecb_migration"):
        pd.testing.assert_frame_equal(filtered[name], whole[name])


def test_text_for_a_pd_in_a_row_that_where_hides_stops_no_run_and_loses_no_other_grade(snapshots):
    pds = snapshots["grade"].map(SCALE).fillna(0.1).astype(str)
    loans = snapshots.assign(pd=pds.mask(snapshots["method"] != "irb", "see the other model"))
    results = results_of(config(PANEL | {"where": "method = 'irb' and grade in ('A', 'B')"}, SCORED), loans)
    moves = results.private_tables["ecb_migration"].groupby("to")["n"].sum()
    assert moves["H"] > 20  # the PD of grade C, on the default scale
    assert results.private_tables["ecb_process"].set_index("item").loc["unrated_at_end", "n"] > 5


def test_the_matrix_says_how_many_of_its_terminated_are_customers_without_a_rating(snapshots, sample, folder):
    end = customers_on(snapshots, DAYS[2])
    unrated = sample.index.isin(end.index[~end["repaid"]]) & (sample["status"] == 7)
    sheet = next(each for each in openpyxl.load_workbook(folder / "ecb.xlsx") if "Migration counts" in each.title)
    assert f"{unrated.sum()} are still customers at the end, but have no rating" in sheet["A2"].value


@pytest.mark.parametrize("days", [["2023-02-28", "2024-02-29"], ["2022-12-30", "2023-12-29"]])
def test_the_period_ends_on_the_day_of_the_closing_snapshot(snapshots, days):
    moved = snapshots.assign(day=snapshots["day"].map(dict(zip(DAYS[1:], days, strict=True)))).dropna(subset="day")
    assert results_of(config(), moved).tables["ecb_samples"][["start", "end"]].to_numpy().tolist() == [days]


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    pds = rng.uniform(0.01, 0.3, 900)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 731, 900), "D")
    bad = rng.random(900) < pds
    return pd.DataFrame(
        {"day": day, "pd": pds, "bad": bad, "amount": rng.uniform(1, 2, 900), "slip": bad & (pds > 0.27)}
    )


DATED = {"date": "day", "target": "bad", "observed_until": "2025-01"}
SCORED = {"name": "model", "type": "scored", "column": "pd"}


def test_loans_of_many_dates_give_their_latest_year_and_say_what_that_lacks(loans):
    results = results_of(config(DATED, SCORED, technical_default_when="slip"), loans)
    latest = loans[loans["day"].dt.year == 2021]
    whole = results.private_tables["ecb_grades"].iloc[0]
    assert (whole["n"], whole["n_defaults"]) == (len(latest), (latest["bad"] & ~latest["slip"]).sum())
    assert "no single reference date" in results.tables["ecb"]["basis"].item()
    assert "snapshots" in results.tables["ecb"]["migration_note"].item()


def test_undated_loans_of_a_stated_day_are_all_customers(loans):
    samples = results_of(config({"target": "bad"}, SCORED, start="2021-12-31"), loans).tables["ecb_samples"]
    assert samples[["start", "end", "customers"]].to_numpy().tolist() == [["2021-12-31", "2022-12-31", 900]]


@pytest.mark.parametrize(
    ("data", "champion", "advice"),
    [
        (DATED | {"horizon_months": 24}, SCORED, "horizon_months"),
        (DATED | {"weight": "amount"}, SCORED, "data.weight"),
        (DATED, SCORED | {"kind": "rank", "higher_is": "riskier"}, "kind: grade"),
    ],
)
def test_a_study_that_cannot_have_these_results_says_what_is_lacking(loans, data, champion, advice):
    results = results_of(config(data, champion), loans)
    assert advice in results.tables["ecb"]["lacking"].item() and not results.private_tables


def test_asking_for_a_workbook_that_lacks_its_results_is_refused_and_writes_none(loans, tmp_path):
    folder = pdbench.run(config({"target": "bad"}, SCORED), loans, out=tmp_path / "run", mlflow=False).folder
    with pytest.raises(pdbench.InputError, match=r"--format ecb.*Add `data.date`"):
        pdbench.report(folder, "ecb")
    assert not (folder / "ecb.xlsx").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"start": "2019-05"}, "nearest is 2020-01"),
        ({"outdated_when": "stale"}, "outdated_when.*stale"),
        ({"override_when": "amount"}, "true or false"),
        ({"initial": {"auc": 78}}, "initial.auc"),
        ({"initial": {"auc": 0.45}}, "Gini, write 0.725"),
        ({"initial": {"start": "2019-12", "end": "2018-12"}}, "initial.end.*after `start`"),
    ],
)
def test_bad_keys_are_refused_before_anything_is_judged(loans, keys, message):
    with pytest.raises(pdbench.InputError, match=message):
        pdbench.check(config(DATED, SCORED, **keys), loans)


def test_a_start_without_a_year_of_outcomes_is_refused_before_anything_is_judged(snapshots):
    with pytest.raises(pdbench.InputError, match=r"supervisory.start.*The latest is 2021-12"):
        pdbench.check(config(start="2022-12"), snapshots)


def test_a_condition_that_excludes_everyone_is_named(loans):
    results = results_of(config(DATED, SCORED, outdated_when="amount > 0"), loans)
    assert "outdated_when" in results.tables["ecb"]["lacking"].item()
