import csv
import hashlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench import InputError
from pdbench.models.points.model import PointsModel
from points.cards import TYPED, as_read, book, config_of, opened, pds, scores

LOANS = book(1_500)
HERE = Path(__file__).parent


def bins_of(folder, labels, values, **keys):
    """Return the position of each value's bin, which is its points."""
    table = pd.DataFrame({"feature": "x", "bin": labels, "points": range(len(labels))}).to_csv(index=False)
    return opened(folder, table, **keys).points_by_feature(as_read(pd.DataFrame({"x": values}))).x.tolist()


@pytest.mark.parametrize(
    "labels",
    [
        ["(-inf, 25)", "[25, 35)", "[35, inf)"],
        ["[-inf,25)", "[25,35)", "[35,Inf)"],
        ["]-∞;24]", "]24;35[", "[35;+∞["],
        ["<25", "25-34", "35+"],
        ["≤ 24", "25 – 34", "≥ 35"],
        ["low - 24", "25 - 34", "35 - high"],
        ["LOW -< 25", "25 -< 35", "35 - HIGH"],
        ["low - 24", "24 <- 34", ">34"],
        ["age < 25", "25 <= age < 35", "35 <= age"],
        ["x<25", "x >= 25 and x < 35", "x>=35"],
        ["Under 25", "25 to 34 years", "35 and over"],
        ["24 or less", "between 25 and 34", "more than 34"],
        ["up to $24", "$25 to <$35", "at least $35"],
        ["< 24,5", "24,5 -< 34,5", ">= 34,5"],
        ["'0-24", ">24 - 34", "35..99"],
    ],
)
def test_each_way_of_typing_three_ranges_gives_the_same_bins(tmp_path, labels):
    assert bins_of(tmp_path, labels, [3, 24, 25, 34, 35, 90]) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("labels", "values", "expected"),
    [
        (["<10%", "10-19.9%", "20%+"], [0.099, 0.1, 0.199, 0.2], [0, 1, 1, 2]),
        (["<10k", "10,000-19,999", "20 000+"], [9_999, 10_000, 19_999, 20_000], [0, 1, 1, 2]),
        (["[-inf,100)", "[100,200)", "[200,inf)%,%missing"], [99, 100, 200, np.nan], [0, 1, 2, 2]),
        (["-7, -8", "-9|(missing)", "<-2", "-2--1", "0+"], [-8, -9, np.nan, -3, -1, 0], [0, 1, 1, 2, 3, 4]),
        (["1,2", "3", "(other)"], [1, 2, 3, 12], [0, 0, 1, 2]),
        (["[1 2 3]", "[4.]", "<0 or missing"], [2, 4, -1, np.nan], [0, 1, 2, 2]),
        (["18-25", "25-35", "35+"], ["25-35", "35+", "18-25"], [1, 2, 0]),
        (["<25", "25+"], ["7", "30"], [0, 1]),
        (["TRUE", "FALSE"], [0, 1], [1, 0]),
        (["1", "0"], ["True", "False"], [0, 1]),
        (["Own, Mortgage", "rent or lease", "Else"], ["OWN", "MORTGAGE", "lease", "boat"], [0, 0, 1, 2]),
        (["a,b", "a|c", "NA", "Missing"], ["a,b", "a", "NA", None], [0, 1, 2, 3]),
        (["A/B", "n/a", "(other)"], ["A/B", "A", None], [0, 2, 1]),
        (["['a' 'b, c']", "<StringArray>\n['Other']\nLength: 1, dtype: str"], ["b, c", "Other"], [0, 1]),
        (["7", "A"], ["007", "A"], [0, 1]),
    ],
)
def test_codes_levels_and_words_are_matched_as_they_were_meant(tmp_path, labels, values, expected):
    assert bins_of(tmp_path, labels, values) == expected


@pytest.mark.parametrize(("edges", "expected"), [("lower", [1, 2]), ("upper", [0, 1])])
def test_a_shared_edge_is_settled_by_one_key(tmp_path, edges, expected):
    assert bins_of(tmp_path, ["low - 25", "25-35", "35+"], [25, 35], edges=edges) == expected


