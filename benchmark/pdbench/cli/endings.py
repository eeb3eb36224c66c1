"""How a subcommand ends: its summary or its error, and its exit status."""

import sys
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING

from pdbench.support.errors import InputError, PublishError
from pdbench.support.redaction import redact

if TYPE_CHECKING:
    from pdbench.record.results import Results

FAILED = 1
BAD_INPUT = 2
NOT_PUBLISHED = 3
ENDINGS = {0: "done", FAILED: "failed", BAD_INPUT: "bad config or data", NOT_PUBLISHED: "saved, but not published"}


def summarise(work: Callable[[], "Results"]) -> None:
    """Print the summary of a run, even one that could not be published."""
    try:
        results = work()
    except PublishError as error:
        _print_summary(error.results)
        raise
    _print_summary(results)
    hint_at_ui(results.link)


def _print_summary(results: "Results") -> None:
    from pdbench.reporting.terminal import print_summary

    print_summary(results)


def hint_at_ui(link: str | None) -> None:
    if command := getattr(link, "served_by", None):
        print(f"To follow the link, start `{command}`.")


def status_of(work: Callable[[], object]) -> int:
    """Do the work, say why if it fails, and return the exit status."""
    try:
        work()
    except InputError as error:
        return _failed(str(error), BAD_INPUT)
    except PublishError as error:
        return _failed(str(error), NOT_PUBLISHED)
    except OSError as error:
        return _failed(redact(str(error)), FAILED)
    except Exception:
        traceback.print_exc()
        return FAILED
    return 0


def _failed(message: str, status: int) -> int:
    print(f"Error: {message}", file=sys.stderr, flush=True)
    return status
