"""Reporters: they read a study's results and compute nothing. Each imports its libraries only when it is used."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from pdbench.config.review import ReviewFile
    from pdbench.record.results import Results
    from pdbench.reporting.document import Document

ECB = "ecb.xlsx"


def write_reports(
    results: "Results",
    folder: Path,
    formats: Collection[str],
    template: Path | None = None,
    review: "ReviewFile | None" = None,
    keep_page: bool = False,
) -> list[Path]:
    """Write `report.html` with its charts, unless they are to be kept, and the file of each further format.

    Everything is rendered before anything is written, and each file is replaced whole. Returns the reports' paths.
    """
    from pdbench.reporting.sections import build_document
    from pdbench.support.files import write_atomically

    document = build_document(results)
    if review:
        from pdbench.reporting.frame.review import with_review

        document = with_review(document, review)
    files: dict[str, bytes] = {}
    if not keep_page:
        from pdbench.reporting import html

        files |= html.render(document)
    if "word" in formats:
        from pdbench.reporting import word

        files["report.docx"] = word.render(document, template)
    if "excel" in formats:
        from pdbench.reporting import excel

        files["report.xlsx"] = excel.render(document, {"metrics": results.metrics, **results.tables})
    if "ecb" in formats:
        from pdbench.reporting import ecb

        files[ECB] = render_alone(ecb.build_document(results), ".xlsx", {})

    charts = folder / "charts"
    if charts.is_symlink():
        charts.unlink()
    charts.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content, private=name == ECB)
    if keep_page:
        return [folder / name for name in ("report.html", *files)]
    for stale in set(charts.glob("*.svg")) - {folder / name for name in files}:
        stale.unlink()
    return [folder / name for name in files if not name.startswith("charts/")]


def render_alone(document: "Document", suffix: str, tables: "dict[str, pd.DataFrame]") -> bytes:
    """Return a document that belongs to no run folder as one `.html`, `.docx` or `.xlsx` file."""
    if suffix == ".docx":
        from pdbench.reporting import word

        return word.render(document)
    if suffix == ".xlsx":
        from pdbench.reporting import excel

        return excel.render(document, tables)
    from pdbench.reporting import html

    return html.render(document)["report.html"]


def check_template(template: Path, place: str = "") -> None:
    """Raise `InputError` unless the file can serve as the Word report's template."""
    from pdbench.reporting import word

    word.open_template(template, place)


def warm_up() -> None:
    """Import and prime what the HTML report needs, so that this can overlap with training."""
    from pdbench.reporting import html, sections, templating  # noqa: F401

    templating.template(html.PAGE)
