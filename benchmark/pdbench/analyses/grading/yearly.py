"""A model's whole history, tallied by year and grade."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.grading.tallies import Tallies
from pdbench.analyses.slicing.slices import sample_of
from pdbench.analyses.slicing.years import whole_years
from pdbench.analyses.unit import Review
from pdbench.metrics.disclosure import count_obligors, shown_cells
from pdbench.metrics.goodness import effective_counts
from pdbench.metrics.long_run import History
from pdbench.metrics.scores import Scores
from pdbench.schema.evidence import ALL, FEWEST_OBLIGORS
from pdbench.schema.loans import Flags, Floats, Ints, Loans

A_YEAR = np.timedelta64(31_556_952, "s")


def history_of(review: Review, model: str) -> tuple[Loans, Floats, dict[str, slice]]:
    """Return the loans with an outcome that a model has rated, its PDs, and the rows of each whole year.

    A column of the data rates the loans of the training years too. Any other model has its test loans.
    """
    loans, pds = review.predictions.loans, review.predictions.scores[model]
    if (book := review.book) and model in book.scores:
        loans = book if book.mature is None else book.take(book.mature)
        pds = loans.scores[model]
    return loans, pds, whole_years(loans)


@dataclass(frozen=True)
class Yearly:
    """Each array of two dimensions has a row a year and a column a grade."""

    years: list[str]
    grades: list[str]
    history: History
    """In effective counts, like `expected`."""
    expected: Floats
    loans: Ints
    defaults: Ints
    may_show_cell: Flags
    may_show: Flags
    """Whether each grade has obligors enough."""

    @classmethod
    def of(cls, loans: Loans, pds: Floats, years: dict[str, slice], scale: MasterScale) -> Self:
        assert loans.date is not None
        grades = scale.grade(pds)
        shape = len(years), len(scale.uppers)
        year = np.repeat(np.arange(len(years)), [rows.stop - rows.start for rows in years.values()])
        cells = year * shape[1] + grades.codes
        scores = Scores(pds, sample_of(loans, slice(None)))
        worth = effective_counts(scores).n / scores.sample.total
        n, defaults, expected = (each.reshape(shape) for each in Tallies.of(cells, shape[0] * shape[1], scores, worth))
        middles = loans.date[[(rows.start + rows.stop) // 2 for rows in years.values()]]
        elapsed = np.r_[0, np.maximum(np.round(np.diff(middles) / A_YEAR), 1).cumsum()]
        counts, bads = (np.bincount(each, minlength=n.size).reshape(shape) for each in (cells, cells[loans.defaulted]))
        shown = shown_cells(pd.Categorical.from_codes(year, list(years), validate=False), grades, loans.obligor)
        may_show = shown.sum(axis=0) > 0
        thin = ~may_show[grades.codes]
        obligors = count_obligors(grades.codes[thin], shape[1], None if loans.obligor is None else loans.obligor[thin])
        history = History(elapsed, n, np.minimum(defaults, n))
        may_show |= obligors >= FEWEST_OBLIGORS
        return cls(list(years), list(scale.uppers), history, expected, counts, bads, shown, may_show)

    def shown(self) -> Iterator[dict[str, Any]]:
        """Yield each year's rates: overall, and in each grade whose cell may be shown."""
        sums = np.stack([self.loans, self.defaults, self.history.n, self.history.defaults, self.expected], axis=-1)
        for year, cells, shown in zip(self.years, sums, self.may_show_cell, strict=True):
            named = [(grade, cell) for grade, cell, show in zip(self.grades, cells, shown, strict=True) if show]
            for grade, (loans, defaults, n, bads, expected) in [(ALL, cells.sum(axis=0)), *named]:
                counts = {"grade": grade, "year": year, "n": loans, "n_defaults": defaults}
                yield counts | {"default_rate": bads / n, "mean_pd": expected / n}
