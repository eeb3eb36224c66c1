"""What a study's run folder holds for monitoring: its last fold's models, and what they were measured against."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pdbench.analyses.unit import EarlierGini, EarlierStudy
from pdbench.config import Config
from pdbench.data import Known
from pdbench.data.inputs import count_unscored
from pdbench.data.outcomes import HIGHEST_UNASKED_RATE
from pdbench.models.index import load_model
from pdbench.models.profiles import rows_to_profile
from pdbench.models.saved import SavedModel
from pdbench.models.shifts import accepted_columns, refuse_shifts, taken_over
from pdbench.record.results import Results
from pdbench.record.run_folder import load
from pdbench.schema.evidence import ALL
from pdbench.schema.findings import ACCEPTED_SHIFT, CROSS_FITTED, LEAK, NOT_SAVED, SEEN_LOANS, UNSEEN_LEVELS, Finding
from pdbench.schema.loans import Book, Feature, Floats, Ints, Loans
from pdbench.support.errors import InputError
from pdbench.training.splits import developed_until

SEEN = "fitted or calibrated on in the study"
MONTHS_CHECKED, LOANS_IN_A_MONTH = 12, 30


@dataclass(frozen=True)
class Frozen:
    study: Results
    models: dict[str, SavedModel]
    """The champion first."""
    accepted: tuple[str, ...] = ()
    """The columns whose shift the user calls real."""

    @classmethod
    def load(cls, folder: Path, accept_shift: Sequence[str] = (), allow_classes: Collection[str] = ()) -> Self:
        study = load(folder, predictions=False)
        if study.record.study:
            problem = f"holds a monitor run. Give the folder of its study, {study.record.study.folder}."
            raise InputError(problem, place=str(folder))
        if "stability_bins" not in study.tables:
            raise InputError("has no table of stability bins. Run the study again.", place=str(folder))
        names = [each.name for each in study.record.models if each.saved or each.role == "champion"]
        models = {name: load_model(folder, name, allow_classes=allow_classes) for name in names}
        inputs = dict.fromkeys(name for model in models.values() for name in model.watched)
        return cls(study, models, accepted_columns(accept_shift, [*inputs, study.record.settings.data.outcome]))

    @property
    def known(self) -> Known:
        features = {each.name: Feature.from_json(each.model_dump()) for each in self.study.record.features}
        levels: dict[str, set[str]] = defaultdict(set)
        for model in self.models.values():
            for name, own in model.levels.items():
                levels[name].update(own)
        for name, level in self.study.metrics[["segment_by", "segment"]].drop_duplicates().itertuples(index=False):
            levels[name].add(level)
        kinds = {name: own for model in self.models.values() for name, own in model.derived.kinds.items()}
        return Known(features, dict(levels), kinds)

    def findings(self) -> list[Finding]:
        """Return the study's suspected leaks, which still block promotion, and the models that cannot be judged."""
        record = self.study.record
        leaks = (each for each in record.findings if each.kind == LEAK)
        found = [Finding(LEAK, each.message, each.column, each.model, each.severity) for each in leaks]
        if lost := [each.name for each in record.models if not each.saved]:
            found.append(Finding(NOT_SAVED, f"The study could not save {', '.join(lost)}, so they are not monitored."))
        return found

    def earlier(self, config: Config) -> EarlierStudy:
        benchmarks = (each.name for each in self.study.record.models if each.role == "recalibrated")
        tables = self.study.tables
        own_code = dict(tables["own_metrics"].dropna().to_numpy()) if "own_metrics" in tables else {}
        trained = [each for each in self.study.record.windows if each.window == "train"]
        return EarlierStudy(
            tables["stability_bins"],
            self._ginis(config),
            next(benchmarks, None),
            own_code,
            tables.get("ecb_samples"),
            tables.get("leads"),
            (trained[-1].n - trained[-1].n_defaults, trained[-1].n_defaults) if trained else (0, 0),
        )

    def _ginis(self, config: Config) -> dict[str, EarlierGini]:
        """Return each model's Gini on the test loans of its own fold, with the error that its interval implies."""
        rows = self.study.at_own_horizon()
        width = 2 * float(ndtri((1 + config.evaluation.confidence) / 2))
        rows = rows[(rows["metric"] == "gini") & (rows["segment_by"] == ALL) & rows["lower"].notna()]
        own = rows[rows["fold"] == self.models[config.champion.name].fold]
        return {
            row.model: EarlierGini(row.value, (row.upper - row.lower) / width)
            for row in (own if len(own) else rows.drop_duplicates("model")).itertuples()
        }

    def unseen_from(self, book: Book, config: Config) -> tuple[int, list[Finding]]:
        """Return the position of the first loan that no model was fitted on, and what a reader must know of that."""
        dates = book.loans.date
        fitted = self._last_day("train", "calibration", "hazard")
        if developed := developed_until(config):
            fitted = np.datetime64(developed, "D") if fitted is None else max(fitted, np.datetime64(developed, "D"))
        if dates is None:
            return 0, self._undated(book, config)
        first, tested = (
            0 if day is None else int(np.searchsorted(dates, day + np.timedelta64(1, "D")))
            for day in (fitted, self._last_day("test"))
        )
        if first == len(dates):
            raise InputError(
                f"every loan is dated on or before {fitted}, so the study's models were developed, fitted or "
                "calibrated on that period. Give newer loans.",
                ("data",),
            )
        findings = []
        if first:
            message = f"{first:,} loans dated up to {fitted} are left out, since a model was fitted on that period."
            findings.append(Finding(SEEN_LOANS, message, severity="note"))
        if tested > first:
            message = (
                f"{tested - first:,} loans are no newer than the study's test window, so they do not confirm the "
                "study's choice independently."
            )
            in_sample = [each.model for each in self.study.record.findings if each.kind == CROSS_FITTED]
            message += "".join(
                f" The map of {model} was fitted on that window, which favours it." for model in in_sample
            )
            findings.append(Finding(SEEN_LOANS, message, severity="attention" if in_sample else "note"))
        return first, findings

    def score(self, book: Book, rows: slice) -> tuple[dict[str, Floats], list[Finding]]:
        """Return every model's scores, and what is unusual in its inputs. Variants share their base's one pass."""
        loans = book.loans.take(rows)
        raw = {}
        findings = self._accepted_shifts(book, rows)
        for name, model in self.models.items():
            if model.base.fingerprint in raw:
                continue
            if model.scored:
                raw[model.base.fingerprint] = loans.scores[model.scored.name]
                continue
            frame = book.features.window(rows, [feature.name for feature in model.features])
            raw[model.base.fingerprint] = replace(model, calibrations=()).apply(frame, None, {})
            if unseen := [f"{feature} ({n:,})" for feature, n in model.base.estimator.unseen(frame).items() if n]:
                message = f"{name} scored loans with levels that were rare or absent in training: {', '.join(unseen)}."
                findings.append(Finding(UNSEEN_LEVELS, message, model=name, severity="note"))
        scores = {
            name: model.apply(pd.DataFrame(), raw[model.base.fingerprint], loans.segments)
            for name, model in self.models.items()
        }
        return scores, findings

    def check_outcomes(self, mature: Loans) -> list[Finding]:
        """Stop on an outcome that seems to have been turned round since the study, unless it was accepted."""
        then = self.study.record.data
        column = self.study.record.settings.data.outcome
        before = then.defaults / then.loans
        now = np.average(mature.defaulted, weights=mature.weight) if len(mature) >= LOANS_IN_A_MONTH else 0
        if now <= HIGHEST_UNASKED_RATE or before >= 1 - HIGHEST_UNASKED_RATE:
            return []
        shift = f"marks {now:.0%} of the loans as defaults, against {before:.0%} in the study, as if it were reversed"
        refuse_shifts({column: shift}, self.accepted)
        return [Finding(ACCEPTED_SHIFT, f"'{column}' {shift}. This was accepted as a real shift.", column)]

    def _accepted_shifts(self, book: Book, rows: slice) -> list[Finding]:
        """Stop on a change of units or an emptied column, unless it was accepted."""
        shifts = dict(self._emptied_scores(book))
        for when, part in _whole_and_latest_months(book, rows):
            loans = book.loans.take(part)
            checked = set[str]()
            for model in self.models.values():
                expected = {name: each for name, each in model.expected.items() if name not in checked}
                if expected or (model.lifetime and model.lifetime.economy):
                    frame = book.features.window(part, [feature.name for feature in model.features])
                    scores = loans.scores[model.scored.name] if model.scored else None
                    columns = model.columns(frame, scores, loans.segments, book.sources.at(part))
                    for name, shift in model.shifts(expected, columns).items():
                        shifts.setdefault(name, shift + when)
                    checked.update(expected)
        refuse_shifts(shifts, self.accepted)
        return [
            Finding(ACCEPTED_SHIFT, f"'{name}' {shift}. This was accepted as a real shift.", name)
            for name, shift in shifts.items()
        ]

    def _emptied_scores(self, book: Book) -> Iterator[tuple[str, str]]:
        """With `missing: exclude`, the loans that lack a score have already left the book."""
        for model in self.models.values():
            if model.scored and (expected := model.expected.get(model.scored.column)):
                blank = count_unscored(book, model.scored)
                if taken_over(blank, loans := blank + len(book.loans), expected.profile.missing):
                    yield model.scored.column, f"is blank for {blank / loans:.0%} of the loans"

    def _last_day(self, *kinds: str) -> Any:
        ends = [each.end for each in self.study.record.windows if each.window in kinds and each.end]
        return np.datetime64(max(ends), "D") if ends else None

    def _undated(self, book: Book, config: Config) -> list[Finding]:
        if config.split and book.sha256 == self.study.record.data.sha256:
            raise InputError("these are the loans that the study's models were fitted on. Give newer ones.", ("data",))
        message = (
            "The loans have no dates, so any that the study fitted on cannot be told from new ones, and every outcome "
            "that is not blank is taken as final. Make sure that the data holds only new, mature loans."
        )
        return [Finding(SEEN_LOANS, message)]


def _whole_and_latest_months(book: Book, rows: slice) -> Iterator[tuple[str, Ints]]:
    """Yield rows to check, with the words that place them. A feed that broke lately hardly shows in the whole."""
    loans = book.loans
    every = np.arange(len(book.loans))[rows]
    yield "", rows_to_profile(every, loans.obligor)
    if loans.date is not None:
        months, starts = np.unique(loans.date[rows].astype("M8[M]"), return_index=True)
        for month, own in list(zip(months, np.split(every, starts[1:]), strict=True))[-MONTHS_CHECKED:]:
            if len(chosen := rows_to_profile(own, loans.obligor)) >= LOANS_IN_A_MONTH:
                yield f" (in {month})", chosen
