"""Each model's PDs on a sample of the last fold's test loans, with their inputs changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.challenge import MOST_INPUTS, Challenge
from pdbench.config.section import check_known
from pdbench.data.what_if import ChangedLoans, Values, WhatIf
from pdbench.models.saved import SavedModel
from pdbench.schema.loans import Book, Floats, Ints, evenly_spread
from pdbench.schema.predictions import Predictions
from pdbench.schema.trials import Change, Draw, Move, Sweep, Trials
from pdbench.support.errors import InputError
from pdbench.support.progress import progress
from pdbench.training.trials.moves import moved, nearest_to, swept

SAMPLES_FOR_INPUTS = 3  # all the inputs together get this many times `challenge.loans`
FEWEST_MOVED = 1_000
SWEPT_IN_ALL, FEWEST_SWEPT, MOST_SWEPT = 3_000, 100, 300


def check_challenge(config: Config, book: Book) -> None:
    """Refuse, before any training, an unknown input and a scenario whose values a model cannot read."""
    assert config.challenge
    what_if = WhatIf(config, book)
    inputs = what_if.inputs_of(book.features.described)
    check_known(config.challenge.inputs, inputs, "challenge", "inputs")
    check_known(config.challenge.directions, inputs, "challenge", "directions")
    rows = evenly_spread(len(book.loans), config.challenge.loans)
    for name in config.challenge.directions:
        if isinstance(what_if.values(name, rows[:1]), pd.Categorical):
            problem = f"'{name}' is categorical, and its levels have no order. Remove it."
            raise InputError(problem, ("challenge", "directions", name))
    for scenario in config.challenge.scenarios:
        what_if.under(scenario, what_if.as_they_are(rows), rows)
        what_if.check_levels(scenario, rows)


def change_inputs(config: Config, book: Book, predictions: Predictions, models: Mapping[str, SavedModel]) -> Trials:
    """`models` holds the last fold's, of those that could be saved."""
    assert config.challenge
    scorable = {name: model for name, model in models.items() if name in config.models and not model.scored}
    not_done = [_why_not(name, name in models) for name in config.models if name not in scorable]
    if not scorable or not len(predictions.loans):
        return Trials(not_done=not_done)
    bench = _Bench(config.challenge, WhatIf(config, book), predictions, scorable, config.seed)
    inputs = config.challenge.inputs or bench.used_inputs(list(config.directions))
    if len(inputs) > MOST_INPUTS:
        not_done.append(f"Only {MOST_INPUTS} of the {len(inputs):,} inputs were moved. `challenge.inputs` says which.")
    inputs = list(dict.fromkeys(inputs))[:MOST_INPUTS]
    with progress("Changing inputs", len(inputs) + 1) as advance:
        bench.run_scenarios()
        advance()
        for name in inputs:
            bench.move(name, len(inputs))
            advance()
    idle = [change.name for change in bench.changes if change.move == "scenario" and not change.pds]
    not_done += [f"The scenario {name} changes nothing that a model reads." for name in idle]
    return Trials(bench.changes, bench.sweeps, not_done=not_done)


def _why_not(model: str, saved: bool) -> str:
    if saved:
        return (
            f"{model} is a column of scores, so its inputs cannot be changed and it has no sensitivity or scenarios. "
            "For those, give the model itself: a table of points, or a model file."
        )
    return f"{model} could not be saved, so it has no sensitivity or scenarios."


