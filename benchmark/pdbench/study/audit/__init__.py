"""Check a run folder against a rerun, or against another run folder."""

from pdbench.study.audit.difference import Difference, diff
from pdbench.study.audit.verification import Verification, verify

__all__ = ["Difference", "Verification", "diff", "verify"]
