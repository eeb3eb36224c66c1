"""The body of the report: what page one says, and that the whole stays short whatever a study holds."""

import re
import shutil
import subprocess
from dataclasses import replace

import docx
import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import pdbench
from pdbench.reporting import palette
from pdbench.reporting.document import Block, Bullets, Chart, Document, Facts, ReportTable, Verdicts
from pdbench.reporting.labels import short_labels
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.sections import build_document
from reporting import everything, studies


def body_of(results, *ids):
    document = build_document(results)
    return Document("", "", "", [], {}, [each for each in document.body if each.id in ids or not ids])


def words(document):
    blocks = document.find(Block)
    texts = [getattr(block, name, "") for block in blocks for name in ("text", "sentence")]
    return " ".join(texts + [item for block in document.find(Bullets) for item in block.items])


def table_of(document, title):
    return next(table for table in document.find(ReportTable) if table.title.startswith(title))


def test_page_one_gives_the_model_the_decision_its_reason_the_fitness_and_three_things(full):
    facts, verdicts, fitness, foremost = body_of(full, "summary").body[0].blocks
    assert isinstance(facts, Facts) and facts.pairs[0][1].startswith("old (")
    assert isinstance(verdicts, Verdicts)
    for use, verdict in full.verdict.items():
        (box,) = (each for each in verdicts.decisions if use in each.use.lower())
        assert box.headline == verdict["headline"] and verdict["reasons"][0] in " ".join(box.reasons)
    assert [row.model for row in fitness.rows][:1] == ["old"]
    for row in fitness.rows:
        assert [cell.value for cell in row.cells[1:3]] == [use["fitness"][row.model] for use in full.verdict.values()]
    loans = full.predictions
    rates = f"{loans['defaulted'].mean():.2%} of the loans defaulted, against a mean PD of {loans['pd:old'].mean():.2%}"
    assert len(foremost.items) == 3 and f"old understates risk: {rates}" in foremost.items[0]


def test_an_inconclusive_decision_says_what_follows_and_what_would_settle_it(full):
    open_question = {"outcome": "inconclusive", "model": None, "headline": "trees may be better.", "blocked": {}}
    open_question |= {"reasons": ["It leads.", "It was ahead.", "More would settle it."], "defaults_needed": 90}
    results = replace(full, verdict=full.verdict | {"pricing": full.verdict["pricing"] | open_question})
    box = body_of(results, "summary").find(Verdicts)[0].decisions[-1]
    assert box.headline == "trees may be better. There are no grounds yet to replace old."
    assert box.reasons == ["It leads.", "More would settle it."]
    assert "trees" in [row.model for row in table_of(body_of(results), "Log loss").rows]


def test_the_body_shows_the_champion_and_whoever_the_verdicts_chose_and_no_other(full):
    chosen = {use: verdict | {"model": "trees"} for use, verdict in full.verdict.items()}
    body = body_of(replace(full, verdict=chosen))
    shown = {each.model for table in body.find(ReportTable) for each in (*table.rows, *table.columns)}
    drawn = {series.model for chart in body.find(Chart) for series in chart.series}
    assert shown == drawn == {None, "old", "trees"}


def test_an_amount_says_where_it_stands_that_it_rests_on_an_assumed_lgd_or_margin(study, full):
    margin = f"assumed interest margin of {study('thin').manifest['money']['margin']:.2%}"
    document = build_document(study("thin"))
    for block in document.find((ReportTable, Chart)):
        if re.match("Cost and|Profit|Swap|Provision", block.title):
            assert "(LGD) of 45%" in block.sentence
            assert (margin in block.sentence) != block.title.startswith("Provision")
    assert margin in words(body_of(study("thin"), "accuracy"))
    assert "(LGD)" not in words(body_of(full))


def test_what_found_nothing_gets_one_sentence(full):
    calm = full.tables | {"stability": full.tables["stability"].assign(light="green")}
    (sentence,) = body_of(replace(full, tables=calm), "stability").body[0].blocks
    assert "no material move" in sentence.text
    moved = full.tables | {"stability": full.tables["stability"].assign(light="red")}
    assert table_of(body_of(replace(full, tables=moved), "stability"), "What has moved").rows


def test_no_text_points_to_an_excel_report_that_was_not_written(study):
    page = (study("crowded").folder / "report.html").read_text(encoding="utf-8")
    assert "has them all" in page and "Excel" not in page


