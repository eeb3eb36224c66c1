"""One document over many runs: each model's standing, its open findings, and its course from review to review."""

import datetime
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pdbench.config.review import RatedFinding, ReviewFile
from pdbench.record.manifest import Manifest
from pdbench.reporting.document import (
    LIGHTS,
    Axis,
    Block,
    Bullets,
    Cell,
    Chart,
    Document,
    Facts,
    Heading,
    ReportSection,
    ReportTable,
    Row,
    Series,
    has_content,
)
from pdbench.reporting.formatting import count
from pdbench.reporting.frame.review import FINDING_COLUMNS, finding_cells, gist, outcome_of, tally
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.series import level

TITLE = "History of models"
COURSE = ("gini", "observed_to_expected", "psi")
CHAMPION = "The champion"
NOT_ASSESSED = "not assessed"
WORST_FIRST = ["red", "amber", NOT_ASSESSED, "green"]
DUE = [column.label for column in FINDING_COLUMNS].index("Due")


class Visit(NamedTuple):
    """One run of a model."""

    study: Lookup
    review: ReviewFile | None
    folder: str

    @property
    def day(self) -> str:
        return self.study.record.created[:10]

    def lights(self, model: str) -> dict[str, str]:
        """Return a model's fitness for each use. Format 1 has none."""
        return {use: each.get("fitness", {}).get(model, NOT_ASSESSED) for use, each in self.study.verdict.items()}


class Course(NamedTuple):
    """A model's runs, the earliest first."""

    visits: Sequence[Visit]

    @property
    def latest(self) -> Visit:
        return self.visits[-1]

    @property
    def judged(self) -> Visit:
        """Return the last run that had mature loans. A later one with none must not hide a red light."""
        return next((visit for visit in reversed(self.visits) if visit.study.values("default_rate")), self.latest)

    @property
    def reviewed(self) -> Visit | None:
        """Return the reviewed run that was made last, whose review took over the open findings of the others."""
        reviewed = [visit for visit in reversed(self.visits) if visit.review]
        return max(reviewed, key=lambda visit: visit.study.record.created, default=None)

    @property
    def review(self) -> ReviewFile | None:
        return self.reviewed.review if self.reviewed else None

    @property
    def name(self) -> str:
        model_id = self.review.model.id if self.review else ""
        return f"{model_id}: " * bool(model_id) + self.latest.study.record.title

    @property
    def open_findings(self) -> list[RatedFinding]:
        return self.review.open_findings if self.review else []

    @property
    def unreviewed(self) -> list[str]:
        """Return what the latest run found, if nobody has rated that yet."""
        findings = [] if self.latest.review else self.latest.study.record.findings
        return list(dict.fromkeys(each.message for each in findings if each.severity == "attention"))


def tested_period(record: Manifest) -> str:
    """Return the months of the test loans, or nothing if they have no dates."""
    windows = [window for window in record.windows if window.window == "test" and window.start]
    return f"{windows[0].start:.7} to {windows[-1].end:.7}" if windows else ""


def history_document(courses: Sequence[Course], today: datetime.date) -> Document:
    courses = sorted(courses, key=_worst_first)
    runs = sum(len(course.visits) for course in courses)
    models = [
        ReportSection(course.name, [*filter(has_content, _model(course, today))], id=f"model-{number}")
        for number, course in enumerate(courses, 1)
    ]
    return Document(
        title=TITLE,
        subtitle=f"{count(len(courses), 'model')} · {count(runs, 'run')} · As of {today}",
        created=today.isoformat(),
        models=[CHAMPION],
        challengers={},
        body=[ReportSection("Summary", [_standing(courses, today)], id="summary"), *models],
    )


def _worst_first(course: Course) -> tuple[int, str]:
    lights = course.judged.lights(course.judged.study.champion)
    return min(map(WORST_FIRST.index, lights.values())), course.name


def _standing(courses: Sequence[Course], today: datetime.date) -> ReportTable:
    uses = list(dict.fromkeys(use for course in courses for use in course.judged.study.verdict))
    rows = []
    for course in courses:
        judged = course.judged
        since = "" if judged is course.latest else f"; no loan is mature in the run of {course.latest.day}"
        name = Cell(course.name, detail=f"{judged.study.champion}, run on {judged.day}{since}")
        rows.append(Row([name, *_judged(judged, uses), _concluded(course), _open(course, today)]))
    labels = ["Model", *map(str.title, uses), "Validator", "Open findings"]
    sentence = "The champion's fitness at its latest run, and under it the verdict. The least fit come first."
    return ReportTable("Where each model stands", [*map(Heading, labels)], rows, sentence, width=6, limit=len(rows))


def _light(light: str, detail: str | None = None) -> Cell:
    return Cell(light, tone=light if light in LIGHTS else None, detail=detail)


def _judged(visit: Visit, uses: Sequence[str]) -> Iterator[Cell]:
    lights = visit.lights(visit.study.champion)
    for use in uses:
        verdict = visit.study.verdict.get(use)
        promoted = f" {verdict['model']}" if verdict and verdict["outcome"] == "promote" else ""
        yield _light(lights[use], verdict["outcome"] + promoted) if verdict else Cell()


