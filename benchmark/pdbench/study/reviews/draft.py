"""`pdbench review`: draft the validator's part of a report, from the run's findings and the last review."""

import datetime
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pdbench.config.review import RatedFinding, ReviewFile, Signatory, SignOff, read_review
from pdbench.record.manifest import MANIFEST
from pdbench.record.manifest_file import REVIEW
from pdbench.record.results import Results
from pdbench.record.reviews import seal
from pdbench.record.run_folder import load
from pdbench.reporting.sections import build_document
from pdbench.study.reviews.lineage import Run, by_model, run_folders_in
from pdbench.study.reviews.writing import review_text
from pdbench.support.errors import InputError
from pdbench.support.files import sha256
from pdbench.support.scratch import create

ROLES = ("Validator", "Approver")
GRAVE = ("leak", "reconciliation")
"""The kinds of finding that are proposed as `high`, beside a red light."""


def review(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    previous: str | os.PathLike[str] | None = None,
) -> str:
    """Draft the validator's review of a run as YAML, write it to `out` if that is given, and return it.

    An existing file is never written over. The model's details and the open findings come from `previous`, a review
    or a reviewed run folder. By default that is the last review of the same model among the run's study and the
    folders beside it. From now on the run's `manifest.json` stays as it is, since the sign-off quotes its hash.
    """
    if out is not None and os.path.lexists(out):
        raise InputError("exists already, and a review is never written over. Choose another name.", place=str(out))
    results = load(folder, predictions=False)
    assert results.folder
    last = _last_review(Run(results.folder, results.record, None)) if previous is None else _given(Path(previous))
    with suppress(OSError):  # what cannot be written to is not rendered again either
        seal(results.folder)
    text = review_text(_draft(results, last), build_document(results), results.verdict)
    if out is not None:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        with create(Path(out), private=False) as file:
            file.write(text.encode())
    return text


def _given(previous: Path) -> ReviewFile:
    if not previous.is_dir():
        return read_review(previous)
    if found := Run.of(previous).review:
        return found
    raise InputError("was never rendered with a review. Name the review's own file.", place=str(previous))


def _last_review(run: Run) -> ReviewFile | None:
    """Return the run's own review, or else the latest of the same model before it."""
    if own := Run.of(run.folder).review:
        return own
    history = next(runs for runs in by_model([run, *_neighbours(run)]) if any(each is run for each in runs))
    earlier = [each for each in history if each.review and each.order <= run.order]
    if not earlier:
        print("No earlier review of this model is beside the run. If it has one, give `--previous`.", file=sys.stderr)
        return None
    print(f"The model's details and open findings are from the review of {earlier[-1].folder}.", file=sys.stderr)
    return earlier[-1].review


def _neighbours(run: Run) -> Iterator[Run]:
    """Yield the run's study, and the reviewed runs that are beside it or beside the run."""
    study = Path(run.record.study.folder) if run.record.study else run.folder
    for folder in sorted({*run_folders_in(run.folder.parent), *run_folders_in(study.parent)} - {run.folder}):
        if folder == study or (folder / REVIEW).exists():
            try:
                yield Run.of(folder)
            except InputError as error:
                print(f"No finding is taken from {folder}: {error}", file=sys.stderr)


def _draft(results: Results, last: ReviewFile | None) -> ReviewFile:
    assert results.folder
    roles = [each.role for each in last.sign_off.signatories] if last else []
    sign_off = SignOff(
        run=results.record.id,
        manifest_sha256=sha256(results.folder / MANIFEST),
        signatories=[Signatory(role=role) for role in roles or ROLES],
    )
    draft = ReviewFile(sign_off=sign_off).changed(findings=_findings(list(_our_findings(results)), last))
    return draft.changed(model=last.model, sections=last.sections) if last else draft


def _our_findings(results: Results) -> Iterator[RatedFinding]:
    """Yield where the champion falls short of a standard, then what needs attention. Severities are proposals."""
    record = results.record
    champion = record.champion.name
    raised = datetime.datetime.fromisoformat(record.created).date()

    def finding(text: str, grave: bool, *source: str | None) -> RatedFinding:
        key = "/".join(filter(None, source))[:200].strip()
        return RatedFinding(text=text, severity="high" if grave else "medium", raised=raised, source=key)

    ratings = results.tables["fitness"].to_dict("records") if "fitness" in results.tables else []
    for each in ratings:
        if each["model"] == champion and each["light"] in ("red", "amber"):
            text = f"{champion} is rated {each['light']} for {each['use']}: {each['reason']}."
            yield finding(text, each["light"] == "red", "fitness", each["use"], each["metric"])
    urgent = {each.message: each for each in record.findings if each.severity == "attention"}
    for entry in sorted(urgent.values(), key=lambda each: each.model not in (champion, None)):
        yield finding(entry.message, entry.kind in GRAVE, entry.kind, entry.model, entry.column)


def _findings(ours: list[RatedFinding], last: ReviewFile | None) -> list[RatedFinding]:
    """Return the last review's open findings, then those of ours that are not among them, numbered on from there."""
    earlier = last.findings if last else []
    carried = [each for each in earlier if each.status == "open"]
    sources = Counter(each.source for each in [*carried, *ours])
    findings = []
    for old in carried:
        same = [new for new in ours if new.text in (old.text, old.now)]
        # Where one source gave several findings, only their words could tell which is which.
        same = same or [new for new in ours if new.source == old.source and sources[old.source] == 2]
        findings.append(old.changed(now=same[0].text if same and same[0].text != old.text else ""))
        ours = [new for new in ours if new not in same]
    numbers = [int(found[1]) for each in earlier if (found := re.fullmatch(r"F(\d{1,9})", each.id))]
    return findings + [new.changed(id=f"F{number}") for number, new in enumerate(ours, max(numbers, default=0) + 1)]
