"""Time the building of a panel's outcomes against a hand-written DuckDB window query, and measure its memory.

    python experiments/speed/panel_outcomes.py --rows 10000000

Both start from one table in memory and end with each row's outcome, and the two must agree. pdbench's time includes
reading ids and dates, evaluating both conditions, and its counts for the report. DuckDB uses every core.
Memory is the peak that NumPy and Arrow allocate beyond the table, at a quarter, a half and all of the rows.
"""

import argparse
import runpy
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config.data import Data
from pdbench.data.exclusions import Tally
from pdbench.data.outcomes import read_outcomes
from pdbench.data.panels.snapshots import Owners
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted

ROWS_A_LOAN = 33  # a little under what the simulation gives
LEFT_OUT = -1
POOLS: list[pa.MemoryPool] = []  # each must outlive what it allocated
COLUMNS = ["month_end", "loan_id", "customer_id", "dpd", "prepaid"]
KEYS = {"date": "month_end", "id": "loan_id", "default_when": "dpd >= 90", "exit_when": "prepaid"}
MONTHS = "select *, year(month_end) * 12 + month(month_end) as m from panel"
BY_LOAN = f"""
    with followed as (
        select position, m, dpd, prepaid,
            min(case when dpd >= 90 then m end) over ahead as fails,
            min(case when prepaid then m end) over ahead as exits,
            max(m) over ahead as seen
        from ({MONTHS})
        window ahead as (partition by loan_id order by m desc rows unbounded preceding)
    )
    select position, case
        when fails = m or prepaid or m + 12 > (select max(m) from ({MONTHS})) then -1
        when fails <= least(m + 12, exits) then 1
        when exits <= m + 12 or seen >= m + 12 then 0
        else -1 end::tinyint as outcome
    from followed
"""
BY_OBLIGOR = BY_LOAN.replace(
    "then m end) over ahead as fails",
    "then m end) over (partition by customer_id order by m desc range unbounded preceding) as fails",
)


def simulate(rows: int) -> pd.DataFrame:
    simulate_panel = runpy.run_path(str(Path(__file__).parents[1] / "panels" / "simulate.py"))["simulate_panel"]
    panel = simulate_panel(rows // ROWS_A_LOAN, seed=1)
    panel = panel[panel["loan_id"] < np.searchsorted(np.bincount(panel["loan_id"]).cumsum(), rows) + 1]
    # A written-off loan is past due too, so every loan that leaves does so for a stated reason.
    return panel.assign(prepaid=panel["status"] == "prepaid")[COLUMNS].reset_index(drop=True)


def with_pdbench(panel: pd.DataFrame, data: Data) -> np.ndarray:
    table = read_table(panel, Wanted(dict.fromkeys(COLUMNS, ("data",))), data)
    tally = Tally(table.rows)
    loans, _, _ = read_outcomes(data, table, Owners.read(data, table), tally, keep_immature=False)
    return np.where(tally.kept, loans.defaulted, np.int8(LEFT_OUT))


def quickest(work: Callable[[], object], repeats: int) -> tuple[float, object]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def race(name: str, panel: pd.DataFrame, data: Data, query: str, repeats: int) -> bool:
    """Print both times, and return whether pdbench's is no longer."""
    with duckdb.connect() as database:
        database.register("frame", panel.assign(position=np.arange(len(panel))))
        database.execute("create table panel as select * from frame")
        theirs, found = quickest(lambda: database.execute(query).fetchnumpy(), repeats)
    ours, outcomes = quickest(lambda: with_pdbench(panel, data), repeats)
    np.testing.assert_array_equal(outcomes[found["position"]], found["outcome"])
    print(f"| {name} | {len(panel):,} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f}x |")
    return ours <= theirs


def peak_bytes(panel: pd.DataFrame, data: Data) -> int:
    usual = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(usual)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    with_pdbench(panel, data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    pa.set_memory_pool(usual)
    POOLS.append(pool)
    return peak + pool.max_memory()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    panel = simulate(options.rows)
    by_loan = Data(**KEYS)
    by_obligor = Data(**KEYS, obligor="customer_id")
    print("| Outcomes | Rows | DuckDB | pdbench | Ratio |\n|---|--:|--:|--:|--:|")
    won = [
        race("By loan", panel, by_loan, BY_LOAN, options.repeats),
        race("By obligor", panel, by_obligor, BY_OBLIGOR, options.repeats),
        race("By loan, shuffled", panel.sample(frac=1, random_state=0), by_loan, BY_LOAN, options.repeats),
    ]
    print("\n| Rows | Peak memory | A row |\n|--:|--:|--:|")
    for share in (4, 2, 1):
        part = panel[panel["loan_id"] % share == 0]
        peak = peak_bytes(part, by_obligor)
        print(f"| {len(part):,} | {peak / 1e6:,.0f} MB | {peak / len(part):.0f} bytes |")
    raise SystemExit(0 if all(won) else "pdbench took longer than the query.")


if __name__ == "__main__":
    main()
