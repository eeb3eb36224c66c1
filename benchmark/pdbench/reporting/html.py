"""The document as one offline page, and its charts as files of their own."""

import json
import re
from typing import Any

import numpy as np
from markupsafe import Markup

from pdbench.reporting import charts, html_rows, palette
from pdbench.reporting.document import Chart, Document, Explorer, Series
from pdbench.reporting.formatting import printable
from pdbench.reporting.labels import any_of
from pdbench.reporting.templating import template

PAGE = "report.html.jinja"


def render(document: Document) -> dict[str, bytes]:
    """Return the page, the charts and the charts' index, by their paths in the run folder."""
    figures: list[Chart] = document.find(Chart)
    images = [_tidied(image.decode()) for image in charts.draw(figures, document.models, "svg")]
    positions = {model: position for position, model in enumerate(document.models)}
    challenger = re.compile(any_of(document.challengers))
    page = template(PAGE).render(
        document=document,
        positions=positions,
        palette=palette,
        images={chart.number: _inline(image, chart.title) for chart, image in zip(figures, images, strict=True)},
        breakable=html_rows.breakable,
        table_rows=html_rows.rows,
        quoted=lambda text: " ".join(str(positions[name]) for name in challenger.findall(text)),
        pack=lambda explorer: _packed(explorer, positions),
    )
    index = [_entry(chart) for chart in figures]
    files = {f"charts/{entry['file']}": image for entry, image in zip(index, images, strict=True)}
    files |= {"charts/index.json": json.dumps(index, ensure_ascii=False, indent=1), "report.html": printable(page)}
    return {name: text.encode() for name, text in files.items()}


def _entry(chart: Chart) -> dict[str, Any]:
    words = "-".join(re.findall("[a-z0-9]+", chart.title.lower()))[:60]
    models = list(dict.fromkeys(series.model for series in chart.series if series.model))
    return {"file": f"{chart.number:02}-{words}.svg", "title": chart.title, "models": models}


def _tidied(image: str) -> str:
    """Drop the ids that would repeat from chart to chart, and name fonts that readers have."""
    image = re.sub(r'<g id="model-(\d+)">', r'<g data-models="\1">', image[image.index("<svg") :])
    image = re.sub(r'<g id="[^"]*"', "<g", image)
    image = re.sub(r"""(<text style="[^"]*?)'DejaVu Sans'""", r"\1Arial, Helvetica, sans-serif", image)
    return re.sub(r"\s*\n\s*", " ", image)


def _inline(image: str, title: str) -> Markup:
    opening, rest = image.split(">", 1)
    (box,) = re.findall('viewBox="([^"]*)"', opening)
    return Markup('<svg viewBox="{}" role="img"><title>{}</title>').format(box, title) + Markup(rest)


def _packed(explorer: Explorer, positions: dict[str, int]) -> dict[str, Any]:
    """Return what the page's script needs to show any slice. Cells are already text; each note is sent once."""
    notes: dict[str, int] = {"": 0}
    slices = {}
    for (fold, segment), part in explorer.slices.items():
        rows = [
            [[cell.text, cell.below, notes.setdefault(cell.footnote, len(notes))] for cell in row.cells]
            for row in part.rows
        ]
        curves = {positions[series.label]: _points(series) for series in part.reliability}
        slices[f"{fold} {segment}"] = {"sentence": part.sentence, "rows": rows, "curves": curves}
    shared = {"columns": explorer.columns, "absent": explorer.absent, "models": list(positions)}
    return shared | {"notes": list(notes), "slices": slices}


def _points(series: Series) -> list[list[float]]:
    columns = [series.y if column is None else column for column in (series.x, series.y, series.lower, series.upper)]
    return np.nan_to_num(np.column_stack(columns)).round(5).tolist()
