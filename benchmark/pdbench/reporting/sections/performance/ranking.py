"""How well each model orders loans by risk. The benchmark is left out, since it orders them as the champion does."""

from collections.abc import Iterator

import numpy as np

from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.phrases import compared, of_any_challenger, over_cohorts
from pdbench.reporting.sections.performance import layout
from pdbench.reporting.series import axis, bare, by_period, cohort_axis, contest, diagonal, trends
from pdbench.reporting.tables import model_table
from pdbench.schema import catalogue
from pdbench.schema.evidence import WHOLE, Place

RISKIEST_SHARE = 0.2


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("gini"):
        return
    yield Paragraph("Gini is 0 for a random order of loans and 1 for a perfect one. It ignores the level of the PDs.")
    yield cap(study)
    yield gini_gain(study)
    yield gini_gain_by_period(study)
    yield gini_by_cohort(study)
    sentence = (
        "KS is the widest gap between the distributions of goods and bads. PR AUC is average precision, which is "
        "the default rate for a random order."
    )
    if study.challengers:
        sentence += " The p-value is the Gini difference's, before Holm's correction for the number of challengers."
    metrics = [*layout.RANKING_POWER, *layout.unplaced(catalogue.RANKING)]
    yield model_table(study.without_benchmark(), "Ranking power", metrics, sentence, width=6)


@of_any_challenger
def cap(study: Lookup, place: Place = WHOLE) -> Chart:
    series = study.without_benchmark().curves("cap", place)
    caught = {each.label: figure(np.interp(RISKIEST_SHARE, each.x, each.y), "share") for each in series}
    sentence = (
        f"The share of defaults caught in the riskiest {RISKIEST_SHARE:.0%} of loans is "
        f"{compared(study, 'ranking', caught)}."
    )
    x = Axis("Share of loans, riskiest first", "share")
    y = Axis("Share of defaults", "share")
    return Chart("Cumulative accuracy profile (CAP)", sentence, x, y, [*series, diagonal("Random order", series)])


@of_any_challenger
def gini_gain(study: Lookup) -> Chart:
    margin = Cell(study.settings.decision.gini_margin, "number")
    return contest(study.without_benchmark(), "gini_difference", study.leader("ranking"), margin)


@of_any_challenger
def gini_gain_by_period(study: Lookup) -> Chart:
    return by_period(study, "gini_difference", study.leader("ranking"))


def gini_by_cohort(study: Lookup) -> Chart:
    mature = [cohort for cohort in study.cohorts if study.row("gini", study.champion, cohort)]
    series = trends(study.without_benchmark(), "gini", mature) if len(mature) > 1 else []
    series = [each if each.model == study.champion else bare(each) for each in series]
    sentence = f"The champion's Gini {over_cohorts(study, 'gini')}. Bars are its intervals."
    return Chart("Gini by cohort", sentence, cohort_axis(mature), axis(study, "gini"), series)
