"""Where the feature matrix is held: in memory, or in Parquet for workers to read their own windows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.loans import Feature, Rows

ROW_GROUP = 2**16
EVERY_ROW = slice(None)


class FeaturesInMemory:
    def __init__(self) -> None:
        self.described: dict[str, Feature] = {}
        self._columns: dict[str, Any] = {}

    def put(self, feature: Feature, values: Any) -> None:
        if isinstance(values, np.ndarray):
            values.flags.writeable = False  # every window is a view of it
        self.described[feature.name], self._columns[feature.name] = feature, values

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
        pq.write_table(stored, path, row_group_size=ROW_GROUP, use_dictionary=False, write_statistics=False)

    def get(self, name: str, rows: Rows = EVERY_ROW) -> Any:
        import pyarrow.parquet as pq

        path, length, dtype = self._columns[name]
        group, offset = np.divmod(np.arange(*rows.indices(length)) if isinstance(rows, slice) else rows, ROW_GROUP)
        needed = np.bincount(group, minlength=1) > 0
        with pq.ParquetFile(path) as file:
            read = file.read_row_groups(np.flatnonzero(needed).tolist(), use_threads=False).column(0).to_numpy()
        values = read[(needed.cumsum() - 1)[group] * ROW_GROUP + offset]
        return pd.Categorical.from_codes(values, dtype=dtype) if isinstance(dtype, pd.CategoricalDtype) else values
