"""Every trial of a study, and why any was left out."""

from dataclasses import replace

from pdbench.config import Config
from pdbench.config.models import Trained
from pdbench.schema.loans import Book
from pdbench.schema.trials import Trials
from pdbench.support.errors import InputError
from pdbench.training.splits import FEWEST_TO_FIT, Fold
from pdbench.training.study import TrainedModels
from pdbench.training.trials.changes import change_inputs
from pdbench.training.trials.ladder import climb, ladder_features
from pdbench.training.trials.refits import Train, refit


def run_trials(config: Config, book: Book, folds: list[Fold], trained: TrainedModels, train: Train) -> Trials:
    assert config.challenge
    latest = {name: models[-1] for name, models in trained.models.items() if models}
    trials = change_inputs(config, book, trained.predictions, latest)
    if config.challenge.refits:
        trials = _with_refits(trials, config, book, folds, trained, train)
    if not config.challenge.ladder:
        return trials
    if not ladder_features(config) or not all(_can_train(book, fold) for fold in folds):
        trials.not_done.append("The ladder of models needs `data.features`, and a `split` with loans to train on.")
        return trials
    return replace(trials, ladder=climb(config, book, folds, trained.predictions, train))


def _with_refits(
    trials: Trials, config: Config, book: Book, folds: list[Fold], trained: TrainedModels, train: Train
) -> Trials:
    if frozen := [name for name in config.models if not isinstance(config.root_of(name), Trained)]:
        trials.not_done.append(f"A model made elsewhere cannot be refitted: {', '.join(frozen)}.")
    if len(frozen) == len(config.models):
        return trials
    try:
        refits = list(refit(config, book, folds, train))
    except InputError as error:
        problem = f"a refit on fewer obligors or under another seed failed: {error.problem} To skip them, write 0."
        raise InputError(problem, ("challenge", "refits")) from None
    return replace(trials, refits=refits, coefficients=trained.evidence.tables.get("coefficients"))


def _can_train(book: Book, fold: Fold) -> bool:
    defaulted = book.loans.defaulted[fold.train]
    return min(defaulted.sum(), (~defaulted).sum()) >= FEWEST_TO_FIT["train"]
