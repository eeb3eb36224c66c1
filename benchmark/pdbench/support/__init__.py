"""Errors, redaction, progress bars and scratch files."""
