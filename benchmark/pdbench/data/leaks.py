"""Find columns that give away the outcome, alone or beside a related column, without fitting a model.

A strong honest score also has a risky tail, but it gets there gradually. A leak has a cliff: values that one kind
of loan takes and the other all but never does.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from pdbench.config import Config
from pdbench.config.models import Calibrated
from pdbench.data.derivation import Derivations
from pdbench.data.parsing.dates import dates_in_digits
from pdbench.data.roles import scored_models, status_columns
from pdbench.data.separation import Separation, sample_rows
from pdbench.data.sources.header import name_key
from pdbench.metrics.quantiles import upper_ends
from pdbench.schema.findings import LEAK, Finding
from pdbench.schema.loans import Book, Feature, Floats, Ints, Loans

FEWEST = 10  # loans of each kind, below which nothing can be told
SEPARATED = 0.8  # the KS, less two standard errors, that no honest column reaches; a Gini of about 0.93
SHARE_OF_BADS, SHARE_OF_GOODS = 0.15, 0.5  # the least that a near-pure region must hold
SHARE_OF_BADS_IN_PAIRS = 0.3  # higher, since many are tried and honest pairs can sharpen a score
SHARE_WITHOUT_DEFAULTS = 0.1  # of the good loans, the least in a level that has no default at all
PURITY = 0.9
LIFT = 100  # how many times likelier a loan of its own kind must be to fall in it
CLIFF = 5  # how many times fewer of the other kind it must hold than a smooth score of the same Gini would leave
BEYOND = 0.05  # the share of the other kind at which a tail's steepness is measured
BINS = 32
RELATED = 0.7  # rank correlation, among goods or among defaults
MOST_PAIRS = 40
RANKED_ROWS = 1_000


def screen_leaks(config: Config, book: Book) -> list[Finding]:
    """Return one finding for each feature, score or `by` column that looks as if it was recorded after the outcome."""
    reviewed = config.decision.reviewed_features
    return [leak_finding(name, sign, name in reviewed) for name, sign in find_leaks(config, book).items()]


def find_leaks(config: Config, book: Book) -> dict[str, str]:
    """Return how each suspected column gives the outcome away."""
    loans = book.loans
    bads, goods = sample_rows(loans)
    if min(len(bads), len(goods)) < FEWEST:
        return {}
    rows = np.concatenate([bads, goods])
    screen = Screen(len(bads), float(np.average(loans.defaulted, weights=loans.weight)))
    columns: dict[str, Any] = {model.column: loans.scores[model.name][rows] for model in scored_models(config)}
    maps = (model for model in config.models.values() if isinstance(model, Calibrated))
    columns |= {model.by: loans.segments[model.by][rows] for model in maps if model.by}
    for name, column in book.features.window(rows, config.features).items():
        columns[name] = column.array if column.dtype == "category" else column.to_numpy()
    screened = {name: columns[name] for name in _without_statuses(config, list(columns))}
    signs = {name: f"'{name}' alone {sign}" for name, values in screened.items() if (sign := screen.alone(values))}
    for name in config.features:
        if name not in signs and _postdates_loans(book.features.described[name], columns[name], loans, rows):
            signs[name] = f"'{name}' holds dates, most of them later than the loan's own"
    unsuspected = (name for name in config.features if name in screened and name not in signs)
    return signs | screen.in_pairs({name: columns[name] for name in unsuspected if columns[name].dtype == float})


def _without_statuses(config: Config, columns: list[str]) -> list[str]:
    """A panel's status is that of the row's own date, however well it foretells a default. So is a band of it."""
    derivations = Derivations(config.data.derive)
    statuses = set(map(name_key, derivations.raw(status_columns(config.data))))
    return [name for name in columns if not statuses.issuperset(map(name_key, derivations.raw([name])))]


def leak_finding(name: str, sign: str, reviewed: bool) -> Finding:
    """Return the finding that, unless the column was reviewed, blocks every challenger that uses it."""
    if reviewed:
        return Finding(LEAK, f"{sign}. The config marks it as reviewed.", name, severity="note")
    advice = (
        "If it was recorded after the loan's date, remove it. "
        "If it was known on that date, list it under `decision.reviewed_features`."
    )
    return Finding(LEAK, f"Suspected leak: {sign}. {advice}", name)


def _postdates_loans(feature: Feature, values: Any, loans: Loans, rows: Ints) -> bool:
    """Return whether the feature is a date that mostly falls in a later month than its loan's."""
    if loans.date is None or feature.kind == "categorical":
        return False
    days = values.astype("M8[D]") if feature.dates else dates_in_digits(values)
    if days is None:
        return False
    opened = loans.date if loans.last_day is None else loans.last_day
    later = np.count_nonzero(days.astype("M8[M]") > opened[rows].astype("M8[M]"))
    return bool(later >= FEWEST and later > np.count_nonzero(~np.isnat(days)) / 2)


