"""Build the document from a study's results. Each section is written once, whatever the format.

A module or folder here has the name of an analysis. Its `SECTIONS` holds each section's title, and the function that
yields the section's blocks. They are shown if the analysis ran, in the order of the analyses. An analysis that is shown
within another's section needs no module or, if it can run without the other, one that imports the other's `SECTIONS`.
"""

import pkgutil
from collections.abc import Callable, Iterable
from importlib import import_module

from pdbench.record.results import Results
from pdbench.reporting.document import Block, Document, section
from pdbench.reporting.frame import appendix, data, models, slices, summary
from pdbench.reporting.lookup import Lookup

TitledBlocks = tuple[str, Callable[[Lookup], Iterable[Block]]]

OPENING = {"Summary": summary.blocks, "Data": data.blocks}
CLOSING = {
    "The models": models.blocks,
    "By fold and segment": slices.blocks,
    "Limits of this study": summary.limits,
    "Appendix": appendix.blocks,
}


def build_document(results: Results) -> Document:
    study = Lookup(results)
    outline = [*OPENING.items(), *_sections_of(study.record.analyses), *CLOSING.items()]
    sections = [section(title, blocks(study)) for title, blocks in outline]
    baselines = [model for model in (study.champion, study.benchmark) if model]
    return Document(
        title=study.record.title,
        subtitle=summary.subtitle(study),
        created=study.record.created,
        models=study.models,
        challengers=dict.fromkeys(study.challengers, baselines),
        sections=[each for each in sections if each.blocks],
    )


def _sections_of(analyses: Iterable[str]) -> list[TitledBlocks]:
    """Return the analyses' sections, each once. The names may be a stranger's, so only our own modules are imported."""
    ours = {module.name for module in pkgutil.iter_modules(__path__)}
    modules = [import_module(f"{__name__}.{name}") for name in analyses if name in ours]
    return list(dict.fromkeys(each for module in modules for each in module.SECTIONS.items()))
