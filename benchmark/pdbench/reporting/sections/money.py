"""What each model's decisions would have earned, and what it would have provisioned."""

from collections.abc import Iterator

from pdbench.record.manifest import MoneyEntry
from pdbench.reporting.document import Axis, Block, Chart, Paragraph, ReportTable, Series
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.lookup import Lookup, ordered_by
from pdbench.reporting.phrases import compared, of_any_challenger
from pdbench.reporting.tables import DEFAULTS, LOANS, MODEL, SHARE, Field, field_table, metric_fields, model_table

DECISIONS = ["approval_rate", "approved_default_rate", "benefit", "cost", "profit", "profit_difference"]
SWAP_SETS = ["approved by both", "swapped in", "swapped out", "declined by both"]


def blocks(study: Lookup) -> Iterator[Block]:
    terms = study.record.money
    if not terms or not study.curves("profit_by_approval"):
        return
    yield Paragraph(" ".join(_terms(study, terms)) + averaging(study))
    yield _decisions(study, terms)
    yield profit_by_cutoff(study)
    yield profit_by_approval(study)
    yield _swap_sets(study, terms)
    yield _provisions(study)


def worth(study: Lookup, challenger: str) -> str:
    """Say what a challenger's decisions would have earned beyond the champion's, if that was measured."""
    terms = study.record.money
    gain = study.cell("profit_difference", challenger)
    if not terms or gain.value is None:
        return ""
    approving = f"Approving loans up to a PD of {figure(terms.cutoff, 'rate')}, {challenger} would have"
    if not (gain.value or gain.size):
        return f"{approving} earned the same as the champion."
    currency = f" {terms.currency}" if terms.currency else ""
    interval = f" ({gain.interval})" if gain.interval else ""
    amount = f"{'+' if gain.value > 0 else ''}{gain.text}{currency}{interval}"
    return f"{approving} changed the profit on the test loans by {amount}.{basis(study)}"


def basis(study: Lookup, profit: bool = True) -> str:
    """Return the sentences, after a space, on what an amount assumes. Provisions, unlike profit, need no margin."""
    terms = study.record.money
    if not terms:
        return ""
    assumed = []
    if profit and study.settings.evaluation.money.margin is None:
        assumed.append(f"an assumed interest margin of {figure(terms.margin, 'rate')}")
    if study.settings.data.lgd is None:
        assumed.append(f"an assumed loss given default (LGD) of {terms.lgd:.0%}")
    if study.settings.data.exposure is None:
        assumed.append("an exposure of one unit a loan")
    sentence = f" This rests on {' and '.join(assumed)}." if assumed else ""
    if terms.reference_dates:
        sentence += f" Amounts are averaged over the panel's {count(terms.reference_dates, 'reference date')}."
    return sentence


@of_any_challenger
def _decisions(study: Lookup, terms: MoneyEntry) -> ReportTable:
    title = study.in_currency(f"Cost and benefit at a cut-off of {figure(terms.cutoff, 'rate')}")
    sentence = "Each model approves the loans with a PD up to the cut-off."
    if differences := study.figures("profit_difference"):
        sentence += f" Profit differs from the champion's by {compared(study, 'pricing', differences)}."
    return model_table(study, title, DECISIONS, sentence + basis(study), width=6)


@of_any_challenger
def _provisions(study: Lookup) -> ReportTable:
    sentence = (
        "Provisions are PD × LGD × exposure. A positive shortfall means that they would not have covered the losses. "
        f"The shortfall is {compared(study, 'pricing', study.figures('provision_shortfall'))}."
    ) + basis(study, profit=False)
    provisions = ["provisions", "realised_loss", "provision_shortfall"]
    return model_table(study, study.in_currency("Provisions against realised loss"), provisions, sentence)


def averaging(study: Lookup) -> str:
    """Return the sentence, after a space, that a panel's amounts need. Other books need none."""
    terms = study.record.money
    if not terms or not terms.reference_dates:
        return ""
    return (
        f" The loans are a panel, so amounts are averaged over its {count(terms.reference_dates, 'reference date')} in "
        "the test, and not summed over snapshots: each is that of one date's book over the horizon."
    )


def _terms(study: Lookup, terms: MoneyEntry) -> Iterator[str]:
    """Yield what the figures rest on. Terms that the config does not give are stated among the assumptions."""
    given = study.settings.evaluation.money
    yield (
        "Only accepted loans are seen: these figures show what declining some of them would have done, and nothing "
        "about applicants who were declined."
    )
    if given.margin is not None:
        derived = ", which breaks even at the cut-off" if given.cutoff is None else ""
        yield f"A good loan earns {figure(terms.margin, 'rate')} of its exposure{derived}."
    if study.settings.data.lgd is not None:
        yield f"The mean loss given default (LGD) is {figure(terms.lgd, 'share')}."
    yield from map(study.prose, terms.assumed)


def _swap_sets(study: Lookup, terms: MoneyEntry) -> ReportTable:
    rows = ordered_by(ordered_by(study.table("swap_sets"), "group", SWAP_SETS), "model", study.models)
    loans = [MODEL, Field("group", "Loans that are"), LOANS, DEFAULTS, SHARE, *metric_fields(study, "default_rate")]
    amounts = [Field("exposure", "Exposure", "money"), *metric_fields(study, "realised_loss", "profit")]
    sentence = (
        f"Each model and the champion approve {figure(terms.approval_rate, 'share')} of loans. "
        "A better model swaps in loans that default less often than those it swaps out."
    ) + basis(study)
    return field_table(study.in_currency("Swap sets against the champion"), rows, loans + amounts, sentence)


@of_any_challenger
def profit_by_cutoff(study: Lookup) -> Chart:
    x = Axis("Highest PD approved", "rate", "root")
    return _profit(study, "Profit by cut-off", "pricing", x, study.curves("profit_by_cutoff"))


@of_any_challenger
def profit_by_approval(study: Lookup) -> Chart:
    x = Axis("Share of loans approved", "share")
    series = study.without_benchmark().curves("profit_by_approval")
    return _profit(study, "Profit by approval rate", "ranking", x, series)


def _profit(study: Lookup, title: str, use: str, x: Axis, series: list[Series]) -> Chart:
    peaks = {
        each.label: f"{figure(each.y.max(), 'money')} (at {figure(each.x[each.y.argmax()], x.unit)})" for each in series
    }
    sentence = (
        f"The highest point drawn is {compared(study, use, peaks)}. "
        "A peak found in hindsight overstates what it would earn."
    ) + basis(study)
    return Chart(title, sentence, x, Axis(study.in_currency("Profit"), "money"), series)


SECTIONS = {"Money": blocks}
