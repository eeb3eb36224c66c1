"""Every model on one fold: the scored and the trained ones, then the maps on top of them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pdbench.config import Config
from pdbench.config.data import Source
from pdbench.config.models import Calibrated, Scored
from pdbench.data.derived_inputs import DerivedInputs
from pdbench.data.inputs import count_unscored
from pdbench.data.roles import with_special_values
from pdbench.models.base import Base
from pdbench.models.calibration.maps import STEP_FLOOR, prior_map
from pdbench.models.calibration.recipe import PARTS, Calibration, Choice, Recipe, ScoredLoans
from pdbench.models.external.model import ExternalModel
from pdbench.models.obligors import Obligors
from pdbench.models.outside.scored import profile_scored
from pdbench.models.profiles import Profile, columns_of, profile_columns, rows_to_profile
from pdbench.models.saved import SavedModel
from pdbench.schema.evidence import Evidence
from pdbench.schema.loans import Book, Floats, Ints, Rows, evenly_spread
from pdbench.schema.predictions import Reference
from pdbench.training.diagnostics import Mapped, diagnose
from pdbench.training.external import score_windows
from pdbench.training.fits import Fit
from pdbench.training.splits import Fold, positions

REFERENCE_LOANS = 30_000
# Not `footer_rows`, which would drop loans from a new file that has no footer.
KEYS_FOR_NEW_FILES = {"encoding", "sheet", "decimal", "date_format", "missing_values", "time_zone", "latest_year"}


def windows_to_predict(fold: Fold) -> dict[str, Rows]:
    train = positions(fold.train)
    reference = train[evenly_spread(len(train), REFERENCE_LOANS)]
    return {"test": fold.test, "calibration": fold.calibration, "reference": reference}


class FoldModels:
    """`fits` holds each model's scores, `models` its saved form, and `evidence` the diagnostics of the maps."""

    def __init__(
        self,
        config: Config,
        book: Book,
        fold: Fold,
        trained: dict[str, Fit],
        external: Mapping[str, ExternalModel],
        recalibrated: Calibrated | None,
    ) -> None:
        self.config = config
        self.fold = fold.name
        self.rows = windows_to_predict(fold)
        self.loans = {window: book.loans.take(rows) for window, rows in self.rows.items()}
        self.fits = trained | {name: score_windows(config, name, external[name], book, self.rows) for name in external}
        self.evidence = Evidence()
        self.cross_fitted = False
        self.models: dict[str, SavedModel] = {}
        for name, spec in config.models.items():
            if isinstance(spec, Scored):
                self.fits[name] = Fit({window: loans.scores[name] for window, loans in self.loans.items()})
                self._add_base(name, Base(spec.type, with_special_values(spec, config.data)))
            elif name in self.fits:
                features = tuple(book.features.described[each] for each in config.features_of(name))
                self._add_base(name, Base(spec.type, None, features, self.fits[name].files, external.get(name)))
        for spec in config.models.values():
            if isinstance(spec, Calibrated):
                self._calibrate(spec)
        if recalibrated:
            self.cross_fitted = self._window(recalibrated, "calibration").rarer_class() < config.evaluation.min_defaults
            if self.cross_fitted:
                self._cross_fit(recalibrated)
            else:
                self._calibrate(recalibrated)
        self._add_profiles(book)
        if config.data.derive:
            self.models = {name: self._with_derivations(model, book) for name, model in self.models.items()}

    def reference(self, names: list[str]) -> Reference:
        scores = {name: self.fits[name].scores["reference"] for name in names}
        return Reference(self.loans["reference"], scores, positions(self.rows["reference"]))

    def _add_base(self, name: str, base: Base) -> None:
        options = Source.model_validate(self.config.data.model_dump(include=KEYS_FOR_NEW_FILES))
        self.models[name] = SavedModel(name, self.fold, base, options, self.config.data.id)

    def _add_profiles(self, book: Book) -> None:
        """Profile each input on the loans that were fitted on."""
        fitted_on = self._profile_features(book, positions(self.rows["reference"]))
        any_external = any(model.base.external for model in self.models.values())
        seen = self._profile_features(book, self._seen()) if any_external else {}
        for name, model in self.models.items():
            features = seen if model.base.external else fitted_on
            profiles = self._profile_scores(book, model.scored) if model.scored else {}
            if model.by:
                rows = rows_to_profile(positions(self.rows["calibration"]), book.loans.obligor)
                profiles |= profile_columns({model.by: book.loans.segments[model.by][rows]}, {})
            profiles |= {each.name: features[each.name] for each in model.features if each.name in features}
            self.models[name] = replace(model, profiles=profiles)

    def _profile_features(self, book: Book, rows: Ints) -> dict[str, Profile]:
        frame = book.features.window(rows_to_profile(rows, book.loans.obligor), self.config.features)
        special = {name: feature.special for name, feature in book.features.described.items()}
        return profile_columns(columns_of(frame), special)

    def _with_derivations(self, model: SavedModel, book: Book) -> SavedModel:
        """Add the expressions that the model needs, and a profile of each column that they read."""
        data = self.config.data
        derived = DerivedInputs.of([*model.terms, *filter(None, [data.id])], data, book.sources.kinds)
        model = replace(model, derived=derived)
        if model.scored and count_unscored(book, model.scored):  # the book has lost the loans whose columns are blank
            return model
        frozen = model.scored or model.base.external
        rows = rows_to_profile(self._seen() if frozen else positions(self.rows["reference"]), book.loans.obligor)
        sources = {name: values for name, values in book.sources.at(rows).items() if name in model.inputs}
        features = columns_of(book.features.window(rows, [feature.name for feature in model.features]))
        profiles = profile_columns(sources | features, {})
        behind = {name: profile for name, profile in profiles.items() if name not in model.terms}
        return replace(model, profiles=behind | (model.profiles or {}))

    def _profile_scores(self, book: Book, scored: Scored) -> dict[str, Profile]:
        return profile_scored(scored, book, self._seen(), count_unscored(book, scored))

    def _seen(self) -> Ints:
        """A study may have no training loans, so the test loans count too."""
        return np.r_[positions(self.rows["reference"]), positions(self.rows["test"])]

    def _calibrate(self, spec: Calibrated) -> None:
        window = self._window(spec, "calibration")
        recipe = self._recipe(spec)
        segments = {}
        if spec.method == "prior":
            pooled = Choice(prior_map(spec.bad_oversampling or self.fits[spec.base].bad_weight))
        else:
            pooled = recipe.fit(window)
        if spec.by:
            levels = self.loans["calibration"].segments[spec.by].remove_unused_categories()
            thin = Obligors(window.obligor).thin(levels.codes, np.arange(len(levels.categories)))
            named = levels.categories[~thin]
            segments = {level: recipe.fit(window.take(levels == level), pooled.map) for level in named}
        if spec.long_run_rate:
            fitted = Calibration.of(pooled, spec.by, segments)
            shift = fitted.shift_to(spec.long_run_rate, window, self.loans["calibration"].segments)
            pooled = pooled.to_long_run(shift)
            segments = {level: choice.to_long_run(shift) for level, choice in segments.items()}
        pds = self._add_maps(spec, Calibration.of(pooled, spec.by, segments))
        self._diagnose(spec, pooled, segments, self._mapped(spec, "calibration", pds["calibration"]))

    def _cross_fit(self, spec: Calibrated) -> None:
        """For want of a calibration window, give each test loan a map fitted on other test loans."""
        test = self._window(spec, "test")
        recipe = self._recipe(spec)
        whole = Choice(recipe.fit(test).map, f"fitted on all test loans; the study's PDs come from {PARTS} parts")
        pds = self._add_maps(spec, Calibration(whole.map))
        in_sample = pds["test"]
        pds["test"] = recipe.cross_fitted(test, spec.method)
        self._diagnose(spec, whole, {}, self._mapped(spec, "test", in_sample))

    def _add_maps(self, spec: Calibrated, calibration: Calibration) -> dict[str, Floats]:
        base = self.models[spec.base]
        fit = self.fits[spec.base]
        pds = {window: calibration(scores, self.loans[window].segments) for window, scores in fit.scores.items()}
        self.fits[spec.name] = Fit(pds, not_saved=fit.not_saved)
        self.models[spec.name] = replace(base, name=spec.name, calibrations=(*base.calibrations, calibration))
        return pds

    def _diagnose(self, spec: Calibrated, pooled: Choice, segments: dict[str, Choice], fitted: Mapped) -> None:
        test = self._mapped(spec, "test", self.fits[spec.name].scores["test"])
        self.evidence += diagnose(spec, self.fold, pooled, segments, fitted, test, self._recipe(spec).rank)

    def _recipe(self, spec: Calibrated) -> Recipe:
        rank = not self.models[spec.base].gives_pds
        floor = spec.floor or STEP_FLOOR
        return Recipe(spec.method, rank, self.config.seed, floor, self.config.evaluation.min_defaults)

    def _window(self, spec: Calibrated, window: str) -> ScoredLoans:
        return ScoredLoans.of(self.fits[spec.base].scores[window], self.loans[window])

    def _mapped(self, spec: Calibrated, window: str, pds: Floats) -> Mapped:
        return Mapped(self.loans[window], self.fits[spec.base].scores[window], pds)
