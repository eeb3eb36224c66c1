"""The features that best tell a protected group from the other loans."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pdbench.analyses.protected.groups import Grouping
from pdbench.analyses.slicing.search import SliceSearch
from pdbench.analyses.slicing.slices import intervals_of, sample_of
from pdbench.analyses.unit import Review
from pdbench.data.protected import protected_among
from pdbench.metrics import ranking
from pdbench.metrics.sample import Floats, Ints, Sample
from pdbench.metrics.scores import Scores
from pdbench.metrics.shares import for_many
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import evenly_spread
from pdbench.schema.tables import FEATURE, INTERVAL, TableSchema, flag, number, text

NAMED = 5
HELD_LOANS = 50_000
PROXY_GINI = 0.25
PROXY = Kind("proxy", f"A feature tells a protected group from other loans with a Gini surely above {PROXY_GINI}.")
PROXIES = TableSchema(
    "proxies",
    "The features that best predict a group of each protected column, measured on obligors that did not pick them.",
    {
        "protected": text("The protected column."),
        "group": text("The group that the feature best tells from all other loans."),
        **FEATURE,
        "gini": number("How well it does so: 0 is chance, and 1 is perfectly."),
        **INTERVAL,
        "proxy": flag(f"Whether that is above {PROXY_GINI}, allowing for the number of features measured."),
    },
)


def find_proxies(review: Review, groupings: list[Grouping]) -> list[dict[str, Any]]:
    """Return the rows of `proxies`. Each feature's bins are ordered on one half of the obligors."""
    search = SliceSearch.of(review) if review.features.described else None
    if not search:
        return []
    names = review.features.described.keys() - {each.name for each in protected_among(review.config, search.bins)}
    columns = [column for column in search.columns if column.name in names]
    held = search.held[evenly_spread(len(search.held), HELD_LOANS)]
    loans = sample_of(review.predictions.loans, held)
    intervals = intervals_of(review.config)
    together = for_many(intervals, NAMED * len(groupings))
    rows = []
    for grouping in groupings:
        codes = grouping.levels.codes[search.searched]
        screened = [
            (*best, column)
            for column in columns
            if (best := max(_tell_apart(grouping, codes, search.bins[column.name], column.bins, search), default=None))
        ]
        for _, group, shares, column in sorted(screened, key=lambda each: -each[0])[:NAMED]:
            sample = Sample(grouping.levels[held] == group, loans.weights, loans.obligor)
            if min(sample.effective_by_class) < review.config.evaluation.min_defaults:
                continue
            values = review.features.window(review.predictions.rows[held], [column.name])[column.name].array
            gini = ranking.gini(Scores(shares[column.bin_of(values)], sample))
            value, lower, upper, _ = intervals.estimate(gini, sample)
            proxy = (together.estimate(gini, sample).lower or 0) > PROXY_GINI
            named = {"protected": grouping.column, "group": group, "feature": column.name}
            rows.append(named | {"gini": value, "lower": lower, "upper": upper, "proxy": proxy})
    return rows


def _tell_apart(
    grouping: Grouping, codes: Ints, bins: Ints, count: int, search: SliceSearch
) -> Iterator[tuple[float, str, Floats]]:
    """Yield for each large group the Gini of the bins, its name, and its share of each bin."""
    levels = grouping.levels.categories
    tally = np.bincount(codes.astype(int) * count + bins, search.weights, len(levels) * count).reshape(-1, count)
    everyone = tally.sum(axis=0)
    prior = search.weights.mean()  # one average loan, so that an empty bin is not an extreme one
    for group in grouping.large:
        members = tally[levels.get_loc(group)]
        if 0 < members.sum() < everyone.sum():
            shares = (members + prior * members.sum() / everyone.sum()) / (everyone + prior)
            order = np.argsort(shares)
            yield round(ranking.gini_of_steps((everyone - members)[order], members[order]), 9), group, shares


def proxy_findings(review: Review, rows: list[dict[str, Any]]) -> Iterator[Finding]:
    config = review.config
    for row in (row for row in rows if row["proxy"]):
        users = [model for model in config.models if row["feature"] in config.features_of(model)]
        message = (
            f"{row['feature']} is a proxy for the protected column {row['protected']}: it tells the group "
            f"'{row['group']}' from other loans with a Gini of {row['gini']:.2f} ({row['lower']:.2f} to "
            f"{row['upper']:.2f}). "
        )
        message += f"It is an input of {', '.join(users)}." if users else "No model is known to read it."
        yield Finding(PROXY, message, row["feature"], next(iter(users), None), "attention" if users else "note")
