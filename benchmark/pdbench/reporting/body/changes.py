"""What a monitor run opens on: the worst and the newest cohorts of every model."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Bullets, Cell, Heading, Paragraph, ReportTable, Row
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.sections import cohorts
from pdbench.schema.evidence import ALL

WORST = ["Worst cohort", "Second worst", "Third worst"]
MODELS_SHOWN = 13
THIN = "too few defaults to judge"


def in_brief(study: Lookup) -> Iterator[Block]:
    """Yield page one's lines on the champion, and on the one challenger that is to replace it."""
    if study.record.kind != "monitor":
        return
    chosen = {verdict["model"] for verdict in study.verdict.values()} & {*study.challengers}
    models = [study.champion, *chosen] if len(chosen) == 1 else [study.champion]
    stories = [story for model in models if (story := _story(study, model))]
    if stories and len(models) <= len(study.challengers):
        stories[-1] += " The next section has every model."
    yield Bullets("What changed", stories)


def blocks(study: Lookup) -> Iterator[Block]:
    if not (study.record.kind == "monitor" and study.record.study):
        return
    yield Paragraph(f"The models of the study “{study.record.study.title}” were run, unchanged, on these loans.")
    yield _table(study)
    yield cohorts.rates(study.focused())


def _story(study: Lookup, model: str) -> str:
    mature = _mature(study, model)
    sentences = []
    if len(mature) > 1:
        worst, *next_worst = _worst(mature)
        then = f", then {' and '.join(row['cohort'] for row in next_worst)}" if next_worst else ""
        sentences.append(f"The worst cohort is {worst['cohort']} ({_outcome(worst)}){then}.")
    if mature:
        newest = mature[-1]
        which = "Over all the loans" if newest["cohort"] == ALL else f"In {newest['cohort']}, the newest mature cohort"
        thin = f" ({THIN})" if newest["diagnosis"] == "not judged" else ""
        sentences.append(f"{which}, {_outcome(newest)}{thin}.")
    if (row := _newest_psi(study, model)) and row["light"] and (row["light"] != "green" or model == study.champion):
        loans = "the loans" if row["cohort"] == ALL else f"the newest loans ({row['cohort']})"
        moved = "show no clear move" if row["light"] == "green" else "have moved"
        by_chance = row["light"] == "green" and row["psi"] > study.settings.evaluation.backtests.psi.amber
        reading = "within chance for so few loans" if by_chance else row["light"]
        sentences.append(f"The PDs of {loans} {moved} (PSI {figure(row['psi'], 'number')}, {reading}).")
    story = " ".join(sentences)
    return story and f"For {model}, {story[0].lower()}{story[1:]}"


def _table(study: Lookup) -> ReportTable:
    models = list(dict.fromkeys([*study.focused().without_benchmark().models, *study.challengers]))
    found = {model: _cells(study, model) for model in models}
    labels = list(dict.fromkeys(label for cells in found.values() for label in cells))
    rows = [
        Row([Cell(model), *(cells.get(label, Cell()) for label in labels)], model)
        for model, cells in found.items()
        if cells
    ]
    sentence = (
        "The worst cohorts have the widest gap between default rate and mean PD. Amber: the PDs are off in level. "
        "Red: a new level alone would not correct them. The newest loans are judged by how far their PDs have "
        "moved (PSI)."
    )
    columns = [Heading(label) for label in ("Model", *labels)]
    return ReportTable("The worst and the newest cohorts", columns, rows, sentence, limit=MODELS_SHOWN)


def _cells(study: Lookup, model: str) -> dict[str, Cell]:
    mature = _mature(study, model)
    cells = dict(zip(WORST, map(_cell, _worst(mature)), strict=False)) if len(mature) > 1 else {}
    if mature:
        cells["Newest mature"] = _cell(mature[-1])
    if row := _newest_psi(study, model):
        detail = ", ".join(filter(None, [f"PSI {figure(row['psi'], 'number')}", row["light"]]))
        cells["Newest"] = Cell(row["cohort"], tone=row["light"], detail=detail)
    return cells


def _cell(row: StoredRow) -> Cell:
    cell = Cell(
        row["cohort"], tone=cohorts.ALARM_LIGHTS.get(row["diagnosis"]), detail=_outcome(row, ", PD\N{NO-BREAK SPACE}")
    )
    return cell._replace(status="thin", note=THIN) if row["diagnosis"] == "not judged" and row["mean_pd"] else cell


def _mature(study: Lookup, model: str) -> list[StoredRow]:
    """Return a model's mature cohorts, the oldest first. Loans without dates are one cohort."""
    rows = study.table("cohorts", model=model, segment_by=ALL)
    return sorted((row for row in rows if row["cohort"] != ALL), key=lambda row: row["cohort"]) or rows


def _worst(mature: list[StoredRow]) -> list[StoredRow]:
    return cohorts.worst_first(mature)[: len(WORST)]


def _newest_psi(study: Lookup, model: str) -> StoredRow | None:
    rows = [row for row in study.table("stability", kind="model", name=model) if row["psi"] is not None]
    return max(rows, key=lambda row: (row["cohort"] != ALL, row["cohort"]), default=None)


def _outcome(row: StoredRow, against: str = " against a PD of ") -> str:
    defaulted = f"{figure(row['default_rate'], 'rate')} defaulted"
    if row["mean_pd"] is not None:
        return f"{defaulted}{against}{figure(row['mean_pd'], 'rate')}"
    return defaulted if row["gini"] is None else f"{defaulted} and Gini was {figure(row['gini'], 'number')}"
