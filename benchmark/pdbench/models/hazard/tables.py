"""The tables that describe a `hazard` model."""

from pdbench.schema.tables import FEATURE, FOLD, MODEL, TableSchema, count, number, text

CAUSE = {**MODEL, **FOLD, "cause": text("`default` or `exit`.")}
MONTHS = {"first_month": count("The first month ahead."), "last_month": count("The last.")}
HAZARDS = TableSchema(
    "hazards",
    "The level of each hazard in training, by runs of months.",
    {
        **CAUSE,
        **MONTHS,
        "events": count("Rows that had the event, unweighted."),
        "hazard": number("The weighted share of running loans that had it, a month."),
    },
)
EFFECTS = TableSchema(
    "hazard_effects",
    "How far each feature moves each hazard of the last fold, by bands of months.",
    {
        **CAUSE,
        **FEATURE,
        **MONTHS,
        "effect": number("Its mean absolute part in the log-odds, on a sample of the training loans."),
        "coefficient": number("For a scorecard, the weight of its WOE."),
    },
)
BINS = TableSchema(
    "hazard_bins",
    "The bins of a scorecard's hazards.",
    {
        **CAUSE,
        **FEATURE,
        "bin": text("An interval, levels, a special code, `(missing)` or `(unseen)`."),
        "woe": number("Its weight of evidence. Higher means that the event is rarer."),
        "position": count("The bin's place in the fit's table, from 0. Sort by it."),
    },
)
SERIES = TableSchema(
    "hazard_economy",
    "How each economic series moves each hazard.",
    {**CAUSE, "series": text("Its name."), "slope": number("Log-odds for one unit of it.")},
)
