"""Panels, against a slow loop over plain records that shares nothing with the code."""

import calendar
import datetime
import random
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench.config import load_config
from pdbench.data import Known, read_book
from pdbench.reporting.sections import build_document
from pdbench.support.errors import InputError

KEYS = {"date": "date", "id": "loan", "obligor": "who", "default_when": "dpd >= 90", "exit_when": "repaid"}
BY_DATE = {"default_when": None, "exit_when": None, "default_date": "failed_on", "observed_until": "2021-12"}
BY_FLAG = {"default_when": None, "exit_when": None, "target": "flag"}
IN_DEFAULT = "already in default"
REPAID = "already repaid or closed"
IMMATURE = "immature cohort"
VANISHED = "vanished before its horizon ended"
LAST = 35


def day_of(month, style="last"):
    year, month = 2019 + month // 12, month % 12 + 1
    last = calendar.monthrange(year, month)[1]
    weekday = max(day for day in range(1, last + 1) if calendar.weekday(year, month, day) < 5)
    return datetime.date(year, month, {"first": 1, "middle": 15, "last": last, "last weekday": weekday}[style])


def simulate(seed, loans=120, step=1, style="last", cure=0.25, write_off=0.15, gap=0.06, vanish=0.01, shared=True):
    rng = random.Random(seed)
    rows = []
    for loan in range(loans):
        who = rng.randrange(loans * 2 // 3) if shared else loan
        failing = False
        for month in range(step * rng.choice([0, rng.randrange(24 // step)]), LAST + 1, step):
            failing = rng.random() > cure if failing else rng.random() < 0.02 * step
            repaid = not failing and rng.random() < 0.015 * step
            written_off = failing and rng.random() < write_off
            if repaid or written_off or rng.random() > gap:
                state = {"dpd": 90 if failing else rng.choice([0, 30]), "repaid": repaid, "month": month}
                amounts = {"balance": rng.randrange(100, 900), "pd": round(rng.uniform(0.02, 0.4), 3)}
                loss = rng.randrange(10, 90) if written_off else None
                rows.append({"loan": loan, "who": who, "date": day_of(month, style), "loss": loss} | state | amounts)
            if repaid or written_off or rng.random() < vanish:
                break
    rng.shuffle(rows)
    return rows


def by_plain_loop(rows, horizon=12):
    """Walk each row forward, month by month, until something settles it."""
    of_obligor, of_loan = defaultdict(list), defaultdict(dict)
    for row in rows:
        of_obligor[row["who"], row["month"]].append(row)
        of_loan[row["loan"]][row["month"]] = row
    data_ends = max(row["month"] for row in rows)

    def fate(row):
        own, end = of_loan[row["loan"]], row["month"] + horizon
        for month in range(row["month"], end + 1):
            today = month == row["month"]
            if not today and end > data_ends:
                return IMMATURE
            if any(each["dpd"] >= 90 for each in of_obligor[row["who"], month]):
                return IN_DEFAULT if today else True
            if month in own and own[month]["repaid"]:
                return REPAID if today else False
        still_there = max(own) >= end or any(not each["repaid"] for each in of_obligor[row["who"], end])
        return False if still_there else VANISHED

    return [fate(row) for row in rows]


def loss_ahead(rows, row):
    """Return what the loan loses before it next performs, having defaulted."""
    failing = {(each["who"], each["month"]) for each in rows if each["who"] == row["who"] and each["dpd"] >= 90}
    later = [each for each in rows if each["loan"] == row["loan"] and each["month"] > row["month"]]
    has_failed = False
    for each in sorted(later, key=lambda each: each["month"]):
        fails = (each["who"], each["month"]) in failing
        if each["loss"] or (has_failed and not fails):
            return each["loss"] or 0
        has_failed |= fails
    return 0


def config(**data):
    champion = {"name": "production", "type": "scored", "column": "pd", "missing": "exclude"}
    return load_config({"data": KEYS | data, "champion": champion})


def read(rows, **data):
    return read_book(config(**data), pd.DataFrame(rows))


def outcomes(book):
    return dict(zip(book.loans.row.tolist(), book.loans.defaulted.tolist(), strict=True))


def judged(fates):
    return {at: fate for at, fate in enumerate(fates) if isinstance(fate, bool)}


def messages(book):
    return {finding.kind: finding.message for finding in book.findings}


def history(*loans):
    """Write a loan as a letter a month: performing, Default, Repaid, or a space for no row."""
    return [
        {"loan": loan, "who": who, "date": day_of(month), "dpd": 90 * (state == "D"), "repaid": state == "R", "pd": 0.1}
        for loan, (who, states) in enumerate(loans)
        for month, state in enumerate(states)
        if state != " "
    ]


def spelt(rows, book):
    found = outcomes(book)
    letters = defaultdict(str)
    for at, row in enumerate(rows):
        letters[row["loan"]] += {True: "1", False: "0", None: "-"}[found.get(at)]
    return list(letters.values())


@pytest.mark.parametrize("style", ["first", "middle", "last", "last weekday"])
@pytest.mark.parametrize(("step", "horizon"), [(1, 12), (1, 1), (1, 7), (3, 12), (3, 6)])
def test_flags_and_exclusions_equal_those_of_a_plain_loop(style, step, horizon):
    for seed in range(3):
        rows = simulate(f"{seed}{style}{horizon}", step=step, style=style, shared=bool(seed))
        fates = by_plain_loop(rows, horizon)
        book = read(rows, horizon_months=horizon)
        assert outcomes(book) == judged(fates)
        assert book.exclusions == Counter(fate for fate in fates if isinstance(fate, str))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("keys", [{"id": None}, {"obligor": None}])
def test_either_the_loan_or_the_obligor_is_enough(seed, keys):
    rows = simulate(seed, shared=False)
    assert outcomes(read(rows, **keys)) == judged(by_plain_loop(rows))


@pytest.mark.parametrize("on_every_row", [True, False])
def test_an_exit_date_says_what_an_exit_status_does(on_every_row):
    rows = simulate(4)
    days = {row["loan"]: row["date"].replace(day=9) for row in rows if row["repaid"]}
    dated = [row | {"closed": days.get(row["loan"]) if on_every_row or row["repaid"] else None} for row in rows]
    assert outcomes(read(dated, exit_when=None, exit_date="closed")) == judged(by_plain_loop(rows))


@pytest.mark.parametrize("seed", range(3))
def test_amounts_are_a_plain_loops_average_over_reference_dates(seed):
    rows = simulate(seed, loans=150)
    by_date = defaultdict(Counter)
    for at, bad in judged(by_plain_loop(rows)).items():
        row = rows[at]
        lost = loss_ahead(rows, row) if bad else 0
        profit = (-lost if bad else 0.05 * row["balance"]) if row["pd"] <= 0.2 else 0
        by_date[row["date"]].update(realised_loss=lost, provisions=row["pd"] * 0.5 * row["balance"], profit=profit)
    study = {
        "data": KEYS | {"exposure": "balance", "lgd": 0.5, "realised_loss": "loss", "segments": ["dpd"]},
        "champion": {"name": "production", "type": "scored", "column": "pd"},
        "evaluation": {"money": {"margin": 0.05, "cutoff": 0.2}},
        "output": {"formats": []},
    }
    results = pdbench.run(study, data=pd.DataFrame(rows), mlflow=False)
    assert "test snapshots of loans" in build_document(results).subtitle
    metrics = results.metrics.query("model == 'production'")
    for metric in ("realised_loss", "provisions", "profit"):
        expected = np.mean([amounts[metric] for amounts in by_date.values()])
        values = metrics[metrics["metric"] == metric].groupby("segment_by", observed=True)["value"].sum()
        assert values.to_dict() == pytest.approx({"all": expected, "dpd": expected})


def test_cures_and_second_defaults_are_judged_and_stated():
    rows = history((0, "...D...D...."), (1, "..DD........"), (2, ".. .....R"), (3, "...."))
    book = read(rows, horizon_months=2)
    assert spelt(rows, book) == ["011-011-00--", "11--000000--", "0000000-", "00--"]
    stated = messages(book)
    assert "Of 2 obligors that default in the data, 2 cure and 1 of those default again" in stated["panel_outcomes"]
    assert "1 loans miss a snapshot" in stated["panel_outcomes"]
    assert "2 of 27 rows" in stated["vanished_loans"]
    assert f"{6 / 25:.2%} of the other rows default, against {6 / 27:.2%}" in stated["vanished_loans"]


def test_without_ids_one_repaid_loan_does_not_hide_its_obligors_default():
    rows = history((0, ".R"), (0, "...D"), (1, "......."))
    assert spelt(rows, read(rows, id=None, horizon_months=3)) == ["1-", "111-", "0000---"]


def test_no_filter_and_no_missing_score_hides_a_later_default():
    rows = simulate(5)
    expected = judged(by_plain_loop(rows))
    clear = {at: bad for at, bad in expected.items() if rows[at]["dpd"] == 0 and rows[at]["loan"] % 2}
    assert outcomes(read(rows, where="dpd = 0 and loan % 2 = 1")) == clear
    assert outcomes(read([row | {"pd": None} if row["dpd"] >= 90 else row for row in rows])) == expected


def test_outcomes_end_with_the_snapshots_or_earlier():
    rows = simulate(6, loans=300)
    expected = judged(by_plain_loop(rows))
    assert outcomes(read(rows, observed_until="2030-01")) == expected
    assert outcomes(read([*rows, rows[0] | {"loan": -1, "who": -1, "date": day_of(90)}])) == expected
    sooner = {at: bad for at, bad in expected.items() if rows[at]["month"] <= 16}
    assert outcomes(read(rows, observed_until="2021-06-29")) == sooner


def test_newer_loans_keep_their_immature_rows_even_in_one_snapshot():
    rows = simulate(7)
    book = read_book(config(), pd.DataFrame(rows), known=Known({}, {}))
    assert set(book.loans.row[~book.loans.mature]) == {
        at for at, fate in enumerate(by_plain_loop(rows)) if fate == IMMATURE
    }
    latest = pd.DataFrame(rows).query("month == 30")
    assert not read_book(config(), latest, known=Known({}, {})).loans.mature.any()


def test_rows_with_no_date_or_owner_are_counted():
    rows = simulate(8)
    book = read([*rows, rows[0] | {"date": None, "dpd": 90}, rows[1] | {"loan": None, "who": None, "dpd": 90}])
    assert outcomes(book) == judged(by_plain_loop(rows))
    assert book.exclusions["missing date"] == book.exclusions["missing loan id and obligor"] == 1


@pytest.mark.parametrize("keys", [{}, {"id": None}])
@pytest.mark.parametrize("known_in_advance", [True, False])
@pytest.mark.parametrize("horizon", [6, 12])
def test_a_default_date_on_a_panel_gives_what_the_status_does(keys, known_in_advance, horizon):
    rows = simulate(9, cure=0, vanish=0, gap=0, shared=False)
    failed = {row["loan"]: row["date"] for row in sorted(rows, key=lambda row: -row["month"]) if row["dpd"] >= 90}
    dated = [
        row | {"failed_on": failed.get(row["loan"]) if known_in_advance or row["dpd"] >= 90 else None} for row in rows
    ]
    book = read(dated, **BY_DATE | keys | {"exit_when": "repaid", "horizon_months": horizon})
    assert outcomes(book) == judged(by_plain_loop(rows, horizon))
    assert book.exclusions[IN_DEFAULT] == sum(row["dpd"] >= 90 for row in rows)


@pytest.mark.parametrize("customers", [20, 300, 1500])
def test_customers_who_come_back_for_other_loans_are_no_panel(customers):
    rng = random.Random(0)
    rows = [
        {
            "loan": loan,
            "who": rng.randrange(customers),
            "date": day_of(rng.randrange(24)),
            "flag": loan % 9 == 0,
            "pd": 0.1,
        }
        for loan in range(3000)
    ]
    assert read(rows, **BY_FLAG).loans.snapshot is None
    assert read(rows, **BY_FLAG, id=None).loans.snapshot is None
    assert read([row | {"flag": False} for row in simulate(1)], **BY_FLAG, id=None).loans.snapshot is not None


SHAPES = [{}, {"cure": 0, "write_off": 1}, {"cure": 0, "write_off": 0}, {"cure": 0, "write_off": 0.1}]


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_status_given_as_the_target_is_questioned(step, shape):
    rows = [row | {"flag": int(row["dpd"] >= 90)} for row in simulate(2, 900, step, **shape)]
    with pytest.raises(InputError, match=r"status on the row's own date.*`default_when: flag = 1`"):
        read(rows, **BY_FLAG, observed_until="2021-12")


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("in_default", [None, 1, 0])
def test_a_flag_that_looks_ahead_is_not(step, shape, in_default):
    rows = simulate(3, 400, step, shared=False, **shape)
    flags = [{True: 1, False: 0, IN_DEFAULT: in_default}.get(fate) for fate in by_plain_loop(rows)]
    flagged = [row | {"flag": flag} for row, flag in zip(rows, flags, strict=True)]
    assert read(flagged, **BY_FLAG, observed_until="2021-12").loans.snapshot is not None


@pytest.mark.parametrize("months", [2, 3, 12])
def test_nor_are_flags_that_have_nothing_to_do_with_the_month_before(months):
    rng = random.Random(months)
    rows = [
        {"loan": loan, "who": loan, "date": day_of(loan % 9 + month), "flag": rng.random() < 0.1, "pd": 0.1}
        for loan in range(900)
        for month in range(months)
    ]
    assert read(rows, **BY_FLAG, observed_until="2021-12").loans.snapshot is not None


def test_excluded_labels_are_listed_unless_few_obligors_hold_them():
    labels = ["bad", "good", "good", "Sold"] * 30 + ["Fraud"] * 12
    rows = [{"who": min(at, 122), "status": label, "pd": at / 200} for at, label in enumerate(labels)]
    target = {"column": "status", "bad": ["bad"], "good": ["good"], "exclude": ["Sold", "Fraud"]}
    book = read(rows, **BY_FLAG | {"target": target, "id": None, "date": None})
    assert book.exclusions == {"excluded outcome label: Sold": 30, "excluded outcome label": 12}
    assert "42 of 132 rows" in messages(book)["exclusions"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": "dpd"}, "exactly one of"),
        ({"date": None}, "needs each loan's own date"),
        ({"id": None, "obligor": None}, "Add `id:`, `obligor:` or both"),
        ({"exit_date": "date"}, "only one of the two"),
        ({"default_when": None, "target": "dpd"}, "cannot change a finished `target`"),
        ({"default_when": "dpd > 900"}, "default_when: no row meets it"),
        ({"exit_when": "closed = 1"}, "exit_when.*'closed'"),
        ({"horizon_months": 2}, "3 months apart"),
        ({"id": "row"}, "no 'row' is seen in two months"),
    ],
)
def test_keys_that_do_not_fit_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        read([row | {"row": at} for at, row in enumerate(simulate(0, step=3))], **keys)


def test_a_filter_hides_no_loss_either():
    rows = simulate(5)
    money = {"exposure": "balance", "realised_loss": "loss"}
    whole, filtered = (read(rows, **money, where=where).loans for where in (None, "dpd < 90"))
    assert filtered.realised_loss.sum() == whole.realised_loss.sum() > 0


def test_a_months_default_curve_ends_at_its_default_rate():
    rows = [row for row in simulate(1, loans=1200, shared=False) if 1 <= row["month"] <= 13]
    study = {"data": KEYS, "champion": {"name": "production", "type": "scored", "column": "pd"}}
    results = pdbench.run(study | {"output": {"formats": []}}, data=pd.DataFrame(rows), mlflow=False)
    assert "test loans with" in build_document(results).subtitle  # one date, so each loan once
    curve = results.curves.query("curve == 'default_curve'")
    assert curve["x"].max() == 12
    assert curve["y"].max() == pytest.approx(np.mean(list(judged(by_plain_loop(rows)).values())))
