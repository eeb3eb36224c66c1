"""The count of rows left out."""

import numpy as np

from pdbench.schema.findings import EXCLUSIONS, Finding
from pdbench.schema.loans import Flags
from pdbench.support.errors import Advice, InputError, Setting

FAILS_WHERE = "does not meet `where`"
NO_DATE = "missing date"
ALREADY_BAD = "defaulted before its own date"
NO_OWNER = "missing loan id and obligor"
IN_DEFAULT = "already in default"
REPAID = "already repaid or closed"
VANISHED = "vanished before its horizon ended"
LATE_ENTRY = "first seen a month or more after its date"
IMMATURE = "immature cohort"
NO_OUTCOME = "missing outcome"
EXCLUDED_LABEL = "excluded outcome label"
NO_WEIGHT = "zero weight"
NOTABLE_SHARE = 0.01  # of rows, left out for a reason that may bias the rest
# Vanished loans have a finding of their own.
NEED_NO_FINDING = (FAILS_WHERE, IMMATURE, ALREADY_BAD, IN_DEFAULT, REPAID, NO_WEIGHT, VANISHED, LATE_ENTRY)


def no_score_from(model: str) -> str:
    return f"no score from {model}"


class Tally:
    """The rows still kept, and how many were left out, each under the first reason that applies to it."""

    def __init__(self, rows: int) -> None:
        self.kept = np.ones(rows, bool)
        self.exclusions: dict[str, int] = {}
        self._rows: dict[str, Flags] = {}
        self._met: dict[str, Flags] = {}

    def exclude(self, reason: str, rows: Flags, by_label: dict[str, Flags] | None = None) -> None:
        """Leave these rows out. Those of each label in `by_label` are listed on a line of their own."""
        self._met[reason] = rows
        if count := int(np.count_nonzero(rows & self.kept)):
            lines = {
                f"{reason}: {label}": int(np.count_nonzero(its & self.kept)) for label, its in (by_label or {}).items()
            }
            lines[reason] = count - sum(lines.values())
            self.exclusions |= {line: number for line, number in lines.items() if number}
            self._rows[reason] = rows & self.kept
            self.kept &= ~rows
        if not self.kept.any():
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in self.exclusions.items())
            too_young = Advice("Check {} and {}.", Setting("observed_until"), Setting("horizon_months"))
            fix = too_young if reason == IMMATURE else "Check the data."
            raise InputError(f"no loan is left to judge, since every row is excluded ({reasons}). " + fix, ("data",))

    def left_out_for(self, *reasons: str) -> Flags:
        """Return the rows that are counted under one of these reasons."""
        return self._any_of(self._rows, reasons)

    def met(self, *reasons: str) -> Flags:
        """Return the rows to which one of these reasons applies, even if another came first."""
        return self._any_of(self._met, reasons)

    def _any_of(self, by_reason: dict[str, Flags], reasons: tuple[str, ...]) -> Flags:
        rows = np.zeros_like(self.kept)
        for reason in by_reason.keys() & reasons:
            rows |= by_reason[reason]
        return rows

    def findings(self) -> list[Finding]:
        rows = len(self.kept)
        findings = []
        for reason, left_out in self._rows.items():
            count = np.count_nonzero(left_out)
            if reason not in NEED_NO_FINDING and count > NOTABLE_SHARE * rows:
                message = f"{count:,} of {rows:,} rows are left out ({reason}), which may bias the results."
                if reason in (NO_OUTCOME, EXCLUDED_LABEL):
                    message += " If they are still running, set `observed_until`, which leaves out their cohorts whole."
                findings.append(Finding(EXCLUSIONS, message))
        return findings
