"""`pdbench report`: render a finished run folder in further formats."""

import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pdbench.config import Config
from pdbench.config.output import Format
from pdbench.config.review import ReviewFile, read_review
from pdbench.config.section import suggest
from pdbench.record.hashes import changed_files
from pdbench.record.manifest import Manifest
from pdbench.record.manifest_file import REVIEW
from pdbench.record.results import Results
from pdbench.record.reviews import check_signs, keep_review, recorded_review
from pdbench.record.run_folder import PRIVATE, load, read_tables, record_reports
from pdbench.record.versions import installed
from pdbench.reporting import ECB, check_template, write_reports
from pdbench.support.errors import InputError
from pdbench.support.files import sha256

FILE_NAMES = {"html": "report.html", "word": "report.docx", "excel": "report.xlsx", "ecb": ECB}


def report(
    folder: str | os.PathLike[str],
    formats: str | Sequence[str] = (),
    *,
    template: str | os.PathLike[str] | None = None,
    review: str | os.PathLike[str] | None = None,
) -> list[Path]:
    """Render a run folder's reports again, by default as HTML, Word and Excel, and return their paths.

    `template` is a `.docx`. `review` is the validator's file: the folder keeps a copy, which later renderings use.
    """
    listed = [formats] if isinstance(formats, str) else formats
    given = None if review is None else read_review(Path(review))
    return render_again(Path(folder), listed, Path(template) if template else None, given)


def render_again(
    folder: Path, formats: Sequence[str], template: Path | None, review: ReviewFile | None = None
) -> list[Path]:
    """Write the reports (with no `formats`, all but `ecb`), record their hashes, and return their paths."""
    known = get_args(Format)
    for name in formats:
        if name not in known:
            raise InputError(f"there is no format '{name}'. {suggest(name, known)}", place="--format")
    wanted = set(formats) or set(known) - {"ecb"}
    if template:
        check_template(template, place="--template")
        wanted.add("word")
    results = load(folder, predictions=False)
    hashes = results.record.files
    if review:
        check_signs(review, folder, results.record)
        if hashlib.sha256(review.as_written.encode()).hexdigest() != hashes.get(REVIEW):
            wanted |= {name for name, file in FILE_NAMES.items() if file in hashes}  # none may keep the last review
            _warn_if_signed_before(folder, review)
    if "ecb" in wanted:
        results = _with_ecb_tables(results, folder, asked="ecb" in formats)
    shown = review or recorded_review(folder, results.record)
    if "word" in wanted and not template:
        template = _recorded_template(results.record.settings)
    _keep_edited(folder, hashes, wanted)
    keep_page = "html" not in wanted and not review and _page_is_current(folder, results.record)
    written = write_reports(results, folder, wanted, template, shown, keep_page)
    record_reports(folder, [*written, keep_review(folder, review)] if review else written)
    return written


def _page_is_current(folder: Path, record: Manifest) -> bool:
    """Return whether this release wrote the page and its charts, and they are untouched. It would write the same."""
    if record.versions.get("pdbench") != installed(["pdbench"]).get("pdbench") or (folder / "charts").is_symlink():
        return False
    return "report.html" in record.files and not changed_files(folder, record.files, ["report.html", "charts"])


def _warn_if_signed_before(folder: Path, review: ReviewFile) -> None:
    with suppress(InputError):  # there is no copy, or a damaged one that this review replaces
        last = read_review(folder / REVIEW)
        if last.is_signed and last.sign_off == review.sign_off and last.words_sha256 != review.words_sha256:
            print(
                "The review has changed since it was signed, and its names and dates have not. Its hash in the "
                "sign-off no longer matches the signed copy: have it signed again.",
                file=sys.stderr,
            )


def _with_ecb_tables(results: Results, folder: Path, *, asked: bool) -> Results:
    from pdbench.reporting.ecb import what_is_lacking

    if asked and (lacking := what_is_lacking(results)):
        raise InputError(lacking, place="--format ecb")
    return replace(results, private_tables=read_tables(folder, results.record, PRIVATE))


def _keep_edited(folder: Path, hashes: dict[str, str], formats: set[str]) -> None:
    """Copy aside each report that is about to be replaced and is not as rendered. It may hold a sign-off."""
    for name in sorted(FILE_NAMES[each] for each in {"html", *formats}):
        report = folder / name
        if report.is_file() and (digest := sha256(report)) != hashes.get(name):
            kept = shutil.copy2(report, report.with_stem(f"{report.stem}.edited-{digest[:8]}"))
            print(f"{name} was changed after it was rendered. That version is kept as {kept}.", file=sys.stderr)


def _recorded_template(config: Config) -> Path | None:
    """Return the study's own template, saying so: the folder may be someone else's, and name any file."""
    if not config.output.word_template:
        return None
    path = config.folder / config.output.word_template
    if path.is_file():
        print(f"The Word report is on the study's template, {str(path)!r}.", file=sys.stderr)
        return path
    print(f"The study's template, {str(path)!r}, is not here. Name a copy with --template.", file=sys.stderr)
    return None