class Screen:
    """Judges columns of a sample whose first `n_bads` rows are the defaults."""

    def __init__(self, n_bads: int, default_rate: float) -> None:
        self.n_bads = n_bads
        self.default_rate = default_rate

    def alone(self, values: Any) -> str | None:
        """Return how a column gives the outcome away: by a tail, a band, a level or by being missing."""
        if isinstance(values, pd.Categorical):
            return self._by_levels(values.codes + np.int32(1))
        return self._by_tails(values, SHARE_OF_BADS) or self._by_levels(_bands(values))

    def in_pairs(self, amounts: dict[str, Floats]) -> dict[str, str]:
        """Return the columns whose ratio to, or difference from, a related column gives the outcome away."""
        signs: dict[str, str] = {}
        for one, other in self._related(amounts):
            if one in signs or other in signs:
                continue
            with np.errstate(all="ignore"):
                forms = {"ratio": amounts[one] / amounts[other], "difference": amounts[one] - amounts[other]}
            for form, values in forms.items():
                if sign := self._by_tails(values, SHARE_OF_BADS_IN_PAIRS):
                    blamed = self._blame({name: amounts[name] for name in (one, other)}, forms)
                    for name in blamed:
                        partner = other if name == one else one
                        doubt = "; either may be the one at fault" if len(blamed) > 1 else ""
                        signs[name] = f"the {form} of '{name}' and '{partner}' {sign}{doubt}"
                    break
        return signs

    def _by_tails(self, values: Floats, least_share: float) -> str | None:
        high, low = (np.where(np.isnan(values), -np.inf, risk) for risk in (values, -values))
        return self._sign(high, least_share) or self._sign(low, least_share)

    def _by_levels(self, codes: np.ndarray) -> str | None:
        risk = self._risk_of_level(codes)
        return self._sign(risk, SHARE_OF_BADS) or self._level_without_defaults(codes, risk)

    def _level_without_defaults(self, codes: np.ndarray, risk: Floats) -> str | None:
        """Rejected applications make one. A scale's best grade may have no default either, but few are expected."""
        bads, goods = (np.bincount(side, minlength=codes.max() + 1) for side in np.split(codes, [self.n_bads]))
        share = goods[bads == 0].max(initial=0) / goods.sum()
        if share < SHARE_WITHOUT_DEFAULTS:
            return None
        distance = _distance(Separation.of(*self._sorted(risk)).gini)
        if not _is_cliff(self.n_bads * ndtr(ndtri(share) - distance), seen=0):
            return None
        return f"{_picks(share, 0, 'good loans', 'defaults')}; if those loans were never made, remove their rows"

    def _sorted(self, values: Floats) -> tuple[Floats, Floats]:
        return np.sort(values[: self.n_bads]), np.sort(values[self.n_bads :])

    def _sign(self, risk: Floats, least_share: float) -> str | None:
        """Return what is suspect about a score on which higher is riskier, if anything."""
        bads, goods = self._sorted(risk)
        apart = Separation.of(bads, goods)
        if apart.gini < 0:
            return None
        if region := _pure_region(apart, least_share, self.default_rate):
            return _picks(*region, "defaults", "good loans")
        best = np.argmax(apart.share_of_bads - apart.share_of_goods)
        of_bads, of_goods = apart.share_of_bads[best], apart.share_of_goods[best]
        ks = of_bads - of_goods
        error = np.sqrt(_variance(of_bads, len(bads)) + _variance(of_goods, len(goods)))
        if ks - 2 * error >= SEPARATED:
            return _picks(of_bads, of_goods, "defaults", "good loans")
        if ks <= SHARE_OF_GOODS * (1 - 1 / LIFT):  # too little for a region of good loans
            return None
        from_the_safe_end = Separation.of(-goods[::-1], -bads[::-1])
        region = _pure_region(from_the_safe_end, SHARE_OF_GOODS, 1 - self.default_rate)
        return _picks(*region, "good loans", "defaults") if region else None

    def _risk_of_level(self, codes: np.ndarray) -> Floats:
        """Return each row's level's share of defaults in the other half of the sample, so rare levels earn nothing."""
        half = np.arange(len(codes)) % 2
        own_cell = 2 * codes + half
        other_cell = 2 * codes + (1 - half)
        cells = 2 * (codes.max() + 1)
        bads = np.bincount(own_cell[: self.n_bads], minlength=cells)
        loans = np.bincount(own_cell, minlength=cells)
        return ((bads + self.n_bads / len(codes)) / (loans + 1))[other_cell]

    def _related(self, amounts: dict[str, Floats]) -> Iterator[tuple[str, str]]:
        """Yield strongly related pairs, first those whose relation differs most between defaults and goods."""
        if len(amounts) < 2:
            return
        names = sorted(amounts)
        matrix = np.column_stack([amounts[name] for name in sorted(amounts)])
        bads, goods = (_rank_correlations(side[:RANKED_ROWS]) for side in np.split(matrix, [self.n_bads]))
        ones, others = np.nonzero(np.triu(np.maximum(abs(bads), abs(goods)) >= RELATED, 1))
        change = abs(np.arctanh(0.9999 * bads) - np.arctanh(0.9999 * goods))[ones, others]
        for at in np.argsort(-change, kind="stable")[:MOST_PAIRS]:
            yield names[ones[at]], names[others[at]]

    def _blame(self, pair: dict[str, Floats], forms: dict[str, Floats]) -> list[str]:
        """Return the one of the two that the outcome moved, or both where the signs are unclear or disagree.

        If one is the other changed by the default, then among defaults that change is unrelated to the untouched
        column; and the changed column, taken alone, usually says more about the outcome.
        """
        among_bads = _rank_correlations(np.column_stack([*pair.values(), *forms.values()])[: self.n_bads])
        one_tied, other_tied = abs(among_bads[: len(pair), len(pair) :]).min(axis=1)
        one_alone, other_alone = (Separation.of(*self._sorted(values)) for values in pair.values())
        leads = np.array([one_tied - other_tied, abs(one_alone.gini) - abs(other_alone.gini)])
        errors = np.array([self.n_bads**-0.5, one_alone.noise])
        clear = leads[abs(leads) > 2 * errors]
        one, other = pair
        return [name for name, votes in ((one, clear > 0), (other, clear < 0)) if votes.any()] or [one, other]


