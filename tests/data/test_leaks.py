import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

from pdbench.config import load_config
from pdbench.data import read_book
from pdbench.data.leaks import screen_leaks
from pdbench.data.separation import Separation


def screen(source, *, target="bad", features=None, scored=(), reviewed=(), **data):
    frame = source if isinstance(source, pd.DataFrame) else None
    features = features or [name for name in frame if name not in (target, *scored, *data.values())]
    config = load_config(
        {
            "data": {
                "path": None if frame is not None else str(source),
                "target": target,
                "features": features,
                **data,
            },
            "split": {"random": 0.3},
            "champion": {"name": "scorecard", "type": "woe_logistic"},
            "challengers": [{"name": name, "type": "scored", "column": name} for name in scored],
            "decision": {"reviewed_features": list(reviewed)},
        }
    )
    return {finding.column: finding for finding in screen_leaks(config, read_book(config, frame))}


def honest_book(n, rate, gini, seed):
    """A score of the given Gini, two columns strongly related to it or each other, and a many-level category."""
    random = np.random.default_rng(seed)
    bad = random.random(n) < rate
    bureau = random.normal(size=n) - bad * np.sqrt(2) * ndtri((1 + gini) / 2)
    amount = np.exp(9 + 0.6 * random.normal(size=n) + 0.1 * bad).round(-2)
    columns = {
        "bureau": np.where(random.random(n) < 0.2, np.nan, (650 + 50 * bureau).round()),
        "second_bureau": bureau + 0.3 * random.normal(size=n),
        "amount": amount,
        "instalment": amount / random.choice([36, 60], n) * (1.1 - 0.02 * bureau),
        "branch": random.integers(0, n // 5, n).astype(str).astype(object) + "b",
    }
    return pd.DataFrame(columns | {"bad": bad}), random


@pytest.mark.parametrize("gini", [0.5, 0.85])
@pytest.mark.parametrize(
    ("n", "rate"), [(60, 0.5), (300, 0.5), (1_000, 0.03), (20_000, 0.03), (20_000, 0.2), (20_000, 0.5)]
)
def test_strong_honest_scores_raise_no_alarm_on_small_large_or_balanced_books(n, rate, gini):
    assert [screen(honest_book(n, rate, gini, seed)[0]) for seed in range(3)] == [{}] * 3


LEAKS = {
    "an amount only some defaults have": lambda bad, u, book: np.where(bad & (u < 0.4), 1000 * u, 0),
    "missing for defaults": lambda bad, u, book: np.where(bad & (u < 0.5), np.nan, u * 997 % 1),
    "present only for defaults": lambda bad, u, book: np.where(bad & (u < 0.5), u, np.nan),
    "a code in the middle of the range": lambda bad, u, book: np.where(bad & (u < 0.8), 0.5, u * 997 % 1),
    "a category": lambda bad, u, book: np.where(bad & (u < 0.5), "collections", np.where(u * 997 % 1 < 0.5, "a", "b")),
    "a value only goods have": lambda bad, u, book: ~bad & (u < 0.7),
    "a noisy copy": lambda bad, u, book: bad + 0.2 * ndtri(u),
    "a share of another column": lambda bad, u, book: book["amount"] * np.where(bad, 0.2 + 0.79 * u, 1),
    "another column plus fees": lambda bad, u, book: book["amount"] + bad * 3000 * u,
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize(("n", "rate"), [(2_000, 0.1), (30_000, 0.02)])
def test_each_kind_of_leak_is_found_and_nothing_else_is_blamed(leak, n, rate):
    book, random = honest_book(n, rate, 0.6, seed=1)
    assert list(screen(book.assign(later=LEAKS[leak](book["bad"], random.random(n), book)))) == ["later"]


def test_where_the_signs_leave_doubt_the_leak_is_still_among_those_named():
    book, random = honest_book(2_000, 0.1, 0.6, seed=1)
    found = screen(book.assign(later=book["amount"] * (1 - 0.02 * book["bad"] * random.random(2_000))))
    assert set(found) == {"later", "amount"} and "either may be" in found["later"].message


def test_a_leaking_pair_is_found_among_a_hundred_related_columns():
    book, random = honest_book(3_000, 0.1, 0.6, seed=2)
    related = pd.DataFrame(random.normal(size=(3_000, 1)) + 0.2 * random.normal(size=(3_000, 100))).add_prefix("x")
    later = LEAKS["a share of another column"](book["bad"], random.random(3_000), book)
    found = screen(pd.concat([book, related], axis=1).assign(later=later))
    assert list(found) == ["later"] and "'later' and 'amount'" in found["later"].message


def test_a_scored_column_is_screened_and_a_reviewed_one_is_only_a_note():
    book, random = honest_book(2_000, 0.1, 0.6, seed=3)
    book["vendor"] = expit(6 * book["bad"] - 4 + random.normal(size=2_000))
    assert screen(book, scored=["vendor"])["vendor"].severity == "attention"
    assert screen(book, scored=["vendor"], reviewed=["vendor"])["vendor"].severity == "note"


def test_one_borrowers_snapshots_are_not_evidence_of_a_leak():
    book = honest_book(300, 0.1, 0.5, seed=4)[0].assign(customer=range(300))
    panel = pd.concat([book] * 24)
    assert screen(panel, obligor="customer") == {} != screen(panel.assign(customer=range(len(panel))), id="customer")


@pytest.mark.parametrize("seed", range(5))
def test_a_columns_gini_is_right_pairs_minus_wrong_pairs_even_with_ties(seed):
    random = np.random.default_rng(seed)
    bads, goods = (np.sort(random.normal(mean, size=n).round(seed % 3)) for mean, n in ((0.5, 40), (0, 90)))
    assert Separation.of(bads, goods).gini == pytest.approx(np.sign(bads[:, None] - goods).mean(), abs=1e-12)


@pytest.mark.parametrize(("made", "rejected"), [(0, 1), ("Yes", "No"), (1.5, np.nan)])
def test_a_common_value_on_which_no_loan_defaults_is_suspected(made, rejected):
    book, random = honest_book(4_000, 0.15, 0.5, seed=5)
    never_made = random.random(4_000) < 0.3
    book["decision"] = np.where(never_made, rejected, made)
    assert screen(book) == {}
    found = screen(book.assign(bad=book["bad"] & ~never_made))
    assert list(found) == ["decision"] and "none of the defaults" in found["decision"].message


@pytest.mark.parametrize("seed", range(3))
def test_a_strong_scales_best_grade_may_have_no_default(seed):
    book, _ = honest_book(20_000, 0.03, 0.85, seed)
    book["grade"] = pd.qcut(-book["second_bureau"], 5, labels=list("ABCDE"))
    book.loc[book["grade"] == "A", "bad"] = False
    assert screen(book) == {}


@pytest.mark.parametrize("layout", [None, "%b-%Y", "%Y%m", "%Y%m%d"])
def test_a_date_after_the_loans_own_is_suspected_though_it_separates_nothing(layout):
    book, random = honest_book(1_000, 0.1, 0.5, seed=6)
    months = pd.to_datetime("2015-01-01") + pd.to_timedelta(random.integers(0, 1_500, 1_000), "D")
    book["opened"] = months.to_period("M").to_timestamp()
    offsets = {"last_paid": (-30, 900), "first_credit": (-3_000, 60), "signed": (0, 28)}
    for name, (earliest, latest) in offsets.items():
        days = book["opened"] + pd.to_timedelta(random.integers(earliest, latest, 1_000), "D")
        days = days.where(random.random(1_000) < 0.4)
        book[name] = days.dt.strftime(layout) if layout else days
    book["house_price"] = random.integers(195_000, 209_000, 1_000)
    assert list(screen(book, date="opened")) == ["last_paid"]
    assert screen(book, date="opened", reviewed=["last_paid"])["last_paid"].severity == "note"


def test_lending_clubs_two_leaks_are_flagged_and_its_own_grades_are_not(real_data):
    path, prefix = real_data / "lending_club_2007_2011.csv.gz", "Does not meet the credit policy. Status:"
    labels = {side: [label, prefix + label] for side, label in (("bad", "Charged Off"), ("good", "Fully Paid"))}
    features = [name for name in pd.read_csv(path, nrows=1) if name not in ("loan_status", "last_pymnt_d")]
    assert set(screen(path, target={"column": "loan_status", **labels}, features=features)) == {
        "recoveries",
        "total_rec_prncp",
    }


@pytest.mark.parametrize(
    ("name", "target"),
    [("hmeq.csv", "BAD"), ("heloc.csv", {"column": "RiskPerformance", "bad": "Bad", "good": "Good"})],
)
def test_real_books_without_a_leak_raise_no_alarm(name, target, real_data):
    assert screen(real_data / name, target=target, features=list(pd.read_csv(real_data / name, nrows=1))[1:]) == {}
