"""What is recorded of a source that is no plain file."""

from typing import NamedTuple


class Provenance(NamedTuple):
    query_sha256: str | None = None
    """The hash of a query's result."""
    delta_version: int | None = None


PLAIN_SOURCE = Provenance()
