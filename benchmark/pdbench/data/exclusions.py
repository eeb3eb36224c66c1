"""The count of rows left out."""

import numpy as np

from pdbench.schema.findings import EXCLUSIONS, Finding
from pdbench.schema.loans import Flags
from pdbench.support.errors import Advice, InputError, Setting

NO_DATE = "missing date"
ALREADY_BAD = "defaulted before its own date"
IMMATURE = "immature cohort"
NO_OUTCOME = "missing outcome"
EXCLUDED_LABEL = "excluded outcome label"
NO_WEIGHT = "zero weight"
NOTABLE_SHARE = 0.01  # of rows, left out for a reason that may bias the rest


def no_score_from(model: str) -> str:
    return f"no score from {model}"


class Tally:
    """The rows still kept, and how many were left out, each under the first reason that applies to it."""

    def __init__(self, rows: int) -> None:
        self.kept = np.ones(rows, bool)
        self.exclusions: dict[str, int] = {}
        self._rows: dict[str, Flags] = {}

    def exclude(self, reason: str, rows: Flags) -> None:
        if count := int(np.count_nonzero(rows & self.kept)):
            self.exclusions[reason] = count
            self._rows[reason] = rows & self.kept
            self.kept &= ~rows
        if not self.kept.any():
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in self.exclusions.items())
            too_young = Advice("Check {} and {}.", Setting("observed_until"), Setting("horizon_months"))
            fix = too_young if reason == IMMATURE else "Check the data."
            raise InputError(f"no loan is left to judge, since every row is excluded ({reasons}). " + fix, ("data",))

    def left_out_for(self, *reasons: str) -> Flags:
        rows = np.zeros_like(self.kept)
        for reason in self._rows.keys() & reasons:
            rows |= self._rows[reason]
        return rows

    def findings(self) -> list[Finding]:
        rows = len(self.kept)
        findings = []
        for reason, count in self.exclusions.items():
            if reason not in (IMMATURE, ALREADY_BAD, NO_WEIGHT) and count > NOTABLE_SHARE * rows:
                message = f"{count:,} of {rows:,} rows are left out ({reason}), which may bias the results."
                if reason in (NO_OUTCOME, EXCLUDED_LABEL):
                    message += " If they are still running, set `observed_until`, which leaves out their cohorts whole."
                findings.append(Finding(EXCLUSIONS, message))
        return findings
