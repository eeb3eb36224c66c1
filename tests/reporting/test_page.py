"""The HTML report in a real browser, inside a sandboxed frame 600 pixels wide, as MLflow shows it."""

import json
import os
import shutil
from contextlib import contextmanager
from functools import cache
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
from playwright.sync_api import expect, sync_playwright

from reporting import studies

OVERFLOWING = """[document.documentElement, ...document.querySelectorAll(".scroll")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.innerText.slice(0, 80))"""
UNFOLD = """async () => {
    for (const node of document.querySelectorAll("details")) node.open = true;
    for (const button of document.querySelectorAll("figure button")) button.click();
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
}"""
MISPLACED_TEXT = """[...document.querySelectorAll(".chart svg")].flatMap((chart) => {
    const edge = chart.getBoundingClientRect();
    const boxes = [...chart.querySelectorAll("text")].map((text) => [text, text.getBoundingClientRect()]);
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    return boxes.filter(([text, box]) => box.left < edge.left - 1 || box.right > edge.right + 1
        || boxes.some(([other, its]) => other !== text && meet(box, its))).map(([text]) => text.textContent);
})"""


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Return a function that starts Chromium with one DejaVu font, from matplotlib's files, as its only font."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:

        @cache
        def with_font(family):
            folder = tmp_path_factory.mktemp("fonts")
            fonts = escape(str(Path(matplotlib.get_data_path(), "fonts", "ttf")))
            only = f'<match><edit name="family" mode="assign_replace"><string>{family}</string></edit></match>'
            settings = folder / "fonts.conf"
            settings.write_text(f"<fontconfig><dir>{fonts}</dir><cachedir>{folder}</cachedir>{only}</fontconfig>")
            environment = os.environ | {"FONTCONFIG_FILE": str(settings)}
            return playwright.chromium.launch(executable_path=chromium, args=quiet, env=environment)

        yield with_font


@pytest.fixture
def browser(launch):
    return launch("DejaVu Sans")


@contextmanager
def opened(browser, results):
    """Yield the report's frame, and fail if it logs an error or makes any request."""
    page = browser.new_page(viewport={"width": 640, "height": 800})
    faults = []
    for event in ("console", "pageerror", "request"):
        page.on(event, lambda fault: faults.append(fault))
    report = escape((results.folder / "report.html").read_text(encoding="utf-8"))
    page.set_content(f'<iframe sandbox="allow-scripts" width="600" height="700" srcdoc="{report}"></iframe>')
    yield page.frames[1]
    page.close()
    assert faults == []


def test_metrics_and_the_reliability_curve_follow_the_fold_and_segment(browser, full):
    with opened(browser, full) as frame:
        whole = frame.locator("#slice svg").inner_html()
        frame.get_by_label("Fold").select_option(label="2022-07")
        frame.get_by_label("Segment").select_option(label="region: west")
        where = "fold == '2022-07' and segment == 'west' and model == 'old'"
        gini = full.metrics.query(f"{where} and metric == 'gini'").iloc[0]
        expect(frame.locator("#slice td").first).to_contain_text(f"{gini.value:.3f}")
        expect(frame.get_by_role("status")).to_contain_text(f"{gini.n} loans with {gini.n_defaults} defaults")
        assert frame.locator("#slice svg").inner_html() != whole
        rates = full.curves.query(f"{where} and curve == 'reliability'")["y"].round(5)
        heights = frame.locator("#slice g.m0 circle").evaluate_all("(all) => all.map((dot) => dot.cy.baseVal.value)")
        assert list(rates.rank(ascending=False)) == list(type(rates)(heights).rank())


def test_choosing_a_challenger_hides_the_others_rows_and_lines_but_not_the_champions(browser, full):
    with opened(browser, full) as frame:
        frame.get_by_label("Challenger").select_option(label="scorecard")
        table = frame.locator("figure", has_text="League table").locator("table").first
        league = table.locator("tbody th:visible > span").all_inner_texts()
        assert league == ["old", "scorecard", "old_recalibrated"]
        keys = frame.locator("figure", has_text="Cumulative accuracy").locator("text:visible").all_text_contents()
        assert {"old", "scorecard"} <= set(keys) and "trees" not in keys


def test_the_keyboard_reaches_the_controls_and_the_sections(browser, full):
    with opened(browser, full) as frame:
        keyboard = frame.page.keyboard
        keyboard.press("Tab")
        expect(frame.get_by_label("Challenger")).to_be_focused()
        keyboard.press("ArrowDown")
        expect(frame.get_by_label("Challenger").locator(":checked")).to_have_text("scorecard")
        for key in ("Tab", "Tab", "Tab", "Enter"):
            keyboard.press(key)
        expect(frame.get_by_role("heading", name="Ranking", exact=True)).to_be_in_viewport()


def test_long_tables_fold_on_screen_and_print_whole(browser, study):
    with opened(browser, study("crowded")) as frame:
        rows = frame.locator("figure", has_text="ECE by segment").locator("table").first.locator("tbody tr:visible")
        assert rows.count() == 12
        frame.page.emulate_media(media="print")
        expect(rows).to_have_count(54)


@pytest.mark.parametrize("name", ["full", "crowded", "thin", "degenerate"])
def test_no_table_is_cut_off_and_no_text_of_a_chart_overlaps(browser, study, full, name):
    with opened(browser, full if name == "full" else study(name)) as frame:
        frame.evaluate(UNFOLD)
        assert frame.evaluate(OVERFLOWING) == []
        assert frame.evaluate(MISPLACED_TEXT) == []


@pytest.mark.parametrize("font", ["DejaVu Serif", "DejaVu Sans Mono"])
def test_no_table_is_cut_off_in_a_font_of_other_proportions(launch, full, font):
    with opened(launch(font), full) as frame:
        frame.evaluate(UNFOLD)
        assert frame.evaluate(OVERFLOWING) == []


def test_awkward_names_stay_text_in_tables_controls_and_charts(browser, awkward):
    names = studies.AWKWARD[:6]
    with opened(browser, awkward) as frame:
        frame.get_by_label("Segment").select_option(label="<i>s</i>: </script><r>x</r>")
        expect(frame.get_by_role("status")).to_contain_text("<i>s</i>: </script><r>x</r>")
        for table in (frame.locator("table").first, frame.locator("#slice table").first):
            assert table.locator("tbody th > span").all_inner_texts()[:6] == names
        assert set(frame.locator("svg text").all_text_contents()) >= {*names, "Profit ($<u>$)"}
        assert frame.locator("r, u, b:text-is('x')").count() == 0


def test_each_chart_is_also_a_file_that_stands_alone(awkward):
    index = json.loads((awkward.folder / "charts" / "index.json").read_text())
    assert {entry["file"] for entry in index} == {path.name for path in awkward.folder.glob("charts/*.svg")}
    for entry in index:
        texts = {node.text for node in ElementTree.parse(awkward.folder / "charts" / entry["file"]).iter()}
        assert texts >= set(entry["models"])
