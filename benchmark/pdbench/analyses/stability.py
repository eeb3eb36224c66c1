"""How far each model's scores and each feature have moved from the training window, overall and by cohort."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.analyses.grading.lights import light_above
from pdbench.analyses.slicing.cohorts import cohort_codes, cohorts_of
from pdbench.analyses.slicing.slices import Slice, sample_of
from pdbench.analyses.unit import Analysis, Review
from pdbench.config import Config
from pdbench.metrics.disclosure import count_obligors
from pdbench.metrics.sample import Sample, Undefined
from pdbench.metrics.stability import PsiBins, psi
from pdbench.schema.evidence import ALL, FEWEST_OBLIGORS, Evidence, MetricRow, Place
from pdbench.schema.findings import UNSTABLE, Finding, Kind
from pdbench.schema.loans import Features, Floats, Ints, evenly_spread
from pdbench.schema.predictions import Predictions, Reference
from pdbench.schema.tables import TableSchema, count, number, text

MODEL, FEATURE = "model", "feature"
READ_CELLS = 4_000_000  # loans times features: bounds the work on large books
LEAST_READ = 10_000  # loans
LISTED = 5
SUSPECTS = 5  # the features that moved most, which are tried as the cause of a model's move
MOVED_FEATURE = Kind("moved_feature", "One feature's move explains most of the move in a model's scores.")


class Baseline(NamedTuple):
    """What one model's scores, or one feature, looked like."""

    bins: PsiBins
    shares: Floats
    """A row a fold, a column a bin."""
    size: float
    """The effective number of loans."""


Baselines = dict[str, dict[str, Baseline]]
"""By kind and name."""


class PsiRow(NamedTuple):
    """A row of the table of stability."""

    kind: str
    name: str
    cohort: str
    n: int
    psi: float
    limit: float
    p_value: float
    light: str


def measure_stability(review: Review) -> Evidence:
    """Measure PSI against an earlier study's bins, or else each fold's training window, whose bins are then kept."""
    predictions = review.with_immature
    if review.earlier:
        return _compare_with(_from_table(review.earlier.stability_bins), review, review.earlier.recalibrated)
    windows = list(predictions.references.values())
    trained = len(windows) == len(predictions.fold.categories)
    if not trained:
        windows = [Reference(predictions.loans, predictions.scores, predictions.rows)]
    baselines = {kind: _baselines(kind, windows, review.features) for kind in (MODEL, FEATURE)}
    baselines[MODEL].pop(predictions.recalibrated or "", None)
    if trained:
        evidence = _compare_with(baselines, review, predictions.recalibrated)
    else:
        whole = Slice(predictions, review.config)
        for model in predictions.scores:
            whole.record(model, "psi", Undefined("no training window to compare with"))
        evidence = whole.evidence
    evidence.tables["stability_bins"] = _to_table(baselines)
    return evidence


def _compare_with(baselines: Baselines, review: Review, twin: str | None) -> Evidence:
    """Measure PSI overall and by cohort. With several folds, each loan is set against its own fold's baseline.

    `twin` is the champion recalibrated. It has the champion's order and so its PSI, whereas its own PDs may come from
    several maps, which would scatter a grade over several bins.
    """
    predictions, config = review.with_immature, review.config
    loans = predictions.loans
    window = Reference(loans, predictions.scores, predictions.rows)
    readings = []
    cohorts = cohorts_of(loans, config)
    for kind, named in baselines.items():
        read = _Read(kind, [window], review.features)
        current = _Current(predictions, config, cohorts, read.chosen[0])
        for name in read.names:
            source = predictions.champion if (kind, name) == (MODEL, twin) else name
            if source in named:
                readings += [PsiRow(kind, name, *row) for row in current.measure(named[source], read.values(source))]
    defaults = {cohort: int(loans.defaulted[rows].sum()) for cohort, rows in ({ALL: slice(None)} | cohorts).items()}
    metrics = [
        MetricRow(
            each.name,
            "psi",
            None,
            Place.of_cohort(each.cohort),
            each.n,
            defaults[each.cohort],
            each.psi,
            p_value=each.p_value,
        )
        for each in readings
        if each.kind == MODEL
    ]
    distinct = [each for each in readings if (each.kind, each.name) != (MODEL, twin)]
    findings = list(_findings(distinct, predictions.champion, 1 - config.evaluation.confidence))
    findings += _causes(distinct, baselines, review, cohorts)
    return Evidence(metrics, tables={"stability": pd.DataFrame(readings)}, findings=findings)


