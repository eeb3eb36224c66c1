"""Write a drafted study as commented YAML."""

import math
import textwrap
from typing import Any

import yaml

COMMENTS = {
    "random": "Not out of time, for want of a date with enough defaults on both sides. Prefer test_from.",
    "gap_months": "The history is too short for the default gap of horizon_months, and the report will say so.",
    "target": "Check that loans too young to have defaulted are not counted as good.",
    "default_date": "A loan is bad if this is within horizon_months of its date.",
    "default_when": "A row is bad if its obligor meets this within horizon_months. Rows that meet it are not judged.",
    "exit_when": "A loan that meets this before it defaults is good.",
    "exit_date": "A loan that is repaid on this date before it defaults is good.",
    "count": "Each row stands for this many independent loans. For money, add exposure and amounts_per.",
    "date": "Add observed_until, the last day of recorded defaults, and horizon_months if it is not 12.",
    "horizon_months": "Taken from the outcome's name.",
    "obligor": "Rows that share it stay on one side of a random split, and do not count as independent.",
    "protected": "Each model is measured on their groups. None of them may be a feature.",
    "weight": "Taken to be inverse sampling probabilities.",
    "special_values": "Taken to be codes, not amounts.",
    "features": "Each must have been known on the loan's date. List numeric codes under categorical too.",
    "champion": "The model in use today. If its PDs are a column: {name: production, type: scored, column: NAME}",
}


def render(study: dict[str, Any], left_out: dict[str, str], notes: list[str]) -> str:
    """`left_out` gives the reason why each column that has no role has none."""
    lines = ["# Drafted by `pdbench init`. Review each column's role before you sign a result."]
    lines += [line for note in notes for line in _comment(note, "")]
    for section, content in study.items():
        if section == "data":
            lines += ["data:", *(line for key, value in content.items() for line in _entry(key, value, "  "))]
            lines += ["  # Left out of the features:"] if left_out else []
            for name, reason in left_out.items():
                lines += _comment(f"{name}: {reason}", "  ", "  ")
        elif section == "challengers":
            lines += ["challengers:", *(f"  - {_flow(model)}" for model in content)] if content else []
        else:
            lines += _entry(section, content, "")
    return "\n".join(lines) + "\n"


def _entry(key: str, value: Any, indent: str) -> list[str]:
    notes = [COMMENTS[each] for each in (key, *(value if key == "split" else ())) if each in COMMENTS]
    return [*(line for note in notes for line in _comment(note, indent)), *_lines(key, value, indent)]


def _lines(key: str, value: Any, indent: str) -> list[str]:
    first, *rest = _flow(value).splitlines()
    if rest and isinstance(value, dict):
        return [
            f"{indent}{key}:",
            *(line for name in value for line in _lines(_flow(name), value[name], f"{indent}  ")),
        ]
    return [f"{indent}{key}: {first}", *(f"{indent}  {line.strip()}" for line in rest)]


def _flow(value: Any) -> str:
    """Return the value as inline YAML."""
    width = 90 if isinstance(value, list | dict) else math.inf
    style: dict[str, Any] = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True}
    as_only_item = yaml.dump([value], Dumper=_Dumper, width=width, **style)  # where a name is quoted as a list needs
    return as_only_item.strip().removeprefix("[").removesuffix("]")


class _Dumper(yaml.SafeDumper):
    """Escapes a line break in a name, which would otherwise be written out."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"'),
)


def _comment(text: str, indent: str, inner: str = "") -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(
        printable, 118, initial_indent=f"{indent}# {inner}", subsequent_indent=f"{indent}# {inner * 2}"
    )
