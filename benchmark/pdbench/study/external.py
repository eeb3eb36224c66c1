"""Where a study's external models come from: the config's addresses, the caller's estimators, or a run folder."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pdbench.config import Config
from pdbench.config.models import External
from pdbench.config.section import suggest
from pdbench.models.external.model import ExternalModel, model_class
from pdbench.models.external.spec import Logged, Python
from pdbench.models.index import load_model
from pdbench.support.errors import InputError, under


def named_by_user(config: Config, estimators: Mapping[str, Any]) -> dict[str, ExternalModel]:
    """Open every external model of a config that is the user's own."""
    if not isinstance(estimators, Mapping):
        raise InputError(f"expected {{name: estimator}}, but found a {type(estimators).__name__}.", place="models")
    expected = [name for name, spec in config.models.items() if isinstance(spec, Python)]
    for name in (name for name in estimators if name not in expected):
        fix = suggest(str(name), expected) if expected else f"Add `{{name: {name}, type: python}}` to the config."
        raise InputError(f"no model of `type: python` is called '{name}'. {fix}", place="models")
    models = {}
    for name, spec in config.models.items():
        if isinstance(spec, External):
            with under(config.key_of(name)):
                models[name] = _opened(spec, config, estimators)
    return models


def _opened(spec: External, config: Config, estimators: Mapping[str, Any]) -> ExternalModel:
    if isinstance(spec, Python) and spec.name in estimators:
        from pdbench.models.external.python_model import PythonModel

        return PythonModel.of_estimator(estimators[spec.name], spec, config)
    if isinstance(spec, Logged):
        from pdbench.models.external.mlflow_model import of_folder
        from pdbench.tracking.models import fetched

        with fetched(spec, config) as (folder, source):
            return of_folder(folder, source, spec, config)
    return model_class(spec.type).open(spec, config)


def kept_in(folder: Path, config: Config, allow_classes: Collection[str]) -> dict[str, ExternalModel]:
    """Return a run folder's own copies. The addresses that it records may be anyone's, and may have moved on."""
    names = (name for name, spec in config.models.items() if isinstance(spec, External))
    return {name: load_model(folder, name, allow_classes=allow_classes).base.estimator for name in names}
