"""Give each saved model the references that its reasons are measured from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pdbench.models.reasons.distances import references_of, sampled
from pdbench.models.reasons.references import FEWEST_APPLICANTS, Applicants
from pdbench.models.saved import SavedModel
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Features, evenly_spread
from pdbench.schema.predictions import Predictions, Reference
from pdbench.training.fold_models import REFERENCE_LOANS

# Every study pays for these, so they take a share of the loans that could be afforded.
EFFORT, EFFORT_AT_THE_CUTOFF = 1 / 3, 1 / 30


def with_references(
    models: Mapping[str, Sequence[SavedModel]], predictions: Predictions, features: Features, cutoff: float
) -> dict[str, list[SavedModel]]:
    """A base and its calibrated models share the average, and one pass over their loans."""
    families = defaultdict(list)
    for model in (model for folds in models.values() for model in folds if not model.scored):
        families[model.fold, model.base.fingerprint].append(model)
    referenced = {
        (model.name, fold): model
        for (fold, _), family in families.items()
        for model in _referenced(family, _loans_of(predictions, fold), features, cutoff)
    }
    return {name: [referenced.get((name, each.fold), each) for each in folds] for name, folds in models.items()}


def _loans_of(predictions: Predictions, fold: str) -> Reference:
    """Return a sample of the fold's training loans or, where it has none, of its test loans."""
    if fold in predictions.references:
        return predictions.references[fold]
    own = (predictions.fold == fold).nonzero()[0]
    own = own[evenly_spread(len(own), REFERENCE_LOANS)]
    scores = {name: values[own] for name, values in predictions.scores.items()}
    return Reference(predictions.loans.take(own), scores, predictions.rows[own])


def _referenced(family: list[SavedModel], seen: Reference, features: Features, cutoff: float) -> Iterator[SavedModel]:
    base = family[0].base
    everyone = Applicants(seen.rows, seen.loans.weight, seen.loans.obligor)
    groups = [sampled(base, everyone, EFFORT)]
    groups += [
        sampled(base, everyone.just_approved(seen.scores[each.name], cutoff), EFFORT_AT_THE_CUTOFF) for each in family
    ]
    if len(seen.rows) < FEWEST_APPLICANTS or groups[0].obligors < FEWEST_OBLIGORS:
        return
    read = partial(features.window, names=[feature.name for feature in base.features])
    average, *at_cutoff = references_of(base, read, groups)
    for model, near, reference in zip(family, groups[1:], at_cutoff, strict=True):
        shown = {"cutoff": reference} if near.obligors >= FEWEST_OBLIGORS else {}
        yield replace(model, references={"average": average} | shown)