def _from_table(table: pd.DataFrame) -> Baselines:
    """Return the baselines in a study's table of `stability_bins`."""
    baselines: Baselines = {MODEL: {}, FEATURE: {}}
    for (kind, name), rows in table.groupby(["kind", "name"], sort=False):
        bins = PsiBins(tuple(rows["upper"].dropna()), tuple(rows["level"].dropna()))
        baselines[kind][name] = Baseline(bins, rows["share"].to_numpy()[None], rows["effective_n"].iloc[0])
    return baselines


class _Read:
    """The models' scores in some windows, one window after another, or the features of evenly spaced loans there."""

    def __init__(self, kind: str, windows: list[Reference], features: Features) -> None:
        self.kind, self.windows, self.features = kind, windows, features
        self.names = list(windows[0].scores if kind == MODEL else features.described)
        most = max(READ_CELLS // max(len(self.names), 1), LEAST_READ) // len(windows)
        self.chosen = [evenly_spread(len(each.rows), len(each.rows) if kind == MODEL else most) for each in windows]
        self.rows = np.concatenate([each.rows[chosen] for each, chosen in zip(windows, self.chosen, strict=True)])

    def values(self, name: str) -> Any:
        if self.kind == MODEL:
            return np.concatenate([window.scores[name] for window in self.windows])
        column = self.features.window(self.rows, [name])[name]
        return column.array if self.features.described[name].kind == "categorical" else column.to_numpy()


class _Current:
    """Some of the predictions' loans, overall and by cohort."""

    def __init__(self, predictions: Predictions, config: Config, cohorts: dict[str, slice], rows: Ints) -> None:
        loans, self.evaluation = predictions.loans, config.evaluation
        within = {name: slice(*np.searchsorted(rows, [span.start, span.stop])) for name, span in cohorts.items()}
        within = {name: span for name, span in within.items() if span.stop > span.start}
        self.spans = {ALL: slice(0, len(rows))} | within
        self.cohort = cohort_codes(within or self.spans)
        self.weights = None if loans.weight is None else loans.weight[rows]
        self.sizes = [sample_of(loans, rows[span]).equivalent_obligors for span in self.spans.values()]
        self.by_fold = self._count(predictions.fold.codes[rows], len(predictions.fold.categories))

    def measure(self, baseline: Baseline, values: Any) -> Iterator[tuple[str, int, float, float, float, str]]:
        counts = self._count(baseline.bins(values), len(baseline.bins))
        sizes = (baseline.size, self.sizes)
        results = psi(self.by_fold @ baseline.shares, counts, sizes=sizes, confidence=self.evaluation.confidence)
        for (cohort, span), (value, limit, p_value) in zip(
            self.spans.items(), np.transpose(results).tolist(), strict=True
        ):
            light = light_above(value if value > limit else 0, self.evaluation.backtests.psi)
            yield cohort, int(span.stop - span.start), value, limit, p_value, light

    def _count(self, codes: Ints, count: int) -> Floats:
        by_cohort = _tally(self.cohort, codes, count, self.weights)
        return np.vstack([by_cohort.sum(axis=0), by_cohort])[: len(self.spans)]


def _tally(part: Ints, codes: Ints, count: int, weights: Floats | None) -> Floats:
    """Return the weight of loans with each code, a row for each of the consecutive parts."""
    return np.bincount(part * count + codes, weights, (part[-1] + 1) * count).reshape(-1, count).astype(float)


def _baselines(kind: str, windows: list[Reference], features: Features) -> dict[str, Baseline]:
    """Return each model's, or each feature's, shares in every window, on the bins of the last."""
    read = _Read(kind, windows, features)
    samples = [sample_of(window.loans, chosen) for window, chosen in zip(windows, read.chosen, strict=True)]
    part = np.repeat(np.arange(len(windows)), [sample.n for sample in samples])
    weights = np.concatenate([each.weights for each in samples])
    size = min(each.equivalent_obligors for each in samples)
    baselines = {}
    for name in read.names:
        values = read.values(name)
        bins = _bins(values[-samples[-1].n :], features.described[name].special if kind == FEATURE else (), samples[-1])
        counts = _tally(part, bins(values), len(bins), weights)
        baselines[name] = Baseline(bins, counts / counts.sum(axis=1, keepdims=True), size)
    return baselines


def _bins(values: Any, special: tuple[float, ...], sample: Sample) -> PsiBins:
    """A level of a few obligors goes with the rest, since it would be mostly noise and might name a borrower."""
    if isinstance(values, pd.Categorical):
        obligors = count_obligors(values.codes + np.int32(1), len(values.categories) + 1, sample.obligor)[1:]
        values = values.remove_categories(values.categories[obligors < FEWEST_OBLIGORS])
    return PsiBins.of(values, special)


def _to_table(baselines: Baselines) -> pd.DataFrame:
    """Return a row a bin: ranges up to `upper`, or levels, and last the rest and the missing."""
    rows = []
    for kind, named in baselines.items():
        for name, (bins, shares, size) in named.items():
            holds = [
                *(("range", edge, None) for edge in bins.edges),
                *(("level", None, level) for level in bins.levels),
            ]
            holds += [("rest", None, None), ("missing", None, None)]
            rows += [(kind, name, *each, share, size) for each, share in zip(holds, shares[-1].tolist(), strict=True)]
    return pd.DataFrame(rows, columns=list(STABILITY_BINS.columns))


def _moved(readings: list[PsiRow], kind: str, alpha: float) -> list[PsiRow]:
    """Return what has moved overall or, since a recent move is diluted there, in the latest cohort."""
    own = [each for each in readings if each.kind == kind]
    telling = [each for each in own if each.cohort in (ALL, own[-1].cohort)]
    # Bonferroni's correction, since there may be hundreds of features.
    return [each for each in telling if each.light != "green" and each.p_value < alpha / len(telling)]


def _causes(
    readings: list[PsiRow], baselines: Baselines, review: Review, cohorts: dict[str, slice]
) -> Iterator[Finding]:
    """Name each feature whose move explains a model's: with the earlier mix of it, half of that PSI or more is gone."""
    alpha = 1 - review.config.evaluation.confidence
    moved_features = sorted(_moved(readings, FEATURE, alpha), key=lambda each: -each.psi)
    explained: dict[PsiRow, list[str]] = {}
    for model in _moved(readings, MODEL, alpha):
        if any(model.name in names for names in explained.values()):
            continue
        suspects = [each for each in moved_features if each.cohort == model.cohort][:SUSPECTS]
        rows = np.arange(len(review.with_immature.loans))[cohorts.get(model.cohort, slice(None))]
        rows = rows[evenly_spread(len(rows), LEAST_READ)]
        left = {each: _psi_with_earlier_mix(model, each.name, baselines, review, rows) for each in suspects}
        if left and min(left.values()) <= model.psi / 2:
            explained.setdefault(min(left, key=left.__getitem__), []).append(model.name)
    for feature, models in explained.items():
        when = "" if feature.cohort == ALL else f" in {feature.cohort}"
        message = (
            f"The move in {feature.name} (PSI {feature.psi:.2f}{when}) explains most of the move in the scores of "
            f"{', '.join(models)}."
        )
        if review.config.lifetime and feature.name in review.config.lifetime.moving:
            yield Finding(MOVED_FEATURE, message, feature.name, severity="note")
        else:
            yield Finding(MOVED_FEATURE, f"{message} Check that it is recorded as before.", feature.name)


def _psi_with_earlier_mix(moved: PsiRow, feature: str, baselines: Baselines, review: Review, rows: Ints) -> float:
    """Return the PSI of a model's scores on these loans, reweighted to the feature's earlier shares."""
    predictions = review.with_immature
    model = moved.name
    of_model, of_feature = baselines[MODEL][model], baselines[FEATURE][feature]
    folds = predictions.fold.codes[rows]
    weights = sample_of(predictions.loans, rows).weights
    by_fold = np.bincount(folds, weights, len(of_model.shares))
    column = review.features.window(predictions.rows[rows], [feature])[feature]
    bins = of_feature.bins(column.array if isinstance(column.dtype, pd.CategoricalDtype) else column.to_numpy())
    now = np.bincount(bins, weights, len(of_feature.bins))
    earlier = by_fold @ of_feature.shares
    if earlier[now > 0].sum() < earlier.sum() / 2:  # the earlier values are gone, so no weights bring them back
        is_input = model in review.config.models and feature in review.config.features_of(model)
        return moved.psi / 2 if is_input else np.inf  # so that a feature which is shown to explain it comes first
    scores = of_model.bins(predictions.scores[model][rows])
    reweighted = np.bincount(scores, weights * earlier[bins] / now[bins], len(of_model.bins))
    return float(psi(by_fold @ of_model.shares, reweighted).value)


def _findings(readings: list[PsiRow], champion: str, alpha: float) -> Iterator[Finding]:
    for kind in (MODEL, FEATURE):
        moved = _moved(readings, kind, alpha)
        worst = {each.name: each for each in sorted(moved, key=lambda each: each.psi)}
        if not worst:
            continue
        largest = sorted(worst.values(), key=lambda each: -each.psi)
        listed = ", ".join(
            f"{each.name} ({each.psi:.2f}{'' if each.cohort == ALL else f' in {each.cohort}'})"
            for each in largest[:LISTED]
        )
        more = f" and {len(largest) - LISTED} more" if len(largest) > LISTED else ""
        what = "these models' scores" if kind == MODEL else "these features"
        message = f"The population has moved. Overall or in the latest cohort, PSI is past its limit for {what}: "
        message += f"{listed}{more}."
        if kind == MODEL and champion in worst:
            yield Finding(UNSTABLE, message, model=champion)
        else:
            yield Finding(UNSTABLE, message, largest[0].name if kind == FEATURE else None, severity="note")


SUBJECT = {"kind": text("`model` or `feature`."), "name": text("Its name.")}
STABILITY = TableSchema(
    "stability",
    "The PSI of each model's scores and of each feature.",
    {
        **SUBJECT,
        "cohort": text("The cohort, or `all`."),
        "n": count("Loans read."),
        "psi": number("The index."),
        "limit": number("What sampling alone would exceed one time in twenty."),
        "p_value": number("The chance of so large an index by sampling alone."),
        "light": text("`green`, `amber` or `red`."),
    },
)
STABILITY_BINS = TableSchema(
    "stability_bins",
    "The bins that `monitor` measures PSI on.",
    {
        **SUBJECT,
        "holds": text("`range`, `level`, `rest` or `missing`."),
        "upper": number("A range's highest value."),
        "level": text("A level's name."),
        "share": number("The bin's weighted share of the reference loans."),
        "effective_n": number("The effective number of those loans."),
    },
)
ANALYSIS = Analysis(
    name="stability",
    question="Have the scores and the features moved since the models were fitted?",
    metrics=["psi"],
    tables=[STABILITY, STABILITY_BINS],
    findings=[UNSTABLE, MOVED_FEATURE],
    run=measure_stability,
)
