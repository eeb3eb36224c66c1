"""A saved model's PDs over the horizons of its study, whatever its type."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from pdbench.config.models import Scored
from pdbench.data.lifetime.economy import in_other_units, known_on
from pdbench.data.lifetime.given import read_term_structure
from pdbench.data.parsing.dates import read_dates
from pdbench.data.scores import read_scores
from pdbench.data.sources.table import Column, Table
from pdbench.metrics.term_structure import at_horizons, rescaled
from pdbench.schema.lifetime import EconomicSeries, calendar_months
from pdbench.schema.loans import Floats, Ints
from pdbench.support.errors import InputError


@dataclass(frozen=True)
class Terms:
    """What a model of a lifetime study is saved with."""

    months: int
    """The horizon of its plain PD."""
    horizons: Sequence[int]
    date: str
    """The column by which `economy` is looked up, where new loans come without its series."""
    economy: EconomicSeries | None = None

    @property
    def with_own(self) -> list[int]:
        """Return the horizons, with that of the plain PD among them."""
        return sorted({self.months, *self.horizons})

    def of(self, pds: Floats, of_base: Mapping[int, Floats] | None) -> Floats:
        """Return a row of PDs a horizon. A base's term structure moves with any calibration; without one it is flat."""
        if not of_base:
            return at_horizons({self.months: pds}, self.horizons)
        if not np.array_equal(pds, of_base[self.months], equal_nan=True):
            of_base = rescaled(of_base, self.months, pds)
        return at_horizons(of_base, self.horizons)

    def look_up(self, table: Table, rows: Ints | None = None) -> dict[str, Floats]:
        """Return the series that new loans come without, as the study's file of the economy has them."""
        absent = [name for name in self.economy.names if name not in table.names] if self.economy else []
        if not self.economy or not absent:
            return {}
        fix = f"Add the latest known figure of each loan in a column of its own: {', '.join(absent)}."
        if self.date not in table.names:
            raise InputError(f"the model reads the economy, and there is no '{self.date}' to look it up by. {fix}")
        column = table.column(self.date)
        dates = read_dates(column)
        if rows is None:
            column.require(~np.isnat(dates), "hold a date for every loan", fix)
        figures = known_on(self.economy, dates if rows is None else dates[rows], (), fix)
        is_later = calendar_months(dates) >= self.economy.first_month + len(self.economy.figures)
        column.count("loans later than the study's economic series, given its last figures", is_later)
        return {name: figures[name] for name in absent}

    def shifts(self, columns: Mapping[str, Any]) -> dict[str, str]:
        """Return, by series, why new loans' figures seem to be in other units than those of the study."""
        if not (economy := self.economy):
            return {}
        given = (name for name in economy.names if name in columns)
        return {name: doubt for name in given if (doubt := in_other_units(economy, name, np.asarray(columns[name])))}

    def read_given(self, table: Table, scored: Scored | None, pds: Floats | None) -> dict[int, Floats]:
        """Return a scored model's own term structure, if it has one."""
        if not scored or not scored.term_structure or pds is None:
            return {}
        every_row = np.ones(table.rows, bool)

        def read(part: Scored) -> tuple[Column, Floats]:
            return table.column(part.column), read_scores(table.column(part.column), part, every_row)

        return read_term_structure(scored, self.months, pds, read, every_row)

    def to_json(self) -> dict[str, Any]:
        economy = self.economy and asdict(self.economy) | {"figures": self.economy.figures.tolist()}
        return {"months": self.months, "horizons": list(self.horizons), "date": self.date, "economy": economy}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        economy = record["economy"]
        economy = economy and EconomicSeries(**economy | {"figures": np.array(economy["figures"], float)})
        return cls(int(record["months"]), list(map(int, record["horizons"])), record["date"], economy)