def _concluded(course: Course) -> Cell:
    if not (course.reviewed and course.review):
        return Cell("not reviewed")
    state = "signed" if course.review.is_signed else "not signed"
    which = "" if course.reviewed is course.latest else f"; on an earlier run, of {course.reviewed.day}"
    return Cell(outcome_of(course.review), detail=state + which)


def _is_overdue(finding: RatedFinding, today: datetime.date) -> bool:
    return finding.due is not None and finding.due < today


def _open(course: Course, today: datetime.date) -> Cell:
    if not course.review:
        return Cell(f"{len(course.unreviewed):,} not rated" if course.unreviewed else "none")
    overdue = sum(_is_overdue(each, today) for each in course.open_findings)
    remarks = {"overdue": overdue, "not rated, from the latest run": len(course.unreviewed)}
    detail = "; ".join(f"{number:,} {what}" for what, number in remarks.items() if number)
    return Cell(tally(course.open_findings), detail=detail or None)


def _model(course: Course, today: datetime.date) -> Iterator[Block]:
    study = course.latest.study
    facts = {use.title(): verdict["headline"] for use, verdict in course.judged.study.verdict.items()}
    if review := course.review:
        details = {"Owner": review.model.owner, "Purpose": review.model.purpose, "Tier": review.model.tier}
        facts = details | facts | {"Validator": gist(review.conclusion)}
    yield Facts([(label, value) for label, value in (facts | {"Latest run": course.latest.folder}).items() if value])
    yield _course_table(course)
    yield from (_course_chart(course, metric) for metric in COURSE)
    yield _open_table(course, today)
    yield Bullets("Found by the latest run, and not yet reviewed", [*map(study.prose, course.unreviewed)], urgent=True)
    yield _challengers(course)


def _metric_headings(study: Lookup) -> list[Heading]:
    return [Heading(study.catalogue[metric].label) for metric in COURSE]


def _course_table(course: Course) -> ReportTable:
    uses = list(dict.fromkeys(use for visit in course.visits for use in visit.study.verdict))
    renamed = len({visit.study.champion for visit in course.visits}) > 1
    rows = []
    for number, visit in enumerate(course.visits, 1):
        study = visit.study
        about = [
            tested_period(study.record),
            study.champion * renamed,
            outcome_of(visit.review) if visit.review else "",
        ]
        name = Cell(
            f"{number}. {study.record.kind.title()}, {visit.day}", detail="; ".join(filter(None, about)) or None
        )
        rows.append(Row([name, *(study.cell(metric, study.champion) for metric in COURSE), *_judged(visit, uses)]))
    columns = [Heading("Run"), *_metric_headings(course.latest.study), *(Heading(use.title()) for use in uses)]
    sentence = "The champion, on each run's test loans. PSI is against the reference loans of the run's own study."
    return ReportTable("From review to review", columns, rows, sentence, width=6, limit=len(rows))


def _course_chart(course: Course, metric: str) -> Chart:
    """One point is no course, so the chart is then left empty."""
    cells = [visit.study.cell(metric, visit.study.champion) for visit in course.visits]
    known = {position: cell for position, cell in enumerate(cells) if cell.value is not None}
    described = course.latest.study.catalogue[metric]
    runs = Axis("Run", categories=[str(number) for number in range(1, len(cells) + 1)])
    chart = Chart(f"{described.label} from review to review", "", runs, Axis(described.label, described.unit), [])
    if len(known) > 1:
        values, lower, upper = zip(*((cell.value, cell.lower, cell.upper) for cell in known.values()), strict=True)
        chart.series.append(Series("", list(known), values, lower, upper, model=CHAMPION, style="marked"))
        if guide := _guides(course.latest.study).get(metric):
            chart.series.append(level(*guide, len(cells)))
        first, *_, last = known.values()
        chart.sentence = f"It went from {first} to {last}."
    return chart


def _guides(study: Lookup) -> dict[str, tuple[float, str]]:
    """Without a level to read it against, the smallest move would fill a chart."""
    return {
        "observed_to_expected": (1, "As expected"),
        "psi": (study.settings.evaluation.backtests.psi.amber, "Amber limit"),
    }


def _open_table(course: Course, today: datetime.date) -> ReportTable:
    rows = []
    for finding in course.open_findings:
        cells = finding_cells(finding)
        if _is_overdue(finding, today):
            cells[DUE] = cells[DUE]._replace(detail="overdue")
        rows.append(Row(cells))
    sentence = f"From the review of the run of {course.reviewed.day}." if course.reviewed else ""
    return ReportTable("Open findings", FINDING_COLUMNS, rows, sentence, limit=len(rows))


def _challengers(course: Course) -> ReportTable:
    judged = course.judged
    study = judged.study
    rows = [
        Row(
            [
                Cell(model),
                *(study.cell(metric, model) for metric in COURSE),
                *map(_light, judged.lights(model).values()),
            ]
        )
        for model in study.challengers
    ]
    columns = [Heading("Challenger"), *_metric_headings(study), *(Heading(use.title()) for use in study.verdict)]
    return ReportTable(f"The challengers, in the run of {judged.day}", columns, rows, width=6)
