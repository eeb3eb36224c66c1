"""What the document says, for usual and unusual studies."""

import re
import sys
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pdbench
from pdbench.record.manifest import Manifest
from pdbench.reporting import write_reports
from pdbench.reporting.document import (
    Block,
    Bullets,
    Cell,
    Chart,
    Explorer,
    Heading,
    Listing,
    ReportSection,
    ReportTable,
    Row,
    Verdicts,
)
from pdbench.reporting.formatting import figure
from pdbench.reporting.sections import build_document
from pdbench.reporting.sections.performance import explorer
from pdbench.schema.findings import LEAK, Finding
from reporting import studies


def titled(results, title):
    return next(block for block in build_document(results).find((ReportTable, Chart)) if block.title.startswith(title))


def sections(results):
    return [section.title for section in build_document(results).annex]


def recorded(results, **fields):
    return replace(results, record=Manifest.model_validate(results.manifest | fields))


def test_the_annex_opens_on_the_fitness_the_verdicts_and_the_league_table_of_every_model(full):
    fitness, verdicts, league = build_document(full).annex[0].blocks
    assert fitness.rows[0].model == full.manifest["models"][0]["name"]
    for row in fitness.rows:
        assert [cell.value for cell in row.cells[1:3]] == [use["fitness"][row.model] for use in full.verdict.values()]
    assert isinstance(verdicts, Verdicts)
    assert [each.reasons for each in verdicts.decisions] == [each["reasons"] for each in full.verdict.values()]
    ginis = full.overall().query("metric == 'gini'").set_index("model")
    for row in league.rows:
        gini = row.cells[1]
        assert [gini.value, gini.lower, gini.upper] == list(ginis.loc[row.model, ["value", "lower", "upper"]])


def test_every_finding_limit_and_rule_is_somewhere_in_the_document(full):
    many = [asdict(Finding(LEAK, f"Finding {number}.")) for number in range(12)]
    results = recorded(full, findings=full.manifest["findings"] + many)
    shown = {item for block in build_document(results).find(Bullets) for item in block.items}
    expected = [finding["message"] for finding in results.manifest["findings"]] + results.manifest["limits"]
    expected += full.verdict["ranking"]["rules"] + full.verdict["pricing"]["rules"]
    assert {re.sub("[“”]", "", item) for item in shown} >= {re.sub("[`“”]", "", item) for item in expected}


def test_config_keys_are_quoted_and_a_users_backticks_are_kept(full):
    message = "Add `missing: exclude` or `--refit` for `odd` and the level '`a`'."
    results = recorded(
        full, config=full.manifest["config"] | {"title": "`odd`"}, findings=[asdict(Finding(LEAK, message))]
    )
    shown = build_document(results).sections[0].blocks[-1].items
    assert shown[0] == "Add “missing: exclude” or “--refit” for `odd` and the level '`a`'."


@pytest.mark.parametrize("name", ["full", "thin"])
def test_no_backtick_of_ours_reaches_the_page(study, full, name):
    page = ((full if name == "full" else study(name)).folder / "report.html").read_text(encoding="utf-8")
    assert "`" not in re.sub("<script>.*</script>", "", page, flags=re.DOTALL)


def test_sentences_set_the_champion_against_the_challenger_that_the_verdict_chose(full):
    verdict = full.verdict | {"pricing": full.verdict["pricing"] | {"model": "trees"}}
    ratios = full.overall().query("metric == 'observed_to_expected'").itertuples()
    ratio = {row.model: f"{row.value:.2f} ({row.lower:.2f} to {row.upper:.2f})" for row in ratios}
    sentence = titled(replace(full, verdict=verdict), "Reliability").sentence
    assert f"{ratio['old']} for old and {ratio['trees']} for trees." in sentence


def test_the_benchmark_is_left_out_of_ranking_and_the_league_says_when_it_is_cross_fitted(study):
    assert [row.model for row in titled(study("thin"), "Ranking power").rows] == ["old", "new"]
    assert "by cross-fitting on the test loans" in titled(study("thin"), "League").sentence


def test_the_uplift_over_a_cross_fitted_benchmark_can_be_traced_to_the_verdict(study):
    results = study("thin")
    table, loss = titled(results, "Loss uplift over"), results.league().loc["old", "log_loss"]
    cost = float(re.search(r"adds ([\d.]+) to each", table.sentence)[1])
    stated = re.search(
        r"([\d.]+)% lower than the champion recalibrated", " ".join(results.verdict["pricing"]["reasons"])
    )
    assert -100 * (table.rows[0].cells[1].value + cost) / loss == pytest.approx(float(stated[1]), abs=0.02)


def test_a_range_over_cohorts_says_when_it_leaves_out_thin_ones(full):
    gini = full.metrics.query("metric == 'gini' and model == 'old' and segment_by == 'cohort'")
    thinned = full.metrics.assign(
        status=full.metrics["status"].mask(full.metrics.index == gini["value"].idxmin(), "thin")
    )
    assert f"from {gini['value'].min():.3f} " in titled(full, "Gini by cohort").sentence
    sentence = titled(replace(full, metrics=thinned), "Gini by cohort").sentence
    assert f"{gini['value'].min():.3f}" not in sentence and "too thin to judge" in sentence