@pytest.mark.parametrize(
    ("labels", "values", "message"),
    [
        (["<25", "30+"], [1], "'<25' in row 2 and '30.' in row 3 leave a gap from 25 to 30"),
        (["<25", ">25", "(other)"], [1], "leave a gap at 25"),
        (["<=30", "25+"], [1], "row 2 and '25.' in row 3 overlap at 25 to 30"),
        (["<=25", ">=25"], [1], "overlap at 25"),
        (["low - 25", "25 - high"], [1], "is 25 in 'low - 25' in row 2 or in .* row 3.*`edges: lower`"),
        (["25-34", "35+"], [34.5], "no bin holds the value 34.5 .* '25-34' in row 2 and '35.' in row 3"),
        (["25-34", "35+"], [17], "no bin holds the value 17 .* row 2"),
        (["25-34", "35+", "(other)"], [np.nan], "no bin in rows 2 to 4 holds a blank"),
        (["own", "other"], ["other", "boat"], "holds the level 'boat'"),
        (["EU", "NA"], ["NA", None], "holds a blank"),
        (["own|rent", "rent"], ["own"], "row 2 and 'rent' in row 3 overlap"),
        (["<1", "05-Jan", "6+"], [1], "'05-Jan' in row 3 is no range.*date"),
        (["34-25", "35+"], [1], "row 2 holds no value"),
        (["a, b and 12 more", "c"], ["a"], "row 2 is cut short"),
        (["<1", ""], [1], "row 3 has points but no bin"),
    ],
)
def test_what_is_unclear_is_a_question_that_names_the_row(tmp_path, labels, values, message):
    with pytest.raises(InputError, match=message):
        bins_of(tmp_path, labels, values)


def test_a_typed_table_scores_as_the_code_does_in_csv_and_in_a_workbook(tmp_path):
    cells = pd.read_csv(io.StringIO(TYPED), dtype=object)
    cells["Points"] = cells["Points"].astype(float)
    cells["Attribute"] = [int(each) if each in ("0", "1", "-9") else each for each in cells["Attribute"]]
    with pd.ExcelWriter(tmp_path / "card.xlsx") as workbook:
        pd.DataFrame({"Approved": ["2020"]}).to_excel(workbook, sheet_name="Cover")
        cells.to_excel(workbook, sheet_name="Card", startrow=2, startcol=1, index=False)
    for table in (TYPED, tmp_path / "card.xlsx"):
        assert opened(tmp_path, table).pds(as_read(LOANS)) == pytest.approx(pds(scores(LOANS)), rel=1e-12)


def test_a_number_that_fits_two_decimal_marks_is_asked_about(tmp_path):
    table = "feature;bin;points\nx;<1.250;1,5\nx;>=1.250;2,5\n"
    frame = pd.DataFrame({"x": [2.0]})
    with pytest.raises(InputError, match="in row 2 can be read two ways"):
        opened(tmp_path, table).scores(frame)
    assert opened(tmp_path, table, decimal=",").scores(frame) == [1.5]


@pytest.mark.parametrize(
    ("table", "changed", "message"),
    [
        (TYPED, {"age": np.where(LOANS.index == 700, 25.5, LOANS.age)}, "25.5 .first in row 701 of the loans"),
        (TYPED.replace("Base score,,500\n", ""), {}, "lacks a row `base score`"),
        (TYPED.replace(",rent,3", ",rent,three"), {}, "'three' in row 11"),
        (TYPED.replace("Points", "Weight"), {}, "no column 'points'"),
        (TYPED + "ltv,<80%,0\n,80%+,0\n", {"ltv": LOANS.age + 30}, "remove the % signs"),
        (TYPED + "late,a, b,0\n", {}, "row 18 has 4"),
        (TYPED + "m,<9,0\n,9+,0\n,Special,0\n", {"m": LOANS.age.mask(LOANS.age > 65, 999)}, "which codes.*999"),
    ],
)
def test_check_finds_a_fault_before_anything_is_run(tmp_path, table, changed, message):
    with pytest.raises(InputError, match=f"champion.table: .*{message}"):
        pdbench.check(config_of(tmp_path, table), LOANS.assign(**changed))


def test_optbinnings_own_table_gives_its_own_scores_and_pds(tmp_path):
    """`optbinning/make.py` wrote both files with optbinning."""
    loans = pd.read_csv(HERE / "optbinning" / "loans.csv")
    model = opened(tmp_path, HERE / "optbinning" / "table.csv", data={"special_values": {"enquiries": [-9]}})
    assert model.scores(model.conformed(as_read(loans))) == pytest.approx(loans.score.to_numpy(), abs=1e-9)
    assert model.pds(as_read(loans)) == pytest.approx(loans.pd.to_numpy(), abs=1e-12)


def test_a_table_of_points_is_judged_saved_scored_and_verified(tmp_path):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    config = config_of(tmp_path, data={"path": str(tmp_path / "loans.csv")}) | {"output": {"formats": ["html"]}}
    results = pdbench.run(config, mlflow=False)
    assert results.predictions["pd:card"].to_numpy() == pytest.approx(pds(LOANS.score), rel=1e-12)
    assert pdbench.verify(results.folder).ok
    (tmp_path / "points.csv").unlink()
    newer = book(300, seed=1)
    saved = pdbench.load_model(results.folder, "card")
    assert saved.predict(newer.assign(home=newer.home.str.upper())) == pytest.approx(pds(newer.score), rel=1e-12)


