"""False promotions, power and false red lights on dated books. Usage: python economy_rates.py [REPEATS [TABLE...]]"""

import sys
from functools import partial
from itertools import product

import books
import numpy as np
import pandas as pd
from economies import monthly_panel, plain, with_one_heavy_default
from quick_verdict import quick_verdicts
from threadpoolctl import threadpool_limits

SEED = 4
QUARTERS = (4, 8, 12)
USES = ("ranking", "pricing")
KINDS = {"plain": plain, "panel": monthly_panel}
SHOCKS = [("sectors", 0.0), *product(("sectors", "slopes"), (0.1, 0.25))]
GAINS = {
    "small gain, alone": ["small_gain"],
    "small gain, among five": ["small_gain", *books.EQUALS[2:]],
    "large gain, among five": ["large_gain", *books.EQUALS[2:]],
}


def replaces(decision):
    """A challenger that wins but is red in level is named by `recalibrate`, and that replaces the champion too."""
    return decision["headline"].startswith("Replace")


def promotions(draw, challengers, repeats, seed=SEED):
    """Return the percentage of books that replace the champion: a row with dates and one without, a column a use."""
    verdicts = (quick_verdicts(draw(np.random.default_rng([seed, repeat])), challengers) for repeat in range(repeats))
    return 100 * np.mean([[[replaces(each[use]) for use in USES] for each in pair] for pair in verdicts], axis=0)


def dated(rng, kind, quarters):
    """Return one of the books that measure power, spread over these quarters."""
    if kind == "panel":
        return books.panel(rng, months=3 * quarters).sort_values("month", kind="stable")
    book = books.independent(rng)
    return book.assign(month=np.arange(len(book)) * 3 * quarters // len(book))


def false_promotions(repeats):
    for kind, (shocked, size) in product(KINDS, SHOCKS):
        draws = (partial(KINDS[kind], quarters=quarters, shocked=shocked, size=size) for quarters in QUARTERS)
        yield f"{kind}, {shocked if size else 'no shock'} {size or ''}", map(partial(_false, repeats=repeats), draws)
    for weight in (30, 100, 1000):
        draws = (partial(with_one_heavy_default, quarters=quarters, weight=weight) for quarters in QUARTERS)
        yield f"one default weighs {weight}", map(partial(_false, repeats=repeats), draws)


def harder_cases(repeats):
    draws = (partial(plain, quarters=each, shocked="sectors", size=0.1, opposite=True) for each in QUARTERS)
    yield "plain, sectors 0.1, level unmoved", map(partial(_false, repeats=repeats), draws)
    for kind, shocked in product(KINDS, ("sectors", "slopes")):
        draws = (partial(KINDS[kind], quarters=each, shocked=shocked, size=0.25, persistence=0.5) for each in QUARTERS)
        yield f"{kind}, {shocked} 0.25, persistent", map(partial(_false, repeats=repeats), draws)


def power(repeats):
    for kind, (name, challengers) in product(KINDS, GAINS.items()):
        draws = (partial(dated, kind=kind, quarters=quarters) for quarters in QUARTERS)
        yield f"{kind}, {name}", (_cell(promotions(draw, challengers, repeats)) for draw in draws)


def red_lights(repeats):
    sizes = {f"{loans // 20} defaults": partial(books.independent, loans=loans) for loans in (1_200, 2_000)}
    for name, draw in (books.BOOKS | sizes).items():
        drawn = (draw(np.random.default_rng([SEED, repeat])).assign(month=0) for repeat in range(repeats))
        verdicts = [quick_verdicts(book, [])[0] for book in drawn]
        red = pd.DataFrame([{use: each[use]["fitness"]["champion"] == "red" for use in USES} for each in verdicts])
        yield name, [" / ".join(f"{100 * share:.1f}" for share in red.mean())]


def _false(draw, repeats):
    return _cell(promotions(draw, ["equal"], repeats))


def _cell(rates):
    return "{:.1f} / {:.1f} ({:.1f} / {:.1f})".format(*rates.ravel())


TABLES = {each.__name__: each for each in (false_promotions, harder_cases, power, red_lights)}

if __name__ == "__main__":
    threadpool_limits(1)
    for table in sys.argv[2:] or TABLES:
        print(f"\n{table}: ranking / pricing, at {QUARTERS} quarters (without dates)")
        for case, cells in TABLES[table](int(sys.argv[1]) if len(sys.argv) > 1 else 500):
            print(f"| {case.strip()} | {' | '.join(cells)} |", flush=True)
