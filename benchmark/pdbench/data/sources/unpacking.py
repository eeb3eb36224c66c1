"""A file's bytes, and one pass over a text file that learns its encoding and keeps it within the limits."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from pdbench.config import limits
from pdbench.config.loading import detect_encoding
from pdbench.data.sources.formats import EXPORT_FIX, SIGNATURE_BYTES, refuse_other_format
from pdbench.schema.findings import ENCODING, Finding
from pdbench.support.errors import Advice, InputError, Setting

NOT_CONTENT = b',;\t| "\0'
MOST_CONTROL_CHARACTERS = 8  # different ones, in the first bytes of text
ENCODING_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}


def _unzip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{path.name} must hold one file, but holds {len(names)}. Unzip it.", ("path",))
        return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
    ".zst": pa.input_stream,
}


def unpacked(path: Path, packing: str | None = None) -> IO[bytes]:
    """Open the file, to be unpacked as its name or else `packing` says."""
    decompressor = DECOMPRESSORS.get(packing or path.suffix.lower())
    return decompressor(path) if decompressor else path.open("rb")


def blocks(path: Path, packing: str | None = None) -> Iterator[bytes]:
    size = 0
    with unpacked(path, packing) as file:
        while block := file.read(limits.LINE_BYTES):
            size += len(block)
            check_unpacked_size(path, size)
            yield block


def check_unpacked_size(path: Path, size: int) -> None:
    if size > max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * path.stat().st_size):
        problem = f"{path.name} unpacks to over the limit of {limits.UNPACKED_RATIO} times its size."
        raise InputError(f"{problem} If it does hold loans, save them as plain CSV or as Parquet.", ("path",))


class Lines(NamedTuple):
    filled: int = 0
    empty: int = 0
    """Those with nothing but separators, quotes and spaces."""

    def plus(self, block: bytes) -> "Lines":
        content = np.frombuffer(block.translate(None, NOT_CONTENT), np.uint8)
        feeds, returns = content == ord("\n"), content == ord("\r")
        ends = feeds | returns
        filled = int(np.count_nonzero(ends[1:] & ~ends[:-1]))  # line ends that follow some content
        lines = int(np.count_nonzero(ends) - np.count_nonzero(returns[:-1] & feeds[1:]))
        return Lines(self.filled + filled, self.empty + lines - filled)

    def check(self, name: str, width: int = 1) -> None:
        allowed = min(limits.EMPTY_ROWS, limits.EMPTY_CELLS // width) + 2 * self.filled
        if self.empty > allowed:
            problem = f"{name} has more empty rows than the limit, which is {allowed:,} for a file of its shape."
            raise InputError(f"{problem} Remove them.", ("path",))


class Text(NamedTuple):
    encoding: str
    lines: Lines
    findings: list[Finding]


def survey_text(path: Path, encoding: str | None) -> Text:
    """Return what must be known before the file is parsed. `encoding` is the one that the user named."""
    lines = Lines()
    start = b""
    beyond_ascii = bytearray()
    line_feed = "\n".encode(encoding or "ascii").strip(b"\0")[-1:]  # a mainframe's is another byte
    for block in blocks(path):
        if not start:
            start = block[:SIGNATURE_BYTES]
            refuse_other_format(path.name, start)
            _refuse_binary(path.name, start, encoding)
        if len(block) == limits.LINE_BYTES and line_feed not in block and b"\r" not in block:
            problem = f"{path.name} has a line over the limit of {limits.LINE_BYTES:,} bytes."
            raise InputError(f"{problem} Give each loan a line of its own.", ("path",))
        lines = lines.plus(block)
        lines.check(path.name)
        if not encoding and not block.isascii():
            beyond_ascii += block
    if not beyond_ascii:
        return Text(encoding or "utf_8", lines, [])
    assumed = detect_encoding(beyond_ascii)
    if assumed is None:
        fix = Advice("Name its {}.", Setting("encoding"))
        raise InputError(f"{path.name} is not UTF-8, UTF-16 or Windows text. " + fix, ("encoding",))
    only_a_mark = beyond_ascii.decode(assumed).lstrip("\ufeff").isascii()
    return Text(assumed, lines, [] if only_a_mark else [_assumption(assumed)])


def _refuse_binary(name: str, start: bytes, encoding: str | None) -> None:
    """A NUL below the header is not enough: some exports pad their text with it."""
    if encoding or start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return
    zeros = {"utf-16-le": start[1::2].count(0), "utf-16-be": start[::2].count(0)}
    fewer, more = sorted(zeros.values())
    if more > len(start) / 8 and fewer < more / 10:
        likelier = max(zeros, key=zeros.__getitem__)
        fix = Advice("If it is UTF-16 with no byte-order mark, add {}.", Setting("encoding", likelier))
        raise InputError(f"{name} cannot be read as text. " + fix, ("encoding",))
    control_characters = {byte for byte in start if byte < ord(" ")}
    if b"\0" in start.splitlines()[0] or len(control_characters) > MOST_CONTROL_CHARACTERS:
        raise InputError(f"{name} is a binary file of a kind that is not read. {EXPORT_FIX}", ("path",))


def _assumption(encoding: str) -> Finding:
    message = f"Text that is not ASCII was read as {ENCODING_NAMES[encoding]}."
    if encoding != "cp1252":  # other text is hardly ever valid in these
        return Finding(ENCODING, message, severity="note")
    fix = "If its letters come out wrong, name the `encoding`, such as cp1250, cp1251 or shift_jis."
    return Finding(ENCODING, f"{message} That is a guess, for Western European languages. {fix}")