@dataclass
class _Bench:
    settings: Challenge
    what_if: WhatIf
    predictions: Predictions
    models: dict[str, SavedModel]
    seed: int
    changes: list[Change] = field(default_factory=list)
    sweeps: list[Sweep] = field(default_factory=list)

    def __post_init__(self) -> None:
        fold = self.predictions.fold
        self.latest = np.flatnonzero(fold.codes == fold.codes[-1])
        self.usual = self.predictions.rows[self.latest[evenly_spread(len(self.latest), self.settings.loans)]]
        self.reads = {name: {*each.base.estimator.used_features, each.by} for name, each in self.models.items()}
        self._tiled: dict[tuple[int, int], tuple[Draw, Ints, ChangedLoans]] = {}

    def used_inputs(self, first: list[str]) -> list[str]:
        used = set().union(*self.reads.values())
        inputs = self.what_if.inputs_of(name for name in self.what_if.book.features.described if name in used)
        return sorted(inputs, key=lambda name: name not in first)

    def run_scenarios(self) -> None:
        for scenario in self.settings.scenarios:
            draw, rows, loans = self._copies(self.settings.loans, 1)
            self.changes.append(
                Change("scenario", scenario, draw, self._pds(self.what_if.under(scenario, loans, rows)))
            )

    def move(self, name: str, inputs: int) -> None:
        feature = self.what_if.book.features.described.get(name)
        special = feature.special if feature else ()
        usual = self.what_if.values(name, self.usual)
        size = int(np.clip(SAMPLES_FOR_INPUTS * self.settings.loans // inputs, FEWEST_MOVED, self.settings.loans))
        draw, rows, _ = self._copies(size, 1)
        moves = moved(self.what_if.values(name, rows), usual, special, np.random.default_rng(self.seed))
        # A model may refuse blanks and take the rest, so they are scored apart.
        blank: dict[Move, Values] = {"missing": moves.pop("missing")}
        for together in filter(None, (moves, blank)):
            pds = self._pds_with(name, list(together.values()), size)
            for at, move in enumerate(together):
                own = {model: each if isinstance(each, str) else each[at] for model, each in pds.items()}
                self.changes.append(Change(move, name, draw, own))
        if len(values := swept(usual, special)) > 1:
            size = int(np.clip(SWEPT_IN_ALL // inputs, FEWEST_SWEPT, MOST_SWEPT))
            draw, rows, _ = self._copies(size, 1)
            pds = self._pds_with(name, [np.full(len(rows), value) for value in values], size)
            scored = {model: each for model, each in pds.items() if not isinstance(each, str)}
            self.sweeps.append(Sweep(name, values, draw, scored, nearest_to(values, usual, special)))

    def _pds_with(self, name: str, variants: list[Values], size: int) -> dict[str, Floats | str]:
        """Return each model's PDs, a row for each variant of the input."""
        _, rows, loans = self._copies(size, len(variants))
        values = variants[0] if isinstance(variants[0], pd.Categorical) else np.concatenate(variants)
        pds = self._pds(self.what_if.with_values(loans, rows, name, values))
        return {
            model: each if isinstance(each, str) else each.reshape(len(variants), -1) for model, each in pds.items()
        }

    def _pds(self, loans: ChangedLoans) -> dict[str, Floats | str]:
        """Calibrated models share their base's one pass."""
        raw: dict[str, Floats] = {}
        pds: dict[str, Floats | str] = {}
        for name, model in self.models.items():
            if self.reads[name].isdisjoint(loans.changed):
                continue
            try:
                if (base := model.base.fingerprint) not in raw:
                    raw[base] = model.base.raw(loans.frame, None)
                pds[name] = model.apply(loans.frame, raw[base], loans.segments)
            except InputError:  # its words may quote a loan
                pds[name] = "the model gives no PD for such loans"
        return pds

    def _copies(self, size: int, copies: int) -> tuple[Draw, Ints, ChangedLoans]:
        """Return a draw, and its loans that many times over, with their rows in the book."""
        if (size, copies) not in self._tiled:
            draw = self._draw(size)
            rows = np.tile(self.predictions.rows[draw.positions], copies)
            self._tiled[size, copies] = draw, rows, self.what_if.as_they_are(rows)
        return self._tiled[size, copies]

    def _draw(self, size: int) -> Draw:
        """Defaults are rare and carry the Gini, so they get up to half of a sample, and are weighted back."""
        loans = self.predictions.loans
        defaulted = loans.defaulted[self.latest]
        rarer, commoner = sorted((self.latest[defaulted], self.latest[~defaulted]), key=len)
        of_rarer = min(len(rarer), size // 2)
        positions, weights = [], []
        for members, wanted in ((rarer, of_rarer), (commoner, size - of_rarer)):
            positions.append(members[evenly_spread(len(members), wanted)])
            weights.append(np.full(len(positions[-1]), len(members) / max(len(positions[-1]), 1)))
        order = np.argsort(drawn := np.concatenate(positions))
        own = 1.0 if loans.weight is None else loans.weight[drawn[order]]
        return Draw(drawn[order], np.concatenate(weights)[order] * own)
