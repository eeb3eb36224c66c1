"""What an auditor needs to rerun the study: rules, formulas, config, hashes and versions."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

import yaml

from pdbench.catalogue import METRICS
from pdbench.reporting.document import Block, Bullets, Listing, Table
from pdbench.reporting.layouts import record_table
from pdbench.reporting.lookup import Lookup

BETTER = {"higher": "higher", "lower": "lower", "zero": "nearer 0", "one": "nearer 1", "neither": None}
PLACES = ("path", "word_template", "tracking_uri")
LOCAL = re.compile(r"[/\\~]|[a-z]:[/\\]|file:|sqlite:", re.IGNORECASE)


def blocks(study: Lookup) -> Iterator[Block]:
    manifest = study.manifest
    for use, verdict in study.verdict.items():
        yield Bullets(f"Rules of the {use} verdict, fixed before the run", verdict["rules"])
    formulas = [
        metric._asdict() | {"better": BETTER[metric.better]}
        for name, metric in METRICS.items()
        if name in study.measured
    ]
    columns = {"label": ("Measure", "plain"), "definition": ("Definition", "plain"), "better": ("Better", "plain")}
    yield record_table("Formulas", formulas, columns, limit=len(METRICS))
    # A Windows path takes either kind of slash, so this names the file wherever the study ran.
    files = [(PureWindowsPath(path).name, digest) for path, digest in manifest["data"]["files"].items()]
    monitored = [("The study monitored", manifest["study"]["id"])] if manifest["kind"] == "monitor" else []
    hashes = [("Run id", manifest["id"]), *monitored, ("The data", manifest["data"]["sha256"]), *files]
    sentence = "The run folder's manifest also holds the SHA-256 of each result; pdbench verify checks them."
    yield _pairs("Run id and hashes", "Of", "Id or SHA-256", hashes, sentence)
    yield _pairs("Versions", "Package", "Version", list(manifest["versions"].items()))
    resolved = yaml.safe_dump(_set(study.config), sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Listing("Resolved config", resolved)


def _pairs(title: str, key: str, value: str, pairs: list[tuple[str, str]], sentence: str = "") -> Table:
    records = [{"key": name, "value": text} for name, text in pairs]
    return record_table(title, records, {"key": (key, "plain"), "value": (value, "plain")}, sentence)


def _set(config: Any, key: str = "") -> Any:
    """Leave out the keys that have no value, and the folders of a machine that the report's readers do not use."""
    if isinstance(config, dict):
        return {key: _set(value, key) for key, value in config.items() if value is not None}
    if key in PLACES and isinstance(config, str) and LOCAL.match(config):
        return f".../{PureWindowsPath(config).name}"
    return [_set(value) for value in config] if isinstance(config, list) else config
