"""Read a bank's files as they come, and account for every row."""

from pdbench.data.book import Known, read_book
from pdbench.data.inputs import Inputs, read_inputs

__all__ = ["Inputs", "Known", "read_book", "read_inputs"]
