"""Every command checks the files that it uses, and none makes a damaged file verify."""

import shutil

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
    assert "not checked: charts/planted.png, report.xlsx" in repr(verification)


def test_a_half_copied_folder_leaves_the_registered_model_as_it_was(copied, tmp_path, home):
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["register"] = "pd"
    pdbench.publish(copied)
    before, half = everything_in(home), shutil.copytree(copied, tmp_path / "half")
    next(half.glob(f"{MODEL}/model.json")).write_bytes(b"")
    with pytest.raises(InputError, match=r"model\.json has changed"):
        pdbench.publish(half)
    assert everything_in(home) == before
