"""A scorecard made elsewhere, replicated from its table of points."""
