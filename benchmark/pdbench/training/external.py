"""A frozen model's PDs on a study's loans, and the checks that they are PDs at all."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from pdbench.config import Config
from pdbench.data.scores import REVERSED_GINI, REVERSED_Z
from pdbench.data.separation import Separation, sample_rows
from pdbench.models.external.model import ExternalModel
from pdbench.schema.findings import LOOKS_LIKE_REPLICA, Finding
from pdbench.schema.loans import Book, Floats, Rows, evenly_spread
from pdbench.support.chunks import slices
from pdbench.support.errors import InputError, under
from pdbench.training.fits import CHUNK, Fit
from pdbench.training.splits import positions

CHECK_INPUTS = "check that its inputs have the order and the units that it was built on."
SATURATED = 1_000  # times too sure, on average
COMPARED_LOANS = 5_000


def settle(config: Config, models: Mapping[str, ExternalModel], book: Book) -> dict[str, ExternalModel]:
    """Return each model with what it keeps of the study's data."""
    settled = {}
    for name, model in models.items():
        with under(config.key_of(name)):
            settled[name] = model.settled(book)
    return settled


def score_windows(config: Config, name: str, model: ExternalModel, book: Book, windows: dict[str, Rows]) -> Fit:
    """Return what a fit would, without fitting."""
    scores = {}
    unseen: Counter[str] = Counter()
    with under(config.key_of(name)):
        for window, rows in windows.items():
            every = positions(rows)
            parts = [np.empty(0)]
            for chunk in slices(len(every), CHUNK):
                frame = book.features.window(every[chunk], list(model.inputs))
                parts.append(model.pds(frame))
                unseen.update(model.unseen(frame) if window == "test" else {})
            scores[window] = np.concatenate(parts)
    return Fit(scores, model.files, model.not_saved, model.explain(), dict(unseen))


def check_output(config: Config, name: str, model: ExternalModel, book: Book) -> None:
    """Refuse a model that gives labels, or the chance of repaying, on a sample of the loans."""
    bads, goods = sample_rows(book.loans)
    rate = float(np.average(book.loans.defaulted, weights=book.loans.weight))
    with under(config.key_of(name)):
        model.check(book)
        pds = model.pds(book.features.window(np.r_[bads, goods], list(model.inputs)))
        if np.isin(pds, (0, 1)).all():
            problem = "the model gives only 0 and 1, which are labels. Supply one that gives probabilities."
            raise InputError(f"{problem} If it does: {CHECK_INPUTS}")
        if 0 < rate < 1 and min(pds.mean(), 1 - pds.mean()) < min(rate, 1 - rate) / SATURATED:
            problem = f"the model's mean PD is {pds.mean():.6g} where {rate:.1%} of the loans default, so"
            raise InputError(f"{problem} {CHECK_INPUTS}")
        if len(bads) and len(goods):
            _check_direction(pds[: len(bads)], pds[len(bads) :], rate, config.models[name].if_reversed)  # type: ignore[union-attr]


def _check_direction(bads: Floats, goods: Floats, rate: float, fix: str) -> None:
    """A weak model, or a small book, shows no direction. Its level then still tells a PD from one minus a PD."""
    apart = Separation.of(np.sort(bads), np.sort(goods))
    mean_pd = rate * bads.mean() + (1 - rate) * goods.mean()
    backwards = apart.gini < min(REVERSED_GINI, REVERSED_Z * apart.noise)
    mirrored = rate < 1 / 3 and mean_pd > 2 / 3 and apart.gini < -REVERSED_Z * apart.noise
    if backwards or mirrored:
        raise InputError(
            f"the model seems to give the chance of repaying, not of default: its Gini is {apart.gini:.2f}, and its "
            f"mean is {mean_pd:.1%} where {rate:.1%} of the loans default. {fix} If the model is right, check that "
            "`target` marks defaults, not good loans."
            + ("" if backwards else f" With so little order among the loans, {CHECK_INPUTS}")
        )


def unreconciled(config: Config, name: str, model: ExternalModel, book: Book) -> Iterator[Finding]:
    """Without `reconcile`, a replica would be credited with production's errors, and nobody told."""
    champion = config.champion.name
    others = book.loans.scores.keys() if name == champion else book.loans.scores.keys() & {champion}
    if not others or name in (spec.name for spec, _ in config.reconcile):
        return
    rows = evenly_spread(len(book.loans), COMPARED_LOANS)
    with under(config.key_of(name)):
        pds = model.pds(book.features.window(rows, list(model.inputs)))
    for other in sorted(others):
        equal = np.isclose(book.loans.scores[other][rows], pds, rtol=1e-4, atol=1e-6).mean()
        if 0.5 < equal < 1:
            message = (
                f"{name} gives the very PD of {other} for most loans, and another for about {1 - equal:.2%}. If both "
                f"are meant to be one model, production differs from what was approved: add `reconcile` to {name}."
            )
            yield Finding(LOOKS_LIKE_REPLICA, message, model=name)
