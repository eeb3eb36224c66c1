"""What each stage of a study hands on: rows of the long tables, further tables, and findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import pandas as pd

POOLED, ALL, RATING_GRADE, COHORT = "pooled", "all", "rating_grade", "cohort"
FEWEST_OBLIGORS = 10
"""A figure about fewer obligors than this is about people, and is pooled with others or withheld."""
Status = Literal["ok", "thin", "undefined"]


def segment_names(columns: Iterable[str]) -> dict[str, str]:
    """Return each segment column by its `segment_by`: its own name, unless that is a name of pdbench's slices."""
    return {f"data:{column}" if column in (ALL, RATING_GRADE, COHORT) else column: column for column in columns}


def typed(table: pd.DataFrame, types: dict[str, str]) -> pd.DataFrame:
    """Return the table with these types. What is missing stays so: pandas 2 would make the text "None" of it."""
    return table.astype(types).where(table.notna())


@dataclass(frozen=True)
class Finding:
    """Something a validator should read. The message is plain sentences and names no single loan."""

    kind: str
    message: str
    column: str | None = None
    model: str | None = None
    severity: Literal["attention", "note"] = "attention"


class MetricRow(NamedTuple):
    model: str
    baseline: str | None
    fold: str
    segment_by: str
    segment: str
    metric: str
    n: int
    n_defaults: int
    value: float | None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    status: Status = "ok"
    note: str | None = None


class Curve(NamedTuple):
    """One curve; each array has an entry a point."""

    model: str
    baseline: str | None
    fold: str
    segment_by: str
    segment: str
    curve: str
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

    def __iadd__(self, other: Self) -> Self:
        self.metrics += other.metrics
        self.curves += other.curves
        self.findings += other.findings
        for name, table in other.tables.items():
            self.tables[name] = (
                pd.concat([self.tables[name], table], ignore_index=True) if name in self.tables else table
            )
        return self
