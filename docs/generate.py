"""Write the reference pages and the JSON Schema from the code. Usage: python docs/generate.py"""

import json
import re
from pathlib import Path

from pdbench.config import Config
from pdbench.schema.catalogue import GROUPS

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by docs/generate.py from the code. -->"
BETTER = {"zero": "near 0", "one": "near 1", "neither": ""}
CONFIG_INTRODUCTION = """\
# Config reference

A study is one YAML file. Paths are relative to it, an unknown key is an error, and there are no includes or
templates. A list of one may be written without brackets. For completion and checking in an editor, start the file
with this line, pointing at your copy of [config.schema.json](config.schema.json):

```yaml
# yaml-language-server: $schema=docs/config.schema.json
```
"""
METRICS_INTRODUCTION = """\
# Metrics and tests

Every name in the `metric` column of `metrics.parquet`. Any of them can be limited in `decision.rules`.
[Methods](methods.md) explains their intervals, and [back-tests](backtests.md) the tests by grade.
"""


def schema():
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Config.model_json_schema()


def config_page():
    sections, titles, tables = schema()["$defs"], {}, {}

    def link(name, path):
        section = sections[name]
        kind = section["properties"].get("type", {}).get("const")
        if name not in titles:
            titles[name] = f"type: {kind}" if kind else path
            write(titles[name], section, kind or path)
        anchor = re.sub(r"[^\w-]", "", titles[name].replace(" ", "-"))
        return f"[{kind or 'section'}](#{anchor})"

    def describe(field, path):
        if "$ref" in field:
            return link(field["$ref"].rsplit("/")[-1], path)
        if options := field.get("anyOf") or field.get("oneOf"):
            names = list(dict.fromkeys(describe(each, path) for each in options if each.get("type") != "null"))
            return " or ".join([name for name in names if name.startswith("list of")] or names)
        if choices := field.get("enum") or ("const" in field and [field["const"]]):
            return ", ".join(f"`{choice}`" for choice in choices)
        if field.get("type") == "array":
            return f"list of {describe(field.get('items', {}), path)}"
        if field.get("type") == "object":
            values = field.get("additionalProperties")
            return f"mapping to {describe(values, path)}" if isinstance(values, dict) else "mapping"
        return field.get("format") or {"string": "text", None: "anything"}.get(field.get("type"), field.get("type"))

    def write(title, section, path):
        lines = tables[title] = [f"## {title}\n", f"{one_line(section)}\n"]
        lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
        for key, field in section["properties"].items():
            default = field.get("default")
            shown = "" if default in (None, [], "") or isinstance(default, dict) else f"`{json.dumps(default)}`"
            shown = "required" if key in section.get("required", ()) else shown.replace('"', "")
            lines.append(f"| `{key}` | {describe(field, f'{path}.{key}'.lstrip('.'))} | {shown} | {one_line(field)} |")

    write("Top level", schema(), "")
    return "\n".join([NOTICE, CONFIG_INTRODUCTION, *("\n".join([*lines, ""]) for lines in tables.values())])


def metrics_page():
    lines = [NOTICE, METRICS_INTRODUCTION]
    for group, metrics in GROUPS.items():
        lines += [f"## {group}\n", "| Name | Label | Better | Definition |", "|---|---|---|---|"]
        for name, metric in metrics.items():
            definition = metric.definition.replace("|", "\\|")
            lines.append(f"| `{name}` | {metric.label} | {BETTER.get(metric.better, metric.better)} | {definition} |")
        lines.append("")
    return "\n".join(lines)


def one_line(described):
    return " ".join(described.get("description", "").split()).replace("|", "\\|")


def pages():
    return {
        "config.md": config_page(),
        "metrics.md": metrics_page(),
        "config.schema.json": json.dumps(schema(), indent=1, ensure_ascii=False) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8", newline="\n")
