"""The list of the tables that describe fitted models."""

from collections.abc import Container

from pdbench.config.models import MODEL_TYPES, External, Trained, spec_class
from pdbench.models.calibration.tables import CHOICES, FITTED_MAPS
from pdbench.models.external.model import model_class
from pdbench.schema.tables import FOLD, MODEL, TableSchema, count, number, text

SETTINGS = TableSchema(
    "settings",
    "The settings of each fit, given or found.",
    {**MODEL, **FOLD, "setting": text("Its name."), "value": text("Its value.")},
)
TUNING = TableSchema(
    "tuning",
    "Each trial of a search.",
    {
        **MODEL,
        **FOLD,
        "trial": count("Its number. Trial 0 is the default settings."),
        "state": text("`best`, `complete`, or `pruned` if it fell behind and was stopped."),
        "log_loss": number("Mean over the validation folds. Empty for a pruned trial."),
        "settings": text("What it tried, as JSON."),
    },
)


def fit_tables(model_types: Container[str] = MODEL_TYPES) -> list[TableSchema]:
    """Return every table that a study with these types of model may have. This imports their learners."""
    tables = [SETTINGS, TUNING]
    for model_type in MODEL_TYPES:
        if model_type in model_types and issubclass(spec_class(model_type), Trained):
            from pdbench.models.fitting import estimator_class

            tables += [each for each in estimator_class(model_type).table_schemas if each not in tables]
        elif model_type in model_types and issubclass(spec_class(model_type), External):
            tables += [each for each in model_class(model_type).table_schemas if each not in tables]
    return [*tables, CHOICES, FITTED_MAPS]
