"""The tables of a reconciliation."""

from pdbench.schema.tables import MODEL, SLICE, TableSchema, count, number, text

GAP = "Production's output less the model's, in the units of production's column."
RECONCILIATION = TableSchema(
    "reconciliation",
    "Each frozen model against production, on every loan since it went live: tested or not, and unweighted.",
    {
        **MODEL,
        "segment_by": text("`all`, a segment column or `cohort`."),
        "segment": SLICE["segment"],
        "n": count("Loans compared."),
        "mismatches": count("Those that differ by more than the tolerance."),
        "reconciled": number("The share within the tolerance."),
        "unscored": count("Further loans, for which production recorded nothing."),
        "unit": text("What production's column holds: `points`, `pd`, `percent` or `rank`."),
        "tolerance": number("In that unit."),
        "same_as": text("Where loans differ: the `scored` model whose column is production's in other units."),
    },
)
CAUSES = TableSchema(
    "mismatch_causes",
    "The groups of loans that the mismatches were traced to. Each has ten obligors or more.",
    {
        **MODEL,
        "cause": text(
            "`points`, `edge`, `level`, `missing`, `values`, `date`, `segment`, `cap`, `floor`, `code` or `all`."
        ),
        "feature": text("The characteristic, if the group is of one."),
        "bin": text("Its bin or, for a model without bins, its values."),
        "since": text("The date of the first such loan, if earlier ones reconcile."),
        "n": count("Loans in the group."),
        "mismatches": count("Those that it explains. A loan with two errors counts for both."),
        "gap": number(f"The median. {GAP} For a model on a scale of points, in points."),
        "explanation": text("The same, as a sentence."),
    },
)
MISMATCHES = TableSchema(
    "mismatches",
    "The 1,000 loans of each model that differ most from production, the worst first.",
    {
        **MODEL,
        "row": count("Position among the source's data rows, from 0."),
        "id": text("The loan's `data.id`."),
        "date": text("Its date."),
        "replica": number("The model's output."),
        "production": number("What production recorded."),
        "gap": number(GAP),
        "explanation": text("The first cause that it was traced to, however few obligors share it."),
        "inputs": text("Its value of each feature and, for a table of points, the points that it earns."),
    },
    private=True,
)
