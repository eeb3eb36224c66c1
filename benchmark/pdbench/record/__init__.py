"""The run folder: its typed manifest, its results, and how earlier formats are read."""
