"""The master scale, and a model's loans graded on it."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.metrics.disclosure import count_obligors
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Floats
from pdbench.schema.predictions import Predictions

DEFAULT_SCALE = dict(zip("ABCDEFGHIJ", (0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 1.0), strict=True))


@dataclass(frozen=True)
class MasterScale:
    uppers: dict[str, float]
    """The highest PD of each grade, safest first."""
    source: str

    @classmethod
    def of(cls, config: Config, predictions: Predictions) -> Self:
        """A graded champion's grade is a level of the data, so one of a few obligors is joined to its neighbour."""
        scale = cls.configured(config)
        if not isinstance(config.champion, Scored) or not config.champion.scale:
            return scale
        grades = scale.grade(predictions.scores[predictions.champion])
        while len(scale.uppers) > 1:
            obligors = count_obligors(grades.codes, len(scale.uppers), predictions.loans.obligor)
            rare = np.flatnonzero((obligors > 0) & (obligors < FEWEST_OBLIGORS))
            if not len(rare):
                break
            scale = scale._joined(max(int(rare[-1]) - 1, 0))
            grades = scale.grade(predictions.scores[predictions.champion])
        return scale

    def _joined(self, position: int) -> Self:
        """Return the scale with the grade at this position and the next as one."""
        grades = list(self.uppers.items())
        (safer, _), (riskier, upper) = grades[position : position + 2]
        grades[position : position + 2] = [(f"{safer} + {riskier}", upper)]
        return replace(self, uppers=dict(grades))

    @classmethod
    def configured(cls, config: Config) -> Self:
        """Without a scale in the config, a graded champion lends its own: a finer one would favour challengers."""
        if config.evaluation.grades:
            return cls(config.evaluation.grades, "the scale in the config")
        names = defaultdict(list)
        for name, grade_pd in (config.champion.scale or {}).items() if isinstance(config.champion, Scored) else ():
            names[grade_pd].append(name)
        if len(names) < 2:
            return cls(DEFAULT_SCALE, "pdbench's standard scale")
        pds = sorted(names)
        uppers = [*(math.sqrt(low * high) or high / 2 for low, high in pairwise(pds)), 1.0]
        grades = {"/".join(names[grade_pd]): upper for grade_pd, upper in zip(pds, uppers, strict=True)}
        return cls(grades, "the champion's grades, divided at the geometric means of their PDs")

    def grade(self, pds: Floats) -> pd.Categorical:
        """Return each loan's grade. A PD on a boundary belongs to the safer grade."""
        codes = np.zeros(len(pds), np.int8)
        for upper in list(self.uppers.values())[:-1]:
            codes += pds > upper * (1 + 1e-12)  # 0.7 percent, divided by 100, need not be exactly 0.007
        return pd.Categorical.from_codes(codes, list(self.uppers), validate=False)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"grade": list(self.uppers), "upper_pd": list(self.uppers.values()), "source": self.source})
