"""Log loss, where it falls, and the payout game."""

from collections.abc import Iterator

import numpy as np

from pdbench.reporting.document import Axis, Block, Chart, Paragraph, Series, Table, section
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.layouts import best, contest, extremes, interval, level, model_table, record_table
from pdbench.reporting.lookup import Lookup

CLASSES = {"goods": "loans that did not default", "bads": "loans that defaulted"}
BANDS = Axis("Band of the challenger's PD", "rate", "root")


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("log_loss"):
        return
    yield Paragraph("Log loss charges each loan for the distance between its PD and what happened. Lower is better.")
    metrics = ["log_loss", "normalised_cross_entropy", "brier", "brier_difference", "clipped"]
    yield model_table(study, "Accuracy of the PDs", metrics)
    yield from (_loss_curves(study, name) for name in CLASSES)
    parts = ("miscalibration", "discrimination", "uncertainty")
    split = [f"{score}_{part}" for score in ("log_loss", "brier") for part in parts]
    sentence = "Each score is its miscalibration, less its discrimination, plus uncertainty (the CORP decomposition)."
    yield model_table(study, "Parts of log loss and the Brier score", split, sentence)
    if leader := best(study, "loss_uplift"):
        yield section("Uplift over the champion", _uplift(study, leader))
        yield section("Payout", _payout(study))


def _loss_curves(study: Lookup, name: str) -> Chart:
    series = study.curves(f"loss_{name}")
    naive = [
        Series("Always predicting the default rate", each.x, each.y, style="guide")
        for each in study.curves(f"loss_{name}_naive")[:1]
    ]
    medians = {each.label: float(np.interp(0.5, each.x, each.y)) for each in series}
    sentence = f"Among {CLASSES[name]}, the median loss {extremes(medians, 'number')}."
    x, y = (
        Axis(f"Percentile of the {name}", "share"),
        Axis("Log loss of one loan", "loss", "log" if name == "goods" else "linear"),
    )
    return Chart(f"Loss curves, {name}", sentence, x, y, [*series, *naive])


def _uplift(study: Lookup, leader: str) -> Iterator[Block]:
    goods, bads = (study.cell(f"loss_uplift_{name}", leader).text for name in CLASSES)
    sentence = (
        f"The uplift of {leader} is {goods} on goods and {bads} on bads. "
        "Raising every PD wins on bads and loses on goods, so the classes mostly show a shift in level."
    )
    margin = -study.config["decision"]["log_loss_margin"] * study.values("log_loss")[study.champion]
    yield contest(study, "loss_uplift", margin, "left")
    by_class = ["loss_uplift_goods", "loss_uplift_bads"]
    series = [interval(study, model, by_class) for model in study.values("loss_uplift")]
    x, y = Axis("", categories=["Goods", "Bads"]), Axis("Loss uplift; left is better", "loss")
    yield Chart("Uplift by class", sentence, x, y, [*series, level(0, "", 2)], horizontal=True)
    yield model_table(
        study,
        "Loss uplift and its sources",
        ["loss_uplift", "loss_uplift:p", "loss_uplift_miscalibration", "loss_uplift_discrimination"],
        "A negative uplift is a gain. Recalibrating can close the part from calibration, but not that from ranking.",
    )
    yield model_table(study, "Loss uplift by class", by_class)
    yield from (_over_recalibrated(study, name) for name in study.with_role("recalibrated"))


def _over_recalibrated(study: Lookup, baseline: str) -> Table:
    records = [
        {"model": model, "uplift": study.cell("loss_uplift", model, baseline=baseline), "p_value": row.p_value}
        for model in study.with_role("challenger")
        if (row := study.row("loss_uplift", model, baseline=baseline))
    ]
    columns = {"model": ("Model", "plain"), "uplift": ("Loss uplift", "loss"), "p_value": ("p-value", "p_value")}
    sentence = "A challenger must also beat this benchmark, so that it cannot win merely by being fresher."
    return record_table("Loss uplift over the champion recalibrated", records, columns, sentence)


def _payout(study: Lookup) -> Iterator[Block]:
    stakes = study.config["evaluation"]["payout"]
    yield Paragraph(
        f"On each loan, the model whose PD was nearer the outcome wins {figure(stakes['per_bad'], 'plain')} for a bad "
        f"and {figure(stakes['per_good'], 'plain')} for a good from the other. Understating PDs can win this game, "
        "so it never enters the verdict."
    )
    sentence = (
        "Level-matched payout first gives both models the same mean PD. It can still be gamed: a model that spreads "
        "its PDs too widely wins it. Judge accuracy by log loss."
    )
    title = study.in_currency("Payout against the champion")
    yield model_table(study, title, ["payout", "payout_level_matched"], sentence)
    for name in CLASSES:
        series = [each._replace(style="marked") for each in study.curves(f"payout_{name}")]
        sentence = _bands_won(series, CLASSES[name])
        y = Axis(study.in_currency("Mean payout a loan"), "ratio")
        yield Chart(f"Payout curves, {name}", sentence, BANDS, y, series)
    series = study.curves("payout_total")
    sentence = f"Summed over all bands, the payout {extremes(study.values('payout'), 'money')}."
    yield Chart("Running total of the payout", sentence, BANDS, Axis(study.in_currency("Payout"), "money"), series)


def _bands_won(series: list[Series], loans: str) -> str:
    if not (most := max(series, key=lambda each: np.mean(each.y > 0), default=None)):
        return ""
    won = f"On {loans}, {most.label} beats the champion in {np.sum(most.y > 0)} of {count(len(most.y), 'band')}"
    return f"{won}, and no model does better." if len(series) > 1 else f"{won}."
