"""What each model's decisions would have earned and provisioned on the test loans."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.slicing.snapshots import reference_dates
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.config import Config
from pdbench.metrics import money
from pdbench.metrics.disclosure import without_slivers
from pdbench.metrics.uncertainty import Statistic, mean_of, total_of
from pdbench.schema.catalogue import MONEY
from pdbench.schema.evidence import WHOLE
from pdbench.schema.loans import Floats, Loans
from pdbench.schema.tables import BASELINE, DEFAULT_RATE, MODEL, SIZE, TableSchema, number, text

ASSUMED_LGD = 0.45


@dataclass(frozen=True)
class Economics:
    """Each test loan's amounts, and the terms they rest on."""

    exposure: Floats
    at_risk: Floats
    """Exposure times LGD."""
    earned: Floats
    lost: Floats
    terms: dict[str, Any]

    @classmethod
    def of(cls, config: Config, loans: Loans) -> Self:
        """Margin and cut-off follow from each other by breaking even; with neither, no model's PDs set them."""
        settings = config.evaluation.money
        assumed = []
        exposure = np.ones(len(loans)) if loans.exposure is None else loans.exposure
        lgd = np.full(len(loans), ASSUMED_LGD) if loans.lgd is None else loans.lgd
        if loans.exposure is None:
            assumed.append("No exposure is given, so every loan counts as one unit.")
        if loans.lgd is None:
            assumed.append(f"No LGD is given, so {ASSUMED_LGD:.0%} is assumed.")
        mean_lgd = float(np.average(lgd, weights=loans.weight))
        margin = settings.margin
        cutoff = settings.cutoff
        if margin is None:
            if cutoff is None:
                rate = float(np.clip(np.average(loans.defaulted, weights=loans.weight), 1e-4, 0.9))
                cutoff = float(f"{2 * rate / (1 + rate):.2g}")
                assumed.append(
                    f"No cut-off is given, so it is {100 * cutoff:g}%: the PD at twice the test loans' odds."
                )
            margin = mean_lgd * cutoff / (1 - cutoff)
            assumed.append(f"No interest margin is given, so it is {margin:.2%}, which breaks even at the cut-off.")
        lost = np.where(loans.defaulted, lgd * exposure if loans.realised_loss is None else loans.realised_loss, 0.0)
        terms = {
            "cutoff": cutoff or margin / (margin + mean_lgd),
            "margin": margin,
            "lgd": mean_lgd,
            "approval_rate": settings.approval_rate,
            "currency": config.evaluation.payout.currency,
            "assumed": assumed,
        }
        return cls(exposure, lgd * exposure, margin * exposure * ~loans.defaulted, lost, terms)


def _measurer(review: Review) -> Callable[[Slice], None]:
    economics = Economics.of(review.config, review.predictions.loans)

    def measure(part: Slice) -> None:
        measure_money(part, economics)
        if part.place == WHOLE:
            measure_decisions(part, economics)
            part.evidence.money = economics.terms
            if part.predictions.loans.snapshot is not None:
                part.evidence.money = economics.terms | {"reference_dates": reference_dates(part)}

    return measure


def measure_money(part: Slice, economics: Economics) -> None:
    """Record cost and benefit at the cut-off and, where exposure is known, provisions against realised loss."""
    sample = part.sample
    champion = part.predictions.champion
    cutoff = economics.terms["cutoff"]
    dates = reference_dates(part)
    earned = economics.earned[part.rows] / dates
    lost = economics.lost[part.rows] / dates
    at_risk = economics.at_risk[part.rows] / dates
    profits = None

    def tested(amounts: Floats) -> Statistic:
        return total_of(amounts, sample)._replace(null=0.0)

    for model, all_pds in part.predictions.pds.items():
        pds = all_pds[part.rows]
        approved = pds <= cutoff
        part.record(model, "approval_rate", sample.mean(approved.astype(float)))
        part.measure(model, "approved_default_rate", _rate_among, part, approved)
        part.record(model, "benefit", sample.sum(earned * approved))
        part.record(model, "cost", sample.sum(lost * approved))
        profit = (earned - lost) * approved
        part.record(model, "profit", total_of(profit, sample))
        if model == champion:
            profits = profit
        elif profits is not None:
            part.record(model, "profit_difference", tested(profit - profits), champion)
        if part.predictions.loans.exposure is not None:
            part.record(model, "provisions", sample.sum(pds * at_risk))
            part.record(model, "realised_loss", total_of(lost, sample)._replace(range="positive"))
            part.record(model, "provision_shortfall", tested(lost - pds * at_risk))


