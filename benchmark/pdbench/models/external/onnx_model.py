"""An ONNX file, run by ONNX Runtime on one thread, with no custom operator and no file but itself."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.section import suggest
from pdbench.data.sources.header import name_key
from pdbench.models.external import onnx_graph
from pdbench.models.external.foreign import (
    LABELS,
    ForeignModel,
    columns_in_order,
    default_classes,
    extra,
    in_order,
    library_errors,
    pds_of_classes,
    stored,
)
from pdbench.models.external.model import model_path, read_model_file
from pdbench.models.external.native import Dtype, Native
from pdbench.models.external.spec import Onnx
from pdbench.support.chunks import slices
from pdbench.support.errors import InputError

FILE = "model.onnx"
DTYPES: dict[str, Dtype] = {
    "tensor(float)": "float32",
    "tensor(double)": "float64",
    "tensor(int64)": "int64",
    "tensor(int32)": "int32",
    "tensor(bool)": "flag",
    "tensor(string)": "text",
}
# ONNX has no missing text. Converters write it as one of these, by what the encoder was fitted on.
BLANKS = ("", "nan", "None")
ONLY_FATAL_ERRORS = 4  # the others are raised, and need not be logged too


class OnnxModel(ForeignModel):
    @classmethod
    def open(cls, spec: Onnx, config: Config) -> Self:
        content = read_model_file(config, spec.path)
        sha256 = hashlib.sha256(content).hexdigest()
        model = _parsed(content)
        if onnx_graph.reads_other_files(model):
            with library_errors("its weights are in files that cannot be read", "Put them beside it.", "path"):
                content = extra("onnx", "onnx").load(model_path(config, spec.path), "protobuf").SerializeToString()
        session = _session(content)
        names, by_position = _column_names(session.get_inputs(), spec, config)
        feeds = [each for each in session.get_inputs() for _ in range(_width(each, len(names)))]
        columns = {name: _native(model.graph, feed) for name, feed in zip(names, feeds, strict=True)}
        return cls.of(
            {FILE: content},
            sha256=sha256,
            description=f"ONNX file {Path(spec.path).name}{in_order(names) if by_position else ''}",
            columns=stored(columns),
            **_output(session.get_outputs(), onnx_graph.classes_of(model.graph), spec, config),
        )

    @cached_property
    def session(self) -> Any:
        return _session(self.files[FILE])

    def _probabilities(self, loans: pd.DataFrame) -> Any:
        tensors = dict(self._tensors(loans))
        first = self.session.get_inputs()[0].shape[0]
        step = 1 if first == 1 else len(loans)  # exported for one loan at a time
        parts = ({name: each[rows] for name, each in tensors.items()} for rows in slices(len(loans), step))
        return np.concatenate([self._run(feeds) for feeds in parts])

    def _tensors(self, loans: pd.DataFrame) -> Any:
        blanks = {name: _blank(each) for name, each in self.columns.items() if each.dtype == "text"}
        loans = loans.assign(**{name: _texts(loans[name], blank) for name, blank in blanks.items()})
        start = 0
        for feed in self.session.get_inputs():
            width = _width(feed, len(loans.columns))
            block = np.ascontiguousarray(loans.iloc[:, start : start + width].to_numpy())
            yield feed.name, block[:, 0] if len(feed.shape) == 1 else block
            start += width

    def _run(self, feeds: dict[str, Any]) -> Any:
        (output,) = self.session.run([self.settings["output"]], feeds)
        if isinstance(output, list):  # a map from class to probability for each loan
            output = [[row[label] for label in self.settings["classes"]] for row in output]
        return pds_of_classes(output, self.settings["defaults"])


def _parsed(content: bytes) -> Any:
    onnx = extra("onnx", "onnx")
    with library_errors("is not an ONNX model", "Check the file.", "path"):
        return onnx.load_model_from_string(content)


def _session(content: bytes) -> Any:
    if onnx_graph.reads_other_files(_parsed(content)):
        raise InputError("the ONNX model reads other files, which a saved one never does. Run the study again.")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it reports to Microsoft unless this is set before it is imported
    runtime = extra("onnxruntime", "onnx")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # the sum of a forest depends on the number of threads
    options.log_severity_level = ONLY_FATAL_ERRORS
    fix = "Export it with standard operators only, or upgrade onnxruntime."
    with library_errors("ONNX Runtime cannot load the model", fix, "path"):
        return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _width(feed: Any, if_open: int) -> int:
    """Return how many columns an input takes."""
    if len(feed.shape) == 1:
        return 1
    return feed.shape[1] if isinstance(feed.shape[1], int) else if_open


def _column_names(feeds: list[Any], spec: Onnx, config: Config) -> tuple[list[str], bool]:
    """Return the column for each position of each input, and whether only their order says so."""
    for feed in feeds:
        if feed.type not in DTYPES or len(feed.shape) not in (1, 2) or not (_width(feed, 0) or len(feeds) == 1):
            problem = f"its input '{feed.name}' is a {feed.type} of shape {feed.shape}."
            raise InputError(f"{problem} Export it with inputs of one row a loan, and a fixed width.", ("path",))
    names = [feed.name for feed in feeds]
    if any(_width(feed, 0) != 1 for feed in feeds):
        return columns_in_order(spec, config, sum(_width(feed, 0) for feed in feeds) or None), True
    listed = {name_key(name): name for name in spec.features or config.features}
    if not spec.features or listed.keys() == set(map(name_key, names)):
        return [listed.get(name_key(name), name) for name in names], False
    return columns_in_order(spec, config, len(names)), True


def _native(graph: Any, feed: Any) -> Native:
    dtype = DTYPES[feed.type]
    return Native(dtype, onnx_graph.levels_of(graph, feed.name) if dtype == "text" else [])


def _blank(column: Native) -> str:
    return next((text for text in BLANKS if text in column.known), "")


def _texts(column: pd.Series, blank: str) -> pd.Series:
    return column.where(column.notna(), blank).map(str)


def _output(outputs: list[Any], classes: list[Any], spec: Onnx, config: Config) -> dict[str, Any]:
    """Return the settings that find the PD among the outputs."""
    real = {each.name: each for each in outputs if "float" in each.type or "double" in each.type}
    if not real:
        raise InputError(LABELS, ("path",))
    if spec.output and spec.output not in real:
        raise InputError(f"no output of probabilities is called so. {suggest(spec.output, real)}", ("output",))
    if not spec.output and len(real) > 1:
        raise InputError(f"the model has several outputs: {', '.join(real)}. Name that of the PD under `output`.")
    if len(real) > 1 and real[str(spec.output)].shape[1:] in ([], [1]) and "map" not in real[str(spec.output)].type:
        classes = [0, 1]  # an output for each class, of which the config has picked the default's
    return {
        "output": spec.output or next(iter(real)),
        "classes": classes,
        "defaults": default_classes(classes, spec, config),
    }
