"""Intervals that were typed into a CSV file without quotes, so that their commas would split them."""

import re

from pdbench.models.points.ranges import written_ends

END = rb'[^\[\]()"\r\n;\t|]{1,40}'
FIELD = re.compile(
    rb'"[^"]*"|(?<![^,\r\n]) *(?P<interval>[\[(\]]'
    + END
    + b","
    + END
    + rb'[\])\[])(?: *\|[^,"\r\n;\t]*)?(?= *(?:[,\r\n]|\Z))'
)


def with_quotes(content: bytes) -> bytes:
    """Return the file's content with quotes around each such interval.

    >>> print(with_quotes(b'age,[25, 35),4,"a,[1, 2),b"').decode())
    age,"[25, 35)",4,"a,[1, 2),b"
    """

    def quoted(field: re.Match[bytes]) -> bytes:
        is_interval = field["interval"] and written_ends(field["interval"].decode(errors="replace"))
        return b'"' + field[0].strip() + b'"' if is_interval else field[0]

    return FIELD.sub(quoted, content)
