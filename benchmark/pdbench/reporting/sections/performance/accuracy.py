"""Log loss, where it falls, and the payout game."""

from collections.abc import Iterator

import numpy as np

from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph, ReportTable, Series, section
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.phrases import compared, of_any_challenger
from pdbench.reporting.sections.money import averaging
from pdbench.reporting.sections.performance import layout
from pdbench.reporting.series import by_period, contest, diagonal, level, points
from pdbench.reporting.tables import MODEL, P_VALUE, field_table, metric_fields, model_table
from pdbench.schema import catalogue
from pdbench.schema.evidence import WHOLE, Place

CLASSES = {"goods": "loans that did not default", "bads": "loans that defaulted"}
BANDS = Axis("Band of the challenger's PD", "rate", "root")


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("log_loss"):
        return
    yield Paragraph("Log loss charges each loan for the distance between its PD and what happened. Lower is better.")
    metrics = [*layout.ACCURACY, *layout.unplaced(catalogue.ACCURACY)]
    sentence = "A normalised cross entropy below 1 beats giving every loan the default rate as its PD."
    yield model_table(study, "Accuracy of the PDs", metrics, sentence)
    yield from (loss_curves(study, name) for name in CLASSES)
    sentence = "Each score is its miscalibration, less its discrimination, plus uncertainty (the CORP decomposition)."
    yield model_table(study, "Parts of log loss and the Brier score", list(catalogue.PARTS), sentence)
    if study.values("loss_uplift"):
        yield section("Uplift over the champion", _uplifts(study))
        yield section("Payout", _payouts(study))


@of_any_challenger
def loss_curves(study: Lookup, name: str, place: Place = WHOLE) -> Chart:
    series = study.curves(f"loss_{name}", place)
    naive = [
        Series("Always predicting the default rate", each.x, each.y, style="guide")
        for each in study.curves(f"loss_{name}_naive", place)[:1]
    ]
    medians = {each.label: figure(np.interp(0.5, each.x, each.y), "number") for each in series}
    sentence = f"Among {CLASSES[name]}, the median loss is {compared(study, 'pricing', medians)}."
    x = Axis(f"Percentile of the {name}", "share")
    y = Axis("Log loss of one loan", "loss", "log" if name == "goods" else "linear")
    return Chart(f"Loss curves, {name}", sentence, x, y, [*series, *naive])


def _leader(study: Lookup) -> str:
    """Return the model that sentences speak of: the leading challenger or, if there is none, the benchmark."""
    return study.leader("pricing") or study.benchmark or study.champion


def _uplifts(study: Lookup) -> Iterator[Block]:
    yield uplift(study)
    yield uplift_by_period(study)
    yield uplift_by_class(study)
    metrics = [*layout.UPLIFT_SOURCES, *layout.unplaced(catalogue.UPLIFT)]
    sentence = (
        "A negative uplift is a gain. Recalibrating can close the part from calibration, but not that from ranking."
    )
    yield model_table(study, "Loss uplift and its sources", metrics, sentence)
    yield model_table(study, "Loss uplift by class", layout.UPLIFT_BY_CLASS)
    if study.benchmark:
        yield _over_benchmark(study, study.benchmark)


@of_any_challenger
def uplift(study: Lookup) -> Chart:
    share = study.settings.decision.log_loss_margin
    loss = study.value("log_loss", study.champion) or 0.0  # a rank has none, and then no model has an uplift
    margin = Cell(-share * loss, "loss", detail=f"{figure(share, 'rate')} of the champion's log loss")
    return contest(study, "loss_uplift", _leader(study), margin)


@of_any_challenger
def uplift_by_period(study: Lookup) -> Chart:
    return by_period(study, "loss_uplift", _leader(study))


