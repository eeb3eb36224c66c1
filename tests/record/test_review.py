"""The validator's review, from its draft to every format."""

import datetime
import json
import re
import shutil
import zipfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import pdbench
from pdbench.config.review import read_review
from pdbench.reporting.commentary import passages
from pdbench.reporting.document import Passage, ReportTable, Verdicts
from pdbench.reporting.frame.review import with_review
from pdbench.reporting.sections import build_document
from pdbench.support.errors import InputError
from pdbench.support.files import sha256
from record.reports import words_of
from record.studies import command, edited_manifest

HOSTILE = (
    "<script>alert(1)</script> ![logo](https://bank.example/a.png) [go](javascript:alert(2)) <img src=x onerror=y>"
)
FORMULA = '=HYPERLINK("https://bank.example")'
FINDING = {"id": "V1", "text": "Undocumented overlay.", "severity": "high", "owner": FORMULA, "due": "2031-03-31"}
TYPED = {
    "model": {"id": "PD-007", "owner": "Zoë <b>Retail</b>", "purpose": "Approving loans", "tier": "Tier one"},
    "conclusion": {"outcome": "Rejected", "text": "We **disagree** with the tool.\n\nOur second paragraph."},
    "commentary": {"summary": HOSTILE, "annex-data": f"{FORMULA}\n\n- Первый\n- PD*LGD*EAD"},
    "findings": [FINDING | {"response": "A note is being written."}],
}
SHOWN = [
    *TYPED["model"].values(),
    "Rejected",
    "We disagree with the tool.",
    "Our second paragraph.",
    "<script>alert(1)</script>",
    "https://bank.example/a.png",
    FORMULA,
    "Первый",
    "PD*LGD*EAD",
    "Undocumented overlay.",
    "2031-03-31",
    "A note is being written.",
]


def filled(folder, path, **sections):
    """Write the folder's draft with these sections replaced, and return its path."""
    draft = yaml.safe_load(pdbench.review(folder))
    path.write_text(yaml.safe_dump(draft | sections, allow_unicode=True), "utf-8")
    return path


def snapshot(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def reviewed(scored_run, tmp_path_factory):
    """A folder rendered in every format with a review whose own file is gone. Tests leave it unchanged."""
    folder = shutil.copytree(scored_run.folder, tmp_path_factory.mktemp("reviewed") / "run")
    review = filled(folder, folder.parent / "review.yaml", **TYPED)
    assert command("report", folder, "--review", review)[0] == 0
    review.unlink()
    return folder


@pytest.fixture(scope="module")
def draft(scored_run, tmp_path_factory):
    return pdbench.review(shutil.copytree(scored_run.folder, tmp_path_factory.mktemp("drafted") / "run"))


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "review.yaml").write_bytes(text.encode(encoding))
        return read_review(tmp_path / "review.yaml")

    return read


@pytest.mark.parametrize("name", ["report.html", "report.docx", "report.xlsx"])
def test_every_format_holds_what_was_typed_beside_our_verdict_and_the_manifests_true_hash(reviewed, scored_run, name):
    words = words_of(reviewed / name)
    ours = [scored_run.verdict["ranking"]["headline"], sha256(reviewed / "manifest.json")]
    assert [text for text in SHOWN + ours if text not in words] == []


def test_nothing_that_was_typed_runs_loads_or_links(reviewed):
    page = (reviewed / "report.html").read_text("utf-8")
    assert not re.search(r"<script>alert|<img|<b>Retail|(href|src)=\"(javascript|https)", page)
    with zipfile.ZipFile(reviewed / "report.docx") as word:
        assert b"bank.example" not in word.read("word/_rels/document.xml.rels")
    with zipfile.ZipFile(reviewed / "report.xlsx") as excel:
        assert not any(b"<f>" in excel.read(part) for part in excel.namelist())


def test_a_review_changes_no_byte_of_the_results_and_the_folder_verifies(reviewed, scored_run):
    before, after = snapshot(scored_run.folder), snapshot(reviewed)
    assert [name for name in before if after.get(name) != before[name] and "charts/" not in name] == ["report.html"]
    verification = pdbench.verify(reviewed)
    assert verification.ok
    assert sha256(reviewed / "manifest.json") in repr(verification)
    assert read_review(reviewed / "report.review.yaml").words_sha256 in repr(verification)
    assert "not checked" not in repr(verification)


