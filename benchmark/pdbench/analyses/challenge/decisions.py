"""What the parts of the challenge share: the cut-off and the scale, and which models get findings of their own."""

from dataclasses import dataclass
from typing import Self

from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.money import Economics
from pdbench.analyses.unit import Review
from pdbench.config import Config
from pdbench.config.models import Calibrated
from pdbench.metrics.sample import Floats, Sample
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.loans import Loans
from pdbench.schema.trials import Draw


@dataclass(frozen=True)
class Policy:
    cutoff: float
    scale: MasterScale

    @classmethod
    def of(cls, review: Review) -> Self:
        config, predictions = review.config, review.predictions
        return cls(Economics.of(config, predictions.loans).terms["cutoff"], MasterScale.of(config, predictions))

    def approved(self, pds: Floats) -> Floats:
        return (pds <= self.cutoff).astype(float)

    def regraded(self, pds: Floats, before: Floats) -> Floats:
        return (self.scale.grade(pds).codes != self.scale.grade(before).codes).astype(float)


def drawn_sample(loans: Loans, draw: Draw) -> Sample:
    obligor = None if loans.obligor is None else loans.obligor[draw.positions]
    return Sample(loans.defaulted[draw.positions], draw.weights, obligor)


def distinct_models(config: Config) -> list[str]:
    """Return the models, less the challengers that only put one map on another, and so share its faults."""
    copies = {spec.name for spec in config.challengers if isinstance(spec, Calibrated) and not spec.by}
    return [name for name in config.models if name not in copies]


def columns(name: str, estimate: Estimate) -> dict[str, float | None]:
    return {name: estimate.value, f"{name}_lower": estimate.lower, f"{name}_upper": estimate.upper}
