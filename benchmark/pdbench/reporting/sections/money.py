"""What each model's decisions would have earned, and what it would have provisioned."""

from collections.abc import Iterator

from pdbench.reporting.document import Axis, Block, Chart, Paragraph
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.phrases import compared
from pdbench.reporting.tables import (
    DEFAULT_RATE,
    DEFAULTS,
    LOANS,
    MODEL,
    SHARE,
    Field,
    measure,
    model_table,
    record_table,
)

DECISIONS = ["approval_rate", "approved_default_rate", "benefit", "cost", "profit", "profit_difference"]
SWAPS = [MODEL, Field("group", "Loans that are"), LOANS, DEFAULTS, SHARE, DEFAULT_RATE]
SWAPS += [Field("exposure", "Exposure", "money"), measure("realised_loss"), measure("profit")]


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.curves("profit_by_approval"):
        return
    terms = study.manifest["money"]
    yield Paragraph(" ".join(_terms(study)))
    title = study.in_currency(f"Cost and benefit at a cut-off of {figure(terms['cutoff'], 'rate')}")
    sentence = "Each model approves the loans with a PD up to the cut-off."
    if differences := study.figures("profit_difference"):
        sentence += f" Profit differs from the champion's by {compared(study, 'pricing', differences)}."
    yield model_table(study, title, DECISIONS, sentence, width=6)
    yield _profit(study, "pricing", "cut-off", "profit_by_cutoff", Axis("Highest PD approved", "rate", "root"))
    approved = Axis("Share of loans approved", "share")
    yield _profit(study.without_benchmark(), "ranking", "approval rate", "profit_by_approval", approved)

    sentence = (
        f"Each model and the champion approve {figure(terms['approval_rate'], 'share')} of loans. "
        "A better model swaps in loans that default less often than those it swaps out."
    )
    yield record_table(study.in_currency("Swap sets against the champion"), study.table("swap_sets"), SWAPS, sentence)

    sentence = (
        "Provisions are PD × LGD × exposure. A positive shortfall means that they would not have covered the losses. "
        f"The shortfall is {compared(study, 'pricing', study.figures('provision_shortfall'))}."
    )
    provisions = ["provisions", "realised_loss", "provision_shortfall"]
    yield model_table(study, study.in_currency("Provisions against realised loss"), provisions, sentence)


def _terms(study: Lookup) -> Iterator[str]:
    """Yield what the figures rest on. Terms that the config does not give are stated among the assumptions."""
    terms, given = study.manifest["money"], study.config["evaluation"]["money"]
    yield (
        "Only accepted loans are seen: these figures show what declining some of them would have done, and nothing "
        "about applicants who were declined."
    )
    if given["margin"] is not None:
        derived = ", which breaks even at the cut-off" if given["cutoff"] is None else ""
        yield f"A good loan earns {figure(terms['margin'], 'rate')} of its exposure{derived}."
    if study.config["data"]["lgd"] is not None:
        yield f"The mean loss given default (LGD) is {figure(terms['lgd'], 'share')}."
    yield from map(study.prose, terms["assumed"])


def _profit(study: Lookup, use: str, name: str, curve: str, x: Axis) -> Chart:
    series = study.curves(curve)
    peaks = {
        each.label: f"{figure(each.y.max(), 'money')} (at {figure(each.x[each.y.argmax()], x.unit)})" for each in series
    }
    sentence = (
        f"The highest point drawn is {compared(study, use, peaks)}. "
        "A peak found in hindsight overstates what it would earn."
    )
    return Chart(f"Profit by {name}", sentence, x, Axis(study.in_currency("Profit"), "money"), series)
