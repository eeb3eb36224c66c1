"""The review that a run's reports were rendered with, and the seal that keeps its sign-off true.

A report quotes the manifest's hash, so the manifest cannot hold that report's. From the moment a review is drafted,
`manifest.json` is therefore never written again, and the hashes of what is rendered go in a file of their own.
"""

from pathlib import Path

from pdbench.config.review import ReviewFile, read_review
from pdbench.record.hashes import check_files
from pdbench.record.manifest import MANIFEST, Manifest
from pdbench.record.manifest_file import RENDERED, REVIEW, read_manifest
from pdbench.record.run_folder import record_apart
from pdbench.support.files import sha256, write_atomically

EARLIER = "report.earlier-reviews.yaml"


def seal(folder: Path) -> None:
    if not (folder / RENDERED).exists():
        record_apart(folder, read_manifest(folder).files)


def keep_review(folder: Path, review: ReviewFile) -> Path:
    """Copy the review into the run folder. One that it replaces may be the only copy, and joins the earlier ones."""
    seal(folder)
    copy, earlier = folder / REVIEW, folder / EARLIER
    content = review.as_written.encode()
    if copy.is_file() and (replaced := copy.read_bytes()) != content:
        write_atomically(earlier, (earlier.read_bytes() if earlier.is_file() else b"") + b"\n---\n" + replaced)
    write_atomically(copy, content)
    return copy


def check_signs(review: ReviewFile, folder: Path, record: Manifest) -> None:
    """Raise `InputError` unless the review was drafted for this run, with its manifest as it is now."""
    digest = sha256(folder / MANIFEST)
    if review.sign_off.run != record.id:
        raise review.error(
            f"was drafted for the run {review.sign_off.run!r}, but {folder} holds the run '{record.id}'. Name that "
            "run's folder, or draft a review of this one: `pdbench review --previous` keeps the open findings.",
            "sign_off",
            "run",
        )
    if review.sign_off.manifest_sha256.lower() != digest:
        raise review.error(
            f"is not the SHA-256 of {folder / MANIFEST}, so one of them has changed since the review was drafted. "
            f"Run `pdbench verify` on the folder. If it passes and the review still holds, write {digest} here.",
            "sign_off",
            "manifest_sha256",
        )


def recorded_review(folder: Path, record: Manifest) -> ReviewFile | None:
    """Return the review that the folder's reports hold, checked against its hash and against the run."""
    if REVIEW not in record.files and not (folder / REVIEW).exists():
        return None
    check_files(folder, REVIEW)
    review = read_review(folder / REVIEW)
    check_signs(review, folder, record)
    return review
