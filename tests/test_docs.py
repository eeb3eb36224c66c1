import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

import pdbench
from pdbench.study.demo import write_demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("experiments/**/*.md")]


def test_the_reference_pages_are_those_the_code_gives():
    spec = importlib.util.spec_from_file_location("generate", ROOT / "docs" / "generate.py")
    generate = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generate)
    for name, text in generate.pages().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run python docs/generate.py"


def test_the_published_schema_takes_every_example_config_and_refuses_a_misspelt_key():
    schema = json.loads((ROOT / "docs" / "config.schema.json").read_text(encoding="utf-8"))
    for path in ROOT.glob("configs/*.yaml"):
        config = json.loads(json.dumps(yaml.safe_load(path.read_text(encoding="utf-8")), default=str))
        jsonschema.validate(config, schema)
    jsonschema.validate(config | {"data": {"target": "bad", "segments": "channel"}}, schema)
    with pytest.raises(jsonschema.ValidationError, match="titel"):
        jsonschema.validate(config | {"titel": "x"}, schema)


def test_every_link_between_pages_leads_to_a_file():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo(tmp_path / "reports" / "demo-data")
    for kind, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text("utf-8"), re.DOTALL):
        if kind == "yaml":
            Path("study.yaml").write_text(code, encoding="utf-8")
        elif kind == "python":
            subprocess.run([sys.executable, "-c", code], check=True)
        elif code != "pdbench demo\n":  # which has its own test
            for command in code.splitlines():
                subprocess.run([sys.executable, "-m", *command.split()], check=True)
    assert pdbench.load("reports/review").verdict["pricing"]["model"] == "xgb_by_channel"
    assert all(Path("reports", name).is_file() for name in ("pds.csv", "review/report.docx", "review/report.xlsx"))
