"""A model's encoding, fit and calibration maps as one unit, in a versioned format without pickle."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from pdbench.config.data import Source
from pdbench.config.models import Scored
from pdbench.data.derived_inputs import DerivedInputs
from pdbench.data.inputs import Inputs, read_inputs
from pdbench.models.base import Base
from pdbench.models.calibration.recipe import Calibration, Recipe, ScoredLoans
from pdbench.models.outside.scored import in_own_units
from pdbench.models.profiles import InputValues, Profile, columns_of, rows_to_profile
from pdbench.models.reasons import distances
from pdbench.models.reasons.references import Against, Reference
from pdbench.models.shifts import Expected, accepted_columns, find_shifts, refuse_shifts
from pdbench.models.storage import location_of, read_files, read_json, write_files, write_json
from pdbench.schema.loans import Feature, Floats, Ints, Loans
from pdbench.support.errors import InputError

if TYPE_CHECKING:
    from pdbench.data.lifetime.terms import Terms

FORMAT_VERSION = 1
PathLike = str | os.PathLike[str]


class Scoring(NamedTuple):
    """A saved model's output, in the input's row order, and what was unusual about the input."""

    pds: Floats | None
    """None for a rank. NaN where a scored model with `missing: exclude` has no score."""
    raw: Floats
    ids: Any
    unseen: dict[str, int]
    """By column: loans whose level the model was not fitted on."""
    changes: dict[str, int]
    shifts: dict[str, str]
    """By column: the evident shift that the caller accepted."""
    notes: tuple[str, ...]
    """What was assumed in reading the file."""
    by_horizon: Mapping[int, Floats] = {}
    """For a model of a lifetime study: its cumulative PDs, by months."""
    frame: pd.DataFrame | None = None
    """The features, as the model took them."""


@dataclass(frozen=True)
class SavedModel:
    """One model of one fold, ready to score new loans."""

    name: str
    fold: str
    base: Base
    options: Source
    """How the study read its file."""
    id_column: str | None
    calibrations: tuple[Calibration, ...] = ()
    """Applied in turn to the base's score."""
    profiles: dict[str, Profile] | None = field(default=None, repr=False)
    """By input column. None for a model that was saved without them."""
    derived: DerivedInputs = field(default_factory=DerivedInputs)
    lifetime: "Terms | None" = None
    references: dict[str, Reference] = field(default_factory=dict, repr=False)
    """What reasons are measured from: the `average` applicant, and those at the `cutoff`."""

    @property
    def features(self) -> list[Feature]:
        return list(self.base.features)

    @property
    def scored(self) -> Scored | None:
        return self.base.scored

    @property
    def by(self) -> str | None:
        return next((each.by for each in self.calibrations if each.by), None)

    @property
    def levels(self) -> dict[str, set[str]]:
        """Return, by column, the levels that the model or its maps were fitted on."""
        base = self.base
        levels = base.estimator.levels if base.external else {grid.name: set(grid.levels or ()) for grid in base.grids}
        if by := self.by:
            levels.setdefault(by, set()).update(level for each in self.calibrations for level in each.segments)
        return levels

    @property
    def terms(self) -> list[str]:
        """Return the columns, derived or not, that the estimator and the maps take."""
        scored = self.scored
        own = [scored.column, *scored.term_structure.values()] if scored else [each.name for each in self.features]
        return list(dict.fromkeys([*own, *filter(None, [self.by])]))

    @property
    def inputs(self) -> list[str]:
        """Return the columns that a file of loans must have."""
        return self.derived.derivations.raw(self.terms)

    @property
    def text_columns(self) -> list[str]:
        """Return the columns, other than categorical features, that must be read as text."""
        grades = [self.scored.column] if self.scored and self.scored.scale else []
        return [*grades, *self.derived.text_columns, *filter(None, [self.by])]

    @property
    def watched(self) -> list[str]:
        """Return the columns in which a shift may be found, and accepted."""
        return list(dict.fromkeys([*self.inputs, *self.terms]))

    @cached_property
    def expected(self) -> dict[str, Expected]:
        """Return what is known of each input that moves the PDs."""
        profiles = self.profiles
        if profiles is None:
            profiles = {grid.name: Profile.of_grid(grid) for grid in self.base.grids}
        terms = self.terms if self.scored else [*self.base.estimator.used_features, *filter(None, [self.by])]
        used = {*terms, *self.derived.derivations.sources(terms)}
        special = {feature.name: feature.special for feature in self.features}
        levels = self.levels
        return {
            name: Expected(profile, special.get(name, ()), levels.get(name, ()))
            for name, profile in profiles.items()
            if name in used
        }

    def columns(
        self,
        frame: pd.DataFrame,
        scores: Floats | None,
        segments: Mapping[str, pd.Categorical],
        sources: Mapping[str, InputValues],
    ) -> dict[str, InputValues]:
        """Return converted inputs by column name, in the form in which they are profiled."""
        own = {self.scored.column: in_own_units(self.scored, scores)} if self.scored and scores is not None else {}
        by = {self.by: segments[self.by]} if self.by else {}
        behind = {name: sources[name] for name in self.inputs if name in sources}
        return behind | by | own | columns_of(frame)

    def shifts(self, expected: Mapping[str, Expected], columns: Mapping[str, InputValues]) -> dict[str, str]:
        """Return, by column, what has evidently changed. A derived one is not blamed for what its source did."""
        found = find_shifts(expected, columns) | (self.lifetime.shifts(columns) if self.lifetime else {})
        sources = self.derived.derivations.sources
        return {name: shift for name, shift in found.items() if found.keys().isdisjoint(sources([name]))}

    @property
    def gives_pds(self) -> bool:
        return bool(self.calibrations) or not (self.scored and self.scored.kind == "rank")

    @property
    def location(self) -> str:
        """Return where in a run folder the model is saved."""
        return location_of(self.name, self.fold)

    def predict(self, loans: pd.DataFrame | PathLike, *, raw: bool = False, accept_shift: Iterable[str] = ()) -> Floats:
        """Return the PDs or, with `raw`, the score before any calibration map, on which higher is riskier."""
        if raw:
            base = replace(self, calibrations=())
            accepted = [name for name in accepted_columns(accept_shift, self.watched) if name in base.watched]
            return base.score(loans, accept_shift=accepted).raw
        if (pds := self.score(loans, accept_shift=accept_shift).pds) is None:
            raise InputError(f"'{self.name}' only ranks loans. Pass `raw=True`, or use a calibrated model of it.")
        return pds

    def score(self, loans: pd.DataFrame | PathLike, *, accept_shift: Iterable[str] = ()) -> Scoring:
        """Return the PDs and raw scores of a DataFrame, file, folder or glob, with the counts of unseen levels.

        An evident change of units or an emptied column is an `InputError`, unless the column is in `accept_shift`.
        """
        if not isinstance(loans, pd.DataFrame | str | os.PathLike):
            raise InputError(f"expected a DataFrame with named columns, or a path, but found {type(loans).__name__}.")
        accepted = accepted_columns(accept_shift, self.watched)
        source = loans if isinstance(loans, pd.DataFrame) else Path(loans)
        by = self.by
        inputs = read_inputs(
            source,
            self.features,
            self.scored,
            by,
            self.options,
            self.id_column,
            self.levels,
            self.derived,
            self.lifetime,
        )
        segments: dict[str, Any] = {by: inputs.by} if by else {}
        columns = self.columns(inputs.frame, inputs.scores, segments, inputs.sources)
        rows = _one_row_a_loan(inputs.ids, inputs.frame)
        shifts = self.shifts(self.expected, {name: values[rows] for name, values in columns.items()})
        refuse_shifts(shifts, accepted)
        unseen = {} if self.scored else dict(self.base.estimator.unseen(inputs.frame))
        if by:
            known = [level for each in self.calibrations for level in each.segments]
            unseen[by] = max(unseen.get(by, 0), int((~segments[by].isin(known)).sum()))
        raw = self.base.raw(inputs.frame, inputs.scores)
        pds = self.apply(inputs.frame, raw, segments) if self.gives_pds else None
        unseen = {name: count for name, count in unseen.items() if count}
        by_horizon = {} if pds is None else self._by_horizon(inputs, pds)
        return Scoring(pds, raw, inputs.ids, unseen, inputs.changes, shifts, inputs.notes, by_horizon, inputs.frame)

    def reasons(
        self,
        loans: pd.DataFrame | PathLike,
        count: int = 4,
        *,
        against: Against = "average",
        accept_shift: Iterable[str] = (),
    ) -> pd.DataFrame:
        """Return `reason_1` onwards: the features on which each loan falls furthest short of the reference.

        `against` is `average`, for all applicants, or `cutoff`, for those who are just approved. A reason is missing
        where no further feature counts against the loan.
        """
        distances.check_count(count)
        reference = self.reference(against)
        table = distances.reasons(self.base, reference, self.score(loans, accept_shift=accept_shift).frame, count)
        return table.set_axis(loans.index) if isinstance(loans, pd.DataFrame) else table

    def contributions(
        self, loans: pd.DataFrame | PathLike, *, against: Against = "average", accept_shift: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Return each feature's part in a loan's distance from the reference, in log-odds before any calibration map.

        Positive is riskier. A row adds up to the loan's log-odds minus the mean of the reference's.
        """
        reference = self.reference(against)
        table = distances.distances(self.base, reference, self.score(loans, accept_shift=accept_shift).frame)
        return table.set_axis(loans.index) if isinstance(loans, pd.DataFrame) else table

    def among(
        self, applicants: pd.DataFrame | PathLike, *, cutoff: float | None = None, accept_shift: Iterable[str] = ()
    ) -> Self:
        """Return the model with these applicants as its reference for reasons, in place of its training loans."""
        distances.check_explainable(self.name, self.base)
        scoring = self.score(applicants, accept_shift=accept_shift)
        return replace(self, references=distances.references_among(self.base, scoring.frame, scoring.pds, cutoff))

    def reference(self, against: str) -> Reference:
        distances.check_explainable(self.name, self.base)
        return distances.chosen(self.name, self.references, against)

    def _by_horizon(self, inputs: Inputs, pds: Floats) -> dict[int, Floats]:
        if not (terms := self.lifetime):
            return {}
        own = inputs.term_structure
        if self.base.type == "hazard":
            own = dict(
                zip(terms.with_own, *self.base.estimator.term_structures(inputs.frame, terms.with_own), strict=True)
            )
        return dict(zip(terms.horizons, terms.of(pds, own), strict=True))

    def apply(self, frame: pd.DataFrame, scores: Floats | None, segments: Mapping[str, pd.Categorical]) -> Floats:
        """Return the output for inputs that are already converted: features, or a scored model's `scores`."""
        values = self.base.raw(frame, scores)
        missing = np.isnan(values)
        for calibration in self.calibrations:
            values = np.where(missing, np.nan, calibration(np.nan_to_num(values), segments))
        return values

    def recalibrated(self, name: str, scores: Floats, loans: Loans, method: str = "intercept") -> Self:
        """Return a new model with one more map, fitted to this model's `scores` on `loans`."""
        fitted = Recipe(method, rank=not self.gives_pds).fit(ScoredLoans.of(scores, loans)).map
        # Other loans now lie at the cut-off.
        references = {against: each for against, each in self.references.items() if against != "cutoff"}
        return replace(self, name=name, calibrations=(*self.calibrations, Calibration(fitted)), references=references)

    def save(self, folder: Path) -> None:
        """Write the model into a new folder, which then holds all that it needs."""
        folder.mkdir(parents=True)
        write_files(self.base.files, folder / "estimator")
        record = {"format_version": FORMAT_VERSION, "name": self.name, "fold": self.fold, "id_column": self.id_column}
        options = self.options.model_dump(exclude_defaults=True)
        record |= {"options": options, "base": self.base.to_json()}
        if self.profiles is not None:
            record["profiles"] = {name: asdict(profile) for name, profile in self.profiles.items()}
        if self.derived.expressions:
            record["derived"] = self.derived.to_json()
        if self.lifetime:
            record["lifetime"] = self.lifetime.to_json()
        if self.references:
            record["references"] = {name: asdict(each) for name, each in self.references.items()}
        write_json(folder / "model.json", record)
        maps = [asdict(calibration) for calibration in self.calibrations]
        write_json(folder / "calibration.json", {"fitted_for": self.base.fingerprint, "calibrations": maps})

    @classmethod
    def load(cls, folder: PathLike, *, trusted: bool = False) -> Self:
        """Read a model's folder. Only if it is `trusted` does any code in it run; its expressions can only compute."""
        folder = Path(folder)
        record = read_json(folder / "model.json")
        maps = read_json(folder / "calibration.json")
        if (found := record.get("format_version")) != FORMAT_VERSION:
            problem = f"is in model format {found}, and this pdbench reads format {FORMAT_VERSION}. Upgrade pdbench."
            raise InputError(problem, place=str(folder))
        try:
            base = replace(Base.from_json(record["base"], read_files(folder / "estimator")), trusted=trusted)
            calibrations = tuple(map(Calibration.from_json, maps["calibrations"]))
            options = Source(**record["options"])
            model = cls(record["name"], record["fold"], base, options, record["id_column"], calibrations)
            if "profiles" in record:
                profiles = {name: Profile.from_json(each) for name, each in record["profiles"].items()}
                model = replace(model, profiles=profiles)
            if "derived" in record:
                model = replace(model, derived=DerivedInputs.from_json(record["derived"]))
            if "references" in record:
                model = replace(
                    model, references=TypeAdapter(dict[str, Reference]).validate_python(record["references"])
                )
            if "lifetime" in record:
                from pdbench.data.lifetime.terms import Terms

                model = replace(model, lifetime=Terms.from_json(record["lifetime"]))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"is damaged ({error!r}). Run the study again.", place=str(folder)) from None
        if maps.get("fitted_for") != base.fingerprint:
            problem = "calibration.json was written for another model than the one beside it. Restore the folder."
            raise InputError(problem, place=str(folder))
        return model


def _one_row_a_loan(ids: Any, frame: pd.DataFrame) -> Ints:
    """One loan's monthly rows are alike, and say no more about the file than one of them does."""
    codes = None if ids is None else pd.factorize(ids)[0]
    return rows_to_profile(np.arange(len(frame)), None if codes is None or (codes < 0).any() else codes)
