"""Every number in `metrics.parquet`: its label, unit, which way is better, and its definition."""

from typing import Literal, NamedTuple

Unit = Literal["number", "loss", "rate", "ratio", "p_value", "money", "count"]


class Metric(NamedTuple):
    label: str
    unit: Unit
    better: Literal["higher", "lower", "zero", "one", "neither"]
    definition: str


def _split(score: str, label: str) -> dict[str, Metric]:
    best = "the PDs' best monotone recalibration (CORP)"
    return {
        f"{score}_miscalibration": Metric(
            f"{label} miscalibration", "loss", "lower", f"The score minus that of {best}."
        ),
        f"{score}_discrimination": Metric(
            f"{label} discrimination", "loss", "higher", f"The uncertainty minus the score of {best}."
        ),
        f"{score}_uncertainty": Metric(
            f"{label} uncertainty", "loss", "neither", "The score of always predicting the default rate."
        ),
    }


def _moves(move: str, between: str) -> dict[str, Metric]:
    def bandwidth(side: str, verb: str) -> Metric:
        definition = f"Distance over the furthest possible, of grades that {verb} {between}."
        return Metric(f"{move.title()}, {side} bandwidth", "number", "neither", definition)

    return {
        f"{move}_share": Metric(f"{move.title()}, share", "rate", "neither", f"Share of grades that differ {between}."),
        f"{move}_upper_bandwidth": bandwidth("upper", "worsen"),
        f"{move}_lower_bandwidth": bandwidth("lower", "improve"),
    }


RANKING = {
    "gini": Metric("Gini", "number", "higher", "2·AUC − 1, ties counting half; over folds, only pairs within a fold."),
    "ks": Metric("KS", "number", "higher", "Largest gap between the PD distributions of goods and bads."),
    "pr_auc": Metric("PR AUC", "number", "higher", "Average precision: mean over bads of the bad rate at or above."),
}
ACCURACY = {
    "log_loss": Metric("Log loss", "loss", "lower", "Mean of −ln(PD) for bads and −ln(1 − PD) for goods."),
    "normalised_cross_entropy": Metric(
        "Normalised cross entropy", "number", "lower", "Log loss over that of always predicting the default rate."
    ),
    "brier": Metric("Brier score", "loss", "lower", "Mean of (outcome − PD)²."),
    "clipped": Metric("Clipped PDs", "count", "lower", "Loans whose PD was moved into [1e-6, 1 − 1e-6] for log loss."),
    **_split("log_loss", "Log loss"),
    **_split("brier", "Brier"),
}
CALIBRATION = {
    "mean_pd": Metric("Mean PD", "rate", "neither", "Weighted mean of the PDs."),
    "default_rate": Metric("Default rate", "rate", "neither", "Weighted share of loans that defaulted."),
    "rarer_obligors": Metric(
        "Obligors in the rarer class", "count", "neither", "Effective obligors that defaulted, or good ones if fewer."
    ),
    "observed_to_expected": Metric(
        "Observed / expected", "ratio", "one", "Default rate over mean PD; tested against 1."
    ),
    "ece": Metric("ECE", "rate", "lower", "Bin-weighted mean of |default rate − mean PD|; tested against its noise."),
    "ece_noise": Metric("ECE noise floor", "rate", "neither", "Mean ECE of a calibrated model on the same loans."),
    "calibration_slope": Metric(
        "Calibration slope", "ratio", "one", "Slope of outcomes on the PDs' log-odds; below 1, PDs are too extreme."
    ),
    "calibration_intercept": Metric(
        "Calibration intercept", "number", "zero", "Shift in log-odds that matches mean PD to the default rate."
    ),
}
PAIRED = {
    "gini_difference": Metric("Gini difference", "number", "higher", "The model's Gini minus the baseline's."),
    "loss_uplift": Metric(
        "Loss uplift", "loss", "lower", "Mean of the model's per-loan log loss minus the baseline's."
    ),
    "loss_uplift_goods": Metric("Loss uplift, goods", "loss", "lower", "Loss uplift over loans that did not default."),
    "loss_uplift_bads": Metric("Loss uplift, bads", "loss", "lower", "Loss uplift over loans that defaulted."),
    "loss_uplift_miscalibration": Metric(
        "Uplift from calibration", "loss", "lower", "The part of loss uplift that a monotone recalibration removes."
    ),
    "loss_uplift_discrimination": Metric("Uplift from ranking", "loss", "lower", "The rest of loss uplift."),
    "brier_difference": Metric("Brier difference", "loss", "lower", "The model's Brier score minus the baseline's."),
    "payout": Metric("Payout", "money", "higher", "Stakes won on loans where the model's PD was nearer the outcome."),
    "payout_level_matched": Metric(
        "Payout, level-matched", "money", "higher", "Payout after shifting log-odds to the baseline's mean PD."
    ),
    "cross_fit_cost": Metric(
        "Cross-fitting cost",
        "loss",
        "neither",
        "Log loss of the cross-fitted recalibration minus one fitted in sample.",
    ),
}
MONEY = {
    "approval_rate": Metric("Approval rate", "rate", "neither", "Share of loans with a PD at or below the cut-off."),
    "approved_default_rate": Metric("Default rate of approved", "rate", "lower", "Default rate of those loans."),
    "benefit": Metric("Margin earned", "money", "higher", "Margin times exposure, over approved goods."),
    "cost": Metric("Credit losses", "money", "lower", "Realised loss over approved bads."),
    "profit": Metric("Profit", "money", "higher", "Margin earned minus credit losses at the cut-off."),
    "profit_difference": Metric("Profit difference", "money", "higher", "The model's profit minus the baseline's."),
    "provisions": Metric("Provisions", "money", "neither", "Sum of PD × LGD × exposure."),
    "realised_loss": Metric("Realised loss", "money", "neither", "Sum of losses on loans that defaulted."),
    "provision_shortfall": Metric("Provision shortfall", "money", "zero", "Realised loss minus provisions."),
}
_TESTS = {
    "jeffreys": ("Jeffreys test", "BetaCDF(PD; D + ½, N − D + ½) for N loans and D defaults."),
    "binomial": ("Binomial test", "Chance of D or more defaults among N independent loans."),
    "vasicek": ("Vasicek test", "The binomial test when one systematic factor moves all loans together."),
    "hosmer_lemeshow": ("Hosmer-Lemeshow test", "Chi-square over G groups of PD, on G degrees of freedom."),
    "spiegelhalter": ("Spiegelhalter test", "z = Σ(y − p)(1 − 2p) / √Σ(1 − 2p)²p(1 − p), upper tail or both."),
    "normal_test": ("Multi-period normal test", "Mean of yearly default rate minus PD, over its standard error."),
    "auc_test": ("AUC against initial value", "1 − Φ((AUC₀ − AUC) / s), with DeLong's standard error."),
    "ordering": ("Ordering of default rates", "Tests whether a grade defaults less often than the next safer one."),
}
BACKTESTS = {
    **{name: Metric(label, "p_value", "higher", definition) for name, (label, definition) in _TESTS.items()},
    "concentration": Metric("Concentration", "number", "lower", "1 + ln(Σ share²) / ln K over the scale's K grades."),
    "pluto_tasche": Metric(
        "Pluto-Tasche bound", "rate", "neither", "Upper bound on the PD of a grade pooled with all riskier ones."
    ),
    "gini_graded": Metric("Gini on the scale", "number", "higher", "Gini of the master-scale grades."),
    "log_loss_graded": Metric("Log loss on the scale", "loss", "lower", "Log loss of each grade's mean PD."),
    "gini_difference_graded": Metric(
        "Gini difference on the scale", "number", "higher", "Gini difference once both models are graded."
    ),
    "loss_uplift_graded": Metric(
        "Loss uplift on the scale", "loss", "lower", "Loss uplift once both models are graded."
    ),
    **_moves("regraded", "from the baseline's"),
    **_moves("migrated", "from an obligor's previous date"),
}
STABILITY = {
    "psi": Metric("PSI", "number", "lower", "Σ (share − reference share)·ln(their ratio), on the reference's bins."),
    "gini_fall": Metric(
        "Fall in Gini", "number", "lower", "A declared or earlier out-of-sample Gini, minus today's; tested against 0."
    ),
    "train_gini": Metric("Gini on training loans", "number", "neither", "Gini on a sample of the training window."),
}

