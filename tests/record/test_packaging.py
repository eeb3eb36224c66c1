import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_file_of_the_package_and_nothing_else(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "benchmark" / "pdbench").rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert packed == {path.relative_to(ROOT / "benchmark").as_posix() for path in files}
    assert "pdbench/study/demo.yaml" in packed
    assert any(name.startswith("pdbench/reporting/templates/") for name in packed)


def test_bootstrap_explains_itself_with_the_standard_library_alone():
    asked = subprocess.run([sys.executable, "-S", ROOT / "bootstrap.py"], capture_output=True, text=True)
    assert "python bootstrap.py demo" in asked.stderr
