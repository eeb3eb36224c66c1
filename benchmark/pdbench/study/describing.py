"""Fill in the manifest: what was studied, on which data, and what the study cannot show."""

import datetime
import uuid
from dataclasses import asdict

from pdbench.config import Config
from pdbench.config.models import MadeElsewhere
from pdbench.record.configs import public_config
from pdbench.record.manifest import DataEntry, FeatureEntry, FindingEntry, Invocation, Manifest, WindowEntry
from pdbench.record.versions import versions
from pdbench.schema.findings import Finding
from pdbench.schema.loans import Book
from pdbench.schema.predictions import Predictions
from pdbench.support.redaction import redact
from pdbench.training.splits import Fold, count_unused, describe_windows


def describe(
    config: Config, invocation: Invocation, book: Book, folds: list[Fold], findings: list[Finding]
) -> Manifest:
    """Return the part of the manifest that is known before any model is fitted."""
    loans = book.loans
    data = DataEntry(
        sha256=book.sha256,
        files=book.files,
        rows_read=book.rows_read,
        loans=len(loans),
        defaults=int(loans.defaulted.sum()),
        loans_read=book.loans_read,
        **book.provenance._asdict(),
    )
    windows = describe_windows(folds, loans)
    if config.hazards and invocation.command != "monitor":
        from pdbench.training.hazards import hazard_windows

        further, folds = hazard_windows(config, book, folds)
        windows = sorted([*further, *windows], key=lambda window: window["fold"])
    return Manifest(
        kind="study",
        id=uuid.uuid4().hex,
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        title=redact(config.title),
        invocation=invocation,
        config=public_config(config),
        config_folder=str(config.folder),
        data=data,
        features=[FeatureEntry(**each.to_json()) for each in book.features.described.values()],
        exclusions=book.exclusions,
        changes=book.changes,
        windows=[WindowEntry(**each) for each in windows],
        unused=count_unused(folds, loans) if len(loans) else {},
        out_of_time=bool(config.split and config.split.test_from),
        findings=finding_entries(findings),
        versions=versions(),
    )


def finding_entries(findings: list[Finding]) -> list[FindingEntry]:
    urgent_first = sorted(findings, key=lambda each: (each.severity != "attention", each.kind != "mismatch"))
    return [FindingEntry(**asdict(each) | {"kind": str(each.kind)}) for each in urgent_first]


def limits(config: Config, predictions: Predictions) -> list[str]:
    """Return the limits of this study that a reader should know before signing it."""
    loans, split = predictions.loans, config.split
    scored = any(isinstance(model, MadeElsewhere) and not model.developed_until for model in config.models.values())
    applies = {
        "Only accepted loans are seen. Nothing here shows how a model treats applicants who were declined.": True,
        "A model's own figures are of the loans at hand. Differences between models also allow for variation between "
        "the periods of the test window, but not for an economy that the window lacks.": loans.date is not None,
        "The loans have no dates, so intervals cover the luck of which borrowers defaulted, and not an economy that "
        "moves many loans together.": loans.date is None,
        "Intervals do not cover how a model would change if trained again.": True,
        "No obligor is named, so every row is treated as an independent borrower.": loans.obligor is None,
        "There is one test window, so the result may belong to that period.": bool(
            split and split.test_from and split.folds == 1
        ),
        "The test loans are not out of time.": bool(split and not split.test_from),
        "Scored models are taken as given. If one was fitted on the test loans, it looks better than it is: "
        "give its `developed_until`.": scored,
        "Outcomes are taken as final, since the latest cohorts do not look immature. With `data.observed_until`, "
        "that would be certain.": bool(config.data.target and config.data.date and not config.data.observed_until),
    }
    return [sentence for sentence, holds in applies.items() if holds]
