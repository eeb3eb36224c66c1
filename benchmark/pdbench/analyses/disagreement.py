"""Where a challenger gains or loses most, and which features drive its difference from the champion.

Slices are found on one half of the test obligors and measured on the other, so a lucky find is not confirmed.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pdbench.analyses.slicing.slices import intervals_of, sample_of
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics.logistic import log_odds
from pdbench.metrics.quantiles import upper_ends
from pdbench.metrics.scores import log_loss_per_loan
from pdbench.metrics.uncertainty import holm, mean_of
from pdbench.schema.evidence import FEWEST_OBLIGORS, Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import SAS_NAMES, Flags, Floats, Ints
from pdbench.schema.tables import BASELINE, FEATURE, INTERVAL, MODEL, SIZE, TableSchema, flag, number, text

SEARCHED_CELLS = 1_500_000  # loans times columns: bounds the search on large and wide books
NUMERIC_BINS, CATEGORY_BINS = 8, 30
SLICES_EACH_WAY = 3
LEAST_SHARE = 0.02
DISAGREEMENT = Kind("disagreement", "A challenger is worse than the champion on a slice, confirmed on other obligors.")


class SearchedColumn(NamedTuple):
    """A feature or segment in bins, and the conditions on it, each a set of bins."""

    name: str
    bin_of: Callable[[Any], Ints]
    conditions: dict[str, range]
    bins: int


Condition = tuple[SearchedColumn, str]


def find_disagreement(review: Review) -> Evidence:
    predictions = review.predictions
    features = review.features
    config = review.config
    loans, champion, pds = predictions.loans, predictions.champion, predictions.pds
    names = list(dict.fromkeys([*features.described, *config.data.segments]))
    challengers = [name for name in predictions.challengers if name in pds]
    if not (names and challengers and champion in pds):
        return Evidence()

    def read(name: str, rows: Ints) -> Any:
        if name in features.described:
            return features.window(predictions.rows[rows], [name])[name].array
        return loans.segments[name][rows]

    obligor = np.arange(len(loans)) if loans.obligor is None else loans.obligor
    draw = np.random.default_rng(config.seed).random(obligor.max() + 1)[obligor]
    searched_share = min(0.5, max(SEARCHED_CELLS / len(names), 10_000) / len(loans))
    searched = np.flatnonzero(draw < searched_share)
    held = np.flatnonzero(draw >= 0.5)
    if min(len(searched), len(held)) < 2 * config.evaluation.min_defaults:
        return Evidence()
    special = {name: feature.special for name, feature in features.described.items()}
    search = Search({name: read(name, searched) for name in names}, special, loans.defaulted[searched])
    weights = sample_of(loans, searched).weights
    intervals = intervals_of(config)
    held_bins: dict[str, Ints] = {}

    def members(column: SearchedColumn, condition: str) -> Flags:
        if column.name not in held_bins:
            held_bins[column.name] = column.bin_of(read(column.name, held)).astype(np.int8)
        return _within(held_bins[column.name], column.conditions[condition])

    found, drivers = [], []
    for model in challengers:
        uplift = log_loss_per_loan(loans.defaulted, pds[model]) - log_loss_per_loan(loans.defaulted, pds[champion])
        pair = {"model": model, "baseline": champion}
        for direction, conditions, mean in search.slices(uplift[searched], weights, config.evaluation.min_defaults):
            inside = np.logical_and.reduce([members(*condition) for condition in conditions])
            sample = sample_of(loans, held[inside])
            if sample.obligors >= FEWEST_OBLIGORS:
                estimate = intervals.estimate(mean_of(uplift[held[inside]], sample)._replace(null=0.0), sample)
                label = " and ".join(condition for _, condition in conditions)
                counts = {"slice": label, "direction": direction, "n": sample.n, "n_defaults": sample.n_defaults}
                measured = dict(zip(("uplift", "lower", "upper", "p_value"), estimate, strict=True))
                judged = min(sample.effective_by_class) >= config.evaluation.min_defaults
                found.append(pair | counts | {"found_uplift": mean} | measured | {"confirmed": judged})
        gap = log_odds(pds[model][searched]) - log_odds(pds[champion][searched])
        drivers += [pair | {"feature": name, "share": share} for name, share in search.drivers(gap, weights)]
    evidence = _confirm(pd.DataFrame(found), 1 - intervals.confidence) if found else Evidence()
    if drivers:
        evidence.tables["drivers"] = pd.DataFrame(drivers)
    return evidence


class Search:
    """Every condition on every column, over the searched loans."""

    def __init__(self, values: dict[str, Any], special: dict[str, tuple[float, ...]], defaulted: Flags) -> None:
        self.columns = [_column(name, column, special.get(name, ())) for name, column in values.items()]
        self.bins = {column.name: column.bin_of(values[column.name]) for column in self.columns}
        self.defaulted = defaulted
        self.conditions = [(column, label) for column in self.columns for label in column.conditions]
        starts = np.cumsum([0, *(column.bins for column in self.columns)])
        start_of = dict(zip(self.bins, starts, strict=False))
        cells = np.stack([self.bins[name] + start for name, start in start_of.items()], axis=1)
        pointers = np.arange(0, cells.size + 1, len(self.columns))
        self.one_hot = sparse.csr_array((np.ones(cells.size), cells.ravel(), pointers), (len(defaulted), starts[-1]))
        spans = [(start_of[column.name], column.conditions[label]) for column, label in self.conditions]
        self.first, self.after = (
            np.array([(start + span.start, start + span.stop) for start, span in spans], int).reshape(-1, 2).T
        )

    def slices(self, uplift: Floats, weights: Floats, least: int) -> Iterator[tuple[str, list[Condition], float]]:
        """Yield the slices whose uplift stands furthest from the overall one, one or two conditions deep."""
        excess = (uplift - np.average(uplift, weights=weights)) * weights
        terms = np.stack([excess, excess**2, uplift * weights, weights, self.defaulted], axis=1)
        everyone = np.arange(len(uplift))
        for direction, sign in (("gains", -1), ("loses", 1)):
            used: set[str] = set()
            for _ in range(SLICES_EACH_WAY):
                if not (first := self._best(terms, everyone, sign, least, used)):
                    break
                z, (column, label), mean = first
                inside = np.flatnonzero(_within(self.bins[column.name], column.conditions[label]))
                used.add(column.name)
                second = self._best(terms, inside, sign, least, used)
                if second and second[0] > z + 0.5:  # a second condition must earn its place
                    used.add(second[1][0].name)
                    yield direction, [(column, label), second[1]], second[2]
                else:
                    yield direction, [(column, label)], mean

    def drivers(self, gap: Floats, weights: Floats) -> list[tuple[str, float]]:
        """Return each column's share of the variance of a log-odds gap, under an additive fit to its bins."""
        gap = gap - np.average(gap, weights=weights)
        if (variance := np.average(gap**2, weights=weights)) < 1e-12:
            return []
        residual = gap.copy()
        effects = {column.name: np.zeros(column.bins) for column in self.columns}
        sizes = {name: np.bincount(self.bins[name], weights, len(effect)) for name, effect in effects.items()}
        for name, effect in [*effects.items()] * 4:
            step = np.bincount(self.bins[name], residual * weights, len(effect)) / np.maximum(sizes[name], 1e-300)
            effect += step
            residual -= step[self.bins[name]]
        shares = {name: np.average(effect[self.bins[name]] * gap, weights=weights) for name, effect in effects.items()}
        return sorted(((name, max(share / variance, 0.0)) for name, share in shares.items()), key=lambda each: -each[1])

    def _best(
        self, terms: Floats, rows: Ints, sign: int, least: int, used: set[str]
    ) -> tuple[float, Condition, float] | None:
        one_hot = self.one_hot if len(rows) == len(terms) else self.one_hot[rows]
        running = np.vstack([np.zeros(terms.shape[1]), (one_hot.T @ terms[rows]).cumsum(axis=0)])
        excess, squares, uplift, weight, defaults = (running[self.after] - running[self.first]).T
        eligible = (defaults >= least) & (weight >= LEAST_SHARE * terms[:, 3].sum()) & (sign * uplift > 0)
        eligible &= np.array([column.name not in used for column, _ in self.conditions], bool)
        z = np.where(eligible, sign * excess / np.sqrt(np.maximum(squares, 1e-18)), 0)
        if not len(z) or z[best := z.argmax()] < 1:
            return None
        return float(z[best]), self.conditions[best], float(uplift[best] / weight[best])


