"""Make a virtual environment in .venv, install pdbench into it, and run a command there. Needs only Python.

python bootstrap.py demo          run `pdbench demo`
python bootstrap.py test          run the tests; further arguments go to pytest
python bootstrap.py floors        the same in .venv/floors, with the oldest releases that pyproject.toml allows
python bootstrap.py lint          run ruff, mypy and import-linter
python bootstrap.py run my.yaml   run any other pdbench command
python bootstrap.py install       install into this Python's own environment, keeping its build of XGBoost
"""

import os
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT, FLOORS = ROOT / ".venv", ROOT / ".venv" / "floors"
LINTERS = [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"]]
PIP = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]


def main(arguments: list) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is run before pip has checked the version)
        sys.exit("pdbench needs Python 3.11 or later.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        prepare(ENVIRONMENT, "test", requirements("test", "lint"))
        call([program(ENVIRONMENT, "pytest"), *arguments[1:]], ROOT)
    elif arguments[0] == "floors":
        pinned = [each.replace(">=", "==") for each in requirements()]
        prepare(FLOORS, "test", [*pinned, *project()["dependency-groups"]["floors"]])
        call([program(FLOORS, "pytest"), *arguments[1:]], ROOT)
    elif arguments[0] == "lint":
        prepare(ENVIRONMENT, "test", requirements("test", "lint"))
        for linter, *options in LINTERS:
            call([program(ENVIRONMENT, linter), *options], ROOT)
    elif arguments[0] == "install":
        install(sys.executable, requirements(full_xgboost=any(metadata.distributions(name="xgboost"))))
    else:
        prepare(ENVIRONMENT, "run", requirements())
        call([program(ENVIRONMENT, "pdbench"), *arguments])


def project() -> dict:
    import tomllib  # here, so that an older Python gets as far as the message

    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def requirements(*extras: str, full_xgboost: bool = False) -> list:
    """Return what pdbench and these extras need, with XGBoost's build for processors, which is 400 MB smaller."""
    declared = project()["project"]
    needed = declared["dependencies"]
    for extra in extras:
        needed += declared["optional-dependencies"][extra]
    for each in needed:
        if each.startswith("pdbench["):
            for extra in each.removeprefix("pdbench[").rstrip("]").split(","):
                needed += declared["optional-dependencies"][extra]
    xgboost = "xgboost" if full_xgboost or sys.platform == "darwin" else "xgboost-cpu"  # macOS has only the one build
    return [each.replace("xgboost>", f"{xgboost}>") for each in needed if not each.startswith("pdbench[")]


def prepare(environment: Path, purpose: str, needed: list) -> None:
    """Make the environment and install into it, unless that was done since pyproject.toml last changed."""
    done, wanted = environment / f"installed-to-{purpose}.toml", (ROOT / "pyproject.toml").read_bytes()
    if done.exists() and done.read_bytes() == wanted:
        return
    print(f"Installing pdbench in {environment}. The first time takes a few minutes.", flush=True)
    venv.create(environment, with_pip=True, symlinks=os.name != "nt")
    install(program(environment, "python"), needed, "--editable")
    done.write_bytes(wanted)


def install(python: str, needed: list, *options: str) -> None:
    call([python, *PIP, *needed], ROOT)
    call([python, *PIP, "--no-deps", *options, "."], ROOT)


def program(environment: Path, name: str) -> str:
    return str(environment / ("Scripts" if os.name == "nt" else "bin") / name)


def call(command: list, folder: Path = Path()) -> None:
    """Run a program, and exit with its status if it fails."""
    try:
        status = subprocess.call(command, cwd=folder)
    except KeyboardInterrupt:
        status = 130
    if status:
        sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
