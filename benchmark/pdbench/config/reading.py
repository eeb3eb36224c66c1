"""The keys that settle how a file is read, for the commands that take a file and no config: `--read KEY=VALUE`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pdbench.config.data import Source
from pdbench.config.loading import validated
from pdbench.config.study import Origin
from pdbench.support.errors import InputError, Setting

AnySource = TypeVar("AnySource", bound=Source)
Reading = Mapping[str, Any] | None
KEYS = [key for key in Source.model_fields if key != "path"]


def reading_keys(given: Reading) -> dict[str, Any]:
    """Return the given keys, checked and converted. One with no value is unset."""
    keys = {key: None if value == "" else value for key, value in (given or {}).items()}
    if "path" in keys:
        raise InputError(f"does not take `path`. Choose from: {', '.join(KEYS)}.", place="--read")
    return validated(Source, keys, Origin(name="--read")).model_dump(exclude_unset=True)


def for_new_file(study: AnySource, given: Reading) -> AnySource:
    """Return the study's keys with the given ones in their place. Its `footer_rows` would cut loans from this file."""
    keys: dict[str, Any] = {"footer_rows": 0} | reading_keys(given)
    keys["missing_values"] = [*study.missing_values, *keys.get("missing_values", ())]
    return study.changed(**keys)


@contextmanager
def advice_as_options(*, study_is_fixed: bool = True) -> Iterator[None]:
    """Make an error that advises `footer_rows: 1` advise `--read footer_rows=1`."""
    try:
        yield
    except InputError as error:
        problem = error.advice.spelt(_as_option)
        if study_is_fixed and error.advice.keys - {*KEYS, "observed_until"}:
            problem += " Only `--read` keys can be set here. Any other needs a new study, or a corrected file."
        raise InputError(problem, error.key, error.place) from None


def _as_option(setting: Setting) -> str:
    if setting.key in KEYS:
        return f"`--read {setting.key}={'...' if setting.value is None else setting.value}`"
    if setting.key == "observed_until":
        return "`--observed-until YYYY-MM-DD`"
    return setting.in_config()
