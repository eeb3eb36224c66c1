"""The HTML report in a real browser, inside a sandboxed frame 600 pixels wide, as MLflow shows it."""

import json
from contextlib import contextmanager
from html import escape
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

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


@contextmanager
def opened(browser, results, unfolded=True):
    """Yield the report's frame with its annex open, and fail if it logs an error or makes any request."""
    page = browser.new_page(viewport={"width": 640, "height": 800})
    faults = []
    for event in ("console", "pageerror", "request"):
        page.on(event, lambda fault: faults.append(fault))
    report = escape((results.folder / "report.html").read_text(encoding="utf-8"))
    page.set_content(f'<iframe sandbox="allow-scripts" width="600" height="700" srcdoc="{report}"></iframe>')
    if unfolded:
        page.frames[1].evaluate("document.querySelectorAll('#annex > details').forEach((each) => each.open = true)")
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
        chart = frame.locator("#annex figure", has_text="Cumulative accuracy")
        keys = chart.locator("text:visible").all_text_contents()
        assert {"old", "scorecard"} <= set(keys) and "trees" not in keys


def test_captions_follow_the_challenger_chosen_and_a_print_says_who_is_left_out(browser, full):
    payouts = full.overall().query("metric == 'payout'").set_index("model")["value"]
    with opened(browser, full) as frame:
        body = frame.locator("#accuracy").inner_text()
        for chosen in ("scorecard", "trees"):
            frame.get_by_label("Challenger").select_option(label=chosen)
            caption = frame.locator("#annex figcaption", has_text="Running total of the payout").inner_text()
            assert f"payout of {chosen} is {payouts[chosen]:,.0f}." in caption.replace("−", "-")
            assert "trees_auto" not in " ".join(frame.locator("#annex figcaption:visible").all_inner_texts())
        assert frame.locator("#accuracy").inner_text() == body
        frame.page.emulate_media(media="print")
        expect(frame.get_by_role("note")).to_be_visible()
        expect(frame.get_by_role("note")).to_contain_text("leave out: scorecard, trees_auto.")


def test_more_rows_are_offered_only_where_the_models_shown_have_more(browser, study):
    with opened(browser, study("crowded")) as frame:
        before = frame.locator("figure button:visible").count()
        frame.get_by_label("Challenger").select_option(index=2)
        figures = frame.locator("figure:has(button:visible)")
        assert 0 < figures.count() < before
        for figure in figures.all()[:3]:
            rows = figure.locator("table:visible").first.locator("tbody tr:visible")
            more = int(figure.get_by_role("button").inner_text().split()[1])
            figure.get_by_role("button").click()
            expect(rows).to_have_count(12 + more)


def test_a_link_unfolds_its_section_and_back_returns_within_the_page(browser, full):
    page = browser.new_page(viewport={"width": 1200, "height": 700})
    address = (full.folder / "report.html").as_uri()
    page.goto(f"{address}#annex-money")
    expect(page.locator("#annex-money figure").first).to_be_in_viewport()
    expect(page.locator("#annex-data figure").first).to_be_hidden()
    page.get_by_role("navigation").get_by_text("Calibration").first.click()
    expect(page).to_have_url(f"{address}#calibration")
    page.go_back()
    expect(page.locator("#annex-money figure").first).to_be_in_viewport()
    page.close()


def test_the_keyboard_reaches_the_controls_and_the_sections(browser, full):
    with opened(browser, full, unfolded=False) as frame:
        keyboard = frame.page.keyboard
        for link in frame.locator("nav a").all()[:3]:
            keyboard.press("Tab")
            expect(link).to_be_focused()
        keyboard.press("Enter")
        expect(frame.locator("#ranking > h2")).to_be_in_viewport()
        frame.get_by_role("link", name="Annex").first.press("Enter")
        for key in ("Tab", "Tab", "ArrowDown", "Tab", "Enter"):
            keyboard.press(key)
        expect(frame.get_by_label("Challenger").locator(":checked")).to_have_text("scorecard")
        expect(frame.locator("figure", has_text="League table")).to_be_visible()


def test_long_tables_fold_on_screen_and_print_whole(browser, study):
    with opened(browser, study("crowded")) as frame:
        table = frame.locator("#annex figure", has_text="ECE by segment").locator("table").first
        rows = table.locator("tbody tr:visible")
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
        for table in (frame.locator("#annex table").first, frame.locator("#slice table").first):
            assert table.locator("tbody th > span").all_inner_texts()[:6] == names
        assert set(frame.locator("svg text").all_text_contents()) >= {*names, "Profit ($<u>$)"}
        assert frame.locator("r, u, b:text-is('x')").count() == 0


def test_each_chart_is_also_a_file_that_stands_alone(awkward):
    index = json.loads((awkward.folder / "charts" / "index.json").read_text())
    assert {entry["file"] for entry in index} == {path.name for path in awkward.folder.glob("charts/*.svg")}
    for entry in index:
        texts = {node.text for node in ElementTree.parse(awkward.folder / "charts" / entry["file"]).iter()}
        assert texts >= set(entry["models"])
