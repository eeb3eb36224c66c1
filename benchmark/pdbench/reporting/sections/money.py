"""What each model's decisions would have earned, and what it would have provisioned."""

from collections.abc import Iterator

from pdbench.reporting.document import Axis, Block, Chart, Paragraph
from pdbench.reporting.formatting import figure
from pdbench.reporting.layouts import COUNTS, model_table, record_table
from pdbench.reporting.lookup import Lookup


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.curves("profit_by_approval"):
        return
    terms = study.manifest["money"]
    cutoff = figure(terms["cutoff"], "rate")
    opening = (
        "Only accepted loans are seen: these figures show what declining some of them would have done, and nothing "
        f"about applicants who were declined. A good loan earns {figure(terms['margin'], 'rate')} of its exposure, "
        f"and the mean LGD is {figure(terms['lgd'], 'share')}."
    )
    yield Paragraph(" ".join([opening, *terms["assumed"]]))
    decisions = ["approval_rate", "approved_default_rate", "benefit", "cost", "profit", "profit_difference"]
    yield model_table(study, study.in_currency(f"Cost and benefit at a cut-off of {cutoff}"), decisions, width=6)
    yield _profit(study, "profit_by_cutoff", "cut-off", Axis("Highest PD approved", "rate", "root"))
    yield _profit(study, "profit_by_approval", "approval rate", Axis("Share of loans approved", "share"))

    columns = {"model": ("Model", "plain"), "group": ("Loans that are", "plain")} | COUNTS
    columns |= {"share": ("Share", "share"), "default_rate": ("Default rate", "rate")}
    columns |= {"exposure": ("Exposure", "money"), "realised_loss": ("Realised loss", "money")}
    sentence = (
        f"Both models approve {figure(terms['approval_rate'], 'share')} of loans. "
        "A better model swaps in loans that default less often than those it swaps out."
    )
    title = study.in_currency("Swap sets against the champion")
    yield record_table(title, study.table("swap_sets"), columns | {"profit": ("Profit", "money")}, sentence)

    sentence = "A positive shortfall means that provisions would not have covered the losses."
    provisions = ["provisions", "realised_loss", "provision_shortfall"]
    yield model_table(study, study.in_currency("Provisions against realised loss"), provisions, sentence)


def _profit(study: Lookup, curve: str, name: str, x: Axis) -> Chart:
    series, sentence = study.curves(curve), ""
    if top := max(series, key=lambda each: each.y.max(), default=None):
        sentence = (
            f"Of the points drawn, the highest is {figure(top.y.max(), 'money')} for {top.label}, where the {name} is "
            f"{figure(top.x[top.y.argmax()], x.unit)}. A peak found in hindsight overstates what it would earn."
        )
    return Chart(f"Profit by {name}", sentence, x, Axis(study.in_currency("Profit"), "money"), series)
