"""`pdbench report`: render a finished run folder in further formats."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pdbench.config.output import Format
from pdbench.config.section import suggest
from pdbench.record.run_folder import load, record_reports
from pdbench.reporting import check_template, write_reports
from pdbench.support.errors import InputError


def render_again(folder: Path, formats: Sequence[str], template: Path | None) -> list[Path]:
    """Write the reports (with no `formats`, all of them), record their hashes, and return their paths."""
    known = get_args(Format)
    for name in formats:
        if name not in known:
            raise InputError(f"there is no format '{name}'. {suggest(name, known)}", place="--format")
    if template:
        check_template(template, place="--template")
    wanted = {*(formats or known), *(["word"] if template else [])}
    results = load(folder, predictions=False)
    if "word" in wanted and not template:
        template = _recorded_template(results.manifest)
    written = write_reports(results, folder, wanted, template)
    record_reports(folder, written)
    return written


def _recorded_template(manifest: dict[str, Any]) -> Path | None:
    """Return the study's own template, saying so: the folder may be someone else's, and name any file."""
    if not (named := manifest["config"]["output"]["word_template"]):
        return None
    path = Path(manifest["config_folder"], named)
    if path.is_file():
        print(f"The Word report is on the study's template, {str(path)!r}.", file=sys.stderr)
        return path
    print(f"The study's template, {str(path)!r}, is not here. Name a copy with --template.", file=sys.stderr)
    return None
