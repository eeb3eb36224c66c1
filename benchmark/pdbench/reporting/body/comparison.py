"""The champion and the leading challenger on ranking, loss, payout and calibration."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Paragraph, ReportTable
from pdbench.reporting.formatting import figure
from pdbench.reporting.labels import short_labels
from pdbench.reporting.lookup import Lookup, place_name
from pdbench.reporting.phrases import over_cohorts
from pdbench.reporting.sections import cohorts, money
from pdbench.reporting.sections.performance import accuracy, calibration, layout, ranking
from pdbench.reporting.tables import PValueOf, Shown, model_table
from pdbench.schema.evidence import Place

RANKING: list[Shown] = ["gini", "gini_difference", PValueOf("gini_difference"), "gini_fall", "ks"]
LOSS = ["log_loss", "loss_uplift", *layout.UPLIFT_BY_CLASS]
SLICES_SHOWN = 7
LONGEST_SLICE_NAME = 100


def ranking_blocks(study: Lookup) -> Iterator[Block]:
    several = len(study.challengers) > 1
    study = study.focused().without_benchmark()
    if not study.values("gini"):
        return
    yield Paragraph(" ".join(_spread_of_gini(study)))
    sentence = (
        "Gini is 0 for a random order of loans and 1 for a perfect one. KS is the widest gap between the scores of "
        f"goods and bads. Under each figure is its {study.confidence * 100:.4g}% interval."
    )
    if several:
        sentence += " The p-value is that of this difference alone, without allowing for other challengers."
    yield model_table(study, "Gini", RANKING, sentence)
    yield ranking.cap(study)


def accuracy_blocks(study: Lookup) -> Iterator[Block]:
    study = study.focused()
    if not study.values("log_loss"):
        return
    sentence = "Log loss charges each loan for the distance between its PD and what happened, so lower is better."
    if study.values("loss_uplift"):
        sentence += " Uplift is the difference from the champion, so a negative one is a gain."
    yield model_table(study, "Log loss", LOSS, sentence)
    if study.values("loss_uplift"):
        yield accuracy.uplift_by_class(study)
    if (leader := study.leader("pricing")) and study.values("payout"):
        yield Paragraph(f"{accuracy.stakes(study)} {accuracy.won(study, leader)}{money.averaging(study)}")
        yield from (accuracy.payout_curves(study, name) for name in accuracy.CLASSES)
    if leader and (worth := money.worth(study, leader)):
        yield Paragraph(worth)


def calibration_blocks(study: Lookup) -> Iterator[Block]:
    study = study.focused()
    if not study.values("ece"):
        return
    yield calibration.reliability(study)
    if study.record.kind == "study" and len(study.cohorts) > 1:
        yield cohorts.rates(study)
    yield _ece(study)


def _spread_of_gini(study: Lookup) -> Iterator[str]:
    yield "A model ranks well if it puts the loans that default ahead of those that do not."
    if len(study.cohorts) > 1:
        yield f"By cohort, the champion's Gini {over_cohorts(study, 'gini')}."
    names = _names(study.segments)
    cells = {names[place]: study.cell("gini", study.champion, place) for place in study.segments}
    if judged := {name: cell.value for name, cell in cells.items() if cell.status == "ok" and cell.value is not None}:
        name = min(judged, key=judged.__getitem__)
        yield (
            f"Within segments, whose loans are more alike, the champion's Gini is lowest for “{name}”: "
            f"{figure(judged[name], 'number')}."
        )


def _ece(study: Lookup) -> ReportTable:
    def excess(place: Place) -> float:
        """Return the most that a model's ECE is above its noise floor, beyond chance."""
        rows = [study.row("ece", model, place) for model in study.models]
        return max(
            (
                (row.value or 0) - (study.value("ece_noise", row.model, place) or 0)
                for row in rows
                if row and study.significant(row)
            ),
            default=0,
        )

    parts = study.segments or study.parts
    worst = sorted(parts, key=lambda place: (-excess(place), -study.sizes[place].defaults))[:SLICES_SHOWN]
    shown = [place for place in parts if place in worst]
    table = calibration.ece_table(study, "ECE by segment" if study.segments else "ECE", shown)
    table.sentence = f"Expected calibration error (ECE) is the mean gap between PD and default rate. {table.sentence}"
    if len(shown) < len(parts):
        table.sentence += f" These are the {len(shown)} worst of {len(parts)}; the annex has them all."
    labels = short_labels(map(place_name, parts), LONGEST_SLICE_NAME)
    for position, row in enumerate(table.rows):
        name, *others = row.cells
        table.rows[position] = row._replace(cells=[name._replace(value=labels.get(name.value, name.value)), *others])
    table.width = len(study.models)
    return table


def _names(places: list[Place]) -> dict[Place, str]:
    labels = short_labels(map(place_name, places), LONGEST_SLICE_NAME)
    return {place: labels[place_name(place)] for place in places}
