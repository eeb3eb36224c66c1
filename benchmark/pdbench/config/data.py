"""The `data:` and `split:` sections."""

import calendar
import codecs
import datetime
import re
import zoneinfo
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from pdbench.config import limits
from pdbench.config.database import Sql, check_one_source
from pdbench.config.grouping import check_grouped_roles
from pdbench.config.section import Name, Names, OneOrMore, Section
from pdbench.support.errors import InputError


def _day(given: Any, *, month_ends: bool) -> Any:
    """Read only the ISO forms: left to the schema, a bare number would be seconds since 1970."""
    if isinstance(given, datetime.date):
        return given
    if match := re.fullmatch(r"((?:19|2\d)\d\d)(?:-(\d\d?)(?:-(\d\d?))?|(\d\d)(\d\d))", str(given).strip(), re.ASCII):
        year, month, *day = (int(part) for part in match.groups() if part)
        with suppress(ValueError):
            _, days_in_month = calendar.monthrange(year, month)
            if_unwritten = days_in_month if month_ends else 1
            return datetime.date(year, month, day[0] if day else if_unwritten)
    raise InputError(f"expected a day such as 2023-01-31 or a month such as 2023-01, but found {given!r:.80}.")


def _label(given: Any) -> Any:
    """YAML's `null` is a label like any other here, and a mapping's True and False are text."""
    if given is None:
        return "null"
    return str(given) if isinstance(given, bool) else given


FirstDay = Annotated[datetime.date, BeforeValidator(partial(_day, month_ends=False), json_schema_input_type=str)]
LastDay = Annotated[datetime.date, BeforeValidator(partial(_day, month_ends=True), json_schema_input_type=str)]
Months = Annotated[int, Field(ge=0, le=1200)]
Labels = Annotated[list[Annotated[str, BeforeValidator(_label, json_schema_input_type=str | float | bool)]], OneOrMore]


