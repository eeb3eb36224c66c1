"""The shapes of a written number, and the decimal mark that a file's cells show."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.sources.table import flags
from pdbench.schema.loans import Flags

SPACES = " \u00a0\u202f\u2009"
CURRENCY = "[A-Z]{0,2}[$]|[€£¥₹]|kr[.]?|zł|Kč|EUR|USD|GBP|CHF|JPY|CNY|INR|AUD|CAD|NZD|ZAR|SEK|NOK|DKK|PLN|CZK|HUF"
WRITTEN = (
    f"^(?P<open>[(]?)(?P<sign>[-+−]?)(?P<before>{CURRENCY}|)[{SPACES}]*(?P<inner_sign>[-−]?)"
    f"(?P<digits>[.,]?[0-9](?:[0-9.,'’{SPACES}]*[0-9.])?)(?P<exponent>[eE][-+]?[0-9]+|)(?P<last_sign>-?)"
    f"[{SPACES}]*(?P<after>%|{CURRENCY}|)(?P<close>[)]?)$"
)
IN_THOUSANDS = {mark: f"[1-9][0-9]{{0,2}}(?:[{other}'’{SPACES}][0-9]{{3}})+" for mark, other in (".,", ",.")}
IN_LAKHS = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # as in 12,34,567, and only beside a point
WHOLE_PART = {".": f"[0-9]+|{IN_THOUSANDS['.']}|{IN_LAKHS}", ",": f"[0-9]+|{IN_THOUSANDS[',']}"}


def fit_mark(digits: pa.Array, mark: str) -> Flags:
    """Return which of these `digits` of `WRITTEN` are a number if `mark` is the decimal mark."""
    return flags(pc.match_substring_regex(digits, f"^(?:(?:{WHOLE_PART[mark]})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)$"))


def suggested_mark(rows: Iterable[Iterable[str]], otherwise: str | None) -> str | None:
    """Return the decimal mark shown by those cells that can be read only one way, or None if they disagree."""
    cells = pa.array([cell.strip() for row in rows for cell in row], pa.string())
    digits = pc.struct_field(pc.extract_regex(cells, WRITTEN), "digits")
    point, comma = fit_mark(digits, "."), fit_mark(digits, ",")
    shown = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    if len(shown) > 1:
        return None
    return shown[0] if shown else otherwise