def test_an_assumed_lgd_and_margin_are_stated_once(study):
    money = next(section for section in build_document(study("thin")).annex if section.title == "Money")
    margin = study("thin").manifest["money"]["margin"]
    assert (money.blocks[0].text.count("45"), money.blocks[0].text.count(f"{margin:.2%}")) == (1, 1)


def test_the_sentence_of_the_cap_matches_a_count_of_the_riskiest_loans(study):
    results = study("alone")
    loans = results.predictions
    caught = loans.nlargest(len(loans) // 5, "pd:old")["defaulted"].sum() / loans["defaulted"].sum()
    assert f"20% of loans is {caught:.1%}" in titled(results, "Cumulative accuracy").sentence


def test_every_chart_has_a_sentence_with_a_figure_in_it(full):
    charts = build_document(full).find(Chart)
    assert len(charts) >= 15
    assert [chart.title for chart in charts if not re.search(r"\d", chart.sentence)] == []


def test_the_ece_map_greys_out_exactly_the_cells_that_are_noise_or_thin(full):
    table = titled(full, "ECE by segment and")
    ece = full.metrics.query("metric == 'ece' and fold == 'pooled' and segment_by == 'region'")
    expected = {
        (row.model, f"region: {row.segment}"): row.status != "ok" or row.p_value >= 0.05 for row in ece.itertuples()
    }
    grey = {
        (column.model, row.cells[0].text): cell.tone == "noise"
        for row in table.rows
        for column, cell in zip(table.columns, row.cells, strict=True)
    }
    assert {key: grey[key] for key in expected} == expected
    assert set(expected.values()) == {True, False}


def test_a_traffic_light_is_a_shape_and_a_word_as_well_as_a_colour(full):
    lit = [cell for row in titled(full, "Back-tests over all").rows for cell in row.cells if cell.tone]
    assert {(cell.text[0], cell.below.split(";")[0]) for cell in lit} <= {("●", "green"), ("▲", "amber"), ("■", "red")}
    assert len({cell.tone for cell in lit}) > 1


def test_the_level_matched_payout_is_not_offered_as_safe(full):
    assert "can still be gamed" in titled(full, "Payout against").sentence


@pytest.mark.parametrize("folder", ["/home/ann/", "C:\\Users\\ann\\", "\\\\server\\ann\\", "~ann/"])
def test_the_resolved_config_names_files_without_the_folders_of_the_machine(full, folder):
    config = deepcopy(full.manifest["config"])
    config["data"]["path"], config["output"]["word_template"] = f"{folder}loans.csv", f"{folder}bank.docx"
    config["output"]["mlflow"]["tracking_uri"] = f"sqlite:///{folder}mlflow.db"
    (listing,) = build_document(recorded(full, config=config)).find(Listing)
    assert re.findall(r"\.\.\./([\w.]+)", listing.text) == ["loans.csv", "bank.docx", "mlflow.db"]
    assert not re.search(r"\bann\b", listing.text)


def test_thin_slices_are_marked_and_the_reason_is_under_the_table(study):
    table = titled(study("thin"), "Gini by segment")
    assert all(cell.text.endswith("†") for row in table.rows for cell in row.cells[3:])
    assert table.footnotes()[0].startswith("† Thin: too few defaults")


@pytest.mark.parametrize("name", ["no_defaults", "only_defaults"])
def test_a_sample_of_one_class_shows_gini_as_undefined_with_the_reason(study, name):
    league = titled(study(name), "League")
    assert {row.cells[1].text for row in league.rows} == {"undefined"}
    assert league.footnotes()[0].startswith("Undefined: ")
    assert "Ranking" not in sections(study(name))
    assert not re.search(
        r">[^<]*\b(nan|None)\b[^<]*<",
        (study(name).folder / "report.html").read_text(encoding="utf-8").split("<script")[0],
    )


def test_sections_that_do_not_apply_are_left_out(study, full):
    assert {"Cohorts", "Stability"} <= set(sections(full)) - set(sections(study("alone")))
    assert "Timeline of the windows" not in [chart.title for chart in build_document(study("alone")).find(Chart)]


def test_a_rank_has_a_gini_and_says_why_it_has_no_log_loss(study):
    league = titled(study("ranked"), "League")
    cells = dict(zip((column.label for column in league.columns), league.rows[0].cells, strict=True))
    assert cells["Gini"].value > 0.3
    assert (cells["Log loss"].text, cells["Log loss"].footnote) == ("undefined", "Undefined: a rank gives no PDs.")


def test_a_monitor_with_no_mature_loan_shows_stability_and_no_performance(study, tmp_path):
    loans = studies.with_default_dates()[1].query("date < '2020-10-01'")
    newer = loans.assign(**{name: loans[name] + pd.DateOffset(years=3) for name in ("date", "defaulted_on")})
    folder = study("with_default_dates").folder
    results = pdbench.monitor(folder, newer, out=tmp_path / "run", observed_until="2023-10-31", mlflow=False)
    assert "cohorts" not in results.record.analyses
    assert sections(results) == [
        "Every model",
        "Data",
        "Cohorts",
        "Stability",
        "The models",
        "All findings and limits",
        "Rules, formulas and record",
    ]
    assert titled(results, "Default curves").series


def test_a_monitor_without_dates_still_shows_its_diagnosis(study, tmp_path):
    results = pdbench.monitor(study("alone").folder, studies.book(1000, seed=4), out=tmp_path / "run", mlflow=False)
    assert "cohorts" not in results.record.analyses
    assert titled(results, "The champion by cohort").rows


def test_gini_by_cohort_leaves_no_room_for_immature_cohorts(study, tmp_path):
    folder, loans = study("with_default_dates").folder, studies.with_default_dates()[1]
    newer = loans.assign(**{name: loans[name] + pd.DateOffset(years=3) for name in ("date", "defaulted_on")})
    results = pdbench.monitor(folder, newer, out=tmp_path / "run", observed_until="2025-12-31", mlflow=False)
    cohorts = [titled(results, title).x.categories[-1][:4] for title in ("Gini by cohort", "Mean PD against")]
    assert cohorts == ["2024", "2025"]


def test_the_report_depends_on_no_order_of_rows(full):
    def shuffled(table):
        return table.sample(frac=1, random_state=0, ignore_index=True)

    tables = {name: shuffled(table) for name, table in full.tables.items()}
    mixed = replace(full, metrics=shuffled(full.metrics), curves=shuffled(full.curves), tables=tables)
    assert {"bins", "dependence", "calibration_choices", "grades", "disagreement"} <= set(tables)
    expected = build_document(full).find(Block)
    found = build_document(mixed).find(Block)
    with np.printoptions(threshold=sys.maxsize):
        for block, same in zip(expected, found, strict=True):
            if not isinstance(block, ReportSection):  # whose own blocks follow
                assert repr(same) == repr(block)


def test_eight_models_and_fifty_segments_fit_in_three_megabytes(study):
    assert (study("crowded").folder / "report.html").stat().st_size < 3e6


def test_five_hundred_features_are_cut_on_the_page_and_the_page_says_so(study):
    table = titled(study("wide"), "Features of scorecard")
    assert (len(table.rows), len(next(table.parts()).rows)) == (500, 40)
    assert "The first 40 of 500 rows" in (study("wide").folder / "report.html").read_text(encoding="utf-8")


def test_past_the_limit_on_slices_the_whole_folds_and_segments_are_kept(full, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_MODEL_SLICES", 6 * len(full.manifest["models"]))
    (shown,) = build_document(full).find(Explorer)
    assert set(shown.slices) == {(0, 0), (1, 0), (2, 0), (0, 1), (0, 2), (0, 3)}
    assert "metrics.parquet" in shown.absent


def test_reports_need_no_loan_and_are_the_same_bytes_each_time(awkward, tmp_path):
    for path in write_reports(replace(awkward, predictions=None), tmp_path, ["word", "excel"]):
        assert path.read_bytes() == (awkward.folder / path.name).read_bytes()


@given(st.integers(0, 30), st.integers(1, 3), st.integers(1, 8), st.integers(1, 12))
def test_the_parts_of_a_table_hold_each_column_once_and_say_what_is_cut(others, keys, width, rows):
    columns = [Heading(str(number)) for number in range(keys + others)]
    table = ReportTable(
        "", columns, [Row([Cell(each.label) for each in columns])] * rows, keys=keys, width=width, limit=8
    )
    parts = list(table.parts())
    assert [column for part in parts for column in part.columns[keys:]] == columns[keys:]
    for part in parts:
        assert part.columns[:keys] == columns[:keys] and len(part.columns) <= keys + width
        assert [cell.text for cell in part.rows[-1].cells] == [column.label for column in part.columns]
    assert bool(table.footnotes()) == (len(parts[0].rows) < rows)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (-0.0001, "number", "0.000"),
        (-0.0010338, "loss", "−0.00103"),
        (0.00004, "rate", "0.004%"),
        (0.0004, "p_value", "<0.001"),
        (20300.4, "money", "20,300"),
        (0.45, "money", "0.45"),
    ],
)
def test_numbers_are_shown_at_the_precision_of_their_unit(value, unit, text):
    assert figure(value, unit) == text


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (Cell(0.0107, "rate", 1e-7, 0.0157), "1.07% (0.00% to 1.57%)"),
        (Cell(0.0003, "rate", 0.0, 0.0008), "0.030% (0.000% to 0.080%)"),
        (Cell(-33.75, "money", -112421.2, 112353.7), "−34 (−112,421 to 112,354)"),
    ],
)
def test_an_estimate_and_its_interval_have_one_precision(cell, text):
    assert str(cell) == text