def test_a_monitor_opens_on_each_models_worst_and_newest_cohorts_though_they_are_its_smallest(study, tmp_path):
    loans = studies.book(6000, seed=5).assign(date=lambda book: book["date"] + pd.DateOffset(years=3))
    late = loans["date"] >= "2025-07-01"
    loans = loans[~late | (loans.index % 2 == 0)]
    crisis = late[loans.index] & (np.random.default_rng(0).random(len(loans)) < 0.4)
    loans = loans.assign(defaulted=loans["defaulted"] | crisis)
    loans = loans.assign(defaulted_on=(loans["date"] + pd.Timedelta(days=90)).where(loans["defaulted"] == 1))
    folder = study("with_default_dates").folder
    results = pdbench.monitor(folder, loans, out=tmp_path / "run", observed_until="2026-12-31", mlflow=False)

    document = build_document(results)
    table = table_of(document, "The worst and the newest")
    quarters = loans.groupby(loans["date"].dt.to_period("Q").dt.strftime("%Y-Q%q"))[["defaulted", "old", "new"]].mean()
    assert document.body[1].id == "changes" and {"old", "new"} <= {row.model for row in table.rows}
    for row in (row for row in table.rows if row.model in quarters):
        worst = (quarters["defaulted"] - quarters[row.model]).abs().nlargest(2).index.tolist()
        assert [cell.value for cell in (*row.cells[1:3], row.cells[4])] == [*worst, "2025-Q4"]
        assert f"{quarters.loc[worst[0], 'defaulted']:.2%} defaulted" in row.cells[1].detail
        alarms = [each.cells[1].value for each in table_of(document, "Where the PDs").rows if each.model == row.model]
        assert {*worst, "2025-Q4"} <= set(alarms)
    assert f"the worst cohort is {table.rows[0].cells[1].value}" in document.body[0].blocks[1].items[0]
    assert len(table_of(document, "new by cohort").rows) > len(quarters)

    results.tables["stability"] = results.tables["stability"].assign(psi=0.179, light="green")
    assert "(PSI 0.179, within chance for so few loans)" in build_document(results).body[0].blocks[1].items[0]


@pytest.fixture(scope="module", params=["study", "monitor"])
def reviewed(request, loaded):
    """The folder of a study with everything on, or of its monitor, rendered with a long review."""
    folder = loaded[request.param]
    path = folder.with_suffix(".yaml")
    pdbench.review(folder, path)
    path.write_text(yaml.safe_dump(everything.filled_in(yaml.safe_load(path.read_text("utf-8")))), "utf-8")
    pdbench.report(folder, formats=["word"], review=path)
    return folder


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return everything.run(tmp_path_factory.mktemp("everything"))


def test_with_everything_on_the_body_has_at_most_a_dozen_tables(reviewed):
    elements = list(docx.Document(reviewed / "report.docx").element.body)
    annex = next(position for position, each in enumerate(elements) if each.text == "Annex")
    assert 7 <= sum(each.tag.endswith("}tbl") for each in elements[:annex]) <= 12
    page = (reviewed / "report.html").read_text(encoding="utf-8")
    assert 7 <= page[: page.index('<section id="annex"')].count("<table") <= 12


def test_with_everything_on_a_browser_prints_the_body_on_ten_pages_and_the_summary_on_one(reviewed, browser):
    page = browser.new_page()
    page.goto((reviewed / "report.html").as_uri())
    for removed, most in (("#annex", 10), ("#summary ~ section", 1)):
        page.eval_on_selector_all(removed, "(found) => found.forEach((each) => each.remove())")
        assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= most
    page.close()


@pytest.mark.skipif(not (shutil.which("soffice") and shutil.which("pdftotext")), reason="needs LibreOffice and Poppler")
def test_with_everything_on_libreoffice_sets_the_body_on_ten_pages_and_numbers_the_contents(reviewed, tmp_path):
    word = docx.Document(reviewed / "report.docx")
    *elements, _ = word.element.body
    annex = next(position for position, each in enumerate(elements) if each.text == "Annex")
    for each in elements[annex + 1 :]:  # or a hundred pages are set for nothing
        word.element.body.remove(each)
    word.styles["Normal"].font.name = "DejaVu Sans"  # the widest of the usual fonts
    word.save(tmp_path / "body.docx")
    convert = ["soffice", f"-env:UserInstallation={tmp_path.as_uri()}", "--headless", "--convert-to", "pdf"]
    subprocess.run([*convert, "body.docx"], cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "body.pdf", "-"], encoding="utf-8")
    *pages, annex_page = text.rstrip("\f").split("\f")
    assert len(pages) <= 10 and annex_page.split()[0] == "Annex"
    assert pages[1].split()[0] == "Contents"
    assert re.search(rf"Annex\.+ ?{len(pages) + 1}\n", pages[1])


def test_long_names_that_differ_in_the_middle_keep_the_words_that_differ():
    names = [f"retail_unsecured_application_{kind}_2024_candidate_with_reject_inference" for kind in ("d3", "d4_mono")]
    assert list(short_labels([*names, "old"], 40).values()) == ["retail…d3", "retail…d4_mono", "old"]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text("ab_ 1", max_size=30), unique=True, max_size=12), st.integers(0, 60), st.integers(0, 60))
def test_no_two_names_share_a_label(middles, before, after):
    labels = short_labels(["x" * before + middle + "y" * after for middle in middles], 28)
    assert len(set(labels.values())) == len(middles)
    assert all(len(label) <= 35 for label in labels.values())


def test_no_two_of_fifty_models_share_a_colour():
    assert len({palette.look(position).colour for position in range(50)}) == 50


def test_a_copy_of_the_champion_does_not_lead_a_real_challenger():
    rng = np.random.default_rng(0)
    pds = rng.uniform(0.02, 0.3, 3_000)
    book = pd.DataFrame({"bad": rng.random(len(pds)) < pds, "old": pds, "copy": pds, "weak": rng.permutation(pds)})
    results = pdbench.compare(book, target="bad", champion="old", challengers=["copy", "weak"])
    assert [Lookup(results).leader(use) for use in results.verdict] == ["weak", "weak"]