@of_any_challenger
def uplift_by_class(study: Lookup, place: Place = WHOLE) -> Chart:
    leader = _leader(study)
    goods = study.cell("loss_uplift_goods", leader, place)
    bads = study.cell("loss_uplift_bads", leader, place)
    sentence = f"The uplift of {leader} is {goods.text} on goods and {bads.text} on bads."
    if (goods.value or 0) * (bads.value or 0) < 0:
        sentence += " Opposite signs mostly show a change of level: raising every PD wins on bads and loses on goods."
    series = [points(study, model, layout.UPLIFT_BY_CLASS, place=place) for model in study.values("loss_uplift", place)]
    x = Axis("", categories=["Goods", "Bads"])
    y = Axis("Loss uplift; left is better", "loss")
    return Chart("Uplift by class", sentence, x, y, [*series, level(0, "", len(CLASSES))], horizontal=True)


def _over_benchmark(study: Lookup, benchmark: str) -> ReportTable:
    rows = [
        {"model": model, "loss_uplift": study.cell("loss_uplift", model, baseline=benchmark), "p_value": row.p_value}
        for model in study.challengers
        if (row := study.row("loss_uplift", model, baseline=benchmark))
    ]
    fields = [MODEL, *metric_fields(study, "loss_uplift"), P_VALUE]
    sentence = f"A challenger must also beat the benchmark, {benchmark}, so that it cannot win merely by being fresher."
    if cost := study.cell("cross_fit_cost", benchmark).text:
        sentence += f" The verdict first adds {cost} to each uplift: what cross-fitting cost the benchmark."
    return field_table("Loss uplift over the champion recalibrated", rows, fields, sentence)


def stakes(study: Lookup) -> str:
    payout = study.settings.evaluation.payout
    return (
        f"Payout is a bet between the models. A challenger wins {figure(payout.per_bad, 'plain')} from the champion on "
        f"each bad, and {figure(payout.per_good, 'plain')} on each good, where its PD was nearer the outcome, and "
        "loses as much where it was further. Understating PDs can win this bet, so it never enters the verdict."
    )


def won(study: Lookup, model: str, place: Place = WHOLE) -> str:
    payout = study.cell("payout", model, place)
    matched = study.cell("payout_level_matched", model, place)
    if payout.value is None:
        return ""
    return (
        f"Over all bands, the payout of {model} is {payout.text}. With both models at the same mean PD, it is "
        f"{matched.text}."
    )


def _payouts(study: Lookup) -> Iterator[Block]:
    yield Paragraph(stakes(study))
    sentence = (
        "Level-matched payout first gives both models the same mean PD. It can still be gamed: a model that spreads "
        "its PDs too widely wins it. Judge accuracy by log loss."
    )
    title = study.in_currency("Payout against the champion")
    yield model_table(study.without_benchmark(), title, ["payout", "payout_level_matched"], sentence + averaging(study))
    yield from (payout_curves(study, name) for name in CLASSES)
    yield payout_total(study)


@of_any_challenger
def payout_curves(study: Lookup, name: str, place: Place = WHOLE) -> Chart:
    series = [each._replace(style="marked") for each in study.without_benchmark().curves(f"payout_{name}", place)]
    sentence = ""
    if leading := next((each for each in series if each.model == _leader(study)), None):
        won = np.count_nonzero(leading.y > 0)
        sentence = (
            f"On {CLASSES[name]}, {leading.label} beats the champion in {won} of {count(len(leading.y), 'band')}."
        )
    y = Axis(study.in_currency("Mean payout a loan"), "ratio")
    return Chart(f"Payout curves, {name}", sentence, BANDS, y, [*series, *_break_even(series)])


def _break_even(series: list[Series]) -> list[Series]:
    ends = diagonal("", series).x
    return [Series("", ends, [0, 0], style="guide")] if series else []


@of_any_challenger
def payout_total(study: Lookup, place: Place = WHOLE) -> Chart:
    sentence = won(study, _leader(study), place)
    y = Axis(study.in_currency("Payout"), "money")
    series = study.without_benchmark().curves("payout_total", place)
    return Chart("Running total of the payout", sentence, BANDS, y, series)
