"""A PMML file, scored by pypmml's engine in a Java process that answers to this process alone."""

import json
import os
import shutil
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Self
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.section import suggest
from pdbench.models.external.foreign import LABELS, ForeignModel, default_classes, extra, library_errors, stored
from pdbench.models.external.model import read_model_file
from pdbench.models.external.native import Dtype, Native
from pdbench.models.external.spec import Pmml
from pdbench.support.errors import InputError

FILE = "model.pmml"
DTYPES: dict[str, Dtype] = {
    "string": "text",
    "float": "float32",
    "double": "float64",
    "integer": "whole",
    "boolean": "flag",
}


class PmmlModel(ForeignModel):
    batch: ClassVar = 10_000

    @classmethod
    def open(cls, spec: Pmml, config: Config) -> Self:
        content = read_model_file(config, spec.path)
        columns = _columns(_parsed(content))
        engine = _engine(content)
        model = cls.of(
            {FILE: content},
            description=f"PMML file {Path(spec.path).name}",
            columns=stored(columns),
            outputs=_outputs(engine, spec, config),
        )
        model.engine = engine
        return model

    @cached_property
    def engine(self) -> Any:
        return _engine(self.files[FILE])

    def _probabilities(self, loans: pd.DataFrame) -> Any:
        """pypmml's own way with a DataFrame would round each value to ten decimals."""
        rows = list(zip(*(_cells(column) for _, column in loans.items()), strict=True))
        answer = json.loads(self.engine.predict(json.dumps({"columns": list(loans), "data": rows})))
        places = [answer["columns"].index(name) for name in self.settings["outputs"]]
        return np.array([[row[place] for place in places] for row in answer["data"]], float).sum(axis=1)


def _cells(column: pd.Series) -> list[Any]:
    if column.dtype == np.float32:
        # The engine compares in double precision, with thresholds that are a float32's shortest digits.
        column = pd.Series(column.to_numpy().astype(str).astype(float))
    return column.astype(object).where(column.notna(), None).tolist()


class _WithoutDoctype(ElementTree.TreeBuilder):
    def doctype(self, *_: Any) -> None:
        problem = "has a DOCTYPE, which PMML does not use, and which can make a parser read other files. Remove it."
        raise InputError(problem, ("path",))


def _parsed(content: bytes) -> ElementTree.Element:
    with library_errors("is not a PMML file", "Check the file.", "path"):
        root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_WithoutDoctype()))
    if root.find("{*}DataDictionary") is None or root.find("*/{*}MiningSchema") is None:
        raise InputError("is XML, but holds no PMML model. Check the file.", ("path",))
    return root


def _columns(root: ElementTree.Element) -> dict[str, Native]:
    fields = {each.get("name"): each for each in root.iterfind("{*}DataDictionary/{*}DataField")}
    used = root.iterfind("*/{*}MiningSchema/{*}MiningField")
    names = [each.get("name", "") for each in used if each.get("usageType", "active") == "active"]
    return {name: _native(fields[name]) for name in names if name in fields}


def _native(field: ElementTree.Element) -> Native:
    if (kind := field.get("dataType", "")) not in DTYPES:
        problem = f"its field '{field.get('name')}' is of type {kind}. Export it with numbers, text and flags only."
        raise InputError(problem, ("path",))
    valid = (each for each in field.iterfind("{*}Value") if each.get("property", "valid") == "valid")
    return Native(DTYPES[kind], [each.get("value") for each in valid] if kind == "string" else [])


def _outputs(engine: Any, spec: Pmml, config: Config) -> list[str]:
    """Return the output fields that add up to the PD."""
    fields = {each.name(): each for each in engine.outputFields()}
    if spec.output:
        if spec.output not in fields:
            raise InputError(f"the model has no such output. {suggest(spec.output, fields)}", ("output",))
        return [spec.output]
    of_class = {
        each.value().get().toString(): name
        for name, each in fields.items()
        if each.feature().toString() == "probability" and each.value().isDefined()
    }
    classes = [each.toString() for each in engine.classes()] if engine.isClassification() else []
    if not classes and len(fields) == 1:  # a regression, whose range is checked as it scores
        return list(fields)
    if classes and not of_class:
        raise InputError(LABELS, ("path",))
    wanted = [classes[position] for position in default_classes(classes, spec, config)] if classes else []
    if not wanted or not of_class.keys() >= set(wanted):
        raise InputError(f"the model's outputs are {', '.join(fields)}. Name that of the PD under `output`.")
    return [of_class[label] for label in wanted]


def _engine(content: bytes) -> Any:
    checked = ElementTree.tostring(_parsed(content))  # in ASCII, whatever the file's encoding
    java = _java(Path(extra("pypmml", "pmml").__file__).with_name("jars"))
    with library_errors("the PMML engine cannot load the model", "Export it as standard PMML 4.", "path"):
        return java.jvm.org.pmml4s.model.Model.fromBytes(bytearray(checked))


@cache
def _java(jars: Path) -> Any:
    """pypmml's own gateway asks for no token, so any account on the machine could run code through it."""
    py4j = extra("py4j.java_gateway", "pmml")
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which("java", path=Path(home, "bin") if home else None)):
        raise InputError("PMML is scored in Java, and none was found. Install Java 8 or later, or set JAVA_HOME.")
    with library_errors(f"{java} did not start", "Install Java 8 or later, or set JAVA_HOME."):
        port, token = py4j.launch_gateway(
            classpath=str(jars / "*"),
            java_path=java,
            die_on_exit=True,
            enable_auth=True,
        )
    return py4j.JavaGateway(gateway_parameters=py4j.GatewayParameters(port=port, auth_token=token))
