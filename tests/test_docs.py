import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml

import pdbench
from pdbench.config.review import ReviewFile
from pdbench.study.demo import write_demo

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *ROOT.glob("experiments/**/*.md")]


def code_blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page):
    """Return the file and the anchor of each link that stays in the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings}


def test_the_reference_pages_are_those_the_code_gives():
    spec = importlib.util.spec_from_file_location("generate", DOCS / "generate.py")
    generate = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generate)
    for name, text in generate.pages().items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, "run python docs/generate.py"


def test_the_published_schema_takes_every_example_config_and_refuses_a_misspelt_key():
    schema = json.loads((DOCS / "config.schema.json").read_text(encoding="utf-8"))
    for path in ROOT.glob("configs/*.yaml"):
        config = json.loads(json.dumps(yaml.safe_load(path.read_text(encoding="utf-8")), default=str))
        jsonschema.validate(config, schema)
    jsonschema.validate(config | {"data": {"target": "bad", "segments": "channel"}}, schema)
    with pytest.raises(jsonschema.ValidationError, match="titel"):
        jsonschema.validate(config | {"titel": "x"}, schema)


def test_every_link_leads_to_a_file_and_every_anchor_to_a_heading():
    found = [(page.name, target, anchor) for page in PAGES for target, anchor in links(page)]
    assert sum(bool(anchor) for _, _, anchor in found) > 20
    assert [(name, target) for name, target, _ in found if not target.exists()] == []
    assert [(name, anchor) for name, target, anchor in found if anchor and anchor not in anchors(target)] == []


def test_the_map_lists_every_page():
    assert {target for target, _ in links(DOCS / "README.md")} == set(DOCS.rglob("*.md")) - {DOCS / "README.md"}


def test_each_config_in_the_guides_is_valid():
    data = {"date": "opened", "features": ["age", "home_status", "utilisation"]}
    study = {
        "split": {"test_from": "2023-01"},
        "champion": {"name": "production", "type": "scored", "column": "pd"},
    }
    examples = [code for page in DOCS.glob("how-to/*.md") for kind, code in code_blocks(page) if kind == "yaml"]
    assert len(examples) > 10
    for example in map(yaml.safe_load, examples):
        if "sign_off" in example:
            ReviewFile.model_validate(example)
            continue
        own = example.get("data", {})
        source = {} if "sql" in own else {"path": "loans.csv"}
        outcome = {} if own.keys() & {"default_when", "default_date"} else {"target": "bad"}
        pdbench.load_config(study | example | {"data": source | outcome | data | own})


def test_the_development_pages_examples_are_those_that_the_tests_run():
    tests = ["reporting/test_extending.py", "models/test_new_type.py", "models/level_rates/*.py"]
    tested = "".join(path.read_text("utf-8") for pattern in tests for path in ROOT.glob(f"tests/{pattern}"))
    recipes = (DOCS / "development.md").read_text("utf-8").partition("## A new metric")[2]
    examples = re.findall(r"```\w+\n(.*?)\n```", recipes, re.DOTALL)
    assert len(examples) == 8
    assert [example for example in examples if example not in tested] == []


def test_the_guides_own_metric_is_measured_and_rated(tmp_path, monkeypatch):
    blocks = dict(code_blocks(DOCS / "how-to/add-a-metric.md"))
    (tmp_path / "bank_metrics.py").write_text(blocks["python"], encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    loans = pd.DataFrame({"bad": [1, 0, 0, 0] * 50, "old": [0.4, 0.1, 0.2, 0.3] * 50})
    results = pdbench.compare(loans, target="bad", champion="old", challengers=[], **yaml.safe_load(blocks["yaml"]))
    del sys.modules["bank_metrics"]
    assert results.league().loc["old", "pd_gap"] == pytest.approx(0.4 - 0.2)
    assert set(results.tables["fitness"].query("metric == 'pd_gap'")["light"]) == {"green"}


def test_the_tutorial_and_the_notebook_that_follows_it_run_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    write_demo(tmp_path / "reports" / "demo-data")
    notebook = "".join(code for _, code in code_blocks(DOCS / "how-to/plot-in-a-notebook.md"))
    for kind, code in [*code_blocks(DOCS / "tutorial.md"), ("python", notebook)]:
        if kind == "yaml":
            Path("study.yaml").write_text(code, encoding="utf-8")
        elif kind == "python":
            subprocess.run([sys.executable, "-c", code], check=True)
        elif code != "pdbench demo\n":  # which has its own test
            for command in code.splitlines():
                subprocess.run([sys.executable, "-m", *command.split()], check=True)
    assert pdbench.load("reports/review").verdict["pricing"]["model"] == "xgb_by_channel"
    assert all(Path("reports", name).is_file() for name in ("pds.csv", "review/report.docx", "review/report.xlsx"))
