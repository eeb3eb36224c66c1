"""The standard battery on the master scale, with traffic lights, and how loans move between grades.

The analyses `migration` and `ageing` are shown here too.
"""

from collections.abc import Iterator

from pdbench.reporting.document import LIGHTS, Block, Cell, Heading, Paragraph, ReportTable, Row, section
from pdbench.reporting.formatting import count
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.phrases import compared, of_any_challenger
from pdbench.reporting.tables import DEFAULTS, LOANS, SHARE, Field, field_table, metric_fields, model_table
from pdbench.schema.evidence import ALL

GRADE = Field("grade", "Grade")
MOVES = {
    "regraded": ("Grades against the champion's", "loans graded otherwise than by the champion"),
    "migrated": ("Grades from date to date", "grades that changed from an obligor's previous date"),
}


def blocks(study: Lookup) -> Iterator[Block]:
    scale = study.master_scale()
    if not scale:
        return
    yield Paragraph(_introduction(study, scale))
    yield overall(study)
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


def _introduction(study: Lookup, scale: list[StoredRow]) -> str:
    purpose = study.settings.evaluation.backtests.purpose
    limits = study.settings.evaluation.backtests.p_value
    tails = "one-sided, for understated risk (except Hosmer-Lemeshow)" if purpose == "capital" else "two-sided"
    return (
        f"Every model is graded on {scale[0]['source']}, which has {count(len(scale), 'grade')}. The PDs are tested "
        f"for use in {purpose}, so the tests are {tails}. Only the Vasicek and multi-period tests allow for an economy "
        f"that moves all loans together. A light is amber below a p-value of {limits.amber:g} and red below "
        f"{limits.red:g}. Each test is judged alone, so among many lights a few will not be green by chance. Where "
        "defaults are few, green is weak evidence."
    )


def _result(study: Lookup, row: StoredRow) -> Cell:
    """Return a test's p-value or, for a measure that is not a test, its value."""
    note = row["note"] and study.prose(row["note"])
    if row["p_value"] is not None:
        return Cell(row["p_value"], "p_value", note=note, tone=row["light"], detail=_power(row))
    if row["statistic"] is None:
        return Cell(status="undefined", note=note)
    return Cell(row["statistic"], study.catalogue[row["test"]].unit, note=note, tone=row["light"])


def _power(row: StoredRow) -> str | None:
    if row["light"] != "green" or (least := row.get("detectable")) is None:
        return None
    return f"catches a fall of {least:.3f}" if row["test"] == "auc_test" else f"catches ×{least:.2f}"


def on_power(rows: list[Row]) -> str:
    """Return the sentence, after a space, that explains what stands under these rows' green lights."""
    if not any(cell.detail for row in rows for cell in row.cells):
        return ""
    return " Under a green light is the smallest understatement that the test would have caught four times in five."


@of_any_challenger
def overall(study: Lookup) -> ReportTable:
    tested = [row for row in study.table("backtests", grade=ALL) if row["model"] in study.models]
    results = {(row["test"], row["model"]): _result(study, row) for row in tested}
    models = list(dict.fromkeys(model for _, model in results))
    tests = [test for test in study.catalogue if any((test, model) in results for model in models)]
    rows = [
        Row([Cell(study.catalogue[test].label), *(results.get((test, model), Cell()) for model in models)])
        for test in tests
    ]

    def tally(model: str) -> str:
        lights = [results.get((test, model), Cell()).tone for test in tests]
        return ", ".join(f"{lights.count(light)} {light}" for light in LIGHTS if light in lights)

    tallies = compared(study, "pricing", {model: text for model in models if (text := tally(model))})
    limits = study.settings.evaluation.backtests.concentration
    sentence = (
        f"The lights are {tallies}. Cells are p-values, except that concentration is an index, amber above "
        f"{limits.amber:g} and red above {limits.red:g}."
    ) + on_power(rows)
    columns = [Heading("Test"), *(Heading(model, model) for model in models)]
    return ReportTable("Back-tests over all grades", columns, rows, sentence)


def _by_grade(study: Lookup, model: str, order: list[str]) -> Iterator[Block]:
    grades = {
        row["grade"]: row | {"default_rate": Cell(row["default_rate"], "rate", row["lower"], row["upper"])}
        for row in ordered_by(study.table("grades", model=model), "grade", order)
    }
    sentence = "Empty grades are left out."
    if any(row["pluto_tasche"] is not None for row in grades.values()):
        sentence += " The Pluto-Tasche bound pools a thin grade with all riskier ones, so it can far exceed its PD."
    rates = metric_fields(study, "mean_pd", "default_rate", "pluto_tasche", "pluto_tasche_correlated")
    fields = [GRADE, Field("upper_pd", "Upper PD", "rate"), LOANS, DEFAULTS, SHARE, *rates]
    yield field_table(f"Grades of {model}", [*grades.values()], fields, sentence)

    results: dict[str, StoredRow] = {grade: {"grade": grade} for grade in grades}
    tested = [row for row in study.table("backtests", model=model) if row["grade"] in grades]
    for row in tested:
        results[row["grade"]][row["test"]] = _result(study, row)
    tests = dict.fromkeys(row["test"] for row in ordered_by(tested, "test", study.catalogue))
    fields = [GRADE, *metric_fields(study, *tests)]
    sentence = (
        "Cells are p-values. The Spiegelhalter light changes only if the binomial test agrees, as does the Jeffreys "
        "light where fewer than 5 defaults are expected."
    )
    yield field_table(f"Back-tests of {model} by grade", [*results.values()], fields, sentence)

    for between, title, side in (
        ("models", f"Migration from the champion to {model}", "Champion's grade"),
        ("dates", f"Migration of {model} from an obligor's date to its next", "Earlier grade"),
    ):
        yield _matrix(title, side, study.table("migration", model=model, between=between), order)


def _matrix(title: str, side: str, moves: list[StoredRow], order: list[str]) -> ReportTable:
    targets = sorted({move["to_grade"] for move in moves}, key=order.index)
    rows = []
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
    columns = [Heading(text) for text in (side, LOANS.label, *targets)]
    return ReportTable(title, columns, rows, sentence, keys=2, width=10)


SECTIONS = {"Back-tests": blocks}
