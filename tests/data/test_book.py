import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pdbench.config import limits
from pdbench.config.data import Source
from pdbench.data import Known, read_book, read_inputs, stores
from pdbench.schema.loans import MISSING_LEVEL, Feature
from pdbench.support.errors import InputError

LABELS = {"column": "bad", "bad": ["Charged Off"], "good": ["Fully Paid"], "exclude": ["Current"]}


def in_file_order(book, values):
    return np.asarray(values)[np.argsort(book.loans.row)].tolist()


def kinds(book):
    return [finding.kind for finding in book.findings]


def test_labels_match_whatever_their_case_and_every_row_is_accounted_for(loans, read):
    loans["bad"] = [" charged  off", "FULLY PAID", "Current", None] * 30
    loans.loc[:1, "opened"] = pd.NaT
    book = read(loans.assign(w=[1] * 4 + [0] + [2] * 115), target=LABELS, weight="w")
    assert book.exclusions == {
        "missing date": 2,
        "excluded outcome label: Current": 30,
        "missing outcome": 30,
        "zero weight": 1,
    }
    assert (len(book.loans), book.loans.defaulted.sum(), book.rows_read) == (57, 28, 120)
    assert "exclusions" in kinds(book)


def test_an_outcome_the_config_does_not_list_is_refused(loans, refusal):
    assert "'Late' in row 2" in refusal(loans.assign(bad=["Fully Paid", "Late"] * 60), target=LABELS)
    assert "must hold 0 or 1" in refusal(loans.assign(bad=2))
    assert "both `good` and `bad`" in refusal(loans, target={"column": "bad", "bad": [1], "good": ["1.0"]})


def dated(*pairs):
    frame = pd.DataFrame(pairs, columns=["opened", "defaulted_on"]).assign(pd=0.1)
    return frame, {"target": None, "id": None, "default_date": "defaulted_on", "features": [], "segments": []}


def test_a_loan_is_bad_if_it_defaults_by_the_last_day_of_its_horizon(read):
    frame, keys = dated(
        *(("2020-02-29", day) for day in ("2020-02-29", "2021-02-28", "2021-03-01", None, "2020-02-28"))
    )
    book = read(frame, observed_until="2022-12", **keys)
    assert in_file_order(book, book.loans.defaulted) == [True, True, False, False]
    assert book.exclusions == {"defaulted before its own date": 1}


def test_an_immature_month_is_dropped_whole_with_its_early_defaults(read, study):
    frame, keys = dated(("2020-05-31", None), ("2020-06-01", "2020-08-01"), ("2020-06-20", None), ("2020-07-01", None))
    assert read(frame, observed_until="2021-06-20", **keys).exclusions == {"immature cohort": 1}
    assert read(frame, observed_until="2021-06-19", **keys).exclusions == {"immature cohort": 3}
    kept = read_book(study(observed_until="2021-06-19", **keys), frame, known=Known({}, {}))
    assert in_file_order(kept, kept.loans.mature) == [True, False, False, False]


def test_a_blank_outcome_is_good_only_where_the_config_says_so(loans, read, contents):
    flagged = loans.assign(bad=loans["bad"].map({1: "Y"}))
    assert read(flagged, target={"column": "bad", "bad": "Y"}).exclusions == {"missing outcome": sum(loans["bad"] == 0)}
    assert_frame_equal(contents(read(flagged, target={"column": "bad", "bad": "Y", "good": ""})), contents(read(loans)))


def test_without_observed_until_the_latest_date_seen_ends_observation(read, refusal):
    frame, keys = dated(("2019-01-01", "2021-03-01"), ("2020-03-01", "9999-12-31"), ("2020-04-01", None))
    book = read(frame, **keys)
    assert book.exclusions == {"immature cohort": 1} and "2021-03-01" in book.findings[0].message
    assert "no loan is left" in refusal(frame, horizon_months=60, **keys)


def test_labels_in_immature_cohorts_need_not_be_listed(loans, read):
    late = loans["opened"] >= "2020-07-01"
    book = read(loans.assign(bad=np.where(late, "In grace", "Fully Paid")), target=LABELS, observed_until="2021-06-30")
    assert book.exclusions == {"immature cohort": late.sum()}


