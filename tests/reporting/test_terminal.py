import re

import pytest

import pdbench
from pdbench.record.manifest import Manifest
from pdbench.reporting.terminal import print_check, print_summary
from reporting import studies


def mean_pd(defaulted, pds, weights):
    return pds.mean()


@pytest.fixture(scope="module")
def with_six_own(tmp_path_factory):
    names = [f"share_of_the_retail_book_that_is_expected_to_default_{number}" for number in range(6)]
    metrics = [{"function": f"{__name__}.mean_pd", "name": name} for name in names]
    config = studies.config(data={"segments": []}, evaluation={"metrics": metrics})
    return pdbench.run(config, studies.book(1000), out=tmp_path_factory.mktemp("own") / "run", mlflow=False)


def test_the_summary_gives_verdicts_then_intervals_then_findings(full, capsys):
    print_summary(full)
    printed = capsys.readouterr().out
    gini = full.overall().query("metric == 'gini' and model == 'old'").iloc[0]
    marks = [verdict["headline"] for verdict in full.verdict.values()]
    marks += [f"{gini.lower:.3f} to {gini.upper:.3f}", "shorter than the 12-month horizon", str(full.folder)]
    places = [printed.rindex(mark) for mark in marks]
    assert places == sorted(places)
    assert "\x1b" not in printed


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_on_a_terminal_the_summary_fits_and_no_interval_is_cut(full, capsys, monkeypatch, columns):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(columns))
    print_summary(full)
    printed = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).split("Run folder")[0]
    assert max(map(len, printed.splitlines())) <= columns
    for row in full.overall().query("metric == 'loss_uplift'").itertuples():
        assert f"{row.lower:z.5f} to {row.upper:z.5f}" in printed


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_long_names_of_a_banks_own_metrics_leave_room_for_the_models(with_six_own, capsys, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    print_summary(with_six_own)
    league = capsys.readouterr().out.split("League table")[1]
    row = with_six_own.overall().query("model == 'new' and metric.str.startswith('share')").iloc[0]
    named_lines = "".join(line for line in league.splitlines() if line.startswith("new "))
    assert named_lines.count(f"{row.value:.3f}") == 6
    assert league.count(f"{row.lower:.3f} to {row.upper:.3f}") == 6


def test_awkward_names_stay_text_and_cannot_steer_the_terminal(awkward, capsys):
    print_summary(awkward)
    printed = capsys.readouterr().out
    league = printed[printed.index("League table") :]
    assert all(name in league for name in studies.AWKWARD[:6])
    assert not {"\x1b", "\x07"} & set(printed)


def test_a_check_prints_windows_exclusions_and_findings(capsys):
    config, loans = studies.full()
    config["data"]["observed_until"] = "2023-09-30"
    print_check(Manifest.model_validate(pdbench.check(config, loans)))
    printed = capsys.readouterr().out
    assert re.search(rf"immature cohort +{(loans['date'] >= '2022-10-01').sum()}\n", printed)
    assert re.search(r"2022-01 +test +2022-01-01 +2022-06-30", printed)
    assert "shorter than the 12-month horizon" in printed
