"""The calibration maps as a scikit-learn classifier, for use outside a study."""

from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from pdbench.config.models import Method
from pdbench.config.section import suggest
from pdbench.models.calibration.maps import STEP_FLOOR, prior_map
from pdbench.models.calibration.recipe import Recipe, ScoredLoans
from pdbench.models.classifiers import PdClassifier, read_labels
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Floats
from pdbench.support.errors import InputError


class Calibrator(PdClassifier):
    """Maps one column of PDs or, with `rank`, of scores on which higher is riskier, to calibrated PDs.

    Fit it on loans that the model behind the scores was not trained on. `map_` is the fitted map.
    """

    def __init__(
        self,
        method: Method = "auto",
        *,
        rank: bool = False,
        bad_oversampling: float = 1.0,
        floor: float = STEP_FLOOR,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.rank = rank
        self.bad_oversampling = bad_oversampling
        self.floor = floor
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, obligor: ArrayLike | None = None
    ) -> Self:
        """Fit the map. `auto` keeps the rows of one `obligor` together when it cross-validates."""
        if self.method not in get_args(Method):
            raise InputError(f"no method is called '{self.method}'. {suggest(self.method, get_args(Method))}")
        if self.method == "prior" and (self.rank or not self.bad_oversampling > 0):
            raise InputError("`prior` needs PDs, not a rank, and a positive `bad_oversampling`.")
        scores = self._scores(X)
        classes, defaulted = read_labels(y)
        sample = DevelopmentSample.of(len(scores), defaulted, sample_weight, obligor)
        window = ScoredLoans.given(scores, sample.defaulted, sample.sampling_weights, sample.obligor)
        recipe = Recipe(self.method, self.rank, self.random_state, self.floor)
        self.map_ = (
            prior_map(self.bad_oversampling)
            if self.method == "prior"
            else recipe.fit(window.take(window.weights > 0)).map
        )
        self.classes_ = classes
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        pds = self.map_(self._scores(X))
        return np.column_stack([1 - pds, pds])

    def __sklearn_tags__(self) -> Any:
        """As for scikit-learn's isotonic regression: the input is one score, though it may come as a column."""
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def _scores(self, X: ArrayLike) -> Floats:
        scores = check_array(X, ensure_2d=False, dtype=np.float64)
        if scores.size > len(scores):
            raise InputError(f"expected one column of scores, but found {scores.shape[1]}.")
        scores = scores.ravel()
        if not self.rank and not 0 <= scores.min() <= scores.max() <= 1:
            raise InputError(f"expected PDs, but found {scores.min():g} to {scores.max():g}. Set `rank=True`.")
        return scores
