"""Back-tests, stability and data. What found nothing gets one sentence."""

from collections.abc import Iterator

from pdbench.reporting.body.wording import listed
from pdbench.reporting.document import Block, Cell, Paragraph
from pdbench.reporting.formatting import count, shortened
from pdbench.reporting.frame import data
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.sections import backtests, stability
from pdbench.reporting.tables import Field, field_table, metric_fields
from pdbench.schema.evidence import ALL
from pdbench.support.phrases import in_words

ALARMS = ("amber", "red")
MOVES_SHOWN = 5
REASONS_SHOWN = 3
FOLDS_SHOWN = 2
LONGEST_REASON = 80


def backtest_blocks(study: Lookup) -> Iterator[Block]:
    study = study.focused().without_benchmark()
    table = backtests.overall(study)
    if not table.rows:
        return
    lights = {row.cells[0].text: {cell.tone for cell in row.cells[1:]} for row in table.rows}
    table.rows = [row for row in table.rows if lights[row.cells[0].text] & {*ALARMS}]
    grades = count(len(study.table("master_scale")), "grade")
    sentence = f"The PDs were tested against the defaults that followed, on a scale of {grades}."
    if study.settings.evaluation.backtests.purpose == "capital":
        sentence += " Most of the tests look only for understated risk."
    if passed := [test for test, tones in lights.items() if "green" in tones and not tones & {*ALARMS}]:
        sentence += f" Over all grades, these found nothing: {in_words(passed)}."
    if not table.rows and passed:
        sentence += _detectable(study)
    if not passed and not table.rows:
        sentence += " No test over all grades could be made."
    failed = [failure for column in table.columns[1:] if (failure := _failed_grades(study, column.label))]
    yield Paragraph(" ".join([sentence, *failed]))
    table.title = "Back-tests that raise a warning"
    table.sentence = "Cells are p-values. The smaller, the surer the fault, but a few of many will warn by chance."
    if lights.get(study.catalogue["concentration"].label, set()) & {*ALARMS}:
        table.sentence += " Concentration is no p-value but an index, high where loans crowd into few grades."
    table.sentence += backtests.on_power(table.rows)
    yield table


def stability_blocks(study: Lookup) -> Iterator[Block]:
    shown = study.focused().without_benchmark().models
    models = [row for row in stability.summed_up(study, "model") if row["name"] in shown]
    features = sorted(stability.summed_up(study, "feature"), key=lambda row: -(row["psi"].value or 0))
    if not models and not features:
        yield Paragraph("Stability was not measured, since there are no earlier loans to compare with.")
        return
    moved = [row | {"name": f"PDs of {row['name']}"} for row in models if _moved(row)]
    moved += [row | {"name": shortened(row["name"], LONGEST_REASON)} for row in features if _moved(row)]
    among = f"the PDs and {count(len(features), 'feature')}" if features else "the PDs"
    if not moved:
        yield Paragraph(f"The population stability index (PSI) shows no material move in {among}.")
        return
    yield Paragraph(f"{stability.introduction(study)} Among {among}, these have moved, overall or in some cohort.")
    fields = [Field("name", "What moved"), *metric_fields(study, "psi"), *stability.WORST]
    sentence = f"These are {MOVES_SHOWN} of the {len(moved)}; the annex has them all." * (len(moved) > MOVES_SHOWN)
    yield field_table("What has moved", moved[:MOVES_SHOWN], fields, sentence)


def data_blocks(study: Lookup) -> Iterator[Block]:
    record = study.record
    sentences = [data.overview(record), _counted("The exclusions are", record.exclusions)]
    sentences += [_counted("Of the loans left, these are in no window", record.unused)]
    if changed := sum(record.changes.values()):
        sentences.append(f"The annex lists {count(changed, 'value')} not read as written.")
    yield Paragraph(study.prose(" ".join(filter(None, sentences))))
    yield Paragraph(f"{data.outcome(study)} {_breaks(study)}".strip())
    folds = list(dict.fromkeys(window.fold for window in record.windows))
    table = data.windows(record.changed(windows=[each for each in record.windows if each.fold in folds[-FOLDS_SHOWN:]]))
    table.title = "Loans used"
    if len(folds) > FOLDS_SHOWN:
        table.sentence = f"The last {FOLDS_SHOWN} of {len(folds)} folds. The annex has them all."
    yield table


def _detectable(study: Lookup) -> str:
    """Say, after a space, how much a green light is worth."""
    for row in study.table("backtests", model=study.champion, grade=ALL, test="binomial"):
        if multiple := row.get("detectable"):
            return f" The binomial test would probably have caught a true default rate of {multiple:.2f} times the PD."
    return ""


def _failed_grades(study: Lookup, model: str) -> str:
    tests = [row for row in study.table("backtests", model=model, test="binomial") if row["grade"] != ALL]
    if red := [row["grade"] for row in tests if row["light"] == "red"]:
        grades = "grade" if len(red) == 1 else "grades"
        return f"{model} fails the binomial test in {grades} {listed(red, MOVES_SHOWN)}."
    return ""


def _moved(row: StoredRow) -> bool:
    return row["psi"].tone in ALARMS or row.get("worst", Cell()).tone in ALARMS


def _counted(opening: str, counts: dict[str, int]) -> str:
    largest = sorted(counts.items(), key=lambda pair: -pair[1])
    reasons = [f"{shortened(reason, LONGEST_REASON)} ({number:,})" for reason, number in largest]
    return f"{opening}: {listed(reasons, REASONS_SHOWN)}." if reasons else ""


def _breaks(study: Lookup) -> str:
    if features := sorted({row["feature"] for row in study.table("breaks")}):
        return f"The values of {listed(features, REASONS_SHOWN)} change abruptly. The annex has the dates."
    return "No feature changes abruptly over time." if study.table("quality") and study.settings.data.date else ""