def test_the_next_rendering_keeps_the_review_and_a_new_review_keeps_the_old_and_reaches_every_report(
    reviewed, tmp_path
):
    folder = shutil.copytree(reviewed, tmp_path / "run")
    pdbench.report(folder, "html")
    assert snapshot(folder) == snapshot(reviewed)
    pdbench.report(folder, "html", review=filled(folder, tmp_path / "new.yaml", conclusion="We agree after all."))
    assert "We agree after all." in words_of(folder / "report.docx")
    assert "Our second paragraph." in (folder / "report.earlier-reviews.yaml").read_text("utf-8")


def test_a_review_that_has_lost_its_hash_is_not_dropped_in_silence(reviewed, tmp_path):
    folder = shutil.copytree(reviewed, tmp_path / "run", ignore=shutil.ignore_patterns("rendered.json"))
    with pytest.raises(InputError, match=r"report\.review\.yaml was added.*`pdbench report --review`"):
        pdbench.report(folder, "html")


def test_rendering_between_the_draft_and_the_review_leaves_the_hash_true(copied, tmp_path):
    pdbench.review(copied, tmp_path / "review.yaml")
    pdbench.report(copied, "excel")
    assert sha256(copied / "manifest.json") == read_review(tmp_path / "review.yaml").sign_off.manifest_sha256
    assert pdbench.load(copied).manifest["files"]["report.xlsx"] == sha256(copied / "report.xlsx")


def test_verify_catches_an_edit_of_the_report_the_review_or_the_signed_manifest(reviewed, tmp_path):
    for name, problem in {"report.docx": "report.docx has", "report.review.yaml": "review.yaml has"}.items():
        folder = shutil.copytree(reviewed, tmp_path / name)
        (folder / name).write_bytes((folder / name).read_bytes() + b"\n")
        assert problem in pdbench.verify(folder).problems[0]
    folder = shutil.copytree(reviewed, tmp_path / "retitled")
    with edited_manifest(folder) as manifest:
        manifest["title"] = "Another"
    assert "does not sign this manifest" in pdbench.verify(folder).problems[0]


def test_the_reports_own_hashes_cannot_vouch_for_a_result(reviewed, tmp_path):
    folder = shutil.copytree(reviewed, tmp_path / "run")
    (folder / "verdict.json").write_text("{}")
    (folder / "rendered.json").write_text(json.dumps({"verdict.json": sha256(folder / "verdict.json")}))
    with pytest.raises(InputError, match=r"is damaged: rendered\.json"):
        pdbench.load(folder)


def test_a_review_of_another_run_or_manifest_is_refused_and_changes_nothing(copied, draft, tmp_path):
    (tmp_path / "review.yaml").write_text(draft, "utf-8")
    for key, problem in {
        "title": r"manifest_sha256: is not the SHA-256",
        "id": r"run: was drafted for the run",
    }.items():
        with edited_manifest(copied) as manifest:
            manifest[key] = "another"
        before = snapshot(copied)
        with pytest.raises(InputError, match=rf"review\.yaml:\d+ sign_off\.{problem}"):
            pdbench.report(copied, review=tmp_path / "review.yaml")
        assert snapshot(copied) == before


def test_drafting_never_writes_over_a_file(copied, tmp_path):
    (tmp_path / "review.yaml").write_text("mine")
    status, printed = command("review", copied, "--out", tmp_path / "review.yaml")
    assert (status, (tmp_path / "review.yaml").read_text()) == (2, "mine")
    assert "never written over" in printed


def test_the_draft_starts_from_our_findings_and_the_champions_red_light(draft, read, scored_run):
    findings = read(draft).findings
    ours = {each.message for each in scored_run.record.findings if each.severity == "attention"}
    assert ours and ours <= {each.text for each in findings}
    assert scored_run.verdict["pricing"]["fitness"]["production"] == "red"
    assert (findings[0].severity, findings[0].text[:35]) == ("high", "production is rated red for pricing")


