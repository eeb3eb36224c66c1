"""Plant errors in a scorecard of Lending Club loans, and count how often `reconcile` names exactly their causes.

python experiments/points/planted_errors.py [--trials 40]
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import pdbench
from pdbench.models import WoeLogistic
from pdbench.record.manifest import Invocation
from pdbench.study import runner
from pdbench.study.fitting import Study

DATA = Path(os.environ.get("PDBENCH_DATA", Path(__file__).parents[3] / "shared" / "data"))
FEATURES = [
    "term",
    "annual_inc",
    "inq_last_6mths",
    "mths_since_last_delinq",
    "revol_util",
    "purpose",
    "emp_length",
    "dti",
]
LOANS = 10_000
FEWEST_LOANS = 10


class Error(NamedTuple):
    gaps: np.ndarray
    cause: str
    feature: str = ""
    bin: str = ""


class Card:
    """The approved scorecard in whole points, and each loan's bins, found without reading its table."""

    def __init__(self, loans: pd.DataFrame) -> None:
        self.loans = loans
        self.points = WoeLogistic().fit(loans[FEATURES], loans.bad).scorecard_points().whole()
        self.table = self.points.table()
        self.names = [bins.grid.name for bins in self.points.bins]
        self.scores = self.points.base + sum(self.earned(name, loans[name]) for name in self.names)

    def bins_of(self, name: str, values: pd.Series) -> np.ndarray:
        bins = self.points.bins[self.names.index(name)]
        return np.take(bins.bin_of_cell, bins.grid.cells(values))

    def earned(self, name: str, values: pd.Series) -> np.ndarray:
        return self.points.of_bins[self.names.index(name)][self.bins_of(name, values)]

    def label(self, name: str, number: int) -> str:
        return self.table.bin[self.table.feature == name].iloc[number]

    def misread(self, cause: str, name: str, values: pd.Series) -> Error:
        gaps = self.earned(name, values) - self.earned(name, self.loans[name])
        return Error(gaps, cause, name, self.label(name, self.bins_of(name, self.loans[name])[np.abs(gaps).argmax()]))

    def amounts(self) -> list[str]:
        return [name for name in self.names if self.loans[name].dtype.kind in "if"]


def wrong_points(card: Card, rng: np.random.Generator) -> Error:
    name = rng.choice(card.names)
    bins = card.bins_of(name, card.loans[name])
    number = rng.choice(np.unique(bins))
    return Error((bins == number) * rng.choice([-25, -3, 2, 25]), "points", name, card.label(name, number))


def shifted_edge(card: Card, rng: np.random.Generator) -> Error:
    """The lowest or highest tenth to half of a bin is scored as its neighbour."""
    name = rng.choice(card.amounts())
    values = card.loans[name]
    bins = card.bins_of(name, values)
    own = values[bins == rng.choice(np.unique(bins[values.notna()]))]
    share = rng.uniform(0.1, 0.5)
    if rng.random() < 0.5:
        moved, neighbour = own[own < own.quantile(share)], values[values < own.min()].max()
    else:
        moved, neighbour = own[own > own.quantile(1 - share)], values[values > own.max()].min()
    return card.misread("edge", name, values.mask(values.index.isin(moved.index) & pd.notna(neighbour), neighbour))


def missing_as_zero(card: Card, rng: np.random.Generator) -> Error:
    name = rng.choice(card.amounts())
    return card.misread("missing", name, card.loans[name].fillna(0))


def from_a_date(card: Card, rng: np.random.Generator) -> Error:
    dates = card.loans.issue_d
    return Error((dates >= dates.quantile(rng.uniform(0.3, 0.97))).to_numpy() * rng.choice([-10, 4]), "date")


KINDS = [wrong_points, shifted_edge, missing_as_zero, from_a_date]


def plant(kind: Callable[..., Error], card: Card, rng: np.random.Generator) -> Error:
    while np.count_nonzero((error := kind(card, rng)).gaps) < FEWEST_LOANS:
        pass
    return error._replace(cause="missing") if error.bin == "(missing)" else error


def traced(card: Card, table: Path, errors: list[Error]) -> set[tuple[str, ...]]:
    champion = {"name": "card", "type": "scorecard", "table": str(table), "points": 600, "odds": 50, "pdo": 20}
    data = {"target": "bad", "date": "issue_d", "segments": ["home_ownership"]}
    config = pdbench.load_config({"data": data, "champion": champion | {"reconcile": {"column": "production"}}})
    loans = card.loans.assign(production=card.scores + sum(error.gaps for error in errors))
    results = runner.run(Study(config, Invocation(command="compare"), loans))
    if not errors:
        return {(each.kind,) for each in results.record.findings if each.kind == "mismatch"}
    causes = results.tables.get("mismatch_causes", pd.DataFrame(columns=["cause", "feature", "bin"]))
    return set(causes[["cause", "feature", "bin"]].fillna("").itertuples(index=False, name=None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    trials = parser.parse_args().trials
    loans = pd.read_csv(DATA / "lending_club_2007_2011.csv.gz", parse_dates=["issue_d"])
    loans = loans.sample(LOANS, random_state=0, ignore_index=True)
    card = Card(loans.assign(bad=loans.loan_status.str.contains("Charged Off").astype(int)))
    rng = np.random.default_rng(2)
    right: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        card.table.to_csv(table := Path(scratch, "points.csv"), index=False)
        print("clean replica: findings", traced(card, table, []))
        for _ in range(trials):
            plans = {kind.__name__: [kind] for kind in KINDS} | {"two_at_once": rng.choice(KINDS, 2, replace=False)}
            for name, kinds in plans.items():
                errors = [plant(kind, card, rng) for kind in kinds]
                planted, found = {error[1:] for error in errors}, traced(card, table, errors)
                right[name] += planted == found
                if planted != found:
                    print(f"planted {planted}, found {found}", file=sys.stderr)
    print(*(f"{name}: {count} of {trials}" for name, count in right.items()), sep="\n")


if __name__ == "__main__":
    main()
