"""How well each model orders loans by risk."""

from collections.abc import Iterator

import numpy as np

from pdbench.evidence import COHORT
from pdbench.reporting.document import Axis, Block, Chart, Paragraph
from pdbench.reporting.layouts import (
    contest,
    diagonal,
    extremes,
    model_table,
    trends,
)
from pdbench.reporting.lookup import Lookup

RISKIEST_SHARE = 0.2


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("gini"):
        return
    yield Paragraph("Gini is 0 for a random order of loans and 1 for a perfect one. It ignores the level of the PDs.")
    yield _cap(study)
    if study.values("gini_difference"):
        yield contest(study, "gini_difference", study.config["decision"]["gini_margin"], "right")
    if len(cohorts := study.levels(COHORT)) > 1:
        ginis = study.across("gini", study.champion, cohorts)
        sentence = f"The champion's Gini {extremes(ginis, 'number')}. Bars are its intervals."
        names = Axis("Cohort", categories=[where.segment for where in cohorts])
        yield Chart("Gini by cohort", sentence, names, Axis("Gini", "number"), trends(study, "gini", cohorts))
    metrics = ["gini", "gini_difference", "gini_difference:p", "ks", "pr_auc"]
    yield model_table(study, "Ranking power", metrics, "The p-value is the difference's, before Holm's correction.")


def _cap(study: Lookup) -> Chart:
    series = study.curves("cap")
    caught = {each.label: float(np.interp(RISKIEST_SHARE, each.x, each.y)) for each in series}
    sentence = (
        f"The share of defaults caught in the riskiest {RISKIEST_SHARE:.0%} of loans {extremes(caught, 'share')}."
    )
    x, y = Axis("Share of loans, riskiest first", "share"), Axis("Share of defaults", "share")
    return Chart("Cumulative accuracy profile (CAP)", sentence, x, y, [*series, diagonal("Random order", series)])
