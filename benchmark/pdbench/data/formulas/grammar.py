"""What an expression may say, judged by DuckDB's own parse tree. Whatever is not known to be harmless is refused."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from pdbench.config.section import suggest
from pdbench.data.formulas import engine, vocabulary
from pdbench.data.formulas.engine import Node
from pdbench.data.formulas.tree import cast_of, children, column_of, constant_of, function_of
from pdbench.support.errors import InputError

MOST_CHARACTERS = 30_000
MOST_NESTING = 80  # of brackets and CASEs
MOST_DEPTH = 75  # of the tree, in which each term of a sum is a level
MOST_TERMS = 20_000  # with every repeated argument written out
MOST_OPERAND_WORDS = 50  # between CASE and WHEN, which the parser copies for each WHEN
LONGEST_NUMBER = 40  # characters, as text
CLASSES = {"COLUMN_REF", "CONSTANT", "FUNCTION", "CASE", "CAST", "COMPARISON", "CONJUNCTION", "BETWEEN", "OPERATOR"}
ONE_ROW = "An expression reads one row only, since other rows may lie in the future."
REFUSED = {
    "SUBQUERY": f"holds a subquery. {ONE_ROW}",
    "WINDOW": f"holds a window function. {ONE_ROW}",
    "STAR": "holds a *. Name each column.",
}
TOO_INVOLVED = "is nested too deeply. Split it into several columns under `derive`."


@lru_cache(maxsize=1024)
def checked_tree(expression: str) -> Node:
    """Return the tree of one harmless expression. It is shared, so copy it before changing it."""
    if len(expression) > MOST_CHARACTERS or "\0" in expression:
        raise InputError(f"expected an expression of at most {MOST_CHARACTERS:,} printable characters.")
    _check_nesting(engine.words_of(expression))
    try:
        tree = _only_expression(expression)
    except RecursionError:
        raise InputError(TOO_INVOLVED) from None
    _checked_terms(tree, depth=1)
    return tree


def _check_nesting(words: list[str]) -> None:
    """Refuse what would exhaust the parser itself."""
    depth = 0
    operand: int | None = None
    for word in words:
        depth += (word in ("(", "[", "{", "case")) - (word in (")", "]", "}", "end"))
        if depth > MOST_NESTING or (operand is not None and (word == "case" or operand > MOST_OPERAND_WORDS)):
            raise InputError(TOO_INVOLVED)
        if word in ("case", "when"):
            operand = 0 if word == "case" else None
        elif operand is not None:
            operand += 1
        if word in ("select", "pivot", "unpivot"):
            raise InputError(REFUSED["SUBQUERY"])


def _only_expression(expression: str) -> Node:
    parsed = engine.parse(f"SELECT {expression}")
    if parsed["error"]:
        problem = f"is not one SQL expression: {parsed['error_message'].splitlines()[0]:.200}."
        raise InputError(f"{problem} Put text in 'single quotes', and an unusual column name in \"double quotes\".")
    [bare] = engine.parse("SELECT 1")["statements"]
    first, *others = parsed["statements"]
    selected = first["node"].get("select_list", [])
    alone = first["node"] | {"select_list": []} == bare["node"] | {"select_list": []}
    if others or not alone or len(selected) != 1 or selected[0]["alias"]:
        fix = 'Leave out any AS, FROM or comma, and put a column name with a space in "double quotes".'
        raise InputError(f"expected one expression, such as amount / income, but found {expression!r:.80}. {fix}")
    return dict(selected[0])


def _checked_terms(node: Node, depth: int) -> float:
    """Return the size of the node once DuckDB has expanded it."""
    _check_node(node)
    if depth > MOST_DEPTH:
        raise InputError(TOO_INVOLVED)
    terms = 1 + _with_repeats(node, [_checked_terms(child, depth + 1) for child in children(node)])
    if terms > MOST_TERMS:
        raise InputError(TOO_INVOLVED)
    return terms


def _with_repeats(node: Node, by_argument: Sequence[float]) -> float:
    """Add up a cost, counting twice each argument that DuckDB writes out twice."""
    if function_of(node) in vocabulary.DIVISIONS:
        return sum(by_argument) + sum(by_argument[1:])
    if function_of(node) in vocabulary.REPEATING or node["class"] == "BETWEEN":
        return sum(by_argument) + sum(by_argument[:1])
    return sum(by_argument)


def _check_node(node: Node) -> None:
    kind = node["class"]
    if kind not in CLASSES or (kind == "OPERATOR" and node["type"] not in vocabulary.OPERATORS):
        what = node["type"].removeprefix("OPERATOR_").replace("_", " ").lower()
        raise InputError(REFUSED.get(kind, f"uses SQL that is not allowed here ({what}). Write it another way."))
    if column_of(node).lower() in vocabulary.CLOCKS:
        raise InputError(f"{column_of(node)} differs from run to run. Use a column, or write date '2024-12-31'.")
    if kind == "CAST" and cast_of(node) not in vocabulary.TYPES:
        raise InputError(f"casts to {cast_of(node)}. Cast to integer, double, varchar, date or boolean.")
    if kind == "FUNCTION":
        _check_call(node)


def _check_call(node: Node) -> None:
    name = function_of(node)
    if name not in vocabulary.FUNCTIONS:
        raise InputError(_why_not(name))
    qualified = node.get("catalog") or node.get("schema", "") not in ("", "main")
    if qualified or node.get("distinct") or node.get("filter") or node["order_bys"]["orders"]:
        raise InputError(f"expected a plain call, as in {name}(column).")
    arguments = children(node)
    if name == "age" and len(arguments) != 2:
        raise InputError("age() of one date differs from run to run. Give it two.")
    sized_by = arguments[1:2] if name in vocabulary.PADDING else arguments[1:] if name in vocabulary.REPLACING else []
    if any(each["alias"] for each in arguments) or None in map(constant_of, sized_by):
        raise InputError(f"expected plain arguments to {name}(), with any length or pattern written out.")


def _why_not(name: str) -> str:
    with engine.connect() as connection:
        query = "SELECT function_type FROM duckdb_functions() WHERE function_name = ?"
        kinds = {kind for (kind,) in connection.execute(query, [name.replace("count_star", "count")]).fetchall()}
    if "aggregate" in kinds:
        return f"{name}() is an aggregate function. {ONE_ROW} Across columns, use +, least() or greatest()."
    if kinds:
        return f"{name}() is not allowed. An expression may use only plain functions of numbers, dates and text."
    return (
        f"no function is called '{name:.80}'. {suggest(name, sorted(filter(str.isidentifier, vocabulary.FUNCTIONS)))}"
    )


def text_made(node: Node, columns: Mapping[str, int]) -> float:
    """Return a bound on all the characters made for one row, given those of each column's longest value."""
    makes_text = function_of(node) in vocabulary.MAKING_TEXT or cast_of(node) in vocabulary.TEXT_TYPES
    own = _longest_text(node, columns) if makes_text else 0
    return own + _with_repeats(node, [text_made(child, columns) for child in children(node)])


def _longest_text(node: Node, columns: Mapping[str, int]) -> float:
    if node["class"] == "COLUMN_REF":
        return columns[column_of(node)]
    if isinstance(constant := constant_of(node), str):
        return len(constant)
    arguments = children(node)
    lengths = [_longest_text(each, columns) for each in arguments]
    longest = max([LONGEST_NUMBER, *lengths])
    name = function_of(node)
    if name in vocabulary.PADDING and len(arguments) > 1:
        width = constant_of(arguments[1])
        return max(longest, width) if isinstance(width, float) else math.inf
    if name in vocabulary.REPLACING and len(arguments) > 2:
        text, old, new = lengths[:3]
        growth = new / max(old, 1) if name == "replace" else new + 1
        return max(longest, text * growth + new)
    if name == "concat_ws":
        return sum(lengths) + len(lengths) * sum(lengths[:1])
    if name == "strftime":
        return 15 * longest  # %c is a whole timestamp
    return sum(lengths) if name in ("||", "concat") else longest
