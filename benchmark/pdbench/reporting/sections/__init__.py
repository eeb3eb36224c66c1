"""Build the document from a study's results. Each section is written once, whatever the format."""

from pdbench.record.results import Results
from pdbench.reporting.document import Document, section
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.sections import (
    accuracy,
    appendix,
    backtests,
    calibration,
    cohorts,
    data,
    differences,
    explanations,
    money,
    ranking,
    slices,
    stability,
    summary,
)

SECTIONS = {
    "Summary": summary.blocks,
    "Data": data.blocks,
    "Ranking": ranking.blocks,
    "Loss and payout": accuracy.blocks,
    "Calibration": calibration.blocks,
    "Any fold or segment": slices.explorer,
    "Where models differ": differences.blocks,
    "Money": money.blocks,
    "Back-tests": backtests.blocks,
    "Cohorts": cohorts.blocks,
    "Stability": stability.blocks,
    "The models": explanations.blocks,
    "By fold and segment": slices.tables,
    "Limits of this study": summary.limits,
    "Appendix": appendix.blocks,
}


def build_document(results: Results) -> Document:
    study = Lookup(results)
    sections = [section(title, blocks(study)) for title, blocks in SECTIONS.items()]
    baselines = [study.champion, *([study.benchmark] if study.benchmark else [])]
    return Document(
        study.manifest["title"],
        summary.subtitle(study),
        study.manifest["created"],
        study.models,
        dict.fromkeys(study.challengers, baselines),
        [each for each in sections if each.blocks],
    )
