"""Frozen models made elsewhere that score raw columns: what they share, and a module for each format."""
