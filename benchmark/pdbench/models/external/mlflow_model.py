"""An MLflow model, from a copy of its folder. A classifier is called itself, since its pyfunc gives labels."""

import hashlib
import importlib
import io
import json
import os
import tempfile
import zipfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from pdbench.config import Config
from pdbench.config.section import suggest
from pdbench.models.external.earlier_model import RECORD, EarlierModel
from pdbench.models.external.foreign import (
    ForeignModel,
    columns_in_order,
    default_classes,
    in_order,
    library_errors,
    pds_of_classes,
    stored,
)
from pdbench.models.external.model import MLFLOW_FOLDER, SETTINGS, ExternalModel, Files
from pdbench.models.external.native import Dtype, Native
from pdbench.models.external.python_model import LOAD_FIX, SKOPS, PythonModel, safe_files, settings_of
from pdbench.models.external.spec import Logged
from pdbench.models.saved import SavedModel
from pdbench.support.errors import InputError

CLASSIFIER_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "catboost")
# Customers' rows, and a note of the address that a download came from.
LEFT_OUT = ("input_example.json", "serving_input_example.json", "registered_model_meta")
DTYPES: dict[str, Dtype] = {
    "double": "float64",
    "float": "float32",
    "long": "int64",
    "integer": "int32",
    "boolean": "flag",
    "string": "text",
    "datetime": "date",
}


class MlflowModel(ForeignModel):
    """One that is called through its `python_function` flavour."""

    @classmethod
    def load(cls, files: Files) -> ExternalModel:
        if RECORD in files:
            return EarlierModel(files)
        if SKOPS in files:
            return PythonModel(files)
        return MlflowEstimator(files) if "flavour" in json.loads(files[SETTINGS]) else cls(files)

    @cached_property
    def copy(self) -> "Unpacked":
        return Unpacked(self.files[MLFLOW_FOLDER])

    def _probabilities(self, loans: pd.DataFrame) -> Any:
        texts = self.settings["texts"]  # MLflow refuses codes that the source holds as numbers
        loans = loans.assign(**{name: loans[name].map(str, na_action="ignore").astype(object) for name in texts})
        output = self.copy.load("pyfunc").predict(loans.to_numpy() if self.settings["takes_array"] else loans)
        if isinstance(output, pd.DataFrame | dict) and (len(names := list(map(str, output))) > 1):
            if (name := self.settings["output"]) in names:
                return pd.DataFrame(output).iloc[:, names.index(name)]
            if name or names != ["0", "1"]:
                raise InputError(f"name the column that holds the PD. {suggest(name or '', names)}", ("output",))
        table = pd.DataFrame(output) if isinstance(output, dict) else np.asarray(output)
        if np.ndim(table) > 1 and np.shape(table)[1] > 2:
            raise InputError("the model gives more than two unnamed columns. Log one that gives the PD alone.")
        return pds_of_classes(table, self.settings["defaults"])


class MlflowEstimator(PythonModel):
    """A classifier that needs code of its own, so that only MLflow can load it."""

    @cached_property
    def copy(self) -> "Unpacked":
        return Unpacked(self.files[MLFLOW_FOLDER])

    @cached_property
    def estimator(self) -> Any:
        return self.copy.load(self.settings["flavour"])


class Unpacked:
    """A model's folder, which lasts as long as the model, since that may read its files at any time."""

    def __init__(self, archive: bytes) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="pdbench-")
        self.loaded: dict[str, Any] = {}
        zipfile.ZipFile(io.BytesIO(archive)).extractall(self.folder.name)

    def load(self, flavour: str) -> Any:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
        if flavour not in self.loaded:
            with library_errors("MLflow cannot load the model", LOAD_FIX, "uri"):
                self.loaded[flavour] = importlib.import_module(f"mlflow.{flavour}").load_model(self.folder.name)
        return self.loaded[flavour]


def of_folder(folder: Path, source: str, spec: Logged, config: Config) -> ExternalModel:
    """Return the model in a folder. `source` is an address that will always mean this model."""
    described = _described(folder)
    flavours = described["flavors"]
    archive, sha256 = _archive(folder)
    what = f"MLflow model {source}"
    if flavours.get("python_function", {}).get("loader_module") == "pdbench.models.pyfunc":
        until = (described.get("metadata") or {}).get("developed_until")
        saved = SavedModel.load(folder / "data", trusted=True)
        return EarlierModel.of_saved(saved, description=what, sha256=sha256, developed_until=until)
    signature = _signature(described)
    copy = Unpacked(archive)
    flavour = next((each for each in CLASSIFIER_FLAVOURS if each in flavours), None)
    model: MlflowModel | MlflowEstimator
    if flavour and hasattr(estimator := copy.load(flavour), "get_params"):  # and not a bare booster
        settings = settings_of(estimator, spec, config, what, _lenient(signature)) | {"sha256": sha256}
        if files := safe_files(estimator):
            return PythonModel.of(files, **settings).using(estimator)
        model = MlflowEstimator.of({MLFLOW_FOLDER: archive}, flavour=flavour, **settings).using(estimator)
    else:
        columns = signature or dict.fromkeys(columns_in_order(spec, config, None), Native())
        model = MlflowModel.of(
            {MLFLOW_FOLDER: archive},
            sha256=sha256,
            description=what + ("" if signature else in_order(list(columns))),
            columns=stored(columns),
            takes_array=any(each["type"] == "tensor" for each in _inputs(described)),
            texts=[name for name, each in signature.items() if each.dtype == "text"],
            output=spec.output,
            defaults=default_classes([0, 1], spec, config),
        )
    model.copy = copy
    return model


def _described(folder: Path) -> dict[str, Any]:
    with library_errors("is not an MLflow model", "Name the folder that holds the file MLmodel.", "uri"):
        described = yaml.safe_load((folder / "MLmodel").read_bytes())
        return {**described, "flavors": dict(described["flavors"])}


def _archive(folder: Path) -> tuple[bytes, str]:
    """Return the folder as a zip file, and a hash of its files' names and contents."""
    content = io.BytesIO()
    digest = hashlib.sha256()
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(name for name in files if name not in LEFT_OUT and "__pycache__" not in name):
            data = files[name].read_bytes()
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
            digest.update(f"{hashlib.sha256(data).hexdigest()}  {name}\n".encode())
    return content.getvalue(), digest.hexdigest()


def _inputs(described: dict[str, Any]) -> list[dict[str, Any]]:
    return list(json.loads((described.get("signature") or {}).get("inputs") or "[]"))


def _signature(described: dict[str, Any]) -> dict[str, Native]:
    """Return the columns that the signature names."""
    columns = (each for each in _inputs(described) if each["type"] != "tensor" and isinstance(each.get("name"), str))
    return {each["name"]: Native(DTYPES.get(each["type"])) for each in columns}


def _lenient(signature: dict[str, Native]) -> dict[str, Native]:
    """A signature is inferred from a few rows. Unlike MLflow, the estimator takes blanks where those had none."""
    return {name: Native("whole") if each.dtype in ("int64", "int32") else each for name, each in signature.items()}
