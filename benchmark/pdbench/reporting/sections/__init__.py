"""Build the document from a study's results. Each section is written once, whatever the format.

A module or folder here has the name of an analysis. Its `SECTIONS` holds each section's title, and the function that
yields the section's blocks. They are shown if the analysis ran, in the order of the analyses. An analysis that is shown
within another's section needs no module or, if it can run without the other, one that imports the other's `SECTIONS`.

Those sections go in the annex. A module may also have a `BODY`: the id of a section of the body, and the function that
yields the few blocks to add to it.
"""

import pkgutil
from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType

from pdbench.record.results import Results
from pdbench.reporting import body
from pdbench.reporting.body.wording import Abbreviations
from pdbench.reporting.document import Block, Chart, Document, ReportSection, has_content, slug
from pdbench.reporting.frame import appendix, data, models, slices, summary
from pdbench.reporting.lookup import Lookup

OPENING = {"Every model": summary.blocks, "Data": data.blocks}
CLOSING = {
    "The models": models.blocks,
    "By fold and segment": slices.blocks,
    "All findings and limits": summary.limits,
    "Rules, formulas and record": appendix.blocks,
}


def build_document(results: Results) -> Document:
    study = Lookup(results)
    modules = _modules_of(study.record.analyses)
    baselines = [model for model in (study.champion, study.benchmark) if model]
    main = [each for each in _body(study, modules) if each.blocks]
    drawn = {_identity(block) for each in main for block in each.blocks if isinstance(block, Chart)}
    return Document(
        title=study.record.title,
        subtitle=summary.subtitle(study),
        created=study.record.created,
        models=study.models,
        challengers=dict.fromkeys(study.challengers, baselines),
        body=main,
        annex=[each for each in _annex(study, modules, drawn) if each.blocks],
    )


def _body(study: Lookup, modules: list[ModuleType]) -> Iterator[ReportSection]:
    additions = dict.fromkeys(each for module in modules for each in getattr(module, "BODY", {}).items())
    abbreviations = Abbreviations(study.labels)
    for name, (title, (first, *others)) in body.OUTLINE.items():
        writers = [first, *(added for target, added in additions if target == name), *others]
        blocks = (block for writer in writers for block in writer(study) if has_content(block))
        yield ReportSection(title, [*map(abbreviations.in_block, blocks)], id=name)


def _annex(study: Lookup, modules: list[ModuleType], drawn: set[tuple[str, ...]]) -> Iterator[ReportSection]:
    analysed = dict.fromkeys(each for module in modules for each in getattr(module, "SECTIONS", {}).items())
    for title, blocks in [*OPENING.items(), *analysed, *CLOSING.items()]:
        yield ReportSection(title, _without(drawn, blocks(study)), folded=True, id=f"annex-{slug(title)}")


def _without(drawn: set[tuple[str, ...]], blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that have something to show, but for the charts that the body has in full."""
    kept = []
    for block in blocks:
        if isinstance(block, ReportSection):
            block.blocks = _without(drawn, block.blocks)
        if has_content(block) and not (isinstance(block, Chart) and _identity(block) in drawn):
            kept.append(block)
    return kept


def _identity(chart: Chart) -> tuple[str, ...]:
    return chart.title, *(series.label for series in chart.series)


def _modules_of(analyses: Iterable[str]) -> list[ModuleType]:
    """Return the analyses' modules. The names may be a stranger's, so only our own modules are imported."""
    ours = {module.name for module in pkgutil.iter_modules(__path__)}
    return [import_module(f"{__name__}.{name}") for name in analyses if name in ours]
