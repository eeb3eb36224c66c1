"""Write the reference pages and the JSON Schema from the code. Usage: python docs/generate.py

Each page keeps what is written above its `MARK`.
"""

import inspect
import json
import re
import runpy
from collections import defaultdict
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import pdbench
from pdbench.analyses import ANALYSES, analysis
from pdbench.analyses.slicing.segments import MOST_MEASURED
from pdbench.cli import app
from pdbench.config import Config, limits
from pdbench.data.amounts import HEAVIEST, LARGEST_AMOUNT
from pdbench.record.manifest import Entry, Manifest
from pdbench.reporting.plots import Plots
from pdbench.schema.catalogue import GROUPS
from pdbench.schema.findings import KINDS
from pdbench.schema.tables import CURVES, FITNESS, METRICS
from pdbench.study.monitoring.refitting import REFITS
from pdbench.training.tables import fit_tables

DOCS = Path(__file__).parent
MARK = "<!-- docs/generate.py writes the rest of this page from the code. -->"
BETTER = {"zero": "near 0", "one": "near 1", "neither": ""}
METHODS = {
    "Results": ["league", "overall"],
    "Bins": ["table", "transform"],
    "WoeLogistic": ["fit", "predict_proba", "explain", "woe", "unseen", "save", "load"],
    "BoostedTrees": ["explain"],
    "Calibrator": ["fit"],
    "SavedModel": ["predict", "score", "load"],
}


def anchor(heading):
    """Return the fragment that GitHub gives a heading."""
    return re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))


def one_line(text):
    return " ".join(text.split()).replace("|", "\\|")


def table(headings, rows):
    lines = ["| " + " | ".join(one_line(cell) for cell in row) + " |" for row in [headings, *rows]]
    lines.insert(1, "|---" * len(headings) + "|")
    return "\n".join(lines)


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def analyses():
    return [analysis(name) for name in ANALYSES]


def analysis_links(found):
    return ", ".join(f"[{each.name}](analyses.md#{each.name})" for each in found)


def schema():
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Config.model_json_schema()


def config_page():
    sections = schema()["$defs"]
    titles = {}
    tables = {}

    def link(name, path):
        section = sections[name]
        kind = section["properties"].get("type", {}).get("const")
        if name not in titles:
            titles[name] = f"type: {kind}" if kind else path
            write(titles[name], section, kind or path)
        return f"[{kind or 'section'}](#{anchor(titles[name])})"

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
        tables[title] = ""  # holds the section's place ahead of those within it
        rows = []
        for key, field in section["properties"].items():
            default = field.get("default")
            shown = "" if default in (None, [], "") or isinstance(default, dict) else f"`{json.dumps(default)}`"
            shown = "required" if key in section.get("required", ()) else shown.replace('"', "")
            rows.append([f"`{key}`", describe(field, f"{path}.{key}".lstrip(".")), shown, field.get("description", "")])
        keys = table(["Key", "Value", "Default", "Meaning"], rows)
        tables[title] = f"## {title}\n\n{one_line(section.get('description', ''))}\n\n{keys}"

    write("Top level", schema(), "")
    yield from tables.values()


def commands_page():
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each.metavar or each.name.upper() for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        required = [_usage(each) for each in options if each.required]
        yield f"## pdbench {name}"
        yield f"`{' '.join(['pdbench', name, *arguments, *required])}`"
        yield one_line(command.help)
        if options:
            yield table(["Option", "Meaning"], [[f"`{_usage(each)}`", each.help] for each in options])


def _usage(option):
    return option.opts[0] if option.is_flag else f"{option.opts[0]} {option.metavar or option.name.upper()}"


