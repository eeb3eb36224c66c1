"""Which loans were read, left out and used for what."""

from collections.abc import Iterator

import numpy as np

from pdbench.reporting.document import Axis, Block, Chart, Paragraph, ReportTable, Series
from pdbench.reporting.formatting import capitalised, count
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.tables import DEFAULTS, FOLD, LOANS, Field, pair_table, record_table

Manifest = StoredRow


def blocks(study: Lookup) -> Iterator[Block]:
    manifest = study.manifest
    yield Paragraph(f"{overview(manifest)} {_outcome(study.config['data'])}")
    yield from left_out(manifest)
    if manifest["out_of_time"] and manifest["kind"] == "study":
        yield _timeline(manifest["windows"])
    yield windows(manifest)


def overview(manifest: Manifest) -> str:
    data, excluded = manifest["data"], sum(manifest["exclusions"].values())
    return (
        f"Of {count(data['rows_read'], 'row')} read, {f'{excluded:,}' if excluded else 'none'} "
        f"{'was' if excluded < 2 else 'were'} excluded, leaving {count(data['loans'], 'loan')} with "
        f"{count(data['defaults'], 'default')}."
    )


def left_out(manifest: Manifest) -> Iterator[ReportTable]:
    """Yield the counts of excluded rows, of loans in no window, and of changed values."""
    for key, title, what, counted in (
        ("exclusions", "Excluded rows", "Reason", "Rows"),
        ("unused", "Loans in no window", "Where", "Loans"),
        ("changes", "Values not read as written", "Change", "Values"),
    ):
        yield pair_table(title, manifest[key].items(), what, counted, "count")


def windows(manifest: Manifest) -> ReportTable:
    fold = [FOLD] if len({window["fold"] for window in manifest["windows"]}) > 1 else []
    fields = [*fold, Field("window", "Window"), Field("start", "From"), Field("end", "To"), LOANS, DEFAULTS]
    return record_table("Windows", manifest["windows"], fields)


def _outcome(data: StoredRow) -> str:
    horizon = count(data["horizon_months"], "month")
    if data["default_date"]:
        sentences = [f"A loan is bad if “{data['default_date']}” is within {horizon} of “{data['date']}”."]
    elif bad := data["target"]["bad"]:
        labels = " or ".join(f"“{each}”" for each in bad)
        sentences = [f"A loan is bad if “{data['target']['column']}” is {labels}."]
    else:
        sentences = [f"The outcome is the column “{data['target']['column']}”."]
    if data["obligor"]:
        sentences.append(f"Intervals treat rows that share “{data['obligor']}” as one borrower.")
    if data["weight"]:
        sentences.append(f"Rates and amounts are weighted by “{data['weight']}”; counts of loans are not.")
    return " ".join(sentences)


def _timeline(windows: list[StoredRow]) -> Chart:
    folds, series = list(dict.fromkeys(window["fold"] for window in windows)), []
    for kind in dict.fromkeys(window["window"] for window in windows):
        spans = [window for window in windows if window["window"] == kind]
        start, end = (np.array([span[side] for span in spans], "M8[D]").astype(float) for side in ("start", "end"))
        places, loans = [folds.index(span["fold"]) for span in spans], [span["n"] for span in spans]
        series.append(Series(capitalised(kind), places, None, start, end, loans, style="span"))
    tested = [window for window in windows if window["window"] == "test"]
    several, first = (f", in {len(folds)} folds", "first ") if len(folds) > 1 else ("", "")
    sentence = f"Testing runs from {tested[0]['start']} to {tested[-1]['end']}{several}."
    if fitted := [each["end"] for each in windows if each["fold"] == folds[0] and each["window"] != "test"]:
        sentence += f" The windows before the {first}test hold no loan dated after {max(fitted)}."
    return Chart("Timeline of the windows", sentence, Axis("Fold", categories=folds), Axis("", "date"), series, True)
