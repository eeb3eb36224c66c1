"""Reading DuckDB's parse tree, whose layout differs between its releases."""

from collections.abc import Iterator
from typing import Any

from pdbench.data.formulas.engine import Node


def children(node: Node) -> list[Node]:
    """Return the expressions directly below, in the order in which they are written."""
    return list(_expressions_in([part for name, part in node.items() if name != "type_expr"]))


def _expressions_in(part: Any) -> Iterator[Node]:
    if isinstance(part, dict) and "class" in part:
        yield part
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _expressions_in(each)


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def function_of(node: Node) -> str:
    return str(node.get("function_name", "")).lower()


def column_of(node: Node) -> str:
    """There are no tables to name, so a dot is part of the column's name."""
    return ".".join(node.get("column_names", ()))


def cast_of(node: Node) -> str:
    """Return the type that the node casts to, or nothing if it is no cast."""
    if node["class"] != "CAST":
        return ""
    return str(node["type_expr"]["type_name"] if "type_expr" in node else node["cast_type"]["id"]).lower()


def constant_of(node: Node) -> str | float | None:
    """Return a text or a number that is written out, and None for anything else."""
    if node["class"] != "CONSTANT":
        return None
    if literal := node.get("literal"):
        if literal["kind"] in ("INTEGER", "NUMERIC"):
            return float(literal["text"].replace("_", ""))
        return literal.get("text", "") if literal["kind"] == "STRING" else None
    value = node["value"].get("value")
    if isinstance(value, dict):  # too long for 64 bits
        return float(value["upper"] * 2**64 + value["lower"])
    if node["value"]["type"]["id"] == "DECIMAL":
        return float(value / 10 ** node["value"]["type"]["type_info"]["scale"])
    return float(value) if isinstance(value, int | float) else value