def python_page():
    for module in (pdbench, pdbench.metrics, pdbench.models):
        yield f"## {module.__name__}"
        members = {name: getattr(module, name) for name in module.__all__}
        for name, member in sorted(members.items(), key=lambda item: inspect.isclass(item[1])):
            if not inspect.ismodule(member):
                yield from _documented(name, member)
            for method in METHODS.get(name, ()):
                yield from _documented(f"{name}.{method}", getattr(member, method))
    yield "## results.plot"
    yield inspect.getdoc(Plots)
    for name, method in vars(Plots).items():
        if not name.startswith("_"):
            yield from _documented(f"plot.{name}", method)


def _documented(name, member):
    """Yield the heading, the call without its annotations, and the docstring."""
    yield f"### {name}"
    if inspect.isfunction(member) or inspect.ismethod(member) or hasattr(member, "fit"):
        parameters = inspect.signature(member).parameters.values()
        bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
        yield f"`{name}{inspect.Signature(bare)}`"
    text = inspect.getdoc(member) or ""
    if text and not text.startswith(f"{name}("):  # dataclasses make up such a docstring for want of one
        for paragraph in text.split("\n\n"):
            yield f"```text\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph
    if hasattr(member, "_fields"):
        yield f"Fields: {listed(member._fields)}."


def metrics_page():
    for group, metrics in GROUPS.items():
        rows = []
        for name, metric in metrics.items():
            recorded_by = analysis_links(each for each in analyses() if name in each.metrics)
            origin = _function_link(metric.function) if metric.function else recorded_by
            better = BETTER.get(metric.better, metric.better)
            rows.append([f"`{name}`", metric.label, better, metric.definition, origin, metric.source])
        yield f"## {group}"
        yield table(["Name", "Label", "Better", "Definition", "Function or analysis", "Source"], rows)


def _function_link(function):
    module = function.rpartition(".")[0]
    return f"[`{function}`](../../benchmark/pdbench/metrics/{module.replace('.', '/')}.py)"


def analyses_page():
    for each in analyses():
        needs = [need.value for need in each.needs]
        if key := ANALYSES[each.name]:
            needs.append(f"`{key}` in the config")
        facts = {
            "Needs": "; ".join(needs),
            "Metrics": listed(each.metrics),
            "Tables": ", ".join(f"[`{own.name}`](run-folder.md#{own.name})" for own in each.tables),
            "Findings": listed(each.findings),
        }
        yield f"## {each.name}"
        yield each.question
        yield "\n".join(f"- {title}: {fact}" for title, fact in facts.items() if fact)


def run_folder_page():
    yield "## The manifest"
    yield table(["Field", "Holds"], _manifest_fields(Manifest))
    yield "## Tables"
    schemas = [METRICS, CURVES, FITNESS, *(own for each in analyses() for own in each.tables), *fit_tables(), REFITS]
    for name, declared in {each.name: each for each in schemas}.items():
        yield f"### {name}"
        yield declared.description + " It is in `private/`." * declared.private
        columns = [[f"`{key}`", column.type, column.meaning] for key, column in declared.columns.items()]
        yield table(["Column", "Type", "Holds"], columns)


def _manifest_fields(entry, prefix=""):
    for name, field in entry.model_fields.items():
        types = (field.annotation, *get_args(field.annotation))
        inner = next((each for each in types if inspect.isclass(each) and issubclass(each, Entry)), None)
        meaning = field.description or (inspect.getdoc(inner) if inner else "")
        if get_origin(field.annotation) is Literal:
            meaning += f" One of {listed(get_args(field.annotation))}."
        yield [f"`{prefix}{name}`", meaning]
        if inner:
            yield from _manifest_fields(inner, f"{prefix}{name}{'[]' if get_origin(field.annotation) is list else ''}.")


def findings_page():
    raised_by = defaultdict(list, {kind: [] for kind in KINDS})
    for each in analyses():
        for kind in each.findings:
            raised_by[kind].append(each)
    rows = [[f"`{kind}`", kind.meaning, analysis_links(raised_by[kind])] for kind in sorted(raised_by)]
    yield table(["Kind", "Means", "Analysis"], rows)


