"""Build the document from a study's results. Each section is written once, whatever the format.

A module or folder here has the name of an analysis. Its `SECTIONS` holds each section's title, and the function that
yields the section's blocks. They are shown if the analysis ran, in the order of the analyses. An analysis that is shown
within another's section needs no module or, if it can run without the other, one that imports the other's `SECTIONS`.

Those sections go in the annex. A module may also have a `BODY`: the id of a section of the body, and the function that
yields the few blocks to add at its end.
"""

import pkgutil
from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType

from pdbench.record.results import Results
from pdbench.reporting.body import OUTLINE
from pdbench.reporting.document import Document, ReportSection, has_content, section, slug
from pdbench.reporting.frame import appendix, data, models, slices, summary
from pdbench.reporting.lookup import Lookup

OPENING = {"Data": data.blocks}
CLOSING = {
    "The models": models.blocks,
    "By fold and segment": slices.blocks,
    "Limits of this study": summary.limits,
    "Appendix": appendix.blocks,
}


def build_document(results: Results) -> Document:
    study = Lookup(results)
    modules = _modules_of(study.record.analyses)
    baselines = [model for model in (study.champion, study.benchmark) if model]
    return Document(
        title=study.record.title,
        subtitle=summary.subtitle(study),
        created=study.record.created,
        models=study.models,
        challengers=dict.fromkeys(study.challengers, baselines),
        body=[each for each in _body(study, modules) if each.blocks],
        annex=[each for each in _annex(study, modules) if each.blocks],
    )


def _body(study: Lookup, modules: list[ModuleType]) -> Iterator[ReportSection]:
    additions = dict.fromkeys(each for module in modules for each in getattr(module, "BODY", {}).items())
    for name, (title, own) in OUTLINE.items():
        writers = [*own, *(added for target, added in additions if target == name)]
        blocks = [block for writer in writers for block in writer(study) if has_content(block)]
        yield ReportSection(title, blocks, id=name)


def _annex(study: Lookup, modules: list[ModuleType]) -> Iterator[ReportSection]:
    analysed = dict.fromkeys(each for module in modules for each in getattr(module, "SECTIONS", {}).items())
    for title, blocks in [*OPENING.items(), *analysed, *CLOSING.items()]:
        yield ReportSection(title, section(title, blocks(study)).blocks, folded=True, id=f"annex-{slug(title)}")


def _modules_of(analyses: Iterable[str]) -> list[ModuleType]:
    """Return the analyses' modules. The names may be a stranger's, so only our own modules are imported."""
    ours = {module.name for module in pkgutil.iter_modules(__path__)}
    return [import_module(f"{__name__}.{name}") for name in analyses if name in ours]
