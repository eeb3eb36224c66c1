"""Risk-weighted assets under each model, and what switching to the leading challenger would do to them."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Paragraph
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.sections.money import basis
from pdbench.reporting.tables import MODEL, Field, field_table

CHANGES = [Field("change", "Against the champion", "money"), Field("relative_change", "As a share", "share")]
CLASSES = {
    "retail_mortgage": "residential mortgages",
    "retail_revolving": "qualifying revolving retail exposures",
    "retail_other": "other retail exposures",
    "corporate": "corporate exposures",
}


def cost_of_switching(study: Lookup) -> Iterator[Block]:
    leader = study.leader("lifetime" if study.settings.lifetime else "pricing")
    for row in (row for row in study.table("capital", model=leader) if row["change"] is not None):
        amount = change_of(study, row, "the test loans' risk-weighted assets")
        assumed = "" if study.settings.lifetime else basis(study, profit=False)  # or the sentence before has said it
        yield Paragraph(f"Switching to {leader} would {amount}, with {_floors(study)}.{assumed}")


def change_of(study: Lookup, row: StoredRow, what: str) -> str:
    """Return a phrase such as 'lower what by 1,200 EUR (3.1%)'."""
    if not row["change"]:
        return f"leave {what} unchanged"
    currency = study.settings.evaluation.payout.currency if study.settings.data.exposure else ""
    amount = f"{figure(abs(row['change']), 'money')} {currency}".strip()
    share = "" if row["relative_change"] is None else f" ({figure(abs(row['relative_change']), 'share')})"
    return f"{'raise' if row['change'] > 0 else 'lower'} {what} by {amount}{share}"


def blocks(study: Lookup) -> Iterator[Block]:
    if not (terms := study.settings.evaluation.capital):
        return
    sentences = [f"By the Basel IRB formula for {CLASSES[terms.asset_class]}, with {_floors(study)}."]
    if terms.asset_class == "corporate":
        sales = f", and yearly sales are {terms.sales_millions:g} million euros" if terms.sales_millions else ""
        sentences.append(f"Maturity is {terms.maturity_years or 2.5:g} years{sales}.")
    lifetime = study.settings.lifetime
    if 12 not in (study.settings.data.horizon_months, *(lifetime.horizons if lifetime else ())):
        sentences.append("The PDs are brought to one year at a constant hazard.")
    sentences += ["PDs are taken as they are, with no margin of conservatism, and no output floor applies."]
    amounts = [Field("rwa", "Risk-weighted assets", "money"), Field("risk_weight", "Risk weight", "share")]
    amounts += [Field("capital", "Capital at 8%", "money"), *CHANGES]
    floored = [Field("pds_floored", "PDs floored", "count"), Field("lgds_floored", "LGDs floored", "count")]
    sentence = " ".join(sentences) + basis(study, profit=False)
    title = study.in_currency("Risk-weighted assets")
    yield field_table(title, study.table("capital"), [MODEL, *amounts, *floored], sentence)


def _floors(study: Lookup) -> str:
    assert study.settings.evaluation.capital
    lowest_pd, lowest_lgd = study.settings.evaluation.capital.floors
    on_lgd = f"of {100 * lowest_lgd:g}% on" if lowest_lgd else "none on"
    return f"a floor of {100 * lowest_pd:g}% on PD and {on_lgd} loss given default"


SECTIONS = {"Capital": blocks}
BODY = {"decision": cost_of_switching}
