"""Expected loss by horizon and scenario, and what switching to the leading challenger would do to it."""

from collections.abc import Iterator

from pdbench.config.lifetime import AS_KNOWN, WEIGHTED
from pdbench.reporting.document import Block, Paragraph, ReportTable
from pdbench.reporting.formatting import count
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.sections.capital import CHANGES, change_of
from pdbench.reporting.sections.lifetime.horizons import HORIZON, horizons_of
from pdbench.reporting.sections.money import basis
from pdbench.reporting.tables import LOANS, MODEL, Field, field_table, metric_fields


def cost_of_switching(study: Lookup) -> Iterator[Block]:
    leader, scenarios = study.leader("lifetime"), _scenarios(study)
    longest = horizons_of(study)[-1]
    rows = study.table("expected_loss", model=leader, horizon=longest, scenario=WEIGHTED if scenarios else AS_KNOWN)
    for row in (row for row in rows if row["change"] is not None):
        weighted = f", weighted over {count(len(scenarios), 'scenario')}" if scenarios else ""
        amount = change_of(study, row, f"the test loans' expected loss over {longest} months")
        remarks = basis(study, profit=False) + _flat(study, str(leader)) + _unmoved(study, row)
        yield Paragraph(f"Switching to {leader} would {amount}{weighted}.{remarks}")


def _flat(study: Lookup, leader: str) -> str:
    extended = {each.model for each in study.record.findings if each.kind == "extended"}
    names = [model for model in (study.champion, leader) if model in extended]
    return f" The PDs of {' and '.join(names)} are extended at a constant hazard." if names else ""


def _unmoved(study: Lookup, row: StoredRow) -> str:
    """Where scenarios move only one of the two models, part of the change is the scenarios' and not the switch's."""
    as_known = {each["model"]: each for each in study.table("expected_loss", horizon=row["horizon"], scenario=AS_KNOWN)}
    unmoved = [model for model in (study.champion, row["model"]) if not as_known[model]["reads_economy"]]
    if not _scenarios(study) or len(unmoved) != 1:
        return ""
    amount = change_of(study, as_known[row["model"]], "it")
    return f" No scenario moves {unmoved[0]}. With the economy held as known, the switch would {amount}."


def blocks(study: Lookup) -> Iterator[Block]:
    rows = sorted(study.table("expected_loss"), key=lambda row: row["horizon"])
    rows = ordered_by(ordered_by(rows, "scenario", [AS_KNOWN, *_scenarios(study)]), "model", study.models)
    sentences = ["PD × LGD × exposure, summed over the test loans. It is neither discounted nor amortised."]
    fields = [
        MODEL,
        HORIZON,
        *metric_fields(study, "mean_pd"),
        Field("expected_loss", "Expected loss", "money"),
        *CHANGES,
    ]
    if _scenarios(study):
        fields[1:1] = [Field("scenario", "Scenario"), Field("weight", "Weight", "share")]
        sentences.append("“As known” holds the economy where it stood on each loan's date.")
        if unmoved := dict.fromkeys(row["model"] for row in rows if not row["reads_economy"]):
            sentences.append(f"No scenario moves the PDs of {', '.join(unmoved)}, so they are shown once.")
            rows = [row for row in rows if row["reads_economy"] or row["scenario"] == AS_KNOWN]
    title = study.in_currency("Expected loss by horizon")
    yield field_table(title, rows, fields, " ".join(sentences) + basis(study, profit=False))
    yield _actual_path(study, sorted(study.table("actual_path"), key=lambda row: row["horizon"]))


def _scenarios(study: Lookup) -> list[str]:
    return list(study.settings.lifetime.scenarios) if study.settings.lifetime else []


def _actual_path(study: Lookup, rows: list[StoredRow]) -> ReportTable:
    pds = [Field("mean_pd", "Mean PD, as known", "rate"), Field("mean_pd_actual_path", "With hindsight", "rate")]
    parts = [Field("forecast_ratio", "Economy's part", "ratio"), Field("model_ratio", "Model's part", "ratio")]
    sentence = (
        "This back-test uses hindsight, and no verdict rests on it. Observed / expected is the product of the two "
        "parts: how far the path that the economy really took moves the PDs, and what is still wrong with them then."
    )
    fields = [MODEL, HORIZON, LOANS, *metric_fields(study, "default_rate"), *pds, *parts]
    return field_table("Along the economy's actual path", ordered_by(rows, "model", study.models), fields, sentence)
