"""Give each saved model the references that its reasons are measured from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pdbench.models.reasons.distances import reference_of
from pdbench.models.reasons.references import FEWEST_APPLICANTS, Applicants, Reference
from pdbench.models.saved import SavedModel
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Features, evenly_spread
from pdbench.schema.predictions import Predictions
from pdbench.training.fold_models import REFERENCE_LOANS

EFFORT_AT_THE_CUTOFF = 0.1  # each calibrated model has its own, where the average is shared


def with_references(
    models: Mapping[str, Sequence[SavedModel]], predictions: Predictions, features: Features, cutoff: float
) -> dict[str, list[SavedModel]]:
    """The applicants are a fold's training loans or, where it has none, its test loans."""
    averages: dict[str, Reference] = {}

    def referenced(model: SavedModel) -> SavedModel:
        if model.scored:
            return model
        if trained_on := predictions.references.get(model.fold):
            rows, loans, pds = trained_on.rows, trained_on.loans, trained_on.scores[model.name]
        else:
            own = (predictions.fold == model.fold).nonzero()[0]
            own = own[evenly_spread(len(own), REFERENCE_LOANS)]
            rows, loans, pds = predictions.rows[own], predictions.loans.take(own), predictions.scores[model.name][own]
        frame = features.window(rows, [feature.name for feature in model.features])
        applicants = Applicants(frame, loans.weight, loans.obligor)
        if len(rows) < FEWEST_APPLICANTS or applicants.obligors < FEWEST_OBLIGORS:
            return model
        key = f"{model.fold} {model.base.fingerprint}"
        if key not in averages:
            averages[key] = reference_of(model.base, applicants)
        references = {"average": averages[key]}
        if (near := applicants.just_approved(pds, cutoff)).obligors >= FEWEST_OBLIGORS:
            references["cutoff"] = reference_of(model.base, near, EFFORT_AT_THE_CUTOFF)
        return replace(model, references=references)

    return {name: list(map(referenced, folds)) for name, folds in models.items()}
