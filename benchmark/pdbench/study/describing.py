"""The manifest: what was studied, on which data, and what the study cannot show."""

import datetime
import uuid
from dataclasses import asdict
from typing import Any

from pdbench.config import Config
from pdbench.record.results import FORMAT_VERSION
from pdbench.record.run_folder import public_config
from pdbench.record.versions import versions
from pdbench.schema.evidence import Finding
from pdbench.schema.loans import Book
from pdbench.schema.predictions import Predictions
from pdbench.training.splits import Fold, count_unused, describe_windows


def describe(config: Config, book: Book, findings: list[Finding]) -> dict[str, Any]:
    counts = {"rows_read": book.rows_read, "loans": len(book.loans), "defaults": int(book.loans.defaulted.sum())}
    public = public_config(config)
    return {
        "format_version": FORMAT_VERSION,
        "kind": "study",
        "id": uuid.uuid4().hex,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "title": public["title"],
        "config": public,
        "config_folder": str(config.folder),
        "data": {"sha256": book.sha256, "files": book.files} | counts,
        "features": [each.to_json() for each in book.features.described.values()],
        "exclusions": book.exclusions,
        "changes": book.changes,
        "findings": [asdict(finding) for finding in sorted(findings, key=lambda each: each.severity != "attention")],
        "versions": versions(),
    }


def describe_split(config: Config, book: Book, folds: list[Fold]) -> dict[str, Any]:
    return {
        "windows": describe_windows(folds, book.loans),
        "unused": count_unused(folds, book.loans),
        "out_of_time": bool(config.split and config.split.test_from),
    }


def limits(config: Config, predictions: Predictions) -> list[str]:
    """Return the limits of this study that a reader should know before signing it."""
    loans, split = predictions.loans, config.split
    scored = any(model.type == "scored" and not model.developed_until for model in config.models.values())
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
        # A study has a finding that says this.
        "The champion was recalibrated by cross-fitting on these loans, so the gain from recalibrating assumes "
        "that their default rate was known.": predictions.cross_fitted and predictions.monitored,
    }
    return [sentence for sentence, holds in applies.items() if holds]
