"""A Delta table on this machine: the rows of one version, without those that its log has deleted."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import pyarrow as pa

from pdbench.data.sources.header import Wanted
from pdbench.data.sources.stamps import Stamp
from pdbench.data.sources.table import Part
from pdbench.schema.provenance import Provenance
from pdbench.support.errors import InputError

LOG = "_delta_log"
EXPORT_FIX = "Export its current rows to Parquet in another folder, or query it through `data.sql`."
UNREAD_FEATURES = {"deletionVectors": "deletion vectors", "columnMapping": "column mapping"}
_PINNED: ContextVar[tuple[Path, int] | None] = ContextVar("pinned", default=None)


def is_delta_table(path: Path) -> bool:
    return (path / LOG).is_dir()


def latest_version(folder: Path) -> int:
    """Return the number of the last commit in the log, or 0 if it has none."""
    return max((int(path.stem) for path in (folder / LOG).glob("*.json") if path.stem.isdecimal()), default=0)


@contextmanager
def at_version(folder: Path, version: int) -> Iterator[None]:
    """Within this, the table is read as it was at that version."""
    token = _PINNED.set((folder.resolve(), version))
    try:
        yield
    finally:
        _PINNED.reset(token)


class DeltaVersion:
    """The files of one version of a table, by default the latest. It stands where a file's `Stamp` does."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.resolved = path.resolve()
        with self._explained():
            self._open()

    def column(self, name: str) -> pa.ChunkedArray:
        with self._explained():
            return self.dataset.to_table(columns=[name], use_threads=False).column(0)

    def count_rows(self) -> int:
        with self._explained():
            return int(self.dataset.count_rows())

    def sha256(self) -> str:
        """Return one hash of the columns' names, and of each live file with its partition."""
        from pyarrow.dataset import get_partition_keys

        lines = [repr(self.dataset.schema.names)]
        for fragment, stamp in zip(self.dataset.get_fragments(), self._stamps, strict=True):
            known = get_partition_keys(fragment.partition_expression)
            lines.append(f"{stamp.sha256()} {[str(known.get(name)) for name in self._partitioned_by]}")
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def _open(self) -> None:
        from pyarrow.dataset import FileSystemDataset, ParquetReadOptions
        from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

        try:
            from deltalake import DeltaTable
        except ImportError:
            raise self._refusal("needs an extra package. Run `pip install 'pdbench[deltalake]'`.") from None
        if any(map(_names_sidecars, (self.resolved / LOG).glob("*checkpoint*"))):
            raise self._refusal(f"has checkpoints that point to other files, which are not read. {EXPORT_FIX}")
        folder, version = _PINNED.get() or (None, None)
        table = DeltaTable(self.resolved, version=version if folder == self.resolved else None)
        features = set(table.protocol().reader_features or ())
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            features.add("columnMapping")
        if unread := [words for feature, words in UNREAD_FEATURES.items() if feature in features]:
            raise self._refusal(f"uses {' and '.join(unread)}, which cannot be read. {EXPORT_FIX}")
        # Given this file system, no address in the log can lead off the machine.
        local = SubTreeFileSystem(str(self.resolved), LocalFileSystem())
        options = ParquetReadOptions(coerce_int96_timestamp_unit="us")
        unordered = table.to_pyarrow_dataset(filesystem=local, parquet_read_options=options)
        fragments = sorted(unordered.get_fragments(), key=lambda fragment: fragment.path)
        self._stamps = [self._stamp(fragment.path) for fragment in fragments]
        self._partitioned_by = table.metadata().partition_columns
        self.dataset = FileSystemDataset(fragments, unordered.schema, unordered.format, local)
        self.version = table.version()

    def _stamp(self, name: str) -> Stamp:
        path = Path(os.path.normpath(self.resolved / name))
        if not path.is_relative_to(self.resolved) or not path.is_file():
            problem = f"lists the file {path.name}, which is not in its folder. Nothing outside that is read."
            raise self._refusal(f"{problem} It may be a shallow clone or a part copy, or VACUUM removed the file.")
        return Stamp(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the log and the files have their own families of errors
            said = str(error).strip().partition("\n")[0].rstrip(".")
            raise self._refusal(f"cannot be read: {said:.200}. {EXPORT_FIX}") from None

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"the Delta table {self.resolved.name} {problem}", ("path",))


def _names_sidecars(checkpoint: Path) -> bool:
    """The library fetches a sidecar as it opens the log, from wherever that says."""
    import pyarrow.parquet as pq

    if checkpoint.suffix != ".parquet":
        return checkpoint.is_file() and b'"sidecar' in checkpoint.read_bytes()
    with pq.ParquetFile(checkpoint) as file:
        return "sidecar" in file.schema_arrow.names and any(file.read(["sidecar"]).column(0).to_pylist())


def read_delta(folder: Path, wanted: Wanted) -> Part:
    table = DeltaVersion(folder)
    name = f"the Delta table {table.resolved.name}"
    header = table.dataset.schema.names
    columns = {column: partial(table.column, header[at]) for column, at in wanted.locate(header, name).items()}
    provenance = Provenance(delta_version=table.version)
    return Part(name, dict(columns), table.count_rows(), header=header, stamp=table, provenance=provenance)
