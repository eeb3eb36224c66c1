"""The segments that are reported: none that is a few customers, and not so many that the study runs away."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.slices import groups
from pdbench.config import Config
from pdbench.metrics.disclosure import RARE, count_obligors, pool_levels, shown_cells
from pdbench.schema.evidence import FEWEST_OBLIGORS, POOLED, Place, segment_names
from pdbench.schema.findings import POOLED_LEVELS, Finding
from pdbench.schema.loans import Flags, Ints, Loans, Rows
from pdbench.support.errors import InputError

MOST_THIN = 500  # segments too thin to judge that are still shown one by one; and as many again within folds
MOST_MEASURED = 20_000  # slices times models: minutes, and over a gigabyte


@dataclass(frozen=True)
class Segments:
    loans: Loans
    """The test loans, with their rare levels pooled."""
    fold: pd.Categorical
    within_folds: dict[str, Flags]
    """By column, the levels that are shown in each fold, a row a fold. Empty with one fold."""
    findings: list[Finding]

    @classmethod
    def of(cls, config: Config, loans: Loans, fold: pd.Categorical) -> Self:
        columns = list(dict.fromkeys(config.data.segments))
        findings = []
        surplus = _surplus(config, loans, {column: loans.segments[column] for column in columns}, None)
        pooled = {}
        for column in columns:
            pooled[column], count = pool_levels(loans.segments[column], loans.obligor, surplus[column][0])
            if count:
                findings.append(_pooling(column, count, pooled[column], bool(surplus[column].any())))
        within_folds = {}
        if len(fold.categories) > 1:
            surplus = _surplus(config, loans, pooled, fold)
            for column, levels in pooled.items():
                within_folds[column] = shown_cells(fold, levels, loans.obligor, surplus[column])
        segments = cls(replace(loans, segments=loans.segments | pooled), fold, within_folds, findings)
        segments._refuse_too_many(config)
        return segments

    def slices(self, config: Config) -> Iterator[tuple[Rows, Place]]:
        """Yield the rows and the place of every slice, the whole test sample first."""
        folds = [(POOLED, slice(0, len(self.loans)))]
        if len(self.fold.categories) > 1:
            folds += [(name, slice(rows[0], rows[-1] + 1)) for name, rows in groups(self.fold)]
        for fold, rows in folds:
            yield rows, Place(fold)
            for name, column in segment_names(config.data.segments).items():
                levels = self.loans.segments[column][rows]
                for level, members in groups(levels):
                    if (
                        fold == POOLED
                        or self.within_folds[column][self.fold.codes[rows.start], levels.codes[members[0]]]
                    ):
                        yield members + rows.start, Place(fold, name, level)

    def _refuse_too_many(self, config: Config) -> None:
        slices = sum(len(self.loans.segments[column].unique()) for column in set(config.data.segments))
        slices += sum(int(shown.sum()) for shown in self.within_folds.values())
        models = len(config.models) + 1
        if (sets := slices * models * _horizons(config)) > MOST_MEASURED:
            measured = f"{models} models" + (f" at {_horizons(config)} horizons" if config.lifetime else "")
            raise InputError(
                f"make {slices:,} slices of the test loans, and with {measured} that is {sets:,} sets "
                f"of metrics, against a limit of {MOST_MEASURED:,}. Use fewer or coarser segments, or fewer folds.",
                ("data", "segments"),
            )


def check_segments(config: Config, loans: Loans, tested: dict[str, Ints]) -> None:
    """Refuse too many segments before anything is trained. `tested` holds each fold's test rows."""
    levels = sum(len(loans.segments[column].categories) for column in config.data.segments)
    if levels * (len(tested) + 1) * (len(config.models) + 1) * _horizons(config) > MOST_MEASURED:
        codes = np.repeat(np.arange(len(tested)), [len(rows) for rows in tested.values()])
        Segments.of(
            config, loans.take(np.concatenate([*tested.values()])), pd.Categorical.from_codes(codes, list(tested))
        )


def _horizons(config: Config) -> int:
    return 1 + len(config.lifetime.horizons if config.lifetime else ())


def _surplus(
    config: Config, loans: Loans, columns: dict[str, pd.Categorical], fold: pd.Categorical | None
) -> dict[str, Flags]:
    """Return by column the cells, a row a fold, that are too thin to judge and not among the largest such."""
    sizes: dict[str, Ints] = {}
    for column, levels in columns.items():
        shape = (1 if fold is None else len(fold.categories), len(levels.categories))
        cells = levels.codes + (0 if fold is None else fold.codes.astype(np.int64) * shape[1])
        obligors = None if loans.obligor is None else loans.obligor[loans.defaulted]
        defaults = count_obligors(cells[loans.defaulted], shape[0] * shape[1], obligors)
        thin = defaults < config.evaluation.min_defaults
        sizes[column] = (np.bincount(cells, minlength=len(thin)) * thin).reshape(shape)
    largest_first = np.sort(np.concatenate([[0], *(each.ravel() for each in sizes.values())]))[::-1]
    largest_left_out = largest_first[min(MOST_THIN, len(largest_first) - 1)]
    if largest_left_out < FEWEST_OBLIGORS:  # such cells are never shown
        largest_left_out = 0
    return {column: (each > 0) & (each <= largest_left_out) for column, each in sizes.items()}


def _pooling(column: str, count: int, levels: pd.Categorical, surplus: bool) -> Finding:
    why = "too few defaults to judge, among very many segments" if surplus else f"under {FEWEST_OBLIGORS} obligors"
    label = levels.categories[-1]
    message = (
        f"{count:,} of the levels of {column} {'has' if count == 1 else 'have'} {why}. Such levels are shown together, "
        f"as '{label}', with {np.count_nonzero(levels == label):,} test loans."
    )
    if label != RARE:
        message += " One larger level is with them, since the totals would otherwise give them away."
    return Finding(POOLED_LEVELS, message, column, severity="note")
