"""Expected loss by horizon and scenario, and the back-test along the path that the economy really took."""

import numpy as np
import pandas as pd

from pdbench.analyses.lifetime.horizons import Horizons, lifetime_of
from pdbench.analyses.money import Economics
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.slicing.snapshots import reference_dates
from pdbench.analyses.unit import Review
from pdbench.config.lifetime import ACTUAL, AS_KNOWN, WEIGHTED
from pdbench.schema.evidence import Evidence
from pdbench.schema.loans import Floats
from pdbench.schema.tables import DEFAULT_RATE, MODEL, SIZE, TableSchema, count, flag, number, text

HORIZON = {"horizon": count("Months.")}


def expected_losses(review: Review) -> pd.DataFrame:
    config, predictions, lifetime = review.config, review.predictions, lifetime_of(review)
    assert config.lifetime
    whole = Slice(predictions, config)
    weights = whole.sample.weights
    at_risk = Economics.of(config, predictions.loans).at_risk * weights / reference_dates(whole)
    scenarios = config.lifetime.scenarios
    chances = np.array([each.weight for each in scenarios.values()])

    def totals(pds: Floats) -> Floats:
        return np.array([pds @ weights / weights.sum(), pds @ at_risk])

    tables = []
    for model, as_known in lifetime.pds.items():
        responds = any(model in pds for pds in lifetime.paths.values())
        by_path = {name: totals(lifetime.paths[name][model] if responds else as_known) for name in scenarios}
        if scenarios:
            by_path[WEIGHTED] = np.average(list(by_path.values()), axis=0, weights=chances)
        for name, (mean_pds, losses) in ({AS_KNOWN: totals(as_known)} | by_path).items():
            chance = scenarios[name].weight if name in scenarios else np.nan
            names = {"model": model, "scenario": name, "weight": chance, "reads_economy": responds}
            tables.append(
                pd.DataFrame(names | {"horizon": lifetime.horizons, "mean_pd": mean_pds, "expected_loss": losses})
            )
    return _against_champion(pd.concat(tables, ignore_index=True), predictions.champion) if tables else pd.DataFrame()


def _against_champion(table: pd.DataFrame, champion: str) -> pd.DataFrame:
    own = table["expected_loss"].where(table["model"] == champion)
    before = own.groupby([table["scenario"], table["horizon"]]).transform("first").where(table["model"] != champion)
    change = table["expected_loss"] - before
    return table.assign(change=change, relative_change=change / before.where(before > 0))


def on_actual_path(horizons: Horizons) -> Evidence:
    """Set observed defaults against the PDs as they were made, and as they would have been with perfect foresight."""
    review = horizons.review
    rows = []
    for model, on_path in lifetime_of(review).paths.get(ACTUAL, {}).items():
        for (months, view), pds in zip(horizons.views.items(), on_path, strict=True):
            covered = view._replace(judged=view.judged & ~np.isnan(pds))
            if not (part := covered.within(Slice(review.predictions, review.config))):
                continue
            sample = part.sample
            as_known, actual = sample.mean(part.scores(model).values), sample.mean(pds[part.rows])
            rows.append(
                {"model": model, "horizon": months, "n": sample.n, "n_defaults": sample.n_defaults}
                | {"default_rate": sample.default_rate, "mean_pd": as_known, "mean_pd_actual_path": actual}
                | {"forecast_ratio": actual / as_known, "model_ratio": sample.default_rate / actual}
            )
    return Evidence(tables={BACKTEST.name: pd.DataFrame(rows)} if rows else {})


LOSSES = TableSchema(
    "expected_loss",
    "What each model would provision for the test loans, by horizon and scenario. A panel's amounts are per date.",
    {
        **MODEL,
        "scenario": text("`as known` for the economy on each loan's date, a scenario, or `weighted` for them all."),
        "weight": number("A scenario's probability."),
        "reads_economy": flag("Whether a scenario can move the model's PDs."),
        **HORIZON,
        "mean_pd": number("Weighted mean of the cumulative PDs."),
        "expected_loss": number("Sum of PD × LGD × exposure, not discounted."),
        "change": number("That, less the champion's."),
        "relative_change": number("The change as a share of the champion's."),
    },
)
BACKTEST = TableSchema(
    "actual_path",
    "A back-test that uses hindsight: PDs along the path that the economy really took. No verdict rests on it.",
    {
        **MODEL,
        **HORIZON,
        **SIZE,
        **DEFAULT_RATE,
        "mean_pd": number("Mean PD with the economy as known on each loan's date."),
        "mean_pd_actual_path": number("Mean PD along the path that followed."),
        "forecast_ratio": number(
            "The second over the first: the part of observed / expected that the economy explains."
        ),
        "model_ratio": number("Default rate over the second: the part that is the model's own error."),
    },
)
