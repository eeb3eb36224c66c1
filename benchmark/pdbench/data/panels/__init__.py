"""Panels: books in which a row is a loan on a date."""