def measure_decisions(whole: Slice, economics: Economics) -> None:
    """Draw profit at every cut-off and approval rate, and count the loans that models would swap."""
    predictions = whole.predictions
    profit = (economics.earned - economics.lost) / reference_dates(whole)
    rates = np.linspace(0, 1, 101)
    swaps = []
    by_champion = None
    for model in predictions.scores:
        scores = whole.scores(model)
        whole.draw(model, "profit_by_approval", rates, money.sum_by_approval_rate(scores, profit, rates))
        if model not in predictions.ranks:
            cutoffs = _cutoffs(scores.sorted[1], rates)
            whole.draw(model, "profit_by_cutoff", cutoffs, money.sum_by_cutoff(scores, profit, cutoffs))
        approved = money.approved_part(scores, economics.terms["approval_rate"])
        if by_champion is None:
            by_champion = approved
        elif model in predictions.challengers:
            names = {"model": model, "baseline": predictions.champion}
            swaps += [names | row for row in _swap_sets(whole, economics, approved, by_champion)]
    if swaps:
        whole.evidence.tables["swap_sets"] = pd.DataFrame(swaps)


def _cutoffs(ascending: Floats, rates: Floats) -> Floats:
    """Return the PDs at these approval rates. None sets a few loans apart, whose amounts its step would show."""
    cutoffs = np.unique(ascending[np.round(rates * (len(ascending) - 1)).astype(int)])
    approved = np.append(0, np.searchsorted(ascending, cutoffs, "right"))
    return ascending[without_slivers(approved, len(rates))[1:] - 1]


def _rate_among(part: Slice, approved: Any) -> Statistic:
    return mean_of(part.sample.outcome, part.sample, approved)._replace(range="fraction")


def _swap_sets(whole: Slice, economics: Economics, approved: Floats, by_champion: Floats) -> list[dict[str, Any]]:
    sample = whole.sample
    both = np.minimum(approved, by_champion)
    groups = {
        "approved by both": both,
        "swapped in": approved - both,
        "swapped out": by_champion - both,
        "declined by both": 1 - np.maximum(approved, by_champion),
    }
    dates = reference_dates(whole)
    rows = []
    for group, members in groups.items():
        weights = members * sample.weights
        rows.append(
            {
                "group": group,
                "n": round(members.sum()),
                "n_defaults": round(members @ sample.outcome),
                "share": weights.sum() / sample.total,
                "default_rate": weights @ sample.outcome / weights.sum() if weights.any() else None,
                "exposure": weights @ economics.exposure / dates,
                "realised_loss": weights @ economics.lost / dates,
                "profit": weights @ (economics.earned - economics.lost) / dates,
            }
        )
    return rows


SWAP_SETS = TableSchema(
    "swap_sets",
    "The loans that a challenger and the champion approve, at one approval rate. A panel's amounts are per date.",
    {
        **MODEL,
        **BASELINE,
        "group": text("`approved by both`, `swapped in`, `swapped out` or `declined by both`."),
        **SIZE,
        "share": number("Weighted share of the test loans."),
        **DEFAULT_RATE,
        "exposure": number("Their exposure."),
        "realised_loss": number("What their defaults lost."),
        "profit": number("Margin earned, less that loss."),
    },
)
ANALYSIS = Analysis(
    name="money",
    question="What would each model's decisions have earned, and its PDs have provisioned?",
    needs=[Need.OUTCOMES],
    metrics=list(MONEY),
    tables=[SWAP_SETS],
    on_slices=_measurer,
    takes_stacks=True,
)
