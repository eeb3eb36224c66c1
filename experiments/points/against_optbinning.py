"""Load optbinning's own table of points: are the PDs its own, and how much faster is scoring?

python experiments/points/against_optbinning.py [--loans 1000000]
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

import pdbench

sys.path.insert(0, str(Path(__file__).parents[1] / "defaults"))
from books import BOOKS, Book

REAL = ("Lending Club, 2011", "HMEQ", "HELOC", "Taiwan cards")
TIMED = "Lending Club, 2011"
REPEATS = 3


def fit_peer(book: Book, digits: int) -> Scorecard:
    features = book.features
    texts = [name for name in features if features[name].dtype.kind not in "if"]
    codes = sorted({code for each in (book.special or {}).values() for code in each}) or None
    binning = BinningProcess(list(features), categorical_variables=texts, special_codes=codes)
    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    card = Scorecard(binning, LogisticRegression(), scaling_method="pdo_odds", scaling_method_params=scale)
    return card.fit(
        features, book.defaulted, metric_special="empirical", metric_missing="empirical", show_digits=digits
    )


def replicate(peer: Scorecard, book: Book, folder: Path) -> Callable[[pd.DataFrame], np.ndarray]:
    """Return the `predict` of the model that a study saves from the peer's table."""
    folder.mkdir()
    peer.table("detailed").to_csv(folder / "points.csv")
    champion = {
        "name": "card",
        "type": "scorecard",
        "table": str(folder / "points.csv"),
        "points": 600,
        "odds": 50,
        "pdo": 20,
    }
    data = {"target": "defaulted", "special_values": book.special or {}}
    config = {"data": data, "champion": champion, "output": {"formats": []}}
    pdbench.run(config, book.features.assign(defaulted=book.defaulted), out=folder / "run", mlflow=False)
    return pdbench.load_model(folder / "run", "card").predict


def seconds(work: Callable[[pd.DataFrame], object], loans: pd.DataFrame) -> float:
    start = time.perf_counter()
    work(loans)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loans", type=int, default=1_000_000)
    parser.add_argument("--digits", type=int, default=8, help="optbinning's show_digits")
    parser.add_argument("--timing-only", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PDBENCH_HOME"] = scratch
        for name in [TIMED] if arguments.timing_only else REAL:
            book = BOOKS[name](0)
            peer = fit_peer(book, arguments.digits)
            predict = replicate(peer, book, Path(scratch, name))
            gaps = np.abs(predict(book.features) - peer.predict_proba(book.features)[:, 1])
            print(f"{name}: {len(gaps):,} loans, {np.sum(gaps > 1e-9):,} differ, largest gap of PD {gaps.max():.1e}")
            if name == TIMED:
                loans = book.features.sample(arguments.loans, replace=True, random_state=0, ignore_index=True)
                ours, theirs = np.min(
                    [[seconds(predict, loans), seconds(peer.score, loans)] for _ in range(REPEATS)], 0
                )
                print(f"  {loans.shape}: pdbench {ours:.2f} s, optbinning {theirs:.2f} s, ratio {theirs / ours:.1f}")


if __name__ == "__main__":
    main()