def supervisory_page():
    stated = runpy.run_path(str(DOCS / "requirements.py"))
    for text, requirements in stated["REQUIREMENTS"].items():
        rows = [
            [each.section, each.asks, each.output, each.riskvalidation, _test_links(each.tests)]
            for each in requirements
        ]
        yield f"## {text}"
        yield table(["Section", "Asks for", "Output", "riskvalidation", "Tests"], rows)
    yield "## Not covered"
    yield table(["Section", "What"], stated["NOT_COVERED"].items())


def _test_links(tests):
    return "; ".join(f"[{name.removeprefix('test_').replace('_', ' ')}](../../{path})" for name, path in tests.items())


def limits_page():
    most = {
        "Bytes of a config or a review": limits.CONFIG_BYTES,
        "Values in a config, with aliases expanded": limits.CONFIG_NODES,
        "Depth of a config": limits.CONFIG_DEPTH,
        "Characters of one text in a review": limits.REVIEW_TEXT,
        "Characters of a name, an outcome or a purpose in a review": limits.REVIEW_LINE,
        "Findings in a review": limits.REVIEW_FINDINGS,
        "Signatories": limits.SIGNATORIES,
        "Models": limits.MODELS,
        "Folds": limits.FOLDS,
        "Features": limits.FEATURES,
        "Loans that grouped rows stand for": limits.GROUPED_LOANS,
        "Those loans times the columns read": limits.GROUPED_VALUES,
        "Levels of a categorical feature": limits.CATEGORY_LEVELS,
        "Segment columns": limits.SEGMENT_COLUMNS,
        "Levels of a segment or `by` column": limits.SEGMENT_LEVELS,
        "Sets of metrics: segments, overall and in each fold, times models and horizons": MOST_MEASURED,
        "Horizons": limits.HORIZONS,
        "Months of a horizon": limits.HORIZON_MONTHS,
        "Economic series": limits.SERIES,
        "Scenarios of the economy": limits.SCENARIOS,
        "Grades": limits.GRADES,
        "Tuning trials": limits.TRIALS,
        "Bootstrap resamples": limits.RESAMPLES,
        "Fields in a row of text": limits.COLUMNS,
        "Bytes in a row of text": limits.LINE_BYTES,
        "Empty rows of text, beyond two for each filled row": limits.EMPTY_ROWS,
        "Cells in those empty rows": limits.EMPTY_CELLS,
    }
    rows = [[what, f"{limit:,}"] for what, limit in most.items()]
    unpacked = f"{limits.UNPACKED_BYTES:,} or {limits.UNPACKED_RATIO} times the file's size, whichever is more"
    sheet = f"{limits.SHEET_CELLS:,} or {limits.SHEET_CELLS_PER_VALUE} for each value, whichever is more"
    rows += [
        ["Bytes of packed text, an R file or a workbook, once unpacked", unpacked],
        ["Cells of a sheet, from A1 to its last row and column with a value", sheet],
        ["A weight, or the reciprocal of one that is not 0", f"{HEAVIEST:g}"],
        ["An exposure or a realised loss", f"{LARGEST_AMOUNT:g}"],
    ]
    yield table(["What", "At most"], rows)


PAGES = {
    "reference/config.md": config_page,
    "reference/commands.md": commands_page,
    "reference/python.md": python_page,
    "reference/metrics.md": metrics_page,
    "reference/analyses.md": analyses_page,
    "reference/run-folder.md": run_folder_page,
    "reference/findings.md": findings_page,
    "reference/supervisory-texts.md": supervisory_page,
    "reference/limits.md": limits_page,
}


def pages():
    texts = {"config.schema.json": json.dumps(schema(), indent=1, ensure_ascii=False) + "\n"}
    for name, blocks in PAGES.items():
        introduction = (DOCS / name).read_text(encoding="utf-8").partition(MARK)[0]
        texts[name] = "\n\n".join([introduction.strip(), MARK, *blocks()]) + "\n"
    return texts


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8", newline="\n")
