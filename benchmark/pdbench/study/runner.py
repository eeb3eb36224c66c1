"""The stages of a study, in order."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from pdbench import reporting
from pdbench.analyses import evaluate
from pdbench.analyses.money import Economics
from pdbench.analyses.slicing.segments import check_segments
from pdbench.config import Config
from pdbench.config.models import Trained as TrainedSpec
from pdbench.data import read_book
from pdbench.data.leaks import screen_leaks
from pdbench.record.results import Results, curves_table, metrics_table
from pdbench.record.run_folder import new_folder, save_results, staged
from pdbench.schema.evidence import Evidence, Finding
from pdbench.schema.loans import Book, Ints
from pdbench.schema.predictions import Predictions
from pdbench.study import describing as manifest
from pdbench.support.progress import progress
from pdbench.support.scratch import scratch_folder
from pdbench.training import save_models, train
from pdbench.training.splits import Fold, make_folds, positions, split_findings
from pdbench.verdict import decide


def write_study(config: Config, data: pd.DataFrame | None, out: Path | None, fresh: bool) -> Results:
    """Run the study into a new run folder."""
    folder = new_folder(out, config.title)
    with staged(folder) as stage:
        results, models = _study(config, data, fresh=fresh, scratch=stage)
        save_models(models, stage)
        write_results(config, results, stage)
    return replace(results, folder=folder)


def study(
    config: Config, data: pd.DataFrame | None = None, *, fresh: bool = False, source: Path | None = None
) -> Results:
    """Run the study and write no run folder."""
    return _study(config, data, fresh=fresh, source=source)[0]


def check(config: Config, data: pd.DataFrame | None = None) -> dict[str, Any]:
    """Return the part of the manifest that is known before training."""
    with config.located_errors():
        book, folds, findings = _prepare(config, data)
    return manifest.describe(config, book, findings) | manifest.describe_split(config, book, folds)


def _study(
    config: Config, data: pd.DataFrame | None, *, fresh: bool, source: Path | None = None, scratch: Path | None = None
) -> tuple[Results, Any]:
    # One BLAS thread fixes the order of every sum, so numbers do not depend on the cores at hand.
    with config.located_errors(), threadpool_limits(1, "blas"), _spill_folder(config, scratch) as spill:
        book, folds, findings = _prepare(config, data, source, spill)
        with ThreadPoolExecutor(1) as beside:
            if scratch:  # a report will follow, and fits leave the interpreter free to import what it needs
                beside.submit(reporting.warm_up)
            trained = train(config, book, folds, fresh=fresh)
        evidence = Evidence(findings=findings)
        evidence += trained.evidence
        results = judge(config, book, trained.predictions, trained.test_rows, evidence)
    results.manifest.update(manifest.describe_split(config, book, folds), models=trained.described)
    return results, trained.models


@contextmanager
def _spill_folder(config: Config, scratch: Path | None) -> Iterator[Path | None]:
    """Yield where Dask workers read features from, for as long as the study runs."""
    if not config.execution.dask:
        yield None
        return
    with scratch_folder(".features-", scratch) as folder:
        yield folder


def _prepare(
    config: Config, data: pd.DataFrame | None, source: Path | None = None, spill: Path | None = None
) -> tuple[Book, list[Fold], list[Finding]]:
    """Read and check everything that can be checked before training."""
    if config.output.word_template:
        reporting.check_template(config.folder / config.output.word_template)
    with progress("Reading"):
        book = read_book(config, data, source=source, spill=spill)
        folds = make_folds(config, book.loans)
        check_segments(config, book.loans, {fold.name: positions(fold.test) for fold in folds})
        _check_models(config, book)
        findings = [*screen_leaks(config, book), *book.findings, *split_findings(config, book.loans, folds)]
    return book, folds, findings


def _check_models(config: Config, book: Book) -> None:
    for name, spec in config.models.items():
        if isinstance(spec, TrainedSpec):
            from pdbench.models.specs import check_spec

            check_spec(spec, [book.features.described[each] for each in config.features_of(name)], config.key_of(name))


def judge(config: Config, book: Book, predictions: Predictions, test_rows: Ints, evidence: Evidence) -> Results:
    """Turn predictions, and the evidence gathered so far, into results. The caller adds models and windows."""
    money = {}
    if len(test_rows):  # a monitor may have no mature loan
        economics = Economics.of(config, predictions.loans)
        evidence += evaluate(config, predictions, economics, book.features, test_rows)
        money = economics.terms
    verdict, evidence = decide(config, evidence, list(predictions.scores), predictions.recalibrated)
    record = manifest.describe(config, book, evidence.findings) | {"money": money}
    record["limits"] = manifest.limits(config, predictions)
    tables = predictions.table(config.data), metrics_table(evidence.metrics), curves_table(evidence.curves)
    return Results(record, *tables, verdict, evidence.tables)


def write_results(config: Config, results: Results, stage: Path) -> None:
    """Write the reports and the tables, and last the manifest that holds their hashes."""
    template = config.folder / config.output.word_template if config.output.word_template else None
    with progress("Writing the report"):
        reporting.write_reports(results, stage, config.output.formats, template)
        save_results(results, stage)
