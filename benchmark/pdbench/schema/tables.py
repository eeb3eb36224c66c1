"""The declared columns of a run folder's tables. An analysis declares its own tables."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd


class ColumnSchema(NamedTuple):
    type: Literal["text", "number", "count", "flag"]
    meaning: str


DTYPES = {"text": "str", "number": "float64", "count": "int64", "flag": "bool"}


@dataclass(frozen=True)
class TableSchema:
    name: str
    description: str
    columns: dict[str, ColumnSchema]
    private: bool = False
    """Whether it may tell of a few obligors. It is then kept in the folder `private`, and never published."""

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with exactly the declared columns and types. A count that may be withheld is a float."""
        if undeclared := set(table) - set(self.columns):
            raise TypeError(f"the table {self.name} declares no column {sorted(undeclared)}")
        table = table.reindex(columns=list(self.columns))
        known = table.notna()
        dtypes = {name: DTYPES[column.type] for name, column in self.columns.items()}
        dtypes |= {name: "float64" for name, dtype in dtypes.items() if dtype == "int64" and not known[name].all()}
        changed = {name: dtype for name, dtype in dtypes.items() if dtype == "str" or table[name].dtype != dtype}
        for name, dtype in changed.items():
            typed = table[name].astype(dtype)
            # pandas 2 makes the text "None" of what is missing, and a flag cannot be missing.
            table[name] = typed if typed.count() == known[name].sum() else typed.where(known[name])
        return table


def text(meaning: str) -> ColumnSchema:
    return ColumnSchema("text", meaning)


def number(meaning: str) -> ColumnSchema:
    return ColumnSchema("number", meaning)


def count(meaning: str) -> ColumnSchema:
    return ColumnSchema("count", meaning)


def flag(meaning: str) -> ColumnSchema:
    return ColumnSchema("flag", meaning)


MODEL = {"model": text("The model's name.")}
BASELINE = {"baseline": text("The model that it is compared with.")}
FOLD = {"fold": text("The fold, named after the first month of its test window.")}
FEATURE = {"feature": text("The feature's name.")}
SEGMENT = {"segment_by": text("The segment column, or `all`."), "segment": text("Its level, or `all`.")}
SIZE = {"n": count("Loans, unweighted."), "n_defaults": count("Defaults, unweighted.")}
DEFAULT_RATE = {"default_rate": number("Weighted share of loans that defaulted.")}
INTERVAL = {"lower": number("Lower end of the interval."), "upper": number("Upper end of the interval.")}
SLICE = {
    "fold": text("The fold, or `pooled` for all of them."),
    "segment_by": text("`all`, a segment column, `cohort` or `rating_grade`."),
    "segment": text("`all`, or the level, cohort or grade."),
}

METRICS = TableSchema(
    "metrics",
    "One row a number.",
    {
        **MODEL,
        "baseline": text("For a paired metric, the model that it is compared with."),
        **SLICE,
        "metric": text("A name from the catalogue, or of the bank's own."),
        **SIZE,
        "value": number("The estimate. Empty only where the status is `undefined`."),
        **INTERVAL,
        "p_value": number("Two-sided for a difference, and not adjusted for the number of tests."),
        "status": text("`ok`, `thin` (shown, not judged) or `undefined`."),
        "note": text("Why the row is thin or undefined."),
        "horizon": count("Only with `lifetime:`. Months, or empty for the study's own horizon and for all together."),
    },
)
CURVES = TableSchema(
    "curves",
    "One row a point of a curve.",
    {
        **MODEL,
        "baseline": text("For a paired curve, the model that it is compared with."),
        **SLICE,
        "curve": text("The curve's name, such as `cap`, `reliability` or `payout_total`."),
        "point": count("The point's place along the curve, from 0."),
        "x": number("The horizontal value."),
        "y": number("The vertical value."),
        **INTERVAL,
        "n": number("Loans behind the point."),
    },
)
FITNESS = TableSchema(
    "fitness",
    "Each model against each standard.",
    {
        **MODEL,
        "use": text("`ranking`, `pricing` or `lifetime`."),
        "metric": text("The standard's metric."),
        "light": text("`green`, `amber`, `red` or `not assessed`."),
        "reason": text("The estimate against its limit, or why it was not assessed."),
    },
)
