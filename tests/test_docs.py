import importlib.util
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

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
