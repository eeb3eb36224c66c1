"""The config as a manifest holds it: written without its secrets, and read back whichever release wrote it."""

from pathlib import Path
from typing import Any

from pdbench.config import Config, load_config
from pdbench.config.models import spec_class
from pdbench.schema.catalogue import why_no_limit
from pdbench.support.errors import InputError, Key
from pdbench.support.redaction import redact_all, redact_sql, without_secrets

SQL_KEYS = ("sql", "derive", "where", "default_when", "exit_when")


def public_config(config: Config) -> dict[str, Any]:
    """Return the config with its defaults filled in and its passwords and tokens removed."""
    return redact_config(config.model_dump(mode="json", fallback=repr))


def redact_config(written: dict[str, Any]) -> dict[str, Any]:
    """Return a copy without passwords and tokens."""
    public: dict[str, Any] = redact_all(written)
    if isinstance(data := written["data"], dict):  # anything else is refused later, by its key
        public["data"] |= {key: _redact_sql(data[key]) for key in SQL_KEYS if key in data}
    if isinstance(challenge := written.get("challenge"), dict) and "scenarios" in challenge:
        public["challenge"]["scenarios"] = _redact_sql(challenge["scenarios"])
    for model in (public["champion"], *public["challengers"]):
        if spec_class(model["type"]).free_params:
            model.update(without_secrets(model))
    return public


def _redact_sql(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _redact_sql(each) for name, each in value.items()}
    return redact_sql(value) if isinstance(value, str) else value


def typed_config(written: dict[str, Any], folder: Path, *, strict: bool) -> Config:
    """Return a recorded config, with its paths starting in `folder`.

    Another release or system may have taken a setting that this one refuses, such as the encoding `mbcs`. That must
    not keep a finished run from being read, so the setting takes its default. To compute anything new, be `strict`.
    """
    document = redact_config(written)
    decision = document["decision"]
    # Release 0.1.0 took rules on metrics that cannot be limits.
    decision["rules"] = [rule for rule in decision["rules"] if not why_no_limit(rule["metric"])]
    # An address is checked only when it is used.
    address = document["output"]["mlflow"].pop("tracking_uri", None)
    config = load_config(document, folder) if strict else _without_refused(document, folder)
    mlflow = config.output.mlflow.changed(tracking_uri=address and str(address))
    return config.changed(output=config.output.changed(mlflow=mlflow))


def _without_refused(document: dict[str, Any], folder: Path) -> Config:
    try:
        return load_config(document, folder)
    except InputError as refusal:
        if not _remove(document, refusal.key):
            raise
        try:
            return _without_refused(document, folder)
        except InputError:
            raise refusal from None


def _remove(document: Any, key: Key) -> bool:
    """Remove a setting and return True. A model, or the list of them, is never removed."""
    if not key or (key[0] == "challengers" and len(key) < 3):
        return False
    *sections, name = key
    try:
        for section in sections:
            document = document[section]
        del document[name]
    except (LookupError, TypeError):
        return False
    return True