@pytest.mark.parametrize("weight", [np.nan, -1, np.inf])
def test_a_weight_that_cannot_be_used_is_refused(weight, loans, refusal):
    assert refusal(loans.assign(w=[1, weight] * 60), weight="w").startswith("data.weight: 'w' must hold a finite")


def test_changed_amounts_are_counted(loans, read, refusal):
    loans = loans.assign(bad=[1, 0, 0] * 40, ead=[5, -1, np.nan] * 40, loss=[3, 2, np.nan] * 40)
    book = read(loans, exposure="ead", realised_loss="loss", lgd=0.4)
    assert in_file_order(book, book.loans.exposure)[:3] == [5, 0, 0]
    assert in_file_order(book, book.loans.realised_loss)[:3] == [3, 0, 0]
    assert list(book.changes.values()) == [40, 40, 40] and set(book.loans.lgd) == {0.4}
    assert "between 0 and 1" in refusal(loans, lgd="term")


@pytest.mark.parametrize(
    ("champion", "cells", "expected"),
    [
        ({}, [0, 1], [0, 1]),
        ({"kind": "percent"}, [0.5, 100], [0.005, 1]),
        ({"kind": "percent"}, ["0.5%", "100%"], [0.005, 1]),
        ({"kind": "points", "points": 600, "odds": 50, "pdo": 20}, [600, 620], [1 / 51, 1 / 101]),
        ({"kind": "grade", "scale": {"A": 0.01, "2": 0.2}}, [" a", 2.0], [0.01, 0.2]),
        ({"kind": "rank", "higher_is": "safer"}, [700, 500], [-700, -500]),
    ],
)
def test_each_kind_of_score_becomes_pds_or_a_rank(champion, cells, expected, loans, read):
    book = read(loans[:2].assign(pd=cells), champion=champion)
    assert in_file_order(book, book.loans.scores["production"]) == pytest.approx(expected, rel=1e-15)


def test_scores_that_are_not_what_the_config_says_are_refused(loans, refusal):
    message = refusal(loans.assign(pd=loans["pd"] * 100))
    assert message.startswith("champion.column: 'pd' must hold PDs between 0 and 1") and "`kind: percent`" in message
    assert "'C' in row 1" in refusal(loans.assign(pd="C"), champion={"kind": "grade", "scale": {"A": 0.1}})


def test_fractions_declared_as_percent_are_refused_but_a_safe_books_percentages_are_not(loans, read, refusal):
    percent = {"kind": "percent"}
    assert "use `kind: pd`" in refusal(loans, champion=percent)
    safe = loans.assign(bad=(loans["pd"] == loans["pd"].max()).astype(int))
    assert read(safe, champion=percent).loans.scores["production"].max() == loans["pd"].max() / 100


def test_a_champion_missing_for_some_loans_stops_the_study_unless_they_are_excluded(loans, read, refusal):
    loans.loc[4:6, "pd"] = np.nan
    assert "3 of 120" in refusal(loans) and "row 5" in refusal(loans) and "`missing: exclude`" in refusal(loans)
    assert read(loans, champion={"missing": "exclude"}).exclusions == {"no score from production": 3}


def test_only_a_score_that_clearly_runs_the_wrong_way_is_refused(loans, read, refusal):
    many = pd.concat([loans] * 10).assign(loan_id=range(1200))
    assert "runs the wrong way" in refusal(many.assign(pd=1 - many["pd"]))
    assert "`higher_is: riskier`" in refusal(many, champion={"kind": "rank", "higher_is": "safer"})
    for useless in (0.1, *np.random.default_rng(1).random((20, 120))):
        assert len(read(loans.assign(pd=useless)).loans) == 120


