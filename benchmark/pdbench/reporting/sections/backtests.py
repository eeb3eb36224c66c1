"""The standard battery on the master scale, with traffic lights, and how loans move between grades."""

from collections.abc import Iterator
from typing import Any

from pdbench.catalogue import METRICS
from pdbench.evidence import ALL
from pdbench.reporting.document import Block, Cell, Column, Paragraph, Row, Table, section
from pdbench.reporting.formatting import count, label
from pdbench.reporting.layouts import COUNTS, model_table, record_table
from pdbench.reporting.lookup import Lookup

GRADE = {"grade": ("Grade", "plain")}
MOVES = ("share", "upper_bandwidth", "lower_bandwidth")


def blocks(study: Lookup) -> Iterator[Block]:
    if not (scale := study.table("master_scale")):
        return
    settings = study.config["evaluation"]["backtests"]
    one_sided = "one-sided, for understated risk (except Hosmer-Lemeshow)"
    tails = one_sided if settings["purpose"] == "capital" else "two-sided"
    yield Paragraph(
        f"Every model is graded on {scale[0]['source']}, which has {count(len(scale), 'grade')}. The purpose is "
        f"{settings['purpose']}, so the tests of PDs are {tails}. A light is amber below a p-value of "
        f"{settings['p_value']['amber']:g} and red below {settings['p_value']['red']:g}. Where fewer than 5 defaults "
        "are expected, the Jeffreys light changes only if the binomial test agrees. Each test is judged alone, so "
        "among many lights a few will not be green by chance. Where defaults are few, green is weak evidence."
    )
    yield _overall(study)
    graded = ["gini_graded", "gini_difference_graded", "log_loss_graded", "loss_uplift_graded"]
    sentence = "With every model on one scale, none can win by having finer grades."
    yield model_table(study, "Like for like, on the master scale", graded, sentence)
    sentence = "Bandwidths run from 0 to 1: how far loans moved to worse grades (upper) and to better ones (lower)."
    for moved, title in (("regraded", "Grades against the champion's"), ("migrated", "Grades from date to date")):
        yield model_table(study, title, [f"{moved}_{measure}" for measure in MOVES], sentence)
    order = [row["grade"] for row in scale]
    for model in (study.champion, *study.with_role("challenger")):
        yield section(f"{model}, by grade", _by_grade(study, model, order), model, folded=model != study.champion)


def _result(row: dict[str, Any]) -> Cell:
    """Return a test's p-value or, for a measure that is not a test, its value."""
    if row["p_value"] is not None:
        return Cell(row["p_value"], "p_value", note=row["note"], tone=row["light"])
    if row["statistic"] is None:
        return Cell(status="undefined", note=row["note"])
    return Cell(row["statistic"], METRICS[row["test"]].unit, note=row["note"], tone=row["light"])


def _overall(study: Lookup) -> Table:
    results = {(row["test"], row["model"]): row for row in study.table("backtests", grade=ALL)}
    tests, models = (list(dict.fromkeys(key[part] for key in results)) for part in (0, 1))
    rows = [
        Row([Cell(label(test)), *(_result(results[test, m]) if (test, m) in results else Cell() for m in models)])
        for test in tests
    ]
    lights = [row["light"] for (_, model), row in results.items() if model == study.champion]
    tally = ", ".join(f"{lights.count(light)} {light}" for light in ("green", "amber", "red"))
    limits = study.config["evaluation"]["backtests"]["concentration"]
    sentence = (
        f"The champion has {tally}. Cells are p-values, except that concentration is an index, amber above "
        f"{limits['amber']:g} and red above {limits['red']:g}."
    )
    return Table("Back-tests over all grades", [Column("Test"), *(Column(m, m) for m in models)], rows, sentence)


def _by_grade(study: Lookup, model: str, order: list[str]) -> Iterator[Block]:
    grades = {
        row["grade"]: row | {"default_rate": Cell(row["default_rate"], "rate", row["lower"], row["upper"])}
        for row in study.table("grades", model=model)
    }
    columns = GRADE | {"upper_pd": ("Upper PD", "rate")} | COUNTS | {"share": ("Share", "share")}
    columns |= {metric: (label(metric), "rate") for metric in ("mean_pd", "default_rate", "pluto_tasche")}
    sentence = "Empty grades are left out."
    if any(row["pluto_tasche"] is not None for row in grades.values()):
        sentence += " The Pluto-Tasche bound pools a thin grade with all riskier ones, so it can far exceed its PD."
    yield record_table(f"Grades of {model}", list(grades.values()), columns, sentence)

    results: dict[str, dict[str, Any]] = {grade: {"grade": grade} for grade in grades}
    tests = {}
    for row in study.table("backtests", model=model):
        if row["grade"] in results:
            results[row["grade"]][row["test"]] = _result(row)
            tests[row["test"]] = (label(row["test"]), "p_value")
    yield record_table(f"Back-tests of {model} by grade", list(results.values()), GRADE | tests, "Cells are p-values.")

    for between, title, side in (
        ("models", f"Migration from the champion to {model}", "Champion's grade"),
        ("dates", f"Migration of {model} from an obligor's date to its next", "Earlier grade"),
    ):
        yield _matrix(title, side, study.table("migration", model=model, between=between), order)


def _matrix(title: str, side: str, moves: list[dict[str, Any]], order: list[str]) -> Table:
    cells = {
        (move["from_grade"], move["to_grade"]): Cell(
            move["share"], "share", tone="noise" if move["from_grade"] == move["to_grade"] else None
        )
        for move in moves
    }
    sources, targets = ([grade for grade in order if grade in {pair[end] for pair in cells}] for end in (0, 1))
    loans = dict.fromkeys(sources, 0)
    for move in moves:
        loans[move["from_grade"]] += move["n"]
    rows = [
        Row([Cell(source), Cell(loans[source], "count"), *(cells.get((source, target), Cell()) for target in targets)])
        for source in sources
    ]
    sentence = "Each row shows where that grade's loans went. Shaded cells kept their grade."
    return Table(title, [Column(text) for text in (side, "Loans", *targets)], rows, sentence, keys=2, width=10)
