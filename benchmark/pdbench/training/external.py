"""A frozen model's PDs on a study's loans, and the checks that they are PDs at all."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from pdbench.config import Config
from pdbench.data.scores import REVERSED_GINI, REVERSED_Z
from pdbench.data.separation import Separation, sample_rows
from pdbench.models.external.model import ExternalModel
from pdbench.schema.loans import Book, Floats, Rows
from pdbench.support.errors import InputError, under
from pdbench.training.fits import CHUNK, Fit
from pdbench.training.splits import positions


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
            for start in range(0, len(every), CHUNK):
                frame = book.features.window(every[start : start + CHUNK], list(model.inputs))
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
            raise InputError("the model gives only 0 and 1, which are labels. Supply one that gives probabilities.")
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
        )
