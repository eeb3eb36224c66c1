"""The standard battery on the master scale, with traffic lights, and how loans move between grades."""

from collections.abc import Iterator

from pdbench.reporting.document import LIGHTS, Block, Cell, Heading, Paragraph, ReportTable, Row, section
from pdbench.reporting.formatting import count, label
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.phrases import compared
from pdbench.reporting.tables import (
    DEFAULT_RATE,
    DEFAULTS,
    LOANS,
    MEAN_PD,
    SHARE,
    Field,
    measure,
    model_table,
    record_table,
)
from pdbench.schema.catalogue import METRICS
from pdbench.schema.evidence import ALL

GRADE = Field("grade", "Grade")
GRADES = [GRADE, Field("upper_pd", "Upper PD", "rate"), LOANS, DEFAULTS, SHARE, MEAN_PD, DEFAULT_RATE]
MOVES = {
    "regraded": ("Grades against the champion's", "loans graded otherwise than by the champion"),
    "migrated": ("Grades from date to date", "grades that changed from an obligor's previous date"),
}


def blocks(study: Lookup) -> Iterator[Block]:
    if not (scale := study.table("master_scale")):
        return
    yield Paragraph(_introduction(scale, study.config["evaluation"]["backtests"]))
    yield _overall(study)
    graded = ["gini_graded", "gini_difference_graded", "log_loss_graded", "loss_uplift_graded"]
    sentence = "With every model on one scale, none can win by having finer grades."
    yield model_table(study, "Like for like, on the master scale", graded, sentence)
    for moved, (title, what) in MOVES.items():
        sentence = (
            f"The share of {what}, and how far they moved, from 0 to 1, to worse grades (upper bandwidth) and to "
            "better ones (lower bandwidth)."
        )
        metrics = [f"{moved}_{part}" for part in ("share", "upper_bandwidth", "lower_bandwidth")]
        yield model_table(study, title, metrics, sentence)
    order = [row["grade"] for row in scale]
    for model in (study.champion, *study.challengers):
        yield section(f"{model}, by grade", _by_grade(study, model, order), model, folded=model != study.champion)


def _introduction(scale: list[StoredRow], settings: StoredRow) -> str:
    purpose, limits = settings["purpose"], settings["p_value"]
    tails = "one-sided, for understated risk (except Hosmer-Lemeshow)" if purpose == "capital" else "two-sided"
    return (
        f"Every model is graded on {scale[0]['source']}, which has {count(len(scale), 'grade')}. The PDs are tested "
        f"for use in {purpose}, so the tests are {tails}. Only the Vasicek and multi-period tests allow for an economy "
        f"that moves all loans together. A light is amber below a p-value of {limits['amber']:g} and red below "
        f"{limits['red']:g}. Each test is judged alone, so among many lights a few will not be green by chance. Where "
        "defaults are few, green is weak evidence."
    )


def _result(study: Lookup, row: StoredRow) -> Cell:
    """Return a test's p-value or, for a measure that is not a test, its value."""
    note = row["note"] and study.prose(row["note"])
    if row["p_value"] is not None:
        return Cell(row["p_value"], "p_value", note=note, tone=row["light"])
    if row["statistic"] is None:
        return Cell(status="undefined", note=note)
    return Cell(row["statistic"], METRICS[row["test"]].unit, note=note, tone=row["light"])


def _overall(study: Lookup) -> ReportTable:
    results = {(row["test"], row["model"]): _result(study, row) for row in study.table("backtests", grade=ALL)}
    tests, models = dict.fromkeys(test for test, _ in results), dict.fromkeys(model for _, model in results)
    rows = [Row([Cell(label(test)), *(results.get((test, model), Cell()) for model in models)]) for test in tests]

    def tally(model: str) -> str:
        lights = [results.get((test, model), Cell()).tone for test in tests]
        return ", ".join(f"{lights.count(light)} {light}" for light in LIGHTS if light in lights)

    tallies = compared(study, "pricing", {model: text for model in models if (text := tally(model))})
    limits = study.config["evaluation"]["backtests"]["concentration"]
    sentence = (
        f"The lights are {tallies}. Cells are p-values, except that concentration is an index, amber above "
        f"{limits['amber']:g} and red above {limits['red']:g}."
    )
    return ReportTable(
        "Back-tests over all grades", [Heading("Test"), *(Heading(m, m) for m in models)], rows, sentence
    )


def _by_grade(study: Lookup, model: str, order: list[str]) -> Iterator[Block]:
    grades = {
        row["grade"]: row | {"default_rate": Cell(row["default_rate"], "rate", row["lower"], row["upper"])}
        for row in study.table("grades", model=model)
    }
    sentence = "Empty grades are left out."
    if any(row["pluto_tasche"] is not None for row in grades.values()):
        sentence += " The Pluto-Tasche bound pools a thin grade with all riskier ones, so it can far exceed its PD."
    yield record_table(f"Grades of {model}", [*grades.values()], [*GRADES, measure("pluto_tasche")], sentence)

    results: dict[str, StoredRow] = {grade: {"grade": grade} for grade in grades}
    tested = [row for row in study.table("backtests", model=model) if row["grade"] in grades]
    for row in tested:
        results[row["grade"]][row["test"]] = _result(study, row)
    fields = [GRADE, *dict.fromkeys(measure(row["test"]) for row in tested)]
    sentence = (
        "Cells are p-values. The Spiegelhalter light changes only if the binomial test agrees, as does the Jeffreys "
        "light where fewer than 5 defaults are expected."
    )
    yield record_table(f"Back-tests of {model} by grade", [*results.values()], fields, sentence)

    for between, title, side in (
        ("models", f"Migration from the champion to {model}", "Champion's grade"),
        ("dates", f"Migration of {model} from an obligor's date to its next", "Earlier grade"),
    ):
        yield _matrix(title, side, study.table("migration", model=model, between=between), order)


def _matrix(title: str, side: str, moves: list[StoredRow], order: list[str]) -> ReportTable:
    targets, rows = sorted({move["to_grade"] for move in moves}, key=order.index), []
    for source in order:
        if went := {move["to_grade"]: move for move in moves if move["from_grade"] == source}:
            shares = (
                Cell(went[target]["share"], "share", tone="noise" if target == source else None)
                if target in went
                else Cell()
                for target in targets
            )
            rows.append(Row([Cell(source), Cell(sum(move["n"] for move in went.values()), "count"), *shares]))
    sentence = "Each row shows the share of that grade's loans that went to each grade. Shaded cells kept theirs."
    return ReportTable(
        title, [Heading(text) for text in (side, LOANS.label, *targets)], rows, sentence, keys=2, width=10
    )
