"""What an auditor needs to rerun the study: rules, formulas, config, hashes and versions."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

import yaml

from pdbench.reporting.document import Block, Bullets, Listing
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.tables import Field, pair_table, record_table
from pdbench.schema.catalogue import METRICS

BETTER = {"higher": "higher", "lower": "lower", "zero": "nearer 0", "one": "nearer 1", "neither": None}
PLACES = ("path", "word_template", "tracking_uri")
LOCAL = re.compile(r"[/\\~]|[a-z]:[/\\]|file:|sqlite:", re.IGNORECASE)


def blocks(study: Lookup) -> Iterator[Block]:
    manifest = study.manifest
    for use, verdict in study.verdict.items():
        yield Bullets(f"Rules of the {use} verdict, fixed before the run", [*map(study.prose, verdict["rules"])])
    formulas = [
        metric._asdict() | {"better": BETTER[metric.better]}
        for name, metric in METRICS.items()
        if name in study.measured
    ]
    fields = [Field("label", "Measure"), Field("definition", "Definition"), Field("better", "Better")]
    yield record_table("Formulas", formulas, fields, limit=len(METRICS))
    sentence = "The run folder's manifest also holds the SHA-256 of each result; “pdbench verify” checks them."
    yield pair_table("Run id and hashes", _hashes(manifest), "Of", "Id or SHA-256", sentence=sentence)
    yield pair_table("Versions", manifest["versions"].items(), "Package", "Version")
    resolved = yaml.safe_dump(_set(study.config), sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Listing("Resolved config", resolved)


def _hashes(manifest: StoredRow) -> Iterator[tuple[str, str]]:
    yield "Run id", manifest["id"]
    if manifest["kind"] == "monitor":
        yield "The study monitored", manifest["study"]["id"]
    files, whole = manifest["data"]["files"], manifest["data"]["sha256"]
    if whole not in files.values():
        yield "The data", whole
    # A Windows path takes either kind of slash, so this names the file wherever the study ran.
    yield from ((PureWindowsPath(path).name, digest) for path, digest in files.items())


def _set(config: Any, key: str = "") -> Any:
    """Leave out the keys that have no value, and the folders of a machine that the report's readers do not use."""
    if isinstance(config, dict):
        return {key: _set(value, key) for key, value in config.items() if value is not None}
    if key in PLACES and isinstance(config, str) and LOCAL.match(config):
        return f".../{PureWindowsPath(config).name}"
    return [_set(value) for value in config] if isinstance(config, list) else config
