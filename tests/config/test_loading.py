import datetime
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pdbench.config import limits, load_config
from pdbench.support.errors import InputError

STUDY = """\
title: Côte d'Or — “review”
data:
  path: loans.csv
  date: opened
  target: bad
  features: [income, rate]
split:
  test_from: 2023-01-01
champion: {name: production, type: scored, column: pd}
challengers:
  - &xgb {name: xgb, type: xgboost, params: {max_depth: 3}}
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "study.yaml"

    def from_text(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return load_config(path)

    return from_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_may_be_in_any_usual_encoding(encoding, load):
    assert load(STUDY.replace("\n", "\r\n"), encoding).title == "Côte d'Or — “review”"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("features:", "featurs:", "study.yaml:6 data.featurs: unknown key. Did you mean 'features'?"),
        ("  date:", "  wieght:\n  date:", "study.yaml:4 data.wieght: unknown key. Did you mean 'weight'?"),
        ("  date:", "  target: y\n  date:", "study.yaml:6 data.target: this key is given twice"),
        ("2023-01-01", "2023", "study.yaml:8 split.test_from: expected a day such as"),
        ("2023-01-01", "1672531200", "split.test_from: expected a day such as"),
        ("2023-01-01", "01/02/2023", "split.test_from: expected a day such as"),
        ("2023-01-01", "2023-02-30", "split.test_from: expected a day such as"),
        ("max_depth: 3", "max_depth: 3.5", "study.yaml:11 challengers[0].params.max_depth: Expected a valid integer"),
        ("type: scored", "type: score", "champion.type: expected scored,"),
        (", column: pd", "", "study.yaml:9 champion: the key `column` is missing"),
        ("  date:", "  lgd: 45\n  date:", "data.lgd: expected a fraction"),
        ("  date:", "  encoding: ansii\n  date:", "data.encoding: no encoding is called"),
        ("  date:", "  date_format: DD/MM/YYYY\n  date:", "data.date_format: expected a format"),
        ("loans.csv", "!include other.yaml", "data.path: the tag !include is not supported"),
        ("loans.csv", "!!python/object/apply:os.getcwd []", "is not supported"),
        ("  date:", "\tdate:", "study.yaml:4: is not valid YAML"),
        ("split:\n", "split:\n  test_months: 1\n  folds: 121\n", "split.folds: Expected less than or equal to 120"),
    ],
)
def test_an_error_names_the_line_the_key_and_the_fix(old, new, message, load):
    with pytest.raises(InputError) as caught:
        load(STUDY.replace(old, new))
    assert message in str(caught.value)


def test_a_month_starts_a_window_on_its_first_day_and_ends_observation_on_its_last(load):
    config = load(STUDY.replace("2023-01-01", "2023-01").replace("  date:", "  observed_until: 2024-02\n  date:"))
    assert (config.split.test_from, config.data.observed_until) == (
        datetime.date(2023, 1, 1),
        datetime.date(2024, 2, 29),
    )


def test_the_schema_and_not_yaml_decides_what_a_scalar_is(load):
    config = load(
        STUDY.replace("income, rate", "NO, 010, 2020.10, 1e3, on")
        + "seed: 010\ndecision: {gini_margin: 1e-3}\noutput:\n"
    )
    assert config.data.features == ["NO", "010", "2020.10", "1e3", "on"]
    assert (config.seed, config.decision.gini_margin) == (10, 0.001)


def test_only_a_classs_own_arguments_take_their_types_from_yaml(load):
    model = "  - {name: f, type: sklearn, class: a.B, params: {n: 5, c: 1e-3, on: true, s: '5', d: null, l: [1, x]}}\n"
    assert load(STUDY + model).models["f"].params == {
        "n": 5,
        "c": 0.001,
        "on": True,
        "s": "5",
        "d": None,
        "l": [1, "x"],
    }


def test_levels_in_a_scorecards_own_bins_stay_text(load):
    model = "  - {name: s, type: woe_logistic, params: {bins: {rate: [[010, true], [1.10]]}}}\n"
    assert load(STUDY + model).models["s"].params.bins == {"rate": [["010", "true"], ["1.10"]]}


def test_a_merge_key_copies_a_model_and_its_own_keys_win(load):
    config = load(STUDY + "  - {name: copy, <<: *xgb}\n")
    assert config.models["copy"].params == config.models["xgb"].params and list(config.models)[-1] == "copy"


def test_a_name_label_or_list_may_be_written_the_short_way():
    document = yaml.safe_load(STUDY.replace("2023-01-01", "2023-01").replace("[income, rate]", "2020"))
    for target in ("bad", {"column": "status", "bad": 1, "good": [False, "paid"]}):
        document["data"]["target"] = target
        assert load_config(document).data.features == ["2020"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(15))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}\n" for n in range(15))


@pytest.mark.parametrize(
    "text",
    [BOMB, MERGES, "a: &a [*a]", "a: &a {<<: *a}", "a: " + "[" * 50 + "]" * 50, "#" * (limits.CONFIG_BYTES + 1)],
    ids=["aliases", "merges", "a loop", "a merge loop", "nesting", "size"],
)
def test_a_config_past_the_limits_is_refused(text, load):
    with pytest.raises(InputError, match="over the limit"):
        load(text)


def test_too_many_models_are_refused(load):
    with pytest.raises(InputError, match=r"challengers: .*at most 49"):
        load(STUDY + "".join(f"  - {{name: m{number}, type: xgboost}}\n" for number in range(limits.MODELS)))


NAMES = st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=8) | st.from_regex(
    r"0?\d\.?\d?0?|NO|on|~", fullmatch=True
)


@given(st.lists(NAMES.filter(lambda name: name != "bad"), min_size=1, max_size=4, unique=True))
def test_any_name_comes_back_as_written(load, names):
    written = yaml.safe_dump(names, default_flow_style=True, allow_unicode=True, width=1000).strip()
    assert load(STUDY.replace("[income, rate]", written)).data.features == names


@given(st.integers(0, len(STUDY)), st.integers(0, 12), st.text("{}[]:,&*!|>-?#'\"\n <01x\x00é", max_size=5))
def test_any_damage_gives_a_message_or_a_config_that_survives_saving(load, at, removed, inserted):
    with suppress(InputError):
        config = load(STUDY[:at] + inserted + STUDY[at + removed :])
        saved = config.model_dump(mode="json")
        assert load_config(saved).model_dump(mode="json") == saved


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(st.data())
def test_any_value_under_any_key_gives_a_config_or_a_message_about_that_section(data):
    document, example = yaml.safe_load(STUDY), load_config(yaml.safe_load(STUDY))
    section = data.draw(st.sampled_from(["data", "split", "champion", "evaluation", "decision", "output"]))
    key = data.draw(st.sampled_from(list(type(getattr(example, section)).model_fields)))
    document.setdefault(section, {})[key] = data.draw(VALUES)
    try:
        load_config(document)
    except InputError as error:
        assert error.key[0] in (section, "split", "challengers")


def test_a_config_error_imports_no_numerical_library(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY.replace("features", "featurs"), encoding="utf-8")
    script = "import atexit, sys; atexit.register(lambda: print({'pandas', 'numpy'} & {*sys.modules}))"
    script += "; from pdbench.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "run", tmp_path / "study.yaml"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "set()\n") and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("  date: opened", "  date:opened", "study.yaml:4: .* a space after each `:`"),
        ("  date: opened", "  date_format: %d/%m/%Y", "study.yaml:4: .* 'single quotes'"),
        ("  date: opened", "  DATE: opened", "Did you mean 'date'"),
    ],
)
def test_a_slip_of_the_hand_is_placed_on_its_own_line_with_its_fix(load, clean, typed, message):
    with pytest.raises(InputError, match=message):
        load(STUDY.replace(clean, typed))


def test_null_is_a_label_where_labels_are_listed(load):
    assert load(STUDY.replace("  date:", "  missing_values: [null, -9]\n  date:")).data.missing_values == ["null", "-9"]
