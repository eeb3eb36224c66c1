"""Shown within the cohorts' section, even in a monitor run without dates, where their own analysis does not run."""

from pdbench.reporting.sections.cohorts import SECTIONS

__all__ = ["SECTIONS"]
