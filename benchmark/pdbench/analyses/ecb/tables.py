"""The tables behind the ECB's workbook. Those by grade are exact however few a grade holds, so they are private."""

from pdbench.schema.tables import MODEL, TableSchema, count, number, text

CUSTOMERS = {"n": count("Customers."), "n_defaults": count("Those who defaulted, other than technically.")}
POSITION = {"position": count("The row's place in the table, from 0.")}

RESULTS = TableSchema(
    "ecb",
    "The champion's results in section 2.5 of the ECB's instructions, over the whole portfolio.",
    {
        **MODEL,
        "lacking": text("Why there are none."),
        "basis": text("How the period's customers were chosen."),
        "scale": text("Where the grades came from."),
        "jeffreys_p_value": number("One-sided, on plain counts of customers."),
        "auc_statistic": number("The initial AUC minus today's, over today's standard error."),
        "auc_p_value": number("Its upper tail."),
        "auc_detectable": number("The fall in AUC that would be caught four times in five."),
        "auc_note": text("Why there is no such test."),
        "upper_bandwidth": number("Of the moves to worse grades."),
        "lower_bandwidth": number("Of the moves to better ones."),
        "migration_note": text("Why there are none."),
        "herfindahl_by_exposure": number("The index of each grade's share of exposure."),
        "herfindahl_p_value": number("Tests whether concentration has risen."),
        "herfindahl_lowest_p": number("The lowest p-value that this test could have given."),
        "herfindahl_note": text("Why there is no such test, or that it could not have rejected."),
    },
)
SAMPLES = TableSchema(
    "ecb_samples",
    "The observation period, and the samples behind the initial values.",
    {
        "sample": text("`current`, or the initial value that it gives: `auc` or `cv`."),
        "source": text("Where it came from."),
        "start": text("Its first day."),
        "end": text("The day on which its last outcome was known."),
        "customers": number("After exclusions."),
        "grades": number("Of the scale, filled or not."),
        "auc": number("On the grades."),
        "auc_variance": number("As annex 3.1 estimates it."),
        "cv": number("Coefficient of variation of the customers in each grade."),
        "herfindahl": number("The index that goes with it."),
    },
)
PROCESS = TableSchema(
    "ecb_process",
    "From the rows to the validation sample, and its overrides and technical defaults.",
    {
        **POSITION,
        "item": text("Who is counted. The counts are empty where the config names no column."),
        **CUSTOMERS,
        "share": number("Of the portfolio or, for overrides and technical defaults, of the sample."),
        "mean_pd": number("At the start of the period."),
    },
    private=True,
)
GRADES = TableSchema(
    "ecb_grades",
    "Jeffreys' test of the portfolio and of every grade.",
    {
        **POSITION,
        "grade": text("The grade, or `all`."),
        "mean_pd": number("At the start of the period."),
        **CUSTOMERS,
        "p_value": number("One-sided."),
        "exposure": number("At the start of the period."),
        "detectable": number("The true default rate, as a multiple of the PD, that is caught four times in five."),
        "note": text("Why there is none."),
    },
    private=True,
)
MIGRATION = TableSchema(
    "ecb_migration",
    "Every cell of the one-year matrix, row after row.",
    {
        **POSITION,
        "from_grade": text("The grade at the start."),
        "to": text("The grade at the end, or `default`, `other model` or `terminated`."),
        "n": CUSTOMERS["n"],
        "share": number("Of all who started in that grade."),
        "z": number("Against the next cell towards the diagonal."),
        "p_value": number("Small where that cell holds fewer customers than this one."),
    },
    private=True,
)
