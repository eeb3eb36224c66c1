"""Where the feature matrix is held: in memory, or in Parquet for workers to read their own windows."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.schema.loans import Feature, Rows
from pdbench.support.scratch import replacing

ROW_GROUP = 2**16
EVERY_ROW = slice(None)


class FeaturesInMemory:
    def __init__(self) -> None:
        self.described: dict[str, Feature] = {}
        self._columns: dict[str, Any] = {}

    def put(self, feature: Feature, values: Any) -> None:
        if isinstance(values, np.ndarray):
            values.flags.writeable = False  # every window is a view of it
        self.described[feature.name] = feature
        self._columns[feature.name] = values

    def get(self, name: str, rows: Rows = EVERY_ROW) -> Any:
        return self._columns[name][rows]

    def window(self, rows: Rows, names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({name: self.get(name, rows) for name in names}, copy=False)


class FeaturesOnDisk(FeaturesInMemory):
    """One Parquet file a feature. A category is stored as its codes, so every window has the same levels."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder.resolve()

    def put(self, feature: Feature, values: Any) -> None:
        import pyarrow.parquet as pq

        self.described[feature.name] = feature
        path = self._folder / f"{list(self.described).index(feature.name)}.parquet"
        self._columns[feature.name] = path, len(values), values.dtype
        stored = pa.table({"values": getattr(values, "codes", values)})
        with replacing(path, private=True) as file:
            pq.write_table(stored, file, ROW_GROUP, use_dictionary=False, compression="none", write_statistics=False)

    def get(self, name: str, rows: Rows = EVERY_ROW) -> Any:
        import pyarrow.parquet as pq

        path, length, dtype = self._columns[name]
        wanted: Any
        if isinstance(rows, slice):
            start, stop, step = rows.indices(length)
            groups = np.arange(start // ROW_GROUP, math.ceil(stop / ROW_GROUP))
            wanted = slice(start % ROW_GROUP, start % ROW_GROUP + max(stop - start, 0), step)
        else:
            needed = np.bincount(rows // ROW_GROUP, minlength=1) > 0
            groups = np.flatnonzero(needed)
            wanted = (needed.cumsum() - 1)[rows // ROW_GROUP] * ROW_GROUP + rows % ROW_GROUP
        with pq.ParquetFile(path) as file:
            values = file.read_row_groups(groups.tolist(), use_threads=False).column(0).to_numpy()[wanted]
        return pd.Categorical.from_codes(values, dtype=dtype) if isinstance(dtype, pd.CategoricalDtype) else values