def _within(bins: Ints, span: range) -> Flags:
    return (bins >= span.start) & (bins < span.stop)


def _column(name: str, values: Any, special: tuple[float, ...]) -> SearchedColumn:
    if isinstance(values, pd.Categorical):
        return _categorical_column(name, values)
    numbers = np.asarray(values)
    special = special[:CATEGORY_BINS]
    amounts = numbers[~np.isnan(numbers) & ~np.isin(numbers, special)]
    cuts = np.unique([float(f"{end:.3g}") for end in upper_ends(np.sort(amounts), NUMERIC_BINS)])
    missing = len(cuts) + 1

    def bin_of(column: Any) -> Ints:
        column = np.asarray(column)
        bins = np.where(np.isnan(column), missing, np.searchsorted(cuts, column))
        for position, code in enumerate(special, missing + 1):
            bins[column == code] = position
        return bins

    conditions = {f"{name} is missing": range(missing, missing + 1)}
    for position, cut in enumerate(cuts, 1):
        conditions |= {f"{name} ≤ {cut:,.12g}": range(position), f"{name} > {cut:,.12g}": range(position, missing)}
    for position, code in enumerate(special, missing + 1):
        conditions[f"{name} = {SAS_NAMES.get(code, f'{code:g}')}"] = range(position, position + 1)
    return SearchedColumn(name, bin_of, conditions, missing + len(special) + 1)


