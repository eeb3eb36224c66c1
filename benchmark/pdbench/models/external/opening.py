"""Complete a config with what its external models tell: the columns that they read, and when they were built."""

from collections.abc import Mapping
from typing import NamedTuple

from pdbench.config import Config
from pdbench.config.models import External
from pdbench.models.external.model import ExternalModel, holds_code
from pdbench.support.errors import InputError, under


class Opened(NamedTuple):
    config: Config
    """With each such model's `features`, so that no reader of the record needs the model to know them."""
    models: dict[str, ExternalModel]


def with_models(config: Config, opened: Mapping[str, ExternalModel]) -> Opened:
    """`opened` holds every external model of the config."""
    models = {name: each.with_settings(name=name) if holds_code(each.files) else each for name, each in opened.items()}
    specs = dict(config.models)
    for name, spec in config.models.items():
        if isinstance(spec, External):
            with under(config.key_of(name)):
                until = max(filter(None, [spec.developed_until, models[name].developed_until]), default=None)
                specs[name] = spec.changed(features=_inputs(config, spec, models[name]), developed_until=until)
    if not models:
        return Opened(config, {})
    texts = [name for model in models.values() for name, each in model.inputs.items() if each.kind == "categorical"]
    data = config.data.changed(categorical=list(dict.fromkeys([*config.data.categorical, *texts])))
    champion, *challengers = specs.values()
    config = config.changed(data=data, champion=champion, challengers=challengers)
    config.check_columns()
    return Opened(config, models)


def _inputs(config: Config, spec: External, model: ExternalModel) -> list[str]:
    names = list(model.inputs)
    if not names:
        raise InputError("the model reads no column. Check that it is the right file.")
    if spec.features and not set(spec.features) >= set(names):
        raise InputError(f"the model names its own inputs: {', '.join(names)}. Remove this key.", ("features",))
    if config.data.outcome in names:
        raise InputError(f"the model reads '{config.data.outcome}', which is the outcome. It cannot be judged on it.")
    return names
