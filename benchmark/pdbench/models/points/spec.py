"""A `scorecard` model in the config."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from pdbench.config.models import External
from pdbench.config.section import Name, OneOrMore


class PointsTable(External):
    """A frozen scorecard, replicated from its table of bins and points."""

    type: Literal["scorecard"]
    table: str
    """A CSV, Excel or Parquet file with the columns `feature`, `bin` and `points`, relative to the config."""
    points: float
    """The score at which the odds are `odds` goods to one bad."""
    odds: float = Field(gt=0)
    """Goods per bad at `points`."""
    pdo: float = Field(gt=0)
    """Points that double the odds."""
    higher_is: Literal["safer", "riskier"] = "safer"
    """Which way the score runs."""
    edges: Literal["lower", "upper"] | None = None
    """Which of its ends a bin holds, where two share one, as `25-35` and `35-45` do."""
    accept_unused: Annotated[list[Name], OneOrMore] = Field(default_factory=list)
    """Features whose bins are right, though the loans look as if they were in other units or another spelling."""
    model: Name | None = None
    """Whose rows to take from a study's `bins` table, if it has several scorecards."""
    fold: Name | None = None
    """Which fold's rows to take from such a table. Default: the last."""
    sheet: str | None = None
    """Workbook sheet, when more than one holds a table of points."""
    decimal: Literal[".", ","] | None = None
    """Decimal mark, when numbers such as `1,234` could be read both ways."""
    encoding: str | None = None
    """Text encoding, when it is not UTF-8, UTF-16 or Windows-1252."""
    footer_rows: int = Field(0, ge=0, le=100)
    """Rows at the end that are not bins, such as totals."""

    scorer: ClassVar = "pdbench.models.points.model:PointsModel"
    if_reversed: ClassVar = "Check the signs of the points, and whether the score's `higher_is` safer or riskier."
