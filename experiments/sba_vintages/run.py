"""Freeze a scorecard on what was known of SBA 504 loans before 2000, then monitor every later vintage.

Run: python experiments/sba_vintages/run.py sba_504.csv.gz
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import pdbench

HORIZON, OBSERVED_UNTIL = 60, "2014-01-31"
LGD = 0.7  # assumed: the file has no amounts for early charge-offs
COLUMNS = {
    "n": ("Loans", ","),
    "mean_pd": ("Mean PD", ".2%"),
    "default_rate": ("Default rate", ".2%"),
    "gini": ("Gini", ".2f"),
    "psi": ("PSI", ".2f"),
    "diagnosis": ("Diagnosis", ""),
    "provisions": ("Provisions", ",.1f"),
    "defaults_at_lgd": ("Defaults at 70% LGD", ",.1f"),
    "charged_off": ("Charged off", ",.1f"),
}


def config(path):
    """The 60-month gap before the test window leaves the vintages of 1990 to 1994 to train on."""
    return {
        "title": "SBA 504 scorecard frozen before 2000 (active loans removed, so late vintages overstate risk)",
        "data": {
            "path": str(path),
            "date": "ApprovalDate",
            "default_date": "ChargeOffDate",
            "horizon_months": HORIZON,
            "observed_until": OBSERVED_UNTIL,
            "features": ["GrossApproval", "TermInMonths", "BusinessType", "ProjectState"],
            "exposure": "GrossApproval",
            "lgd": LGD,
            "realised_loss": "GrossChargeOffAmount",
        },
        "split": {"test_from": "2000-01-01", "test_months": 12},
        "champion": {"name": "scorecard", "type": "woe_logistic"},
        "evaluation": {"cohorts": {"period": "year"}, "payout": {"currency": "USD"}},
    }


def by_vintage(results, loans):
    judged = results.predictions
    money = pd.DataFrame(
        {
            "provisions": judged["pd:scorecard"] * LGD * judged["GrossApproval"],
            "defaults_at_lgd": judged["defaulted"] * LGD * judged["GrossApproval"],
            "charged_off": loans["GrossChargeOffAmount"].to_numpy()[judged["row"]] * judged["defaulted"],
        }
    ).groupby(judged["ApprovalDate"].dt.year.astype(str))
    cohorts = results.tables["cohorts"].query("model == 'scorecard' and cohort != 'all'").set_index("cohort")
    psi = results.tables["stability"].query("name == 'scorecard'").set_index("cohort")["psi"]
    return cohorts.join(money.sum() / 1e6).join(psi)


def main(path):
    loans = pd.read_csv(path)
    with tempfile.TemporaryDirectory() as folder:
        study = pdbench.run(config(path), out=Path(folder, "study"), mlflow=False)
        options = {"observed_until": OBSERVED_UNTIL, "refit": True, "mlflow": False}
        results = pdbench.monitor(study.folder, path, out=Path(folder, "monitor"), **options)
    print(f"Trained on {study.manifest['windows'][0]}\n")
    print(f"| Vintage | {' | '.join(title for title, _ in COLUMNS.values())} |\n|---|{'---:|' * len(COLUMNS)}")
    for vintage, row in by_vintage(results, loans).iterrows():
        cells = ("" if pd.isna(row[name]) else format(row[name], style) for name, (_, style) in COLUMNS.items())
        print(f"| {vintage} | {' | '.join(cells)} |")
    overall = results.overall().query("model == 'scorecard'").set_index("metric")["value"]
    print(
        f"\nIn all, millions: provisions {overall['provisions'] / 1e6:,.1f}, lost {overall['realised_loss'] / 1e6:,.1f}"
    )
    print(f"Pricing verdict: {results.verdict['pricing']['headline']}")
    for finding in results.manifest["findings"]:
        print(f"- {finding['kind']}: {finding['message']}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
