"""Every number in `metrics.parquet`: its label, unit, which way is better, its definition and where it is shown."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Unit = Literal["number", "loss", "rate", "ratio", "p_value", "money", "count"]
Better = Literal["higher", "lower", "zero", "one", "neither"]


class Metric(NamedTuple):
    label: str
    unit: Unit
    better: Better
    definition: str
    function: str | None = None
    """Within `pdbench.metrics`, a function from scores (and, if paired, the baseline's) to a `Statistic`. It is then
    measured on every slice. A metric without one is recorded by its analysis."""
    judges: Literal["order", "calibration", "both"] = "both"
    """A rising calibration map leaves `order` as it is, and can put `calibration` right."""
    paired: bool = False
    """Whether it sets a model against a baseline."""
    headline: Literal["league", "tracked"] | None = None
    """A headline metric is in `Results.league`, `diff` and MLflow. One of the `league` leads the report too."""
    source: str = ""


def _corp_parts(score: str, label: str) -> dict[str, Metric]:
    best = "the PDs' best monotone recalibration (CORP)"
    source = "Dimitriadis, Gneiting and Jordan (2021)"
    return {
        f"{score}_miscalibration": Metric(
            f"{label} miscalibration",
            "loss",
            "lower",
            f"The score minus that of {best}.",
            judges="calibration",
            source=source,
        ),
        f"{score}_discrimination": Metric(
            f"{label} discrimination", "loss", "higher", f"The uncertainty minus the score of {best}.", source=source
        ),
        f"{score}_uncertainty": Metric(
            f"{label} uncertainty", "loss", "neither", "The score of always predicting the default rate.", source=source
        ),
    }


def _moves(move: str, between: str, paired: bool) -> dict[str, Metric]:
    def bandwidth(side: str, verb: str) -> Metric:
        definition = f"Distance over the furthest possible, of grades that {verb} {between}."
        return Metric(f"{move.title()}, {side} bandwidth", "number", "neither", definition, paired=paired)

    share = f"Share of grades that differ {between}."
    return {
        f"{move}_share": Metric(f"{move.title()}, share", "rate", "neither", share, paired=paired),
        f"{move}_upper_bandwidth": bandwidth("upper", "worsen"),
        f"{move}_lower_bandwidth": bandwidth("lower", "improve"),
    }


def _test(
    label: str, definition: str, source: str = "", judges: Literal["order", "calibration"] = "calibration"
) -> Metric:
    return Metric(label, "p_value", "higher", definition, judges=judges, source=source)


def _uplift(label: str, definition: str, function: str) -> Metric:
    return Metric(label, "loss", "lower", definition, f"accuracy.{function}", paired=True)


RANKING = {
    "gini": Metric(
        "Gini",
        "number",
        "higher",
        "2·AUC − 1, ties counting half; over folds, only pairs within a fold.",
        "ranking.gini",
        judges="order",
        headline="league",
        source="DeLong, DeLong and Clarke-Pearson (1988)",
    ),
    "gini_difference": Metric(
        "Gini difference",
        "number",
        "higher",
        "The model's Gini minus the baseline's.",
        "ranking.gini_difference",
        judges="order",
        paired=True,
        headline="league",
        source="DeLong, DeLong and Clarke-Pearson (1988)",
    ),
    "ks": Metric(
        "KS",
        "number",
        "higher",
        "Largest gap between the PD distributions of goods and bads.",
        "ranking.ks",
        judges="order",
    ),
    "pr_auc": Metric(
        "PR AUC",
        "number",
        "higher",
        "Average precision: mean over bads of the bad rate at or above.",
        "ranking.pr_auc",
        judges="order",
    ),
}
ACCURACY = {
    "log_loss": Metric(
        "Log loss",
        "loss",
        "lower",
        "Mean of −ln(PD) for bads and −ln(1 − PD) for goods.",
        "accuracy.log_loss",
        headline="league",
    ),
    "normalised_cross_entropy": Metric(
        "Normalised cross entropy",
        "number",
        "lower",
        "Log loss over that of always predicting the default rate.",
        "accuracy.normalised_cross_entropy",
    ),
    "brier": Metric(
        "Brier score",
        "loss",
        "lower",
        "Mean of (outcome − PD)².",
        "accuracy.brier",
        headline="tracked",
        source="Brier (1950)",
    ),
    "brier_difference": _uplift(
        "Brier difference", "The model's Brier score minus the baseline's.", "brier_difference"
    ),
    "clipped": Metric(
        "Clipped PDs",
        "count",
        "lower",
        "Loans whose PD was moved into [1e-6, 1 − 1e-6] for log loss.",
        judges="calibration",
    ),
}
PARTS = {**_corp_parts("log_loss", "Log loss"), **_corp_parts("brier", "Brier")}
UPLIFT = {
    "loss_uplift": Metric(
        "Loss uplift",
        "loss",
        "lower",
        "Mean of the model's per-loan log loss minus the baseline's.",
        "accuracy.loss_uplift",
        paired=True,
        headline="league",
        source="Burakov, Benchmarking PD Models",
    ),
    "loss_uplift_goods": _uplift(
        "Loss uplift, goods", "Loss uplift over loans that did not default.", "loss_uplift_goods"
    ),
    "loss_uplift_bads": _uplift("Loss uplift, bads", "Loss uplift over loans that defaulted.", "loss_uplift_bads"),
    "loss_uplift_miscalibration": Metric(
        "Uplift from calibration",
        "loss",
        "lower",
        "The part of loss uplift that a monotone recalibration removes.",
        "accuracy.loss_uplift_miscalibration",
        judges="calibration",
        paired=True,
    ),
    "loss_uplift_discrimination": _uplift(
        "Uplift from ranking", "The rest of loss uplift.", "loss_uplift_discrimination"
    ),
    "payout": Metric(
        "Payout",
        "money",
        "higher",
        "Stakes won on loans where the model's PD was nearer the outcome.",
        paired=True,
        source="Burakov, Benchmarking PD Models",
    ),
    "payout_level_matched": Metric(
        "Payout, level-matched",
        "money",
        "higher",
        "Payout after shifting log-odds to the baseline's mean PD.",
        paired=True,
    ),
    "cross_fit_cost": Metric(
        "Cross-fitting cost",
        "loss",
        "neither",
        "Log loss of the cross-fitted recalibration minus one fitted in sample.",
    ),
}
CALIBRATION = {
    "ece": Metric(
        "ECE",
        "rate",
        "lower",
        "Bin-weighted mean of |default rate − mean PD|; tested against its noise.",
        judges="calibration",
        headline="league",
    ),
    "ece_noise": Metric("ECE noise floor", "rate", "neither", "Mean ECE of a calibrated model on the same loans."),
    "mean_pd": Metric(
        "Mean PD",
        "rate",
        "neither",
        "Weighted mean of the PDs.",
        "calibration.mean_pd",
        judges="calibration",
        headline="tracked",
    ),
    "default_rate": Metric(
        "Default rate",
        "rate",
        "neither",
        "Weighted share of loans that defaulted.",
        headline="tracked",
        source="Wilson (1927), for the interval",
    ),
    "observed_to_expected": Metric(
        "Observed / expected",
        "ratio",
        "one",
        "Default rate over mean PD; tested against 1.",
        judges="calibration",
        headline="league",
    ),
    "calibration_slope": Metric(
        "Calibration slope",
        "ratio",
        "one",
        "Slope of outcomes on the PDs' log-odds; below 1, PDs are too extreme.",
        "calibration.calibration_slope",
        judges="calibration",
        source="Cox (1958)",
    ),
    "calibration_intercept": Metric(
        "Calibration intercept",
        "number",
        "zero",
        "Shift in log-odds that matches mean PD to the default rate.",
        "calibration.calibration_intercept",
        judges="calibration",
        source="Cox (1958)",
    ),
    "rarer_obligors": Metric(
        "Obligors in the rarer class",
        "count",
        "neither",
        "Effective obligors that defaulted, or good ones if fewer.",
        source="Kish (1965)",
    ),
}
MONEY = {
    "approval_rate": Metric(
        "Approval rate", "rate", "neither", "Share of loans with a PD at or below the cut-off.", judges="calibration"
    ),
    "approved_default_rate": Metric("Default rate of approved", "rate", "lower", "Default rate of those loans."),
    "benefit": Metric("Margin earned", "money", "higher", "Margin times exposure, over approved goods."),
    "cost": Metric("Credit losses", "money", "lower", "Realised loss over approved bads."),
    "profit": Metric("Profit", "money", "higher", "Margin earned minus credit losses at the cut-off."),
    "profit_difference": Metric(
        "Profit difference", "money", "higher", "The model's profit minus the baseline's.", paired=True
    ),
    "provisions": Metric("Provisions", "money", "neither", "Sum of PD × LGD × exposure.", judges="calibration"),
    "realised_loss": Metric("Realised loss", "money", "neither", "Sum of losses on loans that defaulted."),
    "provision_shortfall": Metric(
        "Provision shortfall", "money", "zero", "Realised loss minus provisions.", judges="calibration"
    ),
}
BACKTESTS = {
    "jeffreys": _test("Jeffreys test", "BetaCDF(PD; D + ½, N − D + ½) for N loans and D defaults."),
    "binomial": _test("Binomial test", "Chance of D or more defaults among N independent loans."),
    "vasicek": _test(
        "Vasicek test", "The binomial test when one systematic factor moves all loans together.", "Vasicek (2002)"
    ),
    "normal_test": _test("Multi-period normal test", "Mean of yearly default rate minus PD, over its standard error."),
    "traffic_lights": _test(
        "Multi-year traffic lights",
        "Chance of years as bad as these, each coloured by its standardised default rate.",
        "BCBS working paper 14 (2005)",
    ),
    "hosmer_lemeshow": _test(
        "Hosmer-Lemeshow test", "Chi-square over G groups of PD, on G degrees of freedom.", "Hosmer and Lemeshow (1980)"
    ),
    "spiegelhalter": _test(
        "Spiegelhalter test", "z = Σ(y − p)(1 − 2p) / √Σ(1 − 2p)²p(1 − p), upper tail or both.", "Spiegelhalter (1986)"
    ),
    "concentration": Metric("Concentration", "number", "lower", "1 + ln(Σ share²) / ln K over the scale's K grades."),
    "ordering": _test(
        "Ordering of default rates",
        "Tests whether a grade defaults less often than the next safer one.",
        judges="order",
    ),
    "pluto_tasche": Metric(
        "Pluto-Tasche bound",
        "rate",
        "neither",
        "Upper bound on the PD of a grade pooled with all riskier ones.",
        source="Pluto and Tasche (2005)",
    ),
    "pluto_tasche_correlated": Metric(
        "Correlated Pluto-Tasche bound",
        "rate",
        "neither",
        "That bound when one factor moves all loans together, year by year.",
        source="Pluto and Tasche (2011)",
    ),
}
ON_THE_SCALE = {
    "gini_graded": Metric("Gini on the scale", "number", "higher", "Gini of the master-scale grades.", judges="order"),
    "log_loss_graded": Metric("Log loss on the scale", "loss", "lower", "Log loss of each grade's mean PD."),
    "gini_difference_graded": Metric(
        "Gini difference on the scale",
        "number",
        "higher",
        "Gini difference once both models are graded.",
        judges="order",
        paired=True,
    ),
    "loss_uplift_graded": Metric(
        "Loss uplift on the scale", "loss", "lower", "Loss uplift once both models are graded.", paired=True
    ),
    **_moves("regraded", "from the baseline's", paired=True),
    **_moves("migrated", "from an obligor's previous date", paired=False),
}
STABILITY = {
    "psi": Metric(
        "PSI",
        "number",
        "lower",
        "Σ (share − reference share)·ln(their ratio), on the reference's bins.",
        judges="order",
    ),
    "gini_fall": Metric(
        "Fall in Gini",
        "number",
        "lower",
        "A declared or earlier out-of-sample Gini, minus today's; tested against 0.",
        judges="order",
    ),
    "auc_test": _test(
        "AUC against initial value", "1 − Φ((AUC₀ − AUC) / s), with DeLong's standard error.", judges="order"
    ),
    "train_gini": Metric(
        "Gini on training loans", "number", "neither", "Gini on a sample of the training window.", judges="order"
    ),
}
PROTECTED = {
    "approval_ratio": Metric(
        "Approval ratio",
        "ratio",
        "higher",
        "A protected group's approval rate at the cut-off, over the highest group's. Overall, the lowest such ratio.",
        judges="order",
        source="Zou and Donner (2008), for the interval",
    ),
    "approval_ratio_equal": Metric(
        "Approval ratio at equal rates",
        "ratio",
        "higher",
        "The same, when every model approves the share `evaluation.money.approval_rate` of all loans.",
        judges="order",
    ),
    "group_approval_rate": Metric(
        "Approved", "rate", "neither", "Share of a protected group's loans with a PD at or below the cut-off."
    ),
    "goods_declined": Metric(
        "Good loans declined", "rate", "lower", "Share of a protected group's good loans with a PD above the cut-off."
    ),
    "goods_declined_gap": Metric(
        "Gap in good loans declined",
        "rate",
        "lower",
        "The highest such share among the groups of a protected column, minus the lowest.",
        judges="order",
        source="Newcombe (1998), for the interval",
    ),
    "lowest_group_gini": Metric(
        "Lowest Gini of a group", "number", "higher", "The lowest Gini within any protected group.", judges="order"
    ),
    "group_observed_to_expected": Metric(
        "Observed / expected, worst group",
        "ratio",
        "one",
        "That of the protected group in which it is furthest from 1.",
    ),
}
LIFETIME = {
    "lifetime_log_loss": Metric(
        "Lifetime log loss",
        "loss",
        "lower",
        "Mean of −ln of the chance given to what was seen: a default between two horizons, or none so far.",
    ),
    "lifetime_uplift": Metric(
        "Lifetime uplift", "loss", "lower", "The model's lifetime log loss minus the baseline's.", paired=True
    ),
}
PRODUCTION = {
    "reconciled": Metric(
        "Reconciled", "rate", "higher", "Unweighted share of loans on which production is within the tolerance."
    ),
}

GROUPS = {
    "Ranking": RANKING,
    "Accuracy": ACCURACY,
    "Parts of a score": PARTS,
    "Uplift and payout": UPLIFT,
    "Calibration": CALIBRATION,
    "Money": MONEY,
    "Back-tests": BACKTESTS,
    "On the master scale": ON_THE_SCALE,
    "Stability": STABILITY,
    "Lifetime": LIFETIME,
    "Protected groups": PROTECTED,
    "Production": PRODUCTION,
}
METRICS = {name: metric for group in GROUPS.values() for name, metric in group.items()}


def headlines(catalogue: Mapping[str, Metric], *, league: bool = False) -> list[str]:
    """Return the headline metrics of a catalogue or, with `league`, those that lead the report."""
    return [
        name for name, metric in catalogue.items() if metric.headline == "league" or (metric.headline and not league)
    ]


def why_no_limit(metric: str) -> str | None:
    """Return why a metric can be neither a rule nor a standard, and what to use instead."""
    if metric in ("payout", "payout_level_matched"):
        return "a model can win the payout game with wrong PDs. Use `loss_uplift` or `profit_difference`."
    if metric in ("pluto_tasche", "pluto_tasche_correlated"):
        return "it is given by grade, and not for the whole test sample. Use `jeffreys` or `binomial`."
    if metric in ("group_approval_rate", "goods_declined"):
        return "it is given by protected group. Use `approval_ratio` or `goods_declined_gap`."
    if metric == "cross_fit_cost":
        return "only the recalibrated champion has it. Remove it."
    return None
