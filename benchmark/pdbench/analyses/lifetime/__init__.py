"""Each model's PDs over several horizons: how good they are, and what they would provision."""

from collections.abc import Callable
from functools import partial

from pdbench.analyses.economy import ECONOMY, PERIODS
from pdbench.analyses.lifetime.contest import Contest
from pdbench.analyses.lifetime.curves import draw_curves
from pdbench.analyses.lifetime.horizons import Horizons
from pdbench.analyses.lifetime.losses import BACKTEST, LOSSES, expected_losses, on_actual_path
from pdbench.analyses.lifetime.remarks import KINDS, remarks
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.schema import catalogue
from pdbench.schema.evidence import WHOLE, Evidence


def _measurer(review: Review) -> Callable[[Slice], None]:
    return partial(_measure, Horizons(review), Contest(review))


def _measure(horizons: Horizons, contest: Contest, part: Slice) -> None:
    horizons.measure(part)
    contest.measure(part)
    if part.place == WHOLE:
        part.evidence += on_actual_path(horizons)


def _describe(review: Review) -> Evidence:
    return Evidence(curves=draw_curves(review), tables={LOSSES.name: expected_losses(review)})


ANALYSIS = Analysis(
    name="lifetime",
    question="How good are the PDs over several horizons, and what would each model provision?",
    needs=[Need.OUTCOMES, Need.DATES],
    metrics=[
        *catalogue.LIFETIME,
        *("default_rate", "observed_to_expected", "ece", "ece_noise", "rarer_obligors"),
        *(name for name, metric in catalogue.METRICS.items() if metric.function),
    ],
    tables=[LOSSES, BACKTEST, PERIODS, ECONOMY],
    findings=KINDS,
    on_slices=_measurer,
    run=_describe,
    conclude=remarks,
)