def test_the_next_draft_keeps_the_open_findings_once_and_drops_the_closed(copied, draft, read, tmp_path):
    first, second, *_ = yaml.safe_load(draft)["findings"]
    findings = [first | {"text": "As it was then.", "owner": "Modelling"}, second | {"status": "closed"}, FINDING]
    pdbench.report(copied, "html", review=filled(copied, tmp_path / "r.yaml", model={"id": "PD-7"}, findings=findings))
    later = shutil.copytree(copied, tmp_path / "later", ignore=shutil.ignore_patterns("*.yaml", "rendered.json"))
    with edited_manifest(later) as manifest:
        manifest |= {"id": "later", "created": "2099-01-01T00:00:00+00:00"}
    review = read(pdbench.review(later))
    carried, own, recurring, *_ = review.findings
    assert review.model.id == "PD-7"
    assert (carried.id, carried.owner, carried.text, carried.now) == (
        "F1",
        "Modelling",
        "As it was then.",
        first["text"],
    )
    assert (own.id, own.due) == ("V1", datetime.date(2031, 3, 31))
    assert (recurring.id, recurring.text, recurring.status) == ("F3", second["text"], "open")

    with edited_manifest(later) as manifest:
        manifest["title"] = "Another portfolio"
    assert "V1" not in pdbench.review(later)
    assert "V1" in pdbench.review(later, previous=copied)


def test_sections_go_where_the_review_says_and_what_is_omitted_is_named(scored_run, draft, read):
    text = draft.replace("annex-data: annex", "annex-data: Body").replace(
        "annex-every-model: annex", "annex-every-model: omit"
    )
    document = with_review(build_document(scored_run), read(text))
    body, annex = ({each.id: each for each in part} for part in (document.body, document.annex))
    assert "annex-data" in body.keys() - annex.keys()
    assert "annex-every-model" not in body | annex
    assert "Left out: By the validator's choice: Every model (annex)" in body["sign-off"].blocks[0].text
    assert [label for label, _ in body["sign-off"].blocks[0].pairs[-3:]] == ["Signature", "Approver", "Date"]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"commentary": {"sumary": "Text."}}, "commentary.sumary: this report has no such section. Did you mean 'summ"),
        ({"commentary": {"annex-data": "Text."}, "sections": {"annex-data": "omit"}}, "has commentary"),
        ({"sections": {"summary": "omit"}}, "always stays in the body"),
        ({"findings": [FINDING, FINDING]}, r"findings\[1\].id: an earlier finding is 'V1' too"),
        ({"findings": [FINDING | {"due": "01/02/2031"}]}, "expected a date with the year first"),
        ({"findings": [FINDING | {"severity": "grave"}]}, "Expected 'high', 'medium' or 'low'"),
        ({"conclusion": {"txt": "Text."}}, "Did you mean 'text'"),
        ({"conclusion": "x" * 30_001}, "at most 30000 characters"),
    ],
)
def test_what_could_not_be_shown_is_refused_at_its_line(scored_run, draft, read, changes, problem):
    with pytest.raises(InputError, match=rf"review\.yaml:\d+ .*{problem}"):
        with_review(build_document(scored_run), read(yaml.safe_dump(yaml.safe_load(draft) | changes)))


def test_text_that_yaml_would_cut_at_a_hash_is_refused_and_a_comment_is_not(draft, read):
    for line in ("  purpose: Zoë, see ticket # 12\n", "  owner: Desk #3\n", "  purpose: # Loans\n"):
        with pytest.raises(InputError, match=r"review\.yaml:\d: what follows `#` would be left out"):
            read(draft.replace(line.partition(":")[0] + ":\n", line, 1))
    assert read(draft.replace("  tier:\n", "  tier: 01  # the highest\n")).model.tier == "01"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_review_saved_on_windows_reads_the_same(draft, read, encoding):
    text = draft.replace("  owner:\n", "  owner: Zoë Müller\n", 1).replace("due:\n", "due: 31 March 2031\n", 1)
    saved = read(text.replace("\n", "\r\n"), encoding)
    assert saved.model_dump() == read(text).model_dump()
    assert (saved.model.owner, saved.findings[0].due) == ("Zoë Müller", datetime.date(2031, 3, 31))