def _variance(share: float, loans: int) -> float:
    """Return that of a share of so many loans, which is never taken to be 0."""
    return (share * (1 - share) + 1 / loans) / loans


def _picks(own: float, other: float, kind: str, other_kind: str) -> str:
    few = f"only {100 * other:.2g}%" if other else "none"
    return f"picks out {own:.0%} of the {kind} and {few} of the {other_kind}"


def _pure_region(apart: Separation, least_share: float, prevalence: float) -> tuple[float, float] | None:
    """Return the shares of its own kind and of the other in a near-pure tail that ends in a cliff."""
    own, other = apart.share_of_bads, apart.share_of_goods
    pure = (1 - PURITY) * own * prevalence >= PURITY * other * (1 - prevalence)
    at = np.flatnonzero(pure & (own >= least_share) & (own >= LIFT * other) & (apart.bads_above >= FEWEST))
    if not len(at):
        return None
    # The distance between two normal curves with the same Gini or, if more, the same shares just beyond the region:
    # missing values and special codes lower an honest score's Gini without blunting its tail.
    beyond = max(int(np.count_nonzero(other >= BEYOND)) - 1, 0)
    own_beyond, other_beyond = np.clip([own[beyond], other[beyond]], 1e-3, 1 - 1e-3)
    distance = max(_distance(apart.gini), ndtri(own_beyond) - ndtri(other_beyond))
    if_smooth = apart.n_goods * ndtr(ndtri(own[at]) - distance)
    cliffs = at[_is_cliff(if_smooth, seen=apart.goods_above[at])]
    if not len(cliffs):
        return None
    best = cliffs[np.argmax(own[cliffs] - LIFT * other[cliffs])]
    return own[best], other[best]


def _distance(gini: float) -> float:
    """Return how many standard deviations apart two normal curves with this Gini are."""
    return float(np.sqrt(2) * ndtri((1 + min(gini, 0.999)) / 2))


def _is_cliff(if_smooth: Any, seen: Any) -> Any:
    """Return whether far fewer loans were seen, even allowing for chance, than a smooth score would leave."""
    return if_smooth >= CLIFF * (seen + 2 * np.sqrt(seen) + 3)


def _bands(values: Floats) -> np.ndarray:
    """Return quantile bands, in which missing and every common value has a band to itself."""
    edges = np.unique(upper_ends(np.sort(values), BINS))
    edges = edges[~np.isnan(edges)]
    return np.searchsorted(np.sort([*edges, *np.nextafter(edges, -np.inf), np.inf]), values)


def _rank_correlations(matrix: Floats) -> Floats:
    """Return Spearman's correlations of the columns, with a missing value at the middle rank."""
    ranks = pd.DataFrame(matrix).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    return unit.T @ unit