NO_BASE = TYPED.replace("Base score,,500\n", "")
ON_SCALE = NO_BASE.replace("<=25,-12", "<=25,488").replace("26-34,0", "26-34,500").replace("35+,14", "35+,514")


@pytest.mark.parametrize(
    "table",
    [
        "Base score,500\n" + NO_BASE,
        "Retail card v3 (base score: 500)\n\n" + NO_BASE,
        "Base score,Odds\n500,50\n" + NO_BASE,
        "Base score 600 at odds of 50:1\nIntercept = 500\n" + NO_BASE,
        NO_BASE.replace("\n", ",,\n").replace("-12,,", "-12,Base points,500"),
        "Base score,600\nPDO,20\n" + ON_SCALE,
        "Offset 487.12\n" + ON_SCALE,
        "Base score,600\n" + TYPED,
    ],
    ids=range(8),
)
def test_a_base_score_outside_the_table_counts_unless_it_names_the_scale(tmp_path, table):
    rows = pd.DataFrame([dict(enumerate(row)) for row in csv.reader(io.StringIO(table))])
    rows.to_excel(tmp_path / "card.xlsx", index=False, header=False)
    for each in (table, tmp_path / "card.xlsx"):
        assert opened(tmp_path, each).pds(as_read(LOANS)) == pytest.approx(pds(LOANS.score), rel=1e-12)


def test_a_small_base_score_outside_the_table_is_asked_about(tmp_path):
    with pytest.raises(InputError, match="does every loan get the points of 'base points -15' in row 2"):
        opened(tmp_path, "Card\nBase points,-15\n" + ON_SCALE)


def test_intervals_need_no_quotes_and_the_hash_is_of_the_file_as_typed(tmp_path):
    table = 'feature,bin,points\nx,(-inf, 25),0\n, [25,35) ,1\n,"[35, 1,000)",2\n,[1,000, inf)|(missing),3\n'
    model = opened(tmp_path, table)
    assert model.scores(pd.DataFrame({"x": [24, 25, 35, 1_000, np.nan]})).tolist() == [0, 1, 2, 3, 3]
    assert model.sha256 == hashlib.sha256((tmp_path / "points.csv").read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("table", "changed", "message"),
    [
        (TYPED + "ltv,<30,0\n,30+,0\n", {"ltv": LOANS.age / 100}, "they fall in '<30' in row 18"),
        (TYPED + "ltv,<0.3,0\n,0.3+,0\n", {"ltv": LOANS.age}, "they fall in '0.3.' in row 19"),
        (TYPED + "ltv,<40.000,0\n,40.000+,0\n", {"ltv": LOANS.age * 1_000}, r"such as 4\d000, .* or in thousands"),
        (TYPED.replace("mortgage", "morgage"), {}, "no loan has the level 'morgage' of row 10.*'mortgage'"),
    ],
    ids=range(4),
)
def test_bins_in_other_units_or_another_spelling_are_asked_about(tmp_path, table, changed, message):
    loans = LOANS.assign(**changed)
    with pytest.raises(InputError, match=message):
        pdbench.check(config_of(tmp_path, table), loans)
    pdbench.check(config_of(tmp_path, table, accept_unused=["ltv", "home"]), loans)


def test_bins_that_a_book_rightly_leaves_empty_stop_nothing_but_a_lost_level_is_a_finding(tmp_path):
    table = TYPED + "late,<30,0\n,30+,0\nowed,<1,0\n,1+,0\nsince,<2.5,0\n,2.5+,0\nzone,region 11,0\n,(other),0\n"
    loans = LOANS.assign(late=LOANS.id % 3, owed=LOANS.age * 100, since=LOANS.id % 2 * LOANS.age, zone="region 12")
    findings = pdbench.check(config_of(tmp_path, table), loans)["findings"]
    assert [each["column"] for each in findings if each["kind"] == "unused_bin"] == ["zone"]


def test_a_table_whose_name_starts_with_a_tilde_is_beside_the_config(tmp_path):
    (tmp_path / "~points.csv").write_text(TYPED, encoding="utf-8")
    config = pdbench.load_config(config_of(tmp_path, Path("~points.csv")), tmp_path)
    assert PointsModel.open(config.champion, config).pds(as_read(LOANS)) == pytest.approx(pds(LOANS.score))
