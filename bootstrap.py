"""Make a virtual environment in .venv, install pdbench into it, and run a command there. Needs only Python.

python bootstrap.py demo          run `pdbench demo`
python bootstrap.py test          run the tests; further arguments go to pytest
python bootstrap.py lint          run ruff, mypy and import-linter
python bootstrap.py run my.yaml   run any other pdbench command
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
LINTERS = [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"]]


def main(arguments: list) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is run before pip has checked the version)
        sys.exit("pdbench needs Python 3.11 or later.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        install("[test,lint]")
        call(["pytest", *arguments[1:]], ROOT)
    elif arguments[0] == "lint":
        install("[test,lint]")
        for linter in LINTERS:
            call(linter, ROOT)
    else:
        install("")
        call(["pdbench", *arguments])


def install(extras: str) -> None:
    """Install the project with these extras, unless that was done since pyproject.toml last changed."""
    done, wanted = ENVIRONMENT / f"installed{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if done.exists() and done.read_bytes() == wanted:
        return
    print(f"Installing pdbench{extras} in {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    call(["python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extras}"], ROOT)
    done.write_bytes(wanted)


def call(command: list, folder: Path = Path()) -> None:
    """Run one of the environment's programs, and exit with its status if it fails."""
    try:
        status = subprocess.call([str(PROGRAMS / command[0]), *command[1:]], cwd=folder)
    except KeyboardInterrupt:
        status = 130
    if status:
        sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
