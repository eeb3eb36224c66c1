"""Protected columns are measured, and are never what a PD is computed from."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pdbench.config import Config
from pdbench.config.models import Calibrated, Scored, Trained
from pdbench.data.derivation import Derivations
from pdbench.data.sources.header import name_key
from pdbench.support.errors import InputError, Key


class ProtectedInput(NamedTuple):
    """An input of a model, and the protected column that it gives away."""

    name: str
    protected: str

    def __str__(self) -> str:
        if name_key(self.name) == name_key(self.protected):
            return f"the protected column '{self.protected}'"
        return f"'{self.name}', which carries the protected column '{self.protected}'"


def protected_among(config: Config, inputs: Iterable[str]) -> Iterator[ProtectedInput]:
    """Yield the inputs that are a protected column, or are derived from one.

    Where a protected column is derived from a single one, as a band of ages is, that one is protected too.
    """
    derivations = Derivations(config.data.derive)
    guarded = {name_key(name): name for name in config.data.protected}
    for name in config.data.protected:
        if len(sources := derivations.raw([name])) == 1:
            guarded.setdefault(name_key(sources[0]), name)
    for name in inputs:
        behind = map(name_key, [name, *derivations.behind([name]), *derivations.raw([name])])
        if protected := next((guarded[key] for key in behind if key in guarded), None):
            yield ProtectedInput(name, protected)


def check_protected(config: Config) -> None:
    """Refuse a protected column in anything that pdbench fits. A model made elsewhere is reported instead."""
    for key, inputs in _fitted_inputs(config):
        for found in protected_among(config, inputs):
            raise InputError(f"names {found}. No model may learn from that. Remove it here.", key)


def read_by(config: Config, model: str) -> list[ProtectedInput]:
    """Return the protected columns that a model is known to read."""
    root = config.root_of(model)
    return list(protected_among(config, [root.column] if isinstance(root, Scored) else config.features_of(model)))


def _fitted_inputs(config: Config) -> Iterator[tuple[Key, list[str]]]:
    yield ("data", "features"), config.data.features
    for name, model in config.models.items():
        if isinstance(model, Trained) and model.features:
            yield (*config.key_of(name), "features"), model.features
        if isinstance(model, Calibrated) and model.by:
            yield (*config.key_of(name), "by"), [model.by]
