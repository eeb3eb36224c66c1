"""Time pdbench, and print Markdown. By default: the table of whole studies.

`--only` takes rows of that table, or `commands`, `kernels` and `start`, which are tables of their own.
`books` only fills the cache.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from bench import HERE, PDBENCH, Bench, header, row
from books import SHAPES
from commands import ENTRIES, TIMED_SHAPES, print_commands
from studies import ROWS, Studies

KERNELS = HERE / "kernels.py"


def print_kernels(bench, peers):
    header("On 1,000,000 loans", "Peer", "pdbench", "Ratio", "Agreement")
    for kernel in ("binning", "paired_gini", "bootstrap"):
        theirs = bench.timed(peers, KERNELS, f"peer_{kernel}", bench.book("large")).record
        ours = bench.timed(sys.executable, KERNELS, f"our_{kernel}", bench.book("large")).record
        if kernel == "binning":
            gaps = np.divide(ours["result"], theirs["result"]) - 1
            agreement = f"IV {gaps.min():+.2%} to {gaps.max():+.2%}"
        else:
            agreement = f"{np.round(ours['result'], 4)} against {np.round(theirs['result'], 4)}"
        ratio = theirs["seconds"] / ours["seconds"]
        row(kernel, f"{theirs['seconds']:.2f} s", f"{ours['seconds']:.3f} s", f"{ratio:.1f}x", agreement)


def print_start(bench):
    header("Start-up", "Time")
    wrong = bench.written(bench.study("small") | {"titel": "x"})
    for name, arguments, status in (("`pdbench --help`", ["--help"], 0), ("A config error", ["run", wrong], 2)):
        seconds = statistics.median(bench.timed(*PDBENCH, *arguments, status=status).seconds for _ in range(5))
        row(name, f"{seconds:.2f} s")
    compare = bench.timed(sys.executable, KERNELS, "our_compare", bench.book("small")).record
    row("`pdbench.compare`, 25,000 rows and three models, once imported", f"{compare['seconds']:.2f} s")


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*ROWS, "commands", "kernels", "start", "books"], default=ROWS)
    parser.add_argument("--shapes", nargs="+", choices=TIMED_SHAPES, default=TIMED_SHAPES, help="for `commands`")
    parser.add_argument("--entries", nargs="+", choices=ENTRIES, default=ENTRIES, help="for `commands`")
    parser.add_argument(
        "--repeats", type=int, default=3, help="runs of a 50,000-loan study, of which the median counts"
    )
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON", help="one with the `peers` extra")
    parser.add_argument("--cache", type=Path, default=HERE / ".books", help="where the books are kept")
    return parser.parse_args()


if __name__ == "__main__":
    options = read_options()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.cache.resolve(), Path(scratch))
        if "books" in options.only:
            for shape in SHAPES:
                bench.book(shape)
            for shape in TIMED_SHAPES:
                bench.book(shape, "csv")
        if rows := [name for name in options.only if name in ROWS]:
            Studies(bench, options.peers, options.repeats).print(rows)
        if "kernels" in options.only:
            print_kernels(bench, options.peers)
        if "start" in options.only:
            print_start(bench)
        if "commands" in options.only:
            print_commands(bench, options.shapes, options.entries)
