"""Findings: what a validator should read, each of a declared kind. An analysis declares its own kinds."""

from dataclasses import dataclass
from typing import Literal, Self

Severity = Literal["attention", "note"]


class Kind(str):
    """The name of a kind of finding, with what it means."""

    meaning: str

    def __new__(cls, name: str, meaning: str = "") -> Self:
        kind = super().__new__(cls, name)
        kind.meaning = meaning
        return kind


@dataclass(frozen=True)
class Finding:
    """The message is plain sentences and names no single loan."""

    kind: Kind
    message: str
    column: str | None = None
    model: str | None = None
    severity: Severity = "attention"


# Reading
ENCODING = Kind("encoding", "The text is not ASCII, so an encoding was assumed.")
SHEET_NOT_SEARCHED = Kind("sheet_not_searched", "A workbook's sheet was too large to search for the named columns.")
EXCLUSIONS = Kind("exclusions", "Many rows were left out for one reason.")
IDLE_TEST = Kind("idle_test", "An expression tests for a text that no row holds, or `where` leaves out no row.")
FILTERED_DEFAULTS = Kind("filtered_defaults", "How often the loans that `where` leaves out default, beside the rest.")
OBSERVED_UNTIL = Kind("observed_until", "The last day of recorded defaults was assumed, or leaves a doubt.")
DEFAULT_AFTER_EXIT = Kind("default_after_exit", "Some default dates follow the loan's exit, and so do not count.")
PANEL = Kind("panel", "Loan ids repeat over dates, so the id serves as the obligor.")
PANEL_OUTCOMES = Kind("panel_outcomes", "How a panel's outcomes were built, with its cures, second defaults and gaps.")
VANISHED_LOANS = Kind("vanished_loans", "Loans leave a panel for no stated reason, so some rows have no outcome.")
MISSING_OBLIGOR = Kind("missing_obligor", "Some loans name no obligor, and each counts as its own.")
UNMATCHED_SCORES = Kind("unmatched_scores", "The second file holds scores that match no loan.")
ALIKE_LEVELS = Kind("alike_levels", "Levels differ only in case or spacing, and were kept apart.")
LEAK = Kind("leak", "A column seems to give the outcome away. Until reviewed, it blocks the models that use it.")

# Splitting
SHORT_GAP = Kind("short_gap", "Fits used outcomes that were not known when the test window opened.")
NOT_OUT_OF_TIME = Kind("not_out_of_time", "The test loans are no later than the training loans.")
SHARED_OBLIGORS = Kind("shared_obligors", "Obligors or loans are on both sides of the split.")
DEVELOPMENT_LOANS = Kind("development_loans", "Loans that a model was developed on were kept out of the judging.")

# Training
CLASS_WEIGHT = Kind("class_weight", "A model was trained with weighted defaults, so its raw PDs are biased.")
UNSEEN_LEVELS = Kind("unseen_levels", "A model scored levels that were rare or absent in training.")
WRONG_SIGNS = Kind("wrong_signs", "A scorecard keeps wrong signs, or loses more than the margin by dropping them.")
UNUSED_BIN = Kind("unused_bin", "A table of points lists levels that no loan has, and leaves others to `(other)`.")
LOOKS_LIKE_REPLICA = Kind("looks_like_replica", "A frozen model gives a scored one's very PDs, except for some loans.")
NOT_SAVED = Kind("not_saved", "A model could not be saved, so it can be neither scored nor monitored.")
HAZARD_REACH = Kind("hazard_reach", "A hazard model was trained on less than the longest horizon, or on no exits.")
CROSS_FITTED = Kind("cross_fitted", "For want of a calibration window, the champion was recalibrated on test loans.")
FLAT_MAP = Kind("flat_map", "A calibration map gives nearly every loan the same PD.")
REORDERED = Kind("reordered", "Maps by segment changed the order of loans, and so the Gini.")

# Judging
POOLED_LEVELS = Kind("pooled_levels", "A segment column's rare or surplus levels are shown together.")
SHIFT = Kind("shift", "The PDs are off in level somewhere, and one intercept would repair them.")
BEND = Kind("bend", "The PDs are off in slope or curvature somewhere, which no intercept repairs.")
OPPOSITE_ERRORS = Kind("opposite_errors", "Risk is understated in one segment and overstated in another.")
BACKTEST = Kind("backtest", "The champion fails the binomial back-test, after correcting for the number of grades.")
UNSTABLE = Kind("unstable", "The PSI of scores or features is past its limit.")

# Monitoring
SEEN_LOANS = Kind("seen_loans", "Some loans are, or may be, those that the study fitted or tested on.")
UNLIKE_DEVELOPMENT = Kind("unlike_development", "An earlier run's model meets other units, or another horizon.")
ACCEPTED_SHIFT = Kind("accepted_shift", "A column's change of units or emptying was accepted as real.")
REFIT = Kind("refit", "Which models `--refit` saved with a new level, and why not the others.")

KINDS = [each for each in list(globals().values()) if isinstance(each, Kind)]