def test_duplicate_ids_are_refused_but_a_panel_is_clustered_by_id(loans, read, refusal):
    assert "'00003' in row 4, '00003' in row 121" in refusal(pd.concat([loans, loans[3:4]]))
    book = read(pd.concat([loans, loans.assign(opened=loans["opened"] + pd.Timedelta(days=30))]))
    assert kinds(book) == ["panel"]
    assert (book.loans.obligor == np.asarray(book.loans.labels["loan_id"]).astype(int)).all()
    assert read(loans).loans.obligor is None


def test_a_few_ids_repeated_on_other_dates_are_duplicates_unless_they_are_the_obligor(loans, read, refusal):
    loans.loc[7, "loan_id"] = "00003"
    assert "'00003' in row 4, '00003' in row 8" in refusal(loans) and "`obligor: loan_id`" in refusal(loans)
    assert "no duplicates" in refusal(loans, obligor="term")
    assert read(loans, obligor="loan_id").loans.obligor.max() == 118


def test_loans_with_no_obligor_are_not_one_obligor(loans, read):
    book = read(loans.assign(customer=["007", "7", None, ""] * 30), obligor="customer")
    assert sorted(np.bincount(book.loans.obligor)) == [1] * 60 + [30, 30] and kinds(book) == ["missing_obligor"]


@pytest.fixture
def joined(loans, tmp_path):
    def keys(scores):
        scores.to_csv(tmp_path / "scores.csv", index=False, sep=";", decimal=",")
        return {"scores": {"path": str(tmp_path / "scores.csv")}}

    return loans.drop(columns="pd"), loans[["loan_id", "pd"]], keys


def test_scores_in_a_second_file_join_by_id(joined, loans, read, contents):
    main, scores, keys = joined
    book = read(main, **keys(pd.concat([scores[::-1], pd.DataFrame({"loan_id": ["7"], "pd": [0.5]})])))
    assert_frame_equal(contents(book), contents(read(loans)))
    assert book.findings[0].message.startswith("1 of the 121 rows") and len(book.files) == 1


def test_unmatched_and_duplicate_ids_are_named(joined, loans, refusal):
    main, scores, keys = joined
    assert "'00000' in row 1" in refusal(main, **keys(scores[1:]))
    assert "'00000' in row 2, '00000' in row 122" in refusal(main, **keys(pd.concat([scores, scores[:1]])))
    assert "in both files" in refusal(loans, **keys(scores))


def test_a_panels_scores_join_by_id_and_date(joined, loans, read, contents):
    panel = pd.concat([loans, loans.assign(opened=pd.Timestamp("2022-01-01"), pd=0.5)])
    book = read(panel.drop(columns="pd"), **joined[2](panel[["opened", "loan_id", "pd"]][::-1]))
    assert_frame_equal(contents(book), contents(read(panel)))


@pytest.mark.parametrize("keys", [{}, {"id": None, "date": None, "features": ["term"]}, {"id": None, "features": []}])
def test_no_order_of_the_rows_changes_the_book(keys, loans, read, contents):
    loans = pd.concat([loans, loans.assign(bad=1 - loans["bad"], loan_id=loans["loan_id"] + "b")])
    first, shuffled = read(loans, **keys), read(loans.sample(frac=1, random_state=1), **keys)
    assert_frame_equal(contents(first), contents(shuffled))
    assert first.sha256 == shuffled.sha256 != read(loans.assign(bad=0), **keys).sha256


def test_neither_outcomes_nor_a_further_model_move_a_loan(loans, read):
    extra = {"name": "new", "type": "scored", "column": "other"}
    changed = read(loans.assign(bad=0, other=loans["rate"]), challengers=[extra], date=None, segments=[])
    assert (changed.loans.row == read(loans, date=None).loans.row).all()


def test_a_dataframe_is_read_by_position_and_left_untouched(loans, read, contents):
    given = loans.set_index("loan_id").set_index(np.arange(120)[::-1] * 3, append=True)
    before = given.copy(deep=True)
    assert_frame_equal(contents(read(given)), contents(read(loans)))
    assert_frame_equal(given, before)


def test_a_number_can_be_both_feature_and_segment(loans, read):
    book = read(loans.assign(term=[36, 60, np.nan] * 40))
    assert book.features.described["term"].kind == "numeric"
    assert list(book.loans.segments["term"].categories) == [MISSING_LEVEL, "36", "60"]


