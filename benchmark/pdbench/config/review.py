"""The review file: the validator's own part of a report. Every key but the two that name the run may be left blank."""

import datetime
import hashlib
import json
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import BeforeValidator, Field, PrivateAttr, StringConstraints, model_validator

from pdbench.config import limits
from pdbench.config.loading import LOADER, parse_yaml, read_text, validated
from pdbench.config.section import Section
from pdbench.config.study import Origin
from pdbench.support.errors import InputError

Rating = Literal["high", "medium", "low"]
SEVERITIES = get_args(Rating)
HINT = "expected keys such as `model:` and `sign_off:`. `pdbench review DIR` drafts a review."
LABELS = {"id", "owner", "tier", "role", "name", "date", "due", "raised", "severity", "status", "source", "run"}
"""Keys whose value is no sentence, so that `# ` after it can only open a comment."""
CODE = re.compile(r"body|annex|omit|[0-9a-f]{64}", re.I)
AFTER_VALUE = re.compile(r"[ \t]+#(?P<spaced>\s)?")
DATE_FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y")
"""Those that have one reading, unlike 01/02/2027."""


def _day(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    for form in DATE_FORMS:
        with suppress(ValueError):
            return datetime.datetime.strptime(given.strip(), form).date()
    if given.strip():
        raise InputError(f"expected a date with the year first, such as 2027-03-31, but found {given!r:.40}.")
    return None


def _word(blank: str | None) -> BeforeValidator:
    """Take one of a few words in any letter case."""
    return BeforeValidator(lambda given: str(given or "").strip().lower() or blank)


Blank = BeforeValidator(lambda given: "" if given is None else given)
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.REVIEW_LINE)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.REVIEW_TEXT), Blank]
Day = Annotated[datetime.date | None, BeforeValidator(_day)]


class ModelDetails(Section):
    """The model under review, as the bank's inventory has it."""

    id: Line = ""
    """Ties the model's runs together in `pdbench history`."""
    owner: Line = ""
    purpose: Line = ""
    tier: Line = ""


class Conclusion(Section):
    """The validator's conclusion. It stands beside pdbench's, and may differ from it."""

    outcome: Line = ""
    """A few words, such as `Approved with conditions`."""
    text: Text = ""
    """Markdown."""

    @model_validator(mode="before")
    @classmethod
    def _text_alone(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given


class RatedFinding(Section):
    """A finding, with who must do what by when."""

    id: Line = ""
    text: Annotated[Text, Field(min_length=1)]
    severity: Annotated[Rating | None, _word(None)] = None
    owner: Line = ""
    due: Day = None
    status: Annotated[Literal["open", "closed", "accepted"], _word("open")] = "open"
    response: Text = ""
    """What is being done, or why the finding is closed or accepted."""
    raised: Day = None
    source: Line = ""
    """The finding of pdbench's that it began as, by which the next draft knows it again."""
    now: Text = ""
    """What this run says of a finding that an earlier review raised."""


class Signatory(Section):
    role: Line = ""
    name: Line = ""
    date: Day = None


class SignOff(Section):
    """What is signed, and by whom."""

    run: Line
    """The run's id."""
    manifest_sha256: Line
    """The SHA-256 of its `manifest.json`."""
    signatories: list[Signatory] = Field([], max_length=limits.SIGNATORIES)


class ReviewFile(Section):
    """The validator's part of a report."""

    model: ModelDetails = ModelDetails()
    conclusion: Conclusion = Conclusion()
    commentary: dict[str, Text] = {}
    """Markdown, by the id of a section."""
    findings: list[RatedFinding] = Field([], max_length=limits.REVIEW_FINDINGS)
    sections: dict[str, Annotated[Literal["body", "annex", "omit"] | None, _word(None)]] = {}
    """Where each section goes, by its id."""
    sign_off: SignOff

    _origin: Origin = PrivateAttr(default_factory=Origin)
    _text: str = PrivateAttr("")

    @model_validator(mode="after")
    def _distinct_ids(self) -> Self:
        ids = [finding.id for finding in self.findings]
        for position, name in enumerate(ids):
            if name and name in ids[:position]:
                raise InputError(
                    f"an earlier finding is '{name}' too. Give each its own.", ("findings", position, "id")
                )
        return self

    @property
    def as_written(self) -> str:
        """Return the file's text, with its comments."""
        return self._text

    @property
    def by_gravity(self) -> list[RatedFinding]:
        """Return the findings: the open ones first, then by severity, then as written."""
        order = [*SEVERITIES, None]
        return sorted(self.findings, key=lambda finding: (finding.status != "open", order.index(finding.severity)))

    @property
    def open_findings(self) -> list[RatedFinding]:
        return [finding for finding in self.by_gravity if finding.status == "open"]

    @property
    def is_signed(self) -> bool:
        signatories = self.sign_off.signatories
        return bool(signatories) and all(each.name and each.date for each in signatories)

    @property
    def words_sha256(self) -> str:
        """Return the hash of what is signed: all but the sign-off, whatever the file's layout, comments or encoding."""
        words = self.model_dump(mode="json", exclude={"sign_off"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(words, sort_keys=True).encode()).hexdigest()

    def error(self, problem: str, *key: str | int) -> InputError:
        """Return an error that names the file and the key's line."""
        return self._origin.locate(InputError(problem, key))


def read_review(path: Path) -> ReviewFile:
    origin = Origin(path.resolve().parent, path.name)
    text = read_text(path)
    document = parse_yaml(text, origin, HINT)
    _refuse_cut_text(text, path.name)
    _refuse_lost_word(text, path.name)
    review = validated(ReviewFile, document, origin)
    review._origin = origin
    review._text = text
    return review


def _refuse_cut_text(text: str, name: str) -> None:
    """YAML drops what follows ` #` in a value that has no quotes, without a word."""
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    for key, event in pairwise(yaml.parse(text, Loader=LOADER)):
        if not isinstance(event, yaml.ScalarEvent) or event.style or not event.end_mark:
            continue
        sign = AFTER_VALUE.match(text, event.end_mark.index)
        is_label = getattr(key, "value", None) in LABELS or CODE.fullmatch(event.value)
        if sign and not (is_label and sign["spaced"]):
            problem = (
                "what follows `#` would be left out of the report. If it is part of the text, put the whole value in "
                "quotes, or on lines of its own after `|`. If it is a comment, give it a line of its own."
            )
            raise InputError(problem, place=f"{name}:{event.end_mark.line + 1}")


def _refuse_lost_word(text: str, name: str) -> None:
    """YAML takes a first word such as `&Co` for an anchor, and drops it."""
    events = list(yaml.parse(text, Loader=LOADER))
    used = {event.anchor for event in events if isinstance(event, yaml.AliasEvent)}
    for event in events:
        if isinstance(event, yaml.ScalarEvent) and event.anchor and event.anchor not in used and event.start_mark:
            problem = f"`&{event.anchor}` would be left out of the report. Put the whole value in quotes."
            raise InputError(problem, place=f"{name}:{event.start_mark.line + 1}")