def test_findings_past_the_bodys_room_go_to_the_annex_the_least_grave_first(scored_run, draft, read):
    many = [{"id": f"V{n}", "text": "Text.", "severity": "high" if n == 149 else "low"} for n in range(150)]
    document = with_review(build_document(scored_run), read(yaml.safe_dump(yaml.safe_load(draft) | {"findings": many})))
    first, further = (each for each in document.find(ReportTable) if each.title.startswith("The validator's"))
    shown = [row.cells[0].text for table in (first, further) for part in table.parts() for row in part.rows]
    assert (len(first.rows), shown) == (8, ["V149", *(f"V{n}" for n in range(149))])


@pytest.mark.parametrize("conclusion", [{}, {"outcome": "Approved"}, {"text": "# Only a heading"}])
def test_page_one_has_the_validators_box_however_little_was_typed(scored_run, draft, read, conclusion):
    review = read(yaml.safe_dump(yaml.safe_load(draft) | {"conclusion": conclusion, "findings": None}))
    box = with_review(build_document(scored_run), review).find(Verdicts)[0].decisions[-1]
    assert (box.use, box.headline) == ("Validator", "Open findings: none.")


def test_markdown_gives_lists_emphasis_and_tables():
    heading, item, inner, table = passages("# Title\n\n3. **bold** and *slanted*\n   - `code`\n\n|a|b|\n|-|-|\n|1|2|")
    assert (heading.style, item.marker, inner.depth, inner.spans[0].code) == ("heading", "3.", 2, True)
    assert [(span.text, span.bold, span.italic) for span in item.spans if span.text] == [
        ("bold", True, False),
        (" and ", False, False),
        ("slanted", False, True),
    ]
    assert [cell.text for cell in table.rows[0].cells] == ["1", "2"]


MARKS = ["\n", "\n\n", "- ", "> ", "# ", "*", "`", "[", "]", "]: ", "](", ")", "![", "<", ">", "|", "\n|-|\n", '"', " "]


@given(st.lists(st.sampled_from([*MARKS, "> " * 30, "<!--", "-->", "w", "w", "w", "w"]), max_size=30))
def test_markdown_never_drops_a_word(pieces):
    typed = "".join(pieces)
    shown = ""
    for block in passages(typed):
        if isinstance(block, Passage):
            shown += block.text
        else:
            shown += "".join([each.label for each in block.columns] + [c.text for row in block.rows for c in row.cells])
    assert shown.count("w") == typed.count("w") or "```" in typed


@pytest.mark.parametrize(
    "typed",
    [">5% of loans", "> 90 days past due", ">= 3", "> €500", "Loans\n>90 days", r"C:\_new\*.csv", r"\\bank\risk\_pd."],
)
def test_a_comparison_and_a_path_keep_their_signs(typed):
    assert [block.text for block in passages(typed)] == [typed.replace("\n", " ")]


def test_quotes_escapes_and_emphasis_still_work_beside_them():
    quote, item = passages("> As agreed \\*\n\n- >90 days, in **D:\\pd\\_old**")
    assert (quote.style, quote.text, item.text) == ("quote", "As agreed *", "• >90 days, in D:\\pd\\_old")
    assert [span.text for span in item.spans if span.bold] == ["D:\\pd\\_old"]


def test_a_first_word_that_yaml_would_take_for_an_anchor_is_refused(draft, read):
    with pytest.raises(InputError, match=r"review\.yaml:\d: `&Co` would be left out"):
        read(draft.replace("  owner:\n", "  owner: &Co Partners\n", 1))


def test_the_sign_off_shows_an_edit_of_the_words_after_signing(copied, draft, read, tmp_path, capsys):
    signed = draft.replace("name:\n      date:", "name: Zoë\n      date: 2099-01-01")
    hashes, warned = [], []
    for outcome in ("Rejected", "Approved"):
        review = read(signed.replace("outcome:", f"outcome: {outcome}"))
        pdbench.report(copied, "html", review=tmp_path / "review.yaml")
        assert review.words_sha256 in words_of(copied / "report.html")
        hashes.append(review.words_sha256)
        warned.append("changed since it was signed" in capsys.readouterr().err)
    assert (len(set(hashes)), warned) == (2, [False, True])
    assert read(f"# A remark\n{signed}".replace("\n", "\r\n"), "utf-16").words_sha256 == read(draft).words_sha256
