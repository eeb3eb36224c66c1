"""A small model type, which a test adds to a copy of the package."""
