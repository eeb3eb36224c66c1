"""The validator's reviews: drafting one, and the history of many."""
