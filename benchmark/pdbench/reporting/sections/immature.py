"""Shown within the cohorts' section, even in a run with no mature loan, where their own analysis does not run."""

from pdbench.reporting.sections.cohorts import SECTIONS

__all__ = ["SECTIONS"]