class Source(Section):
    """A file, and the keys that settle how it is read where that is ambiguous."""

    path: str | None = None
    """File, folder or glob, relative to the config. May be left out when a DataFrame is passed in Python."""
    encoding: str | None = None
    """Text encoding, when it is not UTF-8, UTF-16 or Windows-1252."""
    sheet: str | None = None
    """Workbook sheet, when more than one holds the named columns."""
    decimal: Literal[".", ","] | None = None
    """Decimal mark, when values such as `1,234` could be read both ways."""
    date_format: str | None = None
    """A `strptime` format such as `%d/%m/%Y`, when day and month are ambiguous; `excel` or `sas` for day counts."""
    time_zone: str | None = None
    """The lender's time zone, such as `Europe/Berlin`, for timestamps stored in UTC. `UTC` takes them as they are."""
    latest_year: int | None = Field(None, ge=1999, le=2099)
    """The latest year that a two-digit year can mean. With 2025, `25` is 2025 and `26` is 1926."""
    period_day: Literal["first", "last"] | None = None
    """The day that a loan's date stands for if it is only a month, quarter or year. Default: any of its days."""
    missing_values: Labels = Field([], max_length=100)
    """Text or codes that mean no value in a column of numbers, dates or outcomes, such as `n/a` or `1960-01-01`."""
    footer_rows: int = Field(0, ge=0, le=100)
    """Rows at the end of a text file or sheet that are not loans, such as totals. Empty rows do not count."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except (LookupError, ValueError):
            raise InputError(f"no encoding is called {name!r:.80}. Give a name such as cp1250 or shift_jis.") from None

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        zones = {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime"}}
        if name.lower() not in zones:
            raise InputError(f"no time zone is called {name!r:.80}. Give a name such as Europe/Berlin or UTC.")
        return zones[name.lower()]

    @field_validator("date_format")
    @classmethod
    def _usable_format(cls, layout: str | None) -> str | None:
        if layout is None or layout in ("excel", "sas", "%Y"):
            return layout
        day = datetime.datetime(2001, 2, 1, tzinfo=datetime.UTC)
        with suppress(ValueError, re.error):
            if datetime.datetime.strptime(day.strftime(layout), layout).date() == day.date():
                return layout
        raise InputError(f"expected a format with a year and a month, such as '%d/%m/%Y', but found {layout!r:.80}.")


class Target(Section):
    """An outcome held as a 0/1 flag or as status labels."""

    column: Name
    """The outcome column."""
    bad: Labels = []
    """Labels that mean default."""
    good: Labels = []
    """Labels that mean no default."""
    exclude: Labels = []
    """Labels whose loans are left out and counted."""


Expression = Annotated[str, Field(min_length=1, max_length=10_000)]


class Data(Source):
    """The loans, and the role of each column."""

    sql: Sql | None = None
    derive: dict[Name, Expression] = Field({}, max_length=limits.FEATURES)
    """New columns, each a SQL expression over one row. They can serve in any role."""
    where: Expression | None = None
    """A SQL condition on one row. Rows that do not meet it are left out and counted."""
    date: Name | None = None
    """Origination or snapshot date."""
    target: Target | None = None
    """Name of a 0/1 column, or `{column, bad, good, exclude}`."""
    default_date: Name | None = None
    """Instead of `target`: a loan is bad if this date is within `horizon_months` of `date`."""
    default_when: Expression | None = None
    """Instead of `target`, for a panel: a row is bad if its obligor meets this condition within `horizon_months`."""
    exit_when: Expression | None = None
    """In a panel, the condition that marks a loan as repaid or closed. A loan that meets it first is good."""
    exit_date: Name | None = None
    """Instead of `exit_when`: the date on which a loan was repaid or closed."""
    count: Name | None = None
    """For grouped rows: how many independent loans each stands for. `target` then counts their defaults."""
    amounts_per: Literal["row", "loan"] | None = None
    """With `count`: whether `exposure` and `realised_loss` are totals of the row, or each loan's own."""
    horizon_months: int = Field(12, ge=1, le=1200)
    """How long an outcome takes to be known."""
    observed_until: LastDay | None = None
    """Last day, or month, of recorded defaults. Cohorts not yet `horizon_months` old are excluded whole."""
    id: Name | None = None
    """Loan identifier."""
    obligor: Name | None = None
    """Borrower identifier. Rows of one obligor are not treated as independent."""
    weight: Name | None = None
    """Inverse sampling probability. Weights never count as extra observations."""
    exposure: Name | None = None
    """Amount at risk."""
    lgd: Annotated[float, Field(ge=0, le=1)] | Name | None = Field(None, union_mode="left_to_right")
    """Loss given default: a fraction, or a column of fractions."""
    realised_loss: Name | None = None
    """Amount lost on a defaulted loan. Needs `exposure`. Without it, realised loss is LGD times exposure."""
    features: Names = Field([], max_length=limits.FEATURES)
    """Inputs of every trained model that does not list its own."""
    categorical: Names = []
    """Features to treat as categories. Needed only for numeric codes."""
    special_values: dict[Name, Annotated[list[float], OneOrMore]] = {}
    """Per column, codes that are not amounts. In a feature each gets its own bin; in a score it means no score."""
    segments: Names = Field([], max_length=limits.SEGMENT_COLUMNS)
    """Columns by whose levels every metric is also reported."""
    protected: Names = Field([], max_length=limits.SEGMENT_COLUMNS)
    """Columns such as sex. Each model is measured on their groups. No feature may be one, or be derived from one."""
    scores: Source | None = None
    """A second file of scores, joined to the loans by `id`."""

    @property
    def outcome(self) -> str:
        """Return the column that says which loans defaulted, or the key where a condition does."""
        return self.target.column if self.target else self.default_date or "default_when"

    @field_validator("target", mode="before", json_schema_input_type=Name | Target | None)
    @classmethod
    def _column_name_alone(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given

    @field_validator("lgd")
    @classmethod
    def _no_percentage(cls, lgd: float | str | None) -> float | str | None:
        if isinstance(lgd, str) and re.fullmatch(r"[-+\d.,]+ ?%?", lgd):
            raise InputError(f"expected a fraction between 0 and 1, such as 0.45, or a column, but found {lgd}.")
        return lgd

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_one_source(self.path, self.sql)
        check_grouped_roles(self)
        if sum(each is not None for each in (self.target, self.default_date, self.default_when)) != 1:
            raise InputError(
                "give exactly one of `target`, `default_date` and `default_when`, to say which loans defaulted."
            )
        self._check_panel_keys()
        for key in ("default_date", "default_when", "observed_until"):
            if getattr(self, key) and not self.date:
                raise InputError("needs each loan's own date. Add `date:` with that column's name.", (key,))
        if self.scores and not self.id:
            raise InputError("is joined to the loans by id. Add `id:` with the column both files share.", ("scores",))
        return self

    def _check_panel_keys(self) -> None:
        if self.exit_when and self.exit_date:
            raise InputError("says the same as `exit_when`. Give only one of the two.", ("exit_date",))
        for key in ("default_when", "exit_when", "exit_date"):
            if not getattr(self, key):
                continue
            if self.target:
                problem = "cannot change a finished `target`. Remove it, or use `default_when` or `default_date`."
                raise InputError(problem, (key,))
            if not self.id and not self.obligor:
                raise InputError("follows loans from row to row. Add `id:`, `obligor:` or both.", (key,))


class Split(Section):
    """Train, calibrate, gap, test. Give one of `test_from`, `random` and `column`."""

    test_from: FirstDay | None = None
    """First day, or month, of the first test window."""
    test_months: int | None = Field(None, ge=1, le=1200)
    """Length of each test window. Default: to the last mature cohort."""
    folds: int = Field(1, ge=1, le=limits.FOLDS)
    """Number of test windows; each starts `test_months` after the one before."""
    calibration_months: Months | None = None
    """Length of the calibration window. Default: 6 if a model is `calibrated`, otherwise none."""
    gap_months: Months | None = None
    """Months left out before each test window, so that no fit sees a later outcome. Default: `horizon_months`."""
    train_months: int | None = Field(None, ge=1, le=1200)
    """Length of a rolling training window. Default: everything earlier."""
    random: float | None = Field(None, gt=0, lt=1)
    """For undated data: the share of obligors to test on."""
    column: Name | None = None
    """For undated data: a column holding `train`, `test` and, optionally, `calibration`."""
    shared_loans: Literal["error", "allow"] = "error"
    """What to do about a loan that is fitted on and, less than a horizon later, tested on."""

    @property
    def tested_until(self) -> datetime.date | None:
        """Return the day after the last test window, if that has a length."""
        return self.day(self.folds * self.test_months) if self.test_months else None

    def waits_for(self, horizon_months: int) -> bool:
        """Return whether every outcome that is fitted on is known before the test opens."""
        return bool(self.test_from) and (self.gap_months is None or self.gap_months >= horizon_months)

    def day(self, months: int) -> datetime.date:
        """Return the day so many months after `test_from`, or that month's last day if it is shorter."""
        assert self.test_from is not None
        year, month = divmod(12 * self.test_from.year + self.test_from.month - 1 + months, 12)
        year = min(year, datetime.MAXYEAR)
        return datetime.date(year, month + 1, min(self.test_from.day, calendar.monthrange(year, month + 1)[1]))

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.test_from, self.random, self.column)) != 1:
            raise InputError("give exactly one of `test_from` (out of time), `random` and `column`.")
        for key in ("test_months", "folds", "calibration_months", "gap_months", "train_months"):
            if not self.test_from and getattr(self, key) != Split.model_fields[key].default:
                raise InputError("applies only to a time split. Remove it, or use `test_from`.", (key,))
        if self.folds > 1 and not self.test_months:
            raise InputError("several folds need a length. Add `test_months`.", ("folds",))
        return self