def test_a_sample_column_holds_only_the_three_samples(loans, read, refusal):
    book = read(loans.assign(part=["Train", " TEST"] * 60), split={"column": "part"})
    assert in_file_order(book, book.loans.sample)[:2] == ["train", "test"]
    assert "'holdout' in row 1" in refusal(loans.assign(part="holdout"), split={"column": "part"})


def test_too_many_levels_are_refused(refusal):
    n = limits.CATEGORY_LEVELS + 1
    frame = pd.DataFrame({"bad": 0, "pd": 0.1, "name": [f"n{number}" for number in range(n)]})
    keys = {"id": None, "date": None}
    assert "limit of 10,000" in refusal(frame, features=["name"], segments=[], **keys)
    assert "limit of 500" in refusal(frame[:501], features=[], segments=["name"], **keys)


def test_a_time_window_in_memory_is_not_a_copy(loans, read):
    features = read(loans).features
    whole, part = (features.window(rows, ["income", "rate"])["rate"].to_numpy() for rows in (slice(None), slice(5, 50)))
    assert np.shares_memory(whole, part)


@pytest.mark.parametrize(
    "rows", [slice(0, 0), slice(17, 83), slice(None), np.array([119, 3, 64, 3]), np.array([], int)]
)
def test_spilled_features_give_the_same_windows(rows, loans, study, tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "ROW_GROUP", 16)
    spilled = pickle.loads(pickle.dumps(read_book(study(), loans, spill=tmp_path / "spill").features))
    names = ["region", "income"]
    assert_frame_equal(spilled.window(rows, names), read_book(study(), loans).features.window(rows, names))


def test_inputs_for_a_saved_model_keep_every_row_in_order_and_the_studys_kinds(tmp_path):
    (path := tmp_path / "new.csv").write_text("name,Code,income,more\na,2.0,$5.50,x\n,,,y\nc,1,.A,z\n")
    features = [Feature("code", "categorical"), Feature("income", "numeric")]
    inputs = read_inputs(path, features, None, "code", Source(), id_column="name")
    expected = pd.DataFrame({"code": pd.Categorical(["2", None, "1"]), "income": [5.5, np.nan, np.nan]})
    assert_frame_equal(inputs.frame, expected)
    assert list(inputs.by) == ["2", MISSING_LEVEL, "1"] and inputs.ids[2] == "c" and sum(inputs.changes.values()) == 1
    with pytest.raises(InputError, match="'name' must hold numbers"):
        read_inputs(path, [Feature("name", "numeric")], None, None, Source())


def test_levels_that_differ_only_in_letter_case_stay_apart_and_are_a_finding(loans, read, contents):
    book = read(loans.assign(region=["aa", "AA", "b"] * 40))
    (finding,) = (each for each in book.findings if each.kind == "alike_levels")
    assert finding.column == "region" and "2 levels" in finding.message
    assert set(contents(book)["region"]) == {"aa", "AA", "b"} and not book.changes


def test_a_new_files_level_is_respelt_only_if_the_model_knows_exactly_one_like_it():
    typed = pd.DataFrame({"region": ["CÔTE D’OR", "north east.", "7", "Aa", "aa", "Other"]})
    known = {"region": {"Côte d'Or", "North East", "007", "aa", "AA"}}
    inputs = read_inputs(typed, [Feature("region", "categorical")], None, None, Source(), levels=known)
    assert list(inputs.frame["region"]) == ["Côte d'Or", "North East", "007", "Aa", "aa", "Other"]
    assert list(inputs.changes.values()) == [3]


def test_a_code_saved_as_minus_zero_is_zero(loans, read, contents):
    assert set(contents(read(loans.assign(region=["-0.0", "0.0", "x"] * 40)))["region"]) == {"0", "x"}


def test_padded_ids_are_trimmed_in_a_dataframe_too(loans, read, contents):
    assert_frame_equal(contents(read(loans.assign(loan_id=loans["loan_id"] + " "))), contents(read(loans)))
