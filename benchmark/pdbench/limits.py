"""Sizes well above real use. Past them, input is refused at once instead of running for hours."""

CONFIG_BYTES = 1_000_000
CONFIG_NODES = 100_000  # with every alias expanded
CONFIG_DEPTH = 20
MODELS = 50
FOLDS = 120
FEATURES = 5_000
SEGMENT_COLUMNS = 20
SEGMENT_LEVELS = 500
CATEGORY_LEVELS = 10_000
GRADES = 100
TRIALS = 1_000
RESAMPLES = 10_000
