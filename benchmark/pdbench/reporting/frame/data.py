"""Which loans were read, left out and used for what."""

from collections.abc import Iterator

import numpy as np

from pdbench.record.manifest import Manifest, WindowEntry
from pdbench.reporting.document import Axis, Block, Chart, Paragraph, ReportTable, Series
from pdbench.reporting.formatting import capitalised, count
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.tables import DEFAULTS, FOLD, LOANS, Field, field_table, pair_table
from pdbench.schema.findings import PANEL_OUTCOMES


def blocks(study: Lookup) -> Iterator[Block]:
    yield Paragraph(f"{overview(study.record)} {outcome(study)}")
    yield from left_out(study.record)
    yield timeline(study)
    yield windows(study.record)


def overview(record: Manifest) -> str:
    data = record.data
    excluded = sum(record.exclusions.values())
    how_many = f"{excluded:,}" if excluded else "none"
    verb = "was" if excluded < 2 else "were"
    read = f"Of {count(data.rows_read, 'row')} read"
    if data.loans_read is not None:
        read = f"The {count(data.rows_read, 'grouped row')} read stand for {count(data.loans_read, 'loan')}. Of these"
    return (
        f"{read}, {how_many} {verb} excluded, leaving {count(data.loans, 'loan')} "
        f"with {count(data.defaults, 'default')}."
    )


def left_out(record: Manifest) -> Iterator[ReportTable]:
    """Yield the counts of excluded rows, of loans in no window, and of changed values."""
    counted = "rows" if record.data.loans_read is None else "loans"
    yield pair_table(f"Excluded {counted}", record.exclusions.items(), "Reason", capitalised(counted), "count")
    yield pair_table("Loans in no window", record.unused.items(), "Where", "Loans", "count")
    yield pair_table("Values not read as written", record.changes.items(), "Change", "Values", "count")


def windows(record: Manifest) -> ReportTable:
    fold = [FOLD] if len({window.fold for window in record.windows}) > 1 else []
    fields = [*fold, Field("window", "Window"), Field("start", "From"), Field("end", "To"), LOANS, DEFAULTS]
    return field_table("Windows", [window.model_dump() for window in record.windows], fields)


def outcome(study: Lookup) -> str:
    data = study.settings.data
    horizon = count(data.horizon_months, "month")
    if data.default_when:
        sentences = [f"A row is bad if its obligor meets “{data.default_when}” within {horizon} after “{data.date}”."]
    elif data.count and data.target:
        sentences = [f"“{data.count}” counts each row's loans, and “{data.target.column}” their defaults."]
    elif data.target is None:
        sentences = [f"A loan is bad if “{data.default_date}” is within {horizon} of “{data.date}”."]
    elif data.target.bad:
        labels = " or ".join(f"“{each}”" for each in data.target.bad)
        sentences = [f"A loan is bad if “{data.target.column}” is {labels}."]
    else:
        sentences = [f"The outcome is the column “{data.target.column}”."]
    sentences += [each.message for each in study.record.findings if each.kind == PANEL_OUTCOMES]
    if study.is_panel:
        sentences.append("Counts of loans and defaults are of snapshots: a loan counts once for each of its dates.")
    if data.obligor:
        sentences.append(f"Intervals treat rows that share “{data.obligor}” as one borrower.")
    if data.weight:
        sentences.append(f"Rates and amounts are weighted by “{data.weight}”; counts of loans are not.")
    return " ".join(sentences)


def timeline(study: Lookup) -> Chart:
    """Return the windows of each fold. Only a study that is split in time has any to draw."""
    record = study.record
    dated = record.windows if record.out_of_time and record.kind == "study" else []
    folds = list(dict.fromkeys(window.fold for window in dated))
    series = []
    for kind in dict.fromkeys(window.window for window in dated if window.window != "hazard"):  # it lies over `train`
        spans = [window for window in dated if window.window == kind]
        starts = np.array([span.start for span in spans], "datetime64[D]").astype(float)
        ends = np.array([span.end for span in spans], "datetime64[D]").astype(float)
        positions = [folds.index(span.fold) for span in spans]
        loans = [span.n for span in spans]
        series.append(Series(capitalised(kind), positions, None, lower=starts, upper=ends, n=loans, style="span"))
    sentence = _test_dates(dated, folds) if dated else ""
    x = Axis("Fold", categories=folds)
    return Chart("Timeline of the windows", sentence, x, Axis("", "date"), series, horizontal=True)


def _test_dates(dated: list[WindowEntry], folds: list[str]) -> str:
    tested = [window for window in dated if window.window == "test"]
    in_folds = f", in {len(folds)} folds" if len(folds) > 1 else ""
    sentence = f"Testing runs from {tested[0].start} to {tested[-1].end}{in_folds}."
    if fitted := [each.end for each in dated if each.end and each.fold == folds[0] and each.window != "test"]:
        test = "first test" if in_folds else "test"
        sentence += f" The windows before the {test} hold no loan dated after {max(fitted)}."
    return sentence
