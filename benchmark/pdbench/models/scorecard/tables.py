"""The tables that describe a fitted scorecard."""

from pdbench.schema.tables import (
    DEFAULT_RATE,
    FEATURE,
    FOLD,
    INTERVAL,
    MODEL,
    SIZE,
    TableSchema,
    count,
    flag,
    number,
    text,
)

SELECTION = TableSchema(
    "selection",
    "The features offered to a scorecard, by falling information value.",
    {
        **MODEL,
        **FOLD,
        **FEATURE,
        "iv": number("Information value."),
        "trend": text(
            "The shape of its bins' default rates, `grouped` for levels, `fixed` if given, `flat` for one bin."
        ),
        "kept": flag("Whether it is in the model."),
        "reason": text("Why not."),
    },
)
COEFFICIENTS = TableSchema(
    "coefficients",
    "A scorecard's regression.",
    {
        **MODEL,
        **FOLD,
        "feature": text("The feature's name, or `(intercept)`."),
        "coefficient": number("Multiplies the weight of evidence in the log-odds of default, so it is negative."),
        "standard_error": number("Of the coefficient: robust, clustered by obligor, and with the bins taken as given."),
        "p_value": number("Two-sided test of the coefficient against 0."),
        "vif": number("Variance inflation factor."),
    },
)
SIGN_COST = TableSchema(
    "sign_cost",
    "What a scorecard loses by dropping the features whose sign is wrong. One that drops none has no row.",
    {
        **MODEL,
        **FOLD,
        "dropped": count("Features dropped for their sign."),
        "measured_on": text(
            "`holdout`, of the training window; or `training loans`, where the cost is under 0.002 even on those, "
            "or defaults are too few for a holdout."
        ),
        "gini_cost": number("Gini with those features kept, less Gini without them."),
        **INTERVAL,
    },
)
ROUNDING = TableSchema(
    "rounding",
    "What whole points, as `export` writes them, change on up to 15,000 training loans of each class.",
    {
        **MODEL,
        **FOLD,
        "gini_change": number("Gini with whole points, less Gini with exact ones."),
        "log_loss_change": number("The rise in log loss, as a share of it."),
        "mean_score_change": number("How far a loan's score moves on average, in points."),
        "largest_score_change": number("The furthest that one moves."),
    },
)
BINS = TableSchema(
    "bins",
    "A scorecard's bins on its training loans. Counts of under ten obligors are moved to the largest bin.",
    {
        **MODEL,
        **FOLD,
        **FEATURE,
        "bin": text("An interval, levels, a special code, `(missing)`, `(unseen)` or `(rare or unseen)`."),
        "kind": text("`interval`, `category`, `special`, `missing` or `unseen`."),
        **SIZE,
        "share": number("Weighted share of the loans."),
        **DEFAULT_RATE,
        "woe": number("Weight of evidence; higher is safer."),
        "overlap": number("What was taken off it, so that loans lacking several features count once."),
        "iv": number("The bin's part of the information value."),
        "points": number("Added to a loan's score. Empty for a feature that was dropped."),
        "position": count("The bin's place in the fit's table, from 0. Sort by it."),
    },
)
