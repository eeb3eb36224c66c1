"""Let simultaneous publishes take turns. MLflow has neither locks nor transactions."""

import getpass
import hashlib
import platform
import random
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

CLAIM = "pdbench.publishing."
CLAIM_SECONDS = 120
"""A claim that is older was left by a publish that broke off."""
WAIT_SECONDS = 3600


def account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return "pdbench"


@contextmanager
def turn_on_this_machine(subject: str) -> Iterator[None]:
    """Wait until no other process of this account is at work on the study or store.

    SQLite's lock works on every system and ends with its process. Subjects share 16 empty files, so none pile up.
    """
    path = Path(tempfile.gettempdir(), f"pdbench-{_digest(account())}-{_digest(subject)[0]}.lock")
    with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def turn_in_the_registry(client: MlflowClient, name: str, study: str) -> Iterator[None]:
    """Wait until no other publish, on any machine, is changing this registered model.

    Each tags the model with a claim, then looks for others. Of two, the later sees the earlier, and steps back.
    """
    # Whoever had the turn on this machine before is gone, so a claim that it left is this one's to take over.
    own = CLAIM + _digest(platform.node(), account(), tempfile.gettempdir(), study)
    first_seen: dict[tuple[str, str], float] = {}

    def others_claim() -> bool:
        tags = client.get_registered_model(name).tags
        claims = {key: made for key, made in tags.items() if key.startswith(CLAIM) and key != own}
        for key, made in claims.copy().items():
            # The other machine's clock may be ahead.
            since = first_seen.setdefault((key, made), min(float(made), time.time()))
            if time.time() - since > CLAIM_SECONDS:
                _withdraw(client, name, key)
                del claims[key]
        return bool(claims)

    while True:
        if not others_claim():
            try:
                client.set_registered_model_tag(name, own, str(round(time.time())))
                if not others_claim():
                    yield
                    return
            finally:
                _withdraw(client, name, own)
        time.sleep(random.uniform(0.1, 1))


def _withdraw(client: MlflowClient, name: str, claim: str) -> None:
    with suppress(MlflowException):  # a claim that stays runs out
        client.delete_registered_model_tag(name, claim)


def _digest(*names: str) -> str:
    return hashlib.sha256(repr(names).encode()).hexdigest()[:12]
