"""Read the manifest of an earlier format as today's. The folder itself is never changed."""

from typing import Any

RELEASE_OF_FORMAT = {1: "0.1.0"}
"""The release that wrote each earlier format."""
ANALYSES_OF_FORMAT_1 = [
    "performance",
    "disagreement",
    "money",
    "backtests",
    "migration",
    "ageing",
    "cohorts",
    "stability",
]


def migrated(written: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest with what later formats added. `format_version` still says how it was written."""
    return _from_format_1(written) if written["format_version"] == 1 else written


def _from_format_1(written: dict[str, Any]) -> dict[str, Any]:
    invocation = _monitor_invocation(written) if written["kind"] == "monitor" else {"command": "run"}
    return written | {"invocation": invocation, "analyses": ANALYSES_OF_FORMAT_1, "money": written["money"] or None}


def _monitor_invocation(written: dict[str, Any]) -> dict[str, Any]:
    """Format 1 recorded no options, but left a finding for each."""
    kinds = {finding["kind"] for finding in written["findings"]}
    until = None if "observed_until" in kinds else written["config"]["data"]["observed_until"]
    return {"command": "monitor", "observed_until": until, "refit": "refit" in kinds}
