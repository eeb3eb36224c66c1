"""Sizes well above real use. Past them, input is refused at once instead of running for hours."""

CONFIG_BYTES = 1_000_000
CONFIG_NODES = 100_000  # with every alias expanded
CONFIG_DEPTH = 20
REVIEW_LINE = 300  # characters of a name or a purpose
REVIEW_TEXT = 30_000  # characters of one text; a cell of Excel holds 32,767
REVIEW_FINDINGS = 1_000
SIGNATORIES = 10
MODELS = 50
FOLDS = 120
FEATURES = 5_000
SEGMENT_COLUMNS = 20
SEGMENT_LEVELS = 500
CATEGORY_LEVELS = 10_000
GRADES = 100
HORIZONS = 60
HORIZON_MONTHS = 600
SERIES = 20  # of the economy
SCENARIOS = 20
TRIALS = 1_000
RESAMPLES = 10_000
GROUPED_LOANS = 10_000_000  # that the rows of a file with `count` stand for
GROUPED_VALUES = 200_000_000  # those loans times the columns read
COLUMNS = 50_000  # of a text file, read or not
LINE_BYTES = 2**22
# A packed file may unpack to the larger of these.
UNPACKED_BYTES = 64_000_000
UNPACKED_RATIO = 200
# Beyond two for each filled row. A spreadsheet may save all its 1,048,576 rows.
EMPTY_ROWS = 1_100_000
EMPTY_CELLS = 30_000_000
# From A1 to its last row and column, a sheet may span the larger of these.
SHEET_CELLS = 2_000_000
SHEET_CELLS_PER_VALUE = 20
