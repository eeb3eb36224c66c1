"""Log loss, where it falls, and the payout game."""

from collections.abc import Iterator

import numpy as np

from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph, ReportTable, Series, section
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.phrases import compared
from pdbench.reporting.series import by_period, contest, level, points
from pdbench.reporting.tables import MODEL, P_VALUE, measure, model_table, record_table

CLASSES = {"goods": "loans that did not default", "bads": "loans that defaulted"}
BY_CLASS = [f"loss_uplift_{name}" for name in CLASSES]
BANDS = Axis("Band of the challenger's PD", "rate", "root")


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("log_loss"):
        return
    yield Paragraph("Log loss charges each loan for the distance between its PD and what happened. Lower is better.")
    metrics = ["log_loss", "normalised_cross_entropy", "brier", "brier_difference", "clipped"]
    sentence = "A normalised cross entropy below 1 beats giving every loan the default rate as its PD."
    yield model_table(study, "Accuracy of the PDs", metrics, sentence)
    yield from (_loss_curves(study, name) for name in CLASSES)
    parts = ("miscalibration", "discrimination", "uncertainty")
    split = [f"{score}_{part}" for score in ("log_loss", "brier") for part in parts]
    sentence = "Each score is its miscalibration, less its discrimination, plus uncertainty (the CORP decomposition)."
    yield model_table(study, "Parts of log loss and the Brier score", split, sentence)
    if uplifts := study.values("loss_uplift"):
        leader = study.leader("pricing") or next(iter(uplifts))  # with no challenger, the benchmark
        yield section("Uplift over the champion", _uplift(study, leader))
        yield section("Payout", _payout(study.without_benchmark(), leader))


def _loss_curves(study: Lookup, name: str) -> Chart:
    series = study.curves(f"loss_{name}")
    naive = [
        Series("Always predicting the default rate", each.x, each.y, style="guide")
        for each in study.curves(f"loss_{name}_naive")[:1]
    ]
    medians = {each.label: figure(np.interp(0.5, each.x, each.y), "number") for each in series}
    sentence = f"Among {CLASSES[name]}, the median loss is {compared(study, 'pricing', medians)}."
    x = Axis(f"Percentile of the {name}", "share")
    y = Axis("Log loss of one loan", "loss", "log" if name == "goods" else "linear")
    return Chart(f"Loss curves, {name}", sentence, x, y, [*series, *naive])


def _uplift(study: Lookup, leader: str) -> Iterator[Block]:
    share, loss = study.config["decision"]["log_loss_margin"], study.values("log_loss")[study.champion]
    margin = Cell(-share * loss, "loss", detail=f"{figure(share, 'rate')} of the champion's log loss")
    yield contest(study, "loss_uplift", leader, margin)
    yield by_period(study, "loss_uplift", leader)
    yield _by_class(study, leader)
    yield model_table(
        study,
        "Loss uplift and its sources",
        ["loss_uplift", "loss_uplift:p", "loss_uplift_miscalibration", "loss_uplift_discrimination"],
        "A negative uplift is a gain. Recalibrating can close the part from calibration, but not that from ranking.",
    )
    yield model_table(study, "Loss uplift by class", BY_CLASS)
    if study.benchmark:
        yield _over_benchmark(study, study.benchmark)


def _by_class(study: Lookup, leader: str) -> Chart:
    goods, bads = (study.cell(metric, leader) for metric in BY_CLASS)
    sentence = f"The uplift of {leader} is {goods.text} on goods and {bads.text} on bads."
    if (goods.value or 0) * (bads.value or 0) < 0:
        sentence += " Opposite signs mostly show a change of level: raising every PD wins on bads and loses on goods."
    series = [points(study, model, BY_CLASS) for model in study.values("loss_uplift")]
    x, y = Axis("", categories=["Goods", "Bads"]), Axis("Loss uplift; left is better", "loss")
    return Chart("Uplift by class", sentence, x, y, [*series, level(0, "", 2)], horizontal=True)


def _over_benchmark(study: Lookup, benchmark: str) -> ReportTable:
    records = [
        {"model": model, "loss_uplift": study.cell("loss_uplift", model, baseline=benchmark), "p_value": row.p_value}
        for model in study.challengers
        if (row := study.row("loss_uplift", model, baseline=benchmark))
    ]
    fields = [MODEL, measure("loss_uplift"), P_VALUE]
    sentence = f"A challenger must also beat the benchmark, {benchmark}, so that it cannot win merely by being fresher."
    if cost := study.cell("cross_fit_cost", benchmark).text:
        sentence += f" The verdict first adds {cost} to each uplift: what cross-fitting cost the benchmark."
    return record_table("Loss uplift over the champion recalibrated", records, fields, sentence)


def _payout(study: Lookup, leader: str) -> Iterator[Block]:
    stakes = study.config["evaluation"]["payout"]
    yield Paragraph(
        f"A challenger wins {figure(stakes['per_bad'], 'plain')} from the champion on each bad, and "
        f"{figure(stakes['per_good'], 'plain')} on each good, where its PD was nearer the outcome, and loses as much "
        "where it was further. Understating PDs can win this game, so it never enters the verdict."
    )
    sentence = (
        "Level-matched payout first gives both models the same mean PD. It can still be gamed: a model that spreads "
        "its PDs too widely wins it. Judge accuracy by log loss."
    )
    title = study.in_currency("Payout against the champion")
    yield model_table(study, title, ["payout", "payout_level_matched"], sentence)
    for name in CLASSES:
        series = [each._replace(style="marked") for each in study.curves(f"payout_{name}")]
        sentence = "".join(_bands_won(each, CLASSES[name]) for each in series if each.model == leader)
        y = Axis(study.in_currency("Mean payout a loan"), "ratio")
        yield Chart(f"Payout curves, {name}", sentence, BANDS, y, series)
    payout, matched = (study.cell(metric, leader).text for metric in ("payout", "payout_level_matched"))
    sentence = f"Over all bands, the payout of {leader} is {payout}. Level-matched, it is {matched}."
    y = Axis(study.in_currency("Payout"), "money")
    yield Chart("Running total of the payout", sentence, BANDS, y, study.curves("payout_total"))


def _bands_won(payout: Series, loans: str) -> str:
    won, bands = np.count_nonzero(payout.y > 0), count(len(payout.y), "band")
    return f"On {loans}, {payout.label} beats the champion in {won} of {bands}."
