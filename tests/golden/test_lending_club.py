"""Pinned figures. They make no claim of quality: a change that moves one must explain itself, and then update it."""

from pathlib import Path

import pytest
import yaml

import pdbench
import unwritten

# Sums round differently on other processors, which can move a tree's split. Other seeds move XGBoost by as much.
GINIS = {"lender": (0.3430, 1e-4), "scorecard": (0.3712, 1e-3), "xgb": (0.3856, 3e-3)}


def test_the_shipped_lending_club_study_gives_its_known_ginis(real_data):
    config = yaml.safe_load((Path(__file__).parents[2] / "configs" / "lending_club.yaml").read_text(encoding="utf-8"))
    config["data"]["path"] = str(real_data / "lending_club_2007_2011.csv.gz")
    league = unwritten.study(pdbench.load_config(config)).league()
    for model, (gini, tolerance) in GINIS.items():
        assert league.loc[model, "gini"] == pytest.approx(gini, abs=tolerance)
