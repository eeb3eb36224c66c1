"""Which of a study's models are registered, and the files that make a saved model an MLflow model."""

import json
from collections.abc import Iterable
from pathlib import Path

import yaml

from pdbench.models.saved import SavedModel
from pdbench.record.development import fitted_until
from pdbench.record.manifest import ModelEntry
from pdbench.record.results import Results
from pdbench.schema.findings import LEAK
from pdbench.support.errors import InputError

MODEL_PACKAGES = ["numpy", "pandas", "scikit-learn", "xgboost", "xgboost-cpu", "skops"]


def choose_aliases(results: Results) -> tuple[dict[str, str], list[str]]:
    """Return the model for each alias, and a sentence on each challenger that was passed over."""
    models = {model.name: model for model in results.record.models if gives_saved_pds(model)}
    champion = results.record.champion.name
    aliases = {"champion": champion} if champion in models else {}
    notes: list[str] = []
    for name in _by_preference(results):
        if name not in models:
            continue
        if not (bar := _bar(results, models[name])):
            return aliases | {"challenger": name}, notes
        notes.append(f"'{name}' does not get the alias challenger, since it {bar}.")
    return aliases, notes


def fitness(results: Results, model: str) -> dict[str, str]:
    """Return the model's rating for each use. A folder from before models were rated has none."""
    ratings = {use: verdict.get("fitness", {}) for use, verdict in results.verdict.items()}
    return {use: rated[model] for use, rated in ratings.items() if model in rated}


def challengers(results: Results) -> list[str]:
    return [model.name for model in results.record.models if model.role == "challenger"]


def gives_saved_pds(model: ModelEntry) -> bool:
    return bool(model.folder and model.gives_pds)


def model_files(results: Results, model: ModelEntry, packages: Iterable[str]) -> dict[str, str]:
    """Return the texts to put beside a saved model. `log_model` would take seconds and add more."""
    versions = results.record.versions
    flavour = {
        "loader_module": "pdbench.models.pyfunc",
        "data": "data",
        "python_version": versions["python"],
        "env": {"virtualenv": "python_env.yaml"},
    }
    saved = _saved(results, model)
    # As `double`, MLflow would refuse whole numbers; as `string`, codes held as numbers. pdbench checks the values.
    inputs = [{"type": "any", "name": column, "required": True} for column in saved.inputs]
    outputs = [{"type": "tensor", "tensor-spec": {"dtype": "float64", "shape": [-1]}}]
    params: list[dict[str, object]] = [{"name": "accept_shift", "type": "string", "default": [], "shape": [-1]}]
    if saved.lifetime:
        params.append({"name": "horizon", "type": "long", "default": 0, "shape": None})
    signature = {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs), "params": json.dumps(params)}
    described = {"artifact_path": "model", "flavors": {"python_function": flavour}, "signature": signature}
    if until := fitted_until(results.record, model.name, saved.fold):  # for a later study that judges this model
        described["metadata"] = {"developed_until": str(until)}
    environment = {"python": versions["python"], "dependencies": ["-r requirements.txt"]}
    deriving = ["duckdb"] if saved.derived.expressions else []
    installed = [package for package in (*MODEL_PACKAGES, *packages, *deriving) if package in versions]
    # pdbench requires `xgboost`, whose files would otherwise be unpacked over those of a pinned `xgboost-cpu`.
    needed = {package.removesuffix("-cpu"): versions[package] for package in installed}
    pinned = "".join(f"{package}=={version}\n" for package, version in needed.items())
    return {
        "model/MLmodel": yaml.safe_dump(described),
        "model/python_env.yaml": yaml.safe_dump(environment),
        # By name alone, pip could fetch someone else's package.
        "model/requirements.txt": f"# Also install pdbench {versions['pdbench']} from its source.\n{pinned}",
    }


def _by_preference(results: Results) -> list[str]:
    """Return the challengers: those that a verdict names, pricing before ranking, then by log loss."""
    verdicts = list(reversed(results.verdict.values()))
    promoted = [each["model"] for each in verdicts if each["outcome"] == "promote"]
    recalibrations = [each["model"] for each in verdicts if each["outcome"] == "recalibrate"]
    by_loss = results.league()["log_loss"][challengers(results)].sort_values(kind="stable").index
    return [name for name in dict.fromkeys([*promoted, *recalibrations, *by_loss]) if name in by_loss]


def _bar(results: Results, model: ModelEntry) -> str | None:
    """Return what keeps a challenger from the alias, if anything does."""
    if _uses_a_leak(results, model):
        return "uses a suspected leak"
    red = [use for use, rating in fitness(results, model.name).items() if rating == "red"]
    return f"is rated red for {' and '.join(red)}" if red else None


def _uses_a_leak(results: Results, model: ModelEntry) -> bool:
    verdicts = results.verdict.values()
    if all("leaks" in verdict for verdict in verdicts):
        return any(model.name in verdict["leaks"] for verdict in verdicts)
    # Format 1 has only the findings.
    suspects = {each.column for each in results.record.findings if each.kind == LEAK and each.severity == "attention"}
    return not suspects.isdisjoint(_saved(results, model).inputs)


def _saved(results: Results, model: ModelEntry) -> SavedModel:
    if f"{model.folder}/model.json" not in results.record.files:
        raise InputError(f"does not hold the model '{model.name}'. Ask for a clean copy.", place=str(results.folder))
    return SavedModel.load(Path(results.folder or "", model.folder or ""))
