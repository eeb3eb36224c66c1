"""What an auditor needs to rerun the study: rules, formulas, config, hashes and versions."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

import yaml

from pdbench.record.manifest import Manifest
from pdbench.reporting.document import Block, Bullets, Listing
from pdbench.reporting.formatting import BETTER
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.tables import Field, field_table, pair_table

PATH_KEYS = ("path", "word_template", "tracking_uri")
LOCAL = re.compile(r"[/\\~]|[a-z]:[/\\]|file:|sqlite:", re.IGNORECASE)


def blocks(study: Lookup) -> Iterator[Block]:
    record = study.record
    for use, verdict in study.verdict.items():
        yield Bullets(f"Rules of the {use} verdict, fixed before the run", [*map(study.prose, verdict["rules"])])
    formulas = [
        metric._asdict() | {"better": BETTER[metric.better]}
        for name, metric in study.catalogue.items()
        if name in study.measured
    ]
    fields = [Field("label", "Measure"), Field("definition", "Definition"), Field("better", "Better")]
    yield field_table("Formulas", formulas, fields, limit=len(formulas))
    sentence = "The run folder's manifest also holds the SHA-256 of each result; “pdbench verify” checks them."
    yield pair_table("Run id and hashes", _hashes(record), "Of", "Id or SHA-256", sentence=sentence)
    yield pair_table("Versions", record.versions.items(), "Package", "Version")
    resolved = yaml.safe_dump(_for_readers(record.config), sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Listing("Resolved config", resolved)


def _hashes(record: Manifest) -> Iterator[tuple[str, str]]:
    yield "Run id", record.id
    if record.study:
        yield "The study monitored", record.study.id
    if record.data.delta_version is not None:
        yield "Version of the Delta table", str(record.data.delta_version)
    files = record.data.files
    if record.data.sha256 not in files.values():
        yield "The data", record.data.sha256
    # A Windows path takes either kind of slash, so this names the file wherever the study ran.
    yield from ((PureWindowsPath(path).name, digest) for path, digest in files.items())
    yield from ((f"The model {each.name}", each.sha256) for each in record.models if each.sha256)


def _for_readers(config: Any, key: str = "") -> Any:
    """Leave out the keys that have no value, and the folders of a machine that the report's readers do not use."""
    if isinstance(config, dict):
        return {key: _for_readers(value, key) for key, value in config.items() if value is not None}
    if key in PATH_KEYS and isinstance(config, str) and LOCAL.match(config):
        return f".../{PureWindowsPath(config).name}"
    return [_for_readers(value) for value in config] if isinstance(config, list) else config
