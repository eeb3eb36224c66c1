"""Every row that was read, judged or not: a supervisor counts customers that a study leaves out."""

from dataclasses import dataclass

from pdbench.schema.loans import Dates, Flags, Floats, Ints


@dataclass(frozen=True)
class Roster:
    """The source's rows in the source's order. Outside the book, a value was read but not checked."""

    in_book: Ints
    """The row of each of the book's loans."""
    open: Flags
    """Whether the row meets `where`, and its loan is not repaid."""
    repaid: Flags
    in_default: Flags
    no_outcome: Flags
    """Whether the outcome is blank, not known yet, or a label to be left out."""
    defaulted: Flags
    date: Dates | None
    snapshot: Ints | None
    step: int | None
    """For a panel, the months from one of a loan's rows to the next."""
    loan: Ints | None
    """For a panel, a code for each loan or, without `data.id`, for each obligor."""
    customer: Ints | None
    """A code for each obligor, and -1 for a row that is its own."""
    exposure: Floats | None
    pds: Floats | None
    """The champion's, if they are a column of the data."""
    before_overrides: Floats | None
    marks: dict[str, Flags]
    """The rows that meet each condition of `evaluation.supervisory`."""
