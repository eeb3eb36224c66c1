"""Every command checks the files that it uses, and none makes a damaged file verify."""

import re
import shutil

import pandas as pd
import pytest

import pdbench
from pdbench.study.report import render_again
from pdbench.study.score import score_file
from pdbench.support.errors import InputError
from record.studies import edited_manifest, everything_in

MODEL = "models/vendor/*"
USES = {
    "load": lambda folder, loans: pdbench.load(folder),
    "diff": lambda folder, loans: pdbench.diff(folder, folder),
    "report": lambda folder, loans: render_again(folder, ["html"], None),
    "publish": lambda folder, loans: pdbench.publish(folder),
    "monitor": lambda folder, loans: pdbench.monitor(folder, loans, mlflow=False),
    "load_model": lambda folder, loans: pdbench.load_model(folder, "vendor"),
    "score": lambda folder, loans: score_file(folder, loans, "vendor", folder.with_name("pds.csv")),
}
OF_TABLES = ["load", "diff", "report", "publish", "monitor"]
OF_MODELS = ["publish", "monitor", "load_model", "score"]


@pytest.fixture
def loans(scored_run):
    return scored_run.folder.parent / "loans.csv"


def lengthen(path):
    path.write_bytes(path.read_bytes() + b" ")


@pytest.mark.parametrize(("damage", "message"), [(lengthen, "has changed"), (lambda path: path.unlink(), "is missing")])
@pytest.mark.parametrize(
    ("pattern", "uses"),
    [
        ("verdict.json", OF_TABLES),
        ("tables/grades.parquet", OF_TABLES),
        ("predictions.parquet", ["load"]),
        ("report.html", ["publish"]),
        ("models/index.json", OF_MODELS),
        (f"{MODEL}/calibration.json", OF_MODELS),
    ],
)
def test_a_damaged_file_is_named_by_whatever_uses_it(copied, loans, home, pattern, uses, damage, message):
    [path] = copied.glob(pattern)
    damage(path)
    for use in uses:
        with pytest.raises(InputError, match=f"{path.name} {message}"):
            USES[use](copied, loans)
    assert not home.exists()


def test_a_file_added_to_a_model_is_refused_unless_it_is_hidden(copied, loans):
    [model] = copied.glob(MODEL)
    (model / ".DS_Store").touch()
    assert pdbench.load_model(copied, "vendor").name == "vendor"
    (model / "estimator").mkdir()
    (model / "estimator" / "trees.ubj").touch()
    for use in OF_MODELS:
        with pytest.raises(InputError, match=r"trees\.ubj was added"):
            USES[use](copied, loans)
    assert "trees.ubj was added" in pdbench.verify(copied).problems[0]


def test_a_folder_shared_without_its_loans_or_reports_still_scores_and_renders(copied, loans):
    (copied / "predictions.parquet").unlink()
    (copied / "report.html").unlink()
    for use in ("score", "diff", "report"):
        USES[use](copied, loans)
    assert pdbench.verify(copied).problems == ["predictions.parquet is missing."]


def test_rendering_mends_what_it_renders_and_vouches_for_nothing_else(copied):
    render_again(copied, ["word"], None)
    for name in ("report.html", "report.docx"):
        lengthen(copied / name)
    for planted in ("report.xlsx", "charts/planted.png"):
        (copied / planted).touch()
    render_again(copied, ["html"], None)
    verification = pdbench.verify(copied)
    assert [problem.split()[0] for problem in verification.problems] == ["report.docx"]
    assert re.search(r"not checked: charts/planted.png, report.edited-\w+.html, report.xlsx", repr(verification))


def test_rendering_keeps_a_report_that_was_edited_by_hand_and_no_other(copied, capsys):
    render_again(copied, ["word"], None)
    lengthen(copied / "report.docx")
    signed = (copied / "report.docx").read_bytes()
    for _ in range(2):
        render_again(copied, ["word"], None)
    [kept] = copied.glob("report.edited-*")
    assert (kept.suffix, kept.read_bytes()) == (".docx", signed)
    assert capsys.readouterr().err.count(kept.name) == 1
    assert pdbench.verify(copied).ok


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_score_writes_over_its_own_earlier_output_and_nothing_else(copied, loans, tmp_path, suffix):
    newer = shutil.copy(loans, tmp_path / "newer.csv")
    (tmp_path / f"pds{suffix}").touch()
    for raw in (True, False, False):
        score_file(copied, newer, "vendor", tmp_path / f"pds{suffix}", raw=raw)
    book = pd.read_csv(loans).rename(columns={"pd_vendor": "pd"})
    getattr(book, f"to_{suffix[1:]}")(tmp_path / f"book{suffix}")
    (tmp_path / f"junk{suffix}").write_bytes(b"\xff\xfe\x00")
    other_run = shutil.copytree(copied, tmp_path / "other")
    refusals = {
        newer: "is an input",
        loans: "is an input",
        tmp_path / f"book{suffix}": "not an earlier output",
        tmp_path / f"junk{suffix}": "not an earlier output",
        other_run / "predictions.parquet": "part of the run folder",
    }
    for out, message in refusals.items():
        before = out.read_bytes()
        with pytest.raises(InputError, match=message):
            score_file(copied, newer, "vendor", out)
        assert out.read_bytes() == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest.pop("windows"), "lacks `windows`"),
        (lambda manifest: manifest.update(models=[]), "lacks `models`"),
        (lambda manifest: manifest.update(created="sesame"), "wrong value at `created`"),
        (lambda manifest: manifest.update(kind="monitor"), "not as pdbench writes it"),
        (lambda manifest: manifest["data"].update(loans={"password": "sesame"}), "wrong value at `data.loans`"),
        (lambda manifest: manifest["config"].pop("output"), "config in manifest.json lacks `output`"),
        (lambda manifest: manifest["config"].update(challengers="sesame"), "config in manifest.json is not as"),
        (lambda manifest: manifest["config"].update(data="db://ann:sesame@host"), "config.data"),
    ],
)
def test_a_manifest_edited_by_hand_gets_a_short_message_that_quotes_no_secret(copied, loans, edit, message):
    with edited_manifest(copied) as manifest:
        edit(manifest)
    for use in [*USES.values(), lambda folder, loans: pdbench.verify(folder)]:
        with pytest.raises(InputError, match=message) as refusal:
            use(copied, loans)
        said = str(refusal.value).replace(str(copied), "")
        assert "sesame" not in said
        assert len(said) < 200


def test_a_half_copied_folder_leaves_the_registered_model_as_it_was(copied, tmp_path, home):
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["register"] = "pd"
    pdbench.publish(copied)
    before, half = everything_in(home), shutil.copytree(copied, tmp_path / "half")
    next(half.glob(f"{MODEL}/model.json")).write_bytes(b"")
    with pytest.raises(InputError, match=r"model\.json has changed"):
        pdbench.publish(half)
    assert everything_in(home) == before
