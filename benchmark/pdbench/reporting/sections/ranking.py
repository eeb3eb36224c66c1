"""How well each model orders loans by risk."""

from collections.abc import Iterator

import numpy as np

from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.phrases import compared, over_cohorts
from pdbench.reporting.series import axis, bare, by_period, cohort_axis, contest, diagonal, trends
from pdbench.reporting.tables import model_table

RISKIEST_SHARE = 0.2


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("gini"):
        return
    study = study.without_benchmark()  # which orders loans as the champion does
    yield Paragraph("Gini is 0 for a random order of loans and 1 for a perfect one. It ignores the level of the PDs.")
    yield _cap(study)
    if (leader := study.leader("ranking")) and study.values("gini_difference"):
        yield contest(study, "gini_difference", leader, Cell(study.config["decision"]["gini_margin"], "number"))
        yield by_period(study, "gini_difference", leader)
    yield from _by_cohort(study)
    sentence = (
        "KS is the widest gap between the distributions of goods and bads. PR AUC is average precision, which is "
        "the default rate for a random order."
    )
    if study.challengers:
        sentence += " The p-value is the Gini difference's, before Holm's correction for the number of challengers."
    metrics = ["gini", "gini_difference", "gini_difference:p", "gini_fall", "ks", "pr_auc"]
    yield model_table(study, "Ranking power", metrics, sentence, len(metrics))


def _cap(study: Lookup) -> Chart:
    series = study.curves("cap")
    caught = {each.label: figure(np.interp(RISKIEST_SHARE, each.x, each.y), "share") for each in series}
    sentence = (
        f"The share of defaults caught in the riskiest {RISKIEST_SHARE:.0%} of loans is "
        f"{compared(study, 'ranking', caught)}."
    )
    x, y = Axis("Share of loans, riskiest first", "share"), Axis("Share of defaults", "share")
    return Chart("Cumulative accuracy profile (CAP)", sentence, x, y, [*series, diagonal("Random order", series)])


def _by_cohort(study: Lookup) -> Iterator[Block]:
    mature = [where for where in study.cohorts if study.row("gini", study.champion, where)]
    if len(mature) > 1:
        sentence = f"The champion's Gini {over_cohorts(study, 'gini')}. Bars are its intervals."
        series = [each if each.model == study.champion else bare(each) for each in trends(study, "gini", mature)]
        yield Chart("Gini by cohort", sentence, cohort_axis(mature), axis("gini"), series)
