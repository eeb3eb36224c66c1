"""The risk-weighted assets that each model's PDs would give the test loans."""

import numpy as np
import pandas as pd

from pdbench.analyses.money import ASSUMED_LGD
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.slicing.snapshots import reference_dates
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics.capital import CAPITAL_RATIO, risk_weights
from pdbench.metrics.term_structure import at_horizons
from pdbench.schema.evidence import Evidence
from pdbench.schema.loans import Floats
from pdbench.schema.tables import MODEL, TableSchema, count, number

YEAR = 12


def weigh_assets(review: Review) -> Evidence:
    predictions, terms = review.predictions, review.config.evaluation.capital
    assert terms
    loans = predictions.loans
    whole = Slice(predictions, review.config)
    exposure = whole.sample.weights * (1 if loans.exposure is None else loans.exposure) / reference_dates(whole)
    pd_floor, lgd_floor = terms.floors
    lgd = np.broadcast_to(ASSUMED_LGD if loans.lgd is None else loans.lgd, len(loans))
    rows = []
    for model in predictions.pds:
        pds = _over_a_year(review, model)
        weights = risk_weights(
            np.maximum(pds, pd_floor),
            np.maximum(lgd, lgd_floor),
            terms.asset_class,
            maturity_years=terms.maturity_years,
            sales_millions=terms.sales_millions,
        )
        floored = {"pds_floored": int((pds < pd_floor).sum()), "lgds_floored": int((lgd < lgd_floor).sum())}
        rows.append({"model": model, "exposure": exposure.sum(), "rwa": weights @ exposure} | floored)
    return Evidence(tables={CAPITAL.name: _completed(pd.DataFrame(rows), predictions.champion)} if rows else {})


def _over_a_year(review: Review, model: str) -> Floats:
    """Return a term structure's one-year PD or, with none, the PD at a constant hazard."""
    predictions = review.predictions
    known = {review.config.data.horizon_months: predictions.scores[model]}
    if lifetime := predictions.lifetime:
        known = dict(zip(lifetime.horizons, lifetime.pds[model], strict=True)) | known
    return at_horizons(known, [YEAR])[0]


def _completed(table: pd.DataFrame, champion: str) -> pd.DataFrame:
    is_champion = table["model"] == champion
    before = table["rwa"][is_champion].sum(min_count=1)
    change = (table["rwa"] - before).mask(is_champion)
    return table.assign(
        risk_weight=table["rwa"] / table["exposure"].where(table["exposure"] > 0),
        capital=CAPITAL_RATIO * table["rwa"],
        change=change,
        relative_change=change / (before or np.nan),
    )


CAPITAL = TableSchema(
    "capital",
    "Risk-weighted assets of the test loans by the Basel IRB formula. A panel's amounts are per date.",
    {
        **MODEL,
        "exposure": number("Their exposure."),
        "rwa": number("Risk-weighted assets."),
        "risk_weight": number("Those as a share of the exposure."),
        "capital": number("8% of them."),
        "change": number("Risk-weighted assets, less the champion's."),
        "relative_change": number("The change as a share of the champion's."),
        "pds_floored": count("Loans whose PD was raised to the floor."),
        "lgds_floored": count("Loans whose LGD was raised to the floor."),
    },
)
ANALYSIS = Analysis(
    name="capital",
    question="What risk-weighted assets would each model's PDs give?",
    needs=[Need.OUTCOMES],
    tables=[CAPITAL],
    run=weigh_assets,
)
