"""Say what a file is when it cannot be read as the loans that its name promises."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from pdbench.data.sources.delta import LOG
from pdbench.support.errors import InputError

SQLITE = "an SQLite database"
# By their first bytes. Each has the ending under which it is read, if it is.
SIGNATURES = {
    rb"SQLite format 3\0": (SQLITE, None),
    rb".{8}DUCK.\0": ("a DuckDB database", None),
    rb"\0\x01\0\0Standard (Jet|ACE) DB": ("an Access database", None),
    rb"PGDMP\x01": ("a PostgreSQL dump", None),
    rb"\x89HDF\r\n": ("an HDF5 file", None),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", None),
    rb"\x93NUMPY": ("a NumPy file", None),
    rb"\x80[\x02-\x05][\x95c\]}(]": ("a Python pickle", None),
    rb"Obj\x01": ("an Avro file", None),
    rb"ORC[\0-\x08\n\x11].{0,99}\0": ("an ORC file", None),
    rb"%PDF-\d": ("a PDF document", None),
    rb"\x89PNG|\xff\xd8\xff": ("a picture", None),
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": ("an archive (7z, RAR or tar)", None),
    rb"-----BEGIN PGP MESSAGE": ("an encrypted file", None),
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': ("a JSON file", None),
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b": ("an XML or HTML file", None),
    rb"PAR1[\x15\x19]": ("a Parquet file", ".parquet"),
    rb"ARROW1\0": ("a Feather file", ".feather"),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS file", ".sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("a SAS transport file", ".xpt"),
    rb"\$FL[23]@": ("an SPSS file", ".sav"),
    rb".{40}ASCII SPSS PORT FILE": ("an SPSS portable file", ".por"),
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": ("a Stata file", ".dta"),
    rb"(RD[XB][23]\n)?X\n\0\0\0[\x02\x03]": ("an R file", ".rds or .RData"),
    rb"\xd0\xcf\x11\xe0": ("an old or password-protected Office file", ".xls"),
    rb"PK\x03\x04": ("a workbook or a zip archive", ".xlsx or .zip"),
    rb"\x1f\x8b": ("a gzip file", ".gz"),
    rb"BZh\d1AY&SY": ("a bzip2 file", ".bz2"),
    rb"\xfd7zXZ": ("an xz file", ".xz"),
    rb"\x28\xb5\x2f\xfd": ("a Zstandard file", ".zst"),
}
SIGNATURE_BYTES = 512
# What marks the folder of a table whose files still hold the rows that its log has deleted.
TABLE_LOGS = {
    LOG: "a Delta",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json*": "an Iceberg",
    "snapshot/snapshot-[0-9]*": "a Paimon",
}
EXPORT_FIX = "Export the loans as CSV or Parquet or, in Python, pass them as a DataFrame."
SQLITE_FIX = (
    "Query it through `data.sql`, as in `sql: {url_env: LOANS_DB, query: select * from loans}`, with LOANS_DB set "
    "to sqlite:///FILE. A command that takes a file needs an export as CSV or Parquet."
)


def _recognise(start: bytes) -> tuple[str | None, str | None]:
    known = (each for signature, each in SIGNATURES.items() if re.match(signature, start, re.DOTALL))
    return next(known, (None, None))


def recognise_file(path: Path) -> tuple[str | None, str | None]:
    """Return what the file is by its first bytes, such as "a Parquet file", and the ending under which that is read."""
    with suppress(OSError), path.open("rb") as file:
        return _recognise(file.read(SIGNATURE_BYTES))
    return None, None


def refuse_other_format(name: str, start: bytes) -> None:
    """Refuse a file that was to be text, if it starts as another format does."""
    what, ending = _recognise(start)
    if ending:
        fix = f"Unpack it if it is packed, and give it a name that ends in {ending}."
        raise InputError(f"{name} holds {what}, not text. {fix}", ("path",))
    if what == SQLITE:
        raise InputError(f"{name} is {what}. {SQLITE_FIX}", ("path",))
    if what:
        raise InputError(f"{name} is {what}, which is not read. {EXPORT_FIX}", ("path",))


def refuse_logged_tables(files: list[Path]) -> None:
    """Refuse Parquet files that lie anywhere within a Delta table, or one of its like."""
    places = {place for path in files for place in (Path(os.path.normpath(path.absolute())), path.resolve())}
    for folder in sorted({folder for place in places for folder in place.parents}):
        for log, kind in TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):  # noqa: PTH207 (pathlib's raises where a folder may not be listed)
                problem = f"{folder} is {kind} table, whose files also hold rows that were deleted or replaced."
                fix = "Export its current rows to Parquet in another folder or, in Python, pass them as a DataFrame."
                if log == LOG:
                    fix = "Name the table's own folder, to read its current rows."
                raise InputError(f"{problem} {fix}", ("path",))
