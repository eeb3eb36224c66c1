"""The functions that an expression may call. Each reads only its arguments, and gives the same result on every run."""


def _named(names: str) -> frozenset[str]:
    return frozenset(names.split())


DIVISIONS = _named("/ // % mod")
PARTIAL = _named("ln log log10 log2 sqrt")
"""Undefined for some numbers."""
INTERVALS = _named("to_days to_weeks to_months to_quarters to_years")
OF_NUMBERS = (
    DIVISIONS
    | PARTIAL
    | INTERVALS
    | _named("+ - * ** ^ abs sign round round_even floor ceil ceiling trunc exp pow power cbrt tanh atan pi make_date")
)
OF_DATES = _named(
    "year quarter month week day dayofmonth dayofweek dayofyear isodow last_day monthname dayname strftime age "
    "date_part datepart date_trunc datetrunc date_diff datediff date_sub datesub"
)
PADDING = _named("lpad rpad")
REPLACING = _named("replace regexp_replace")
SEARCHING = _named(
    "length len contains starts_with ends_with prefix suffix position strpos instr regexp_matches regexp_full_match "
    "~~ !~~ ~~* !~~* like_escape not_like_escape ilike_escape not_ilike_escape ^@ strptime try_strptime"
)
EDITING = _named(
    "|| concat concat_ws lower upper lcase ucase trim ltrim rtrim left right substr substring split_part "
    "strip_accents translate reverse regexp_extract md5"
)
OF_TEXT = PADDING | REPLACING | SEARCHING | EDITING
MAKING_TEXT = PADDING | REPLACING | EDITING | {"strftime"}
CHOOSING = _named("if ifnull nullif least greatest")
FUNCTIONS = OF_NUMBERS | OF_DATES | OF_TEXT | CHOOSING
REPEATING = PARTIAL | {"nullif"}
"""DuckDB writes out their first argument twice, as it does a divisor."""

OPERATORS = _named("OPERATOR_NOT OPERATOR_IS_NULL OPERATOR_IS_NOT_NULL OPERATOR_COALESCE COMPARE_IN COMPARE_NOT_IN")
EQUALITIES = _named(
    "COMPARE_EQUAL COMPARE_NOTEQUAL COMPARE_IN COMPARE_NOT_IN COMPARE_DISTINCT_FROM COMPARE_NOT_DISTINCT_FROM"
)
CLOCKS = _named("current_date current_time current_timestamp localtime localtimestamp")

NUMBER_TYPES = _named(
    "tinyint smallint int integer bigint hugeint int2 int4 int8 float float4 float8 real double decimal numeric"
)
TEXT_TYPES = _named("varchar text string char bpchar")
DATE_TYPES = _named("date timestamp datetime")
TYPES = NUMBER_TYPES | TEXT_TYPES | DATE_TYPES | _named("boolean bool interval")