GROUPS = {
    "Ranking": RANKING,
    "Accuracy": ACCURACY,
    "Calibration": CALIBRATION,
    "Against a baseline": PAIRED,
    "Money": MONEY,
    "Back-tests": BACKTESTS,
    "Stability": STABILITY,
}
METRICS = {name: metric for group in GROUPS.values() for name, metric in group.items()}

PAIRED_METRICS = {*PAIRED, "profit_difference", "gini_difference_graded", "loss_uplift_graded", *_moves("regraded", "")}
OF_ORDER = {*RANKING, *STABILITY, "gini_difference", "gini_graded", "gini_difference_graded", "auc_test", "ordering"}
"""What a rising calibration map leaves as it is."""
OF_CALIBRATION = {
    *("mean_pd", "observed_to_expected", "ece", "calibration_slope", "calibration_intercept", "clipped"),
    *("log_loss_miscalibration", "brier_miscalibration", "loss_uplift_miscalibration"),
    *("provisions", "provision_shortfall", "approval_rate"),
    *("jeffreys", "binomial", "vasicek", "hosmer_lemeshow", "spiegelhalter", "normal_test"),
}
"""What a calibration map can put right."""


def why_no_limit(metric: str) -> str | None:
    """Return why a metric can be neither a rule nor a standard, and what to use instead."""
    if metric in ("payout", "payout_level_matched"):
        return "a model can win the payout game with wrong PDs. Use `loss_uplift` or `profit_difference`."
    if metric == "pluto_tasche":
        return "it is given by grade, and not for the whole test sample. Use `jeffreys` or `binomial`."
    if metric == "cross_fit_cost":
        return "only the recalibrated champion has it. Remove it."
    return None
