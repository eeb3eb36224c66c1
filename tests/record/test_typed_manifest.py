"""Only `record/` knows the manifest's keys. Everywhere else it is read through `Manifest`."""

import ast
import re
from pathlib import Path

import pytest

import pdbench

PACKAGE = Path(pdbench.__file__).parent
AS_A_DICT = re.compile(
    r"(.*\.)?manifest|(.*\.)?(manifest|record)\.(config|sections_as_written|(to_json|model_dump|model_as_written)\(.*\))"
    r"|manifest_as_written\(.*\)"
)


def indexings(source):
    """Return the code that takes a key from the manifest or its config, directly or under another name."""
    nodes = list(ast.walk(ast.parse(source)))
    aliases = set()
    for assignment in (node for node in nodes if isinstance(node, ast.Assign)):
        target, value = assignment.targets[0], assignment.value
        pairs = zip(getattr(target, "elts", [target]), getattr(value, "elts", [value]), strict=False)
        aliases |= {ast.unparse(name) for name, held in pairs if AS_A_DICT.fullmatch(ast.unparse(held))}
    by_key = [node for node in nodes if isinstance(node, ast.Subscript) or getattr(node, "attr", "") in ("get", "pop")]
    held = {node: ast.unparse(node.value) for node in by_key}
    return [ast.unparse(node) for node, name in held.items() if name in aliases or AS_A_DICT.fullmatch(name)]


@pytest.mark.parametrize(
    "source",
    [
        'manifest["title"]',
        "results.manifest.get(key)",
        'study.record.config["data"]',
        'record.to_json()["id"]',
        'name, written = model.name, results.manifest\nwritten["id"]',
    ],
)
def test_the_check_sees_each_way_to_index(source):
    assert len(indexings(source)) == 1


def test_no_module_outside_record_indexes_the_manifest():
    modules = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE / "record"]
    found = {path.relative_to(PACKAGE).as_posix(): indexings(path.read_text("utf-8")) for path in modules}
    assert "cli/studies.py" in found
    assert {module: code for module, code in found.items() if code} == {}
