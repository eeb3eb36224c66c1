"""What each stage of a study hands on: rows of the long tables, further tables, and findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import pandas as pd

from pdbench.schema.findings import Finding

POOLED = "pooled"
ALL = "all"
RATING_GRADE = "rating_grade"
COHORT = "cohort"
FEWEST_OBLIGORS = 10
"""A figure about fewer obligors than this is about people, and is pooled with others or withheld."""
Status = Literal["ok", "thin", "undefined"]


def segment_names(columns: Iterable[str]) -> dict[str, str]:
    """Return each segment column by its `segment_by`: its own name, unless that is a name of pdbench's slices."""
    return {f"data:{column}" if column in (ALL, RATING_GRADE, COHORT) else column: column for column in columns}


class Place(NamedTuple):
    """Which of the test loans a number is about, and over what horizon."""

    fold: str = POOLED
    segment_by: str = ALL
    segment: str = ALL
    horizon: int | None = None
    """Months, where a study judges more than one horizon."""

    @classmethod
    def of_cohort(cls, cohort: str) -> Self:
        return cls() if cohort == ALL else cls(segment_by=COHORT, segment=cohort)


WHOLE = Place()


class MetricKey(NamedTuple):
    """What sets a row of the metrics table apart from every other."""

    model: str
    metric: str
    baseline: str | None = None
    place: Place = WHOLE


class MetricRow(NamedTuple):
    model: str
    metric: str
    baseline: str | None
    place: Place
    n: int
    n_defaults: int
    value: float | None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    status: Status = "ok"
    note: str | None = None

    @property
    def key(self) -> MetricKey:
        return MetricKey(self.model, self.metric, self.baseline, self.place)


class Curve(NamedTuple):
    """One curve; each array has an entry a point."""

    model: str
    curve: str
    baseline: str | None
    place: Place
    x: Any
    y: Any
    lower: Any = None
    upper: Any = None
    n: Any = None


@dataclass
class Evidence:
    metrics: list[MetricRow] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Aggregates only, never one row a loan: they are published."""
    findings: list[Finding] = field(default_factory=list)
    money: dict[str, Any] | None = None
    """The terms that amounts of money rest on, for the manifest."""
    private_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Those whose schema is private, once their analysis has been checked."""

    def __iadd__(self, other: Self) -> Self:
        self.metrics += other.metrics
        self.curves += other.curves
        self.findings += other.findings
        self.money = other.money or self.money
        self.private_tables |= other.private_tables
        for name, table in other.tables.items():
            earlier = self.tables.get(name)
            self.tables[name] = table if earlier is None else pd.concat([earlier, table], ignore_index=True)
        return self
