import re
import runpy
from pathlib import Path

import pytest

from pdbench.analyses import ANALYSES, analysis
from pdbench.config.models import Calibrated
from pdbench.schema.catalogue import METRICS

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def requirements():
    texts = runpy.run_path(str(ROOT / "docs" / "requirements.py"))["REQUIREMENTS"]
    return [each for own in texts.values() for each in own]


def test_every_test_that_the_map_names_exists(requirements):
    assert all(each.tests for each in requirements)
    for name, path in (test for each in requirements for test in each.tests.items()):
        assert f"\ndef {name}(" in (ROOT / path).read_text("utf-8"), name


def test_every_output_that_the_map_names_exists(requirements):
    named = {name for each in requirements for name in re.findall(r"`(\w+)`", each.output)}
    tables = {table.name for name in ANALYSES for table in analysis(name).tables}
    assert len(named) > 10 and named <= {*tables, *METRICS, *Calibrated.model_fields}
