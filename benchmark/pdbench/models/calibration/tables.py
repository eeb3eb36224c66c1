"""The tables that describe calibration maps."""

from pdbench.schema.tables import FOLD, MODEL, SEGMENT, TableSchema, count, flag, number, text

CHOICES = TableSchema(
    "calibration_choices",
    "The maps that `auto` weighed.",
    {
        **MODEL,
        **FOLD,
        **SEGMENT,
        "method": text("The kind of map, `none`, or for a segment `pooled`."),
        "log_loss": number("Cross-validated in the calibration window."),
        "charge": number("Added to it for the map's flexibility."),
        "chosen": flag("Whether the sum of the two was the lowest."),
    },
)
FITTED_MAPS = TableSchema(
    "calibration_maps",
    "Each fitted map, and what it did on the test loans. A small segment's figures are withheld.",
    {
        **MODEL,
        **FOLD,
        **SEGMENT,
        "method": text("The kind of map."),
        "note": text("How it was arrived at, unless it is simply the kind asked for."),
        "intercept": number("In log-odds. Empty for an isotonic map, as are the slopes."),
        "slope": number("On log-odds or, for beta calibration, at low PDs."),
        "slope_high": number("For beta calibration, at high PDs. Otherwise the same as `slope`."),
        "blocks": number("For an isotonic map, its number of pooled blocks."),
        "n": count("Loans where the map was fitted, unweighted."),
        "n_defaults": count("Their defaults, unweighted."),
        "brier_in_sample": number("Their Brier score with the map."),
        "brier_out_of_sample": number("The test loans' Brier score with the map."),
        "test_default_rate": number("Weighted default rate of the test loans."),
        "test_mean_pd_before": number("Their mean PD without the map. Empty for a rank."),
        "test_log_loss_before": number("Their log loss without it. Empty for a rank."),
        "test_mean_pd_after": number("Their mean PD with the map."),
        "test_log_loss_after": number("Their log loss with it."),
    },
)
