"""Charts as the reports draw them, and on a bare Axes."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from pdbench.reporting import axes, charts
from pdbench.reporting.document import Axis, Chart, Series
from pdbench.reporting.sections import build_document


def line_chart(values, axis, name="a"):
    return Chart("", "", Axis(""), axis, [Series(name, range(len(values)), values, model=name)])


def texts(image):
    return [node.text for node in ElementTree.fromstring(image).iter("{http://www.w3.org/2000/svg}text")]


def test_a_line_that_another_lies_on_is_drawn_wider():
    series = [Series(name, [0, 1], [0, top], model=name) for name, top in (("a", 1), ("b", 1), ("c", 2))]
    (image,) = charts.draw([Chart("", "", Axis(""), Axis(""), series)], "abc", "svg")
    widths = dict(re.findall(r'<g id="model-(\d)">\s*<path[^>]*stroke-width: ([\d.]+)', image.decode()))
    assert float(widths["0"]) > float(widths["1"]) == float(widths["2"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=8), st.sampled_from(["linear", "log", "root"]))
def test_an_axis_holds_every_value_and_its_ticks_say_where_they_are(values, scale):
    ax = Figure().add_subplot()
    axes.plot(ax, line_chart(values, Axis("", "rate", scale)), ["a"], {})
    low, high = ax.get_ylim()
    assert low < min(values) and max(values) < high
    ticks = [label for label in ax.get_yticklabels() if low <= label.get_position()[1] <= high]
    assert len(ticks) >= 2
    for label in ticks:
        stated = float(label.get_text().rstrip("%").replace("−", "-")) / 100
        assert stated == pytest.approx(label.get_position()[1], abs=1e-11)


@pytest.mark.parametrize("scale", ["linear", "log", "root"])
@pytest.mark.parametrize("values", [[0.0, 0.0], [np.nan, np.nan], [0.0, 0.2], [1e-17, -1e-17]])
def test_values_without_a_range_or_a_logarithm_still_get_ticks_that_differ(values, scale):
    (image,) = charts.draw([line_chart(values, Axis("", "rate", scale))], ["a"], "svg")
    ticks = [text for text in texts(image) if text.endswith("%")]
    assert len(set(ticks)) == len(ticks) > 0


def test_a_chart_is_the_same_whichever_was_drawn_before_it(full):
    document = build_document(full)
    figures = document.find(Chart)
    backwards = charts.draw(figures[::-1], document.models, "svg")
    assert charts.draw(figures, document.models, "svg") == backwards[::-1]


def test_a_name_that_starts_with_an_underscore_has_its_key():
    (image,) = charts.draw([line_chart([0, 1], Axis(""), "_old")], ["_old"], "svg")
    assert "_old" in texts(image)


def test_the_pages_charts_name_a_font_that_readers_have(full):
    for path in full.folder.glob("charts/*.svg"):
        image = path.read_text(encoding="utf-8")
        assert "Arial" in image and "DejaVu" not in image