def _categorical_column(name: str, values: pd.Categorical) -> SearchedColumn:
    labels = [f"{name} is missing", *(f"{name} = {level}" for level in values.categories)]
    counts = np.bincount(values.codes.astype(int) + 1, minlength=len(labels))
    common = np.argsort(-counts, kind="stable")[:CATEGORY_BINS]
    bins = np.full(len(labels), len(common))
    bins[common] = np.arange(len(common))
    conditions = {labels[code]: range(position, position + 1) for position, code in enumerate(common)}
    return SearchedColumn(name, lambda column: bins[column.codes.astype(int) + 1], conditions, len(common) + 1)


def _confirm(found: pd.DataFrame, alpha: float) -> Evidence:
    found = found.astype(dict.fromkeys(["lower", "upper", "p_value"], float))
    as_found = np.sign(found["uplift"]) == np.sign(found["found_uplift"])
    found["confirmed"] &= as_found & (holm(found["p_value"].fillna(1.0)) < alpha)
    findings = [
        Finding(
            DISAGREEMENT,
            f"{row.model} is worse than {row.baseline} where {row.slice}: log loss is {row.uplift:.4f} a loan higher "
            f"on {row.n:,} loans that played no part in finding the slice.",
            model=row.model,
            severity="note",
        )
        for row in found[found["confirmed"] & (found["direction"] == "loses")].drop_duplicates("model").itertuples()
    ]
    return Evidence(tables={"disagreement": found}, findings=findings)


SLICES = TableSchema(
    "disagreement",
    "The slices in which each challenger gains or loses most.",
    {
        **MODEL,
        **BASELINE,
        "slice": text("One or two conditions."),
        "direction": text("`gains` or `loses`."),
        **SIZE,
        "found_uplift": number("Loss uplift among the obligors that were searched."),
        "uplift": number("Loss uplift among the others, which the counts are of."),
        **INTERVAL,
        "p_value": number("Tests that uplift against 0."),
        "confirmed": flag("Whether it is significant after Holm's correction, with the sign that was found."),
    },
)
DRIVERS = TableSchema(
    "drivers",
    "The features behind the gap between two models' log-odds.",
    {**MODEL, **BASELINE, **FEATURE, "share": number("Its share of the gap's variance.")},
)
ANALYSIS = Analysis(
    name="disagreement",
    question="Where does a challenger differ from the champion, and why?",
    needs=[Need.OUTCOMES],
    tables=[SLICES, DRIVERS],
    findings=[DISAGREEMENT],
    run=find_disagreement,
)
