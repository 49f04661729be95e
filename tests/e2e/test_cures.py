"""The cures of a target file: mends that are applied whatever the prediction."""

import json
from pathlib import Path

import pytest
from on_disk import in_tmp_path, refusal  # noqa: F401
from support import as_bytes, assert_settled, check, codes, fix, operators
from text_models import model_of

SWISH = model_of("14 (float[2,8] x) => (float[2,8] y) { h = HardSwish (x) y = Celu (h) }")
RULE = (
    "format poolfix-rule/1\nsays twice the half\n{loses}\nmatch y = Relu (x)\n"
    "write two = Constant <value_float = 2.0> () h = Div (x, two) r = Relu (h) y = Add (r, r)\n"
    "example 14 (float[2,8] x) => (float[2,8] y) {{ y = Relu (x) }}\n"
)
RELU = model_of("14 (float[2,8] x) => (float[2,8] y) { y = Relu (x) }")


def board(*cures, name="board", **fields):
    document = {"format": "poolfix-target/2", "name": name, "unlisted": "right"}
    document["cures"] = [{"is": "wrong-values"} | cure for cure in cures]
    Path(f"{name}.json").write_text(json.dumps(document | fields))
    return f"--target={name}.json"


def halves(loses=""):
    Path("halves.mend").write_text(RULE.format(loses=loses))
    return "--rules=halves.mend", board({"operators": "Relu", "mend": "halves"})


def test_a_cure_mends_the_nodes_that_meet_its_conditions():
    cure = {"operators": "HardSwish", "mend": "hard-swish"}
    assert "HardSwish" not in operators(fix(SWISH, board(cure | {"when": {"rank": 2}})))
    assert codes(check(SWISH, "--target=board.json", expect=1), "error") == {"miscomputed"}
    assert as_bytes(fix(SWISH, board(cure | {"when": {"rank": 3}}))) == as_bytes(SWISH)


def test_a_mend_that_keeps_the_operator_is_applied_once():
    options = halves()
    fixed = fix(RELU, *options)
    assert operators(fixed) == ["Div", "Relu", "Add"]
    assert_settled(fixed, *options)
    check(fixed, *options, expect=0)


def test_what_one_cure_writes_meets_the_next():
    rules, _ = halves()
    Path("doubled.mend").write_text(
        "format poolfix-rule/1\nsays Mul\nmatch y = Add (x, x)\n"
        "write two = Constant <value_float = 2.0> () y = Mul (x, two)\n"
        "example 14 (float[2] x) => (float[2] y) { y = Add (x, x) }\n"
    )
    target = board({"operators": "*", "mend": "doubled"}, {"operators": "Relu", "mend": "halves"})
    assert operators(fix(RELU, rules, "--rules=doubled.mend", target)) == ["Div", "Relu", "Mul"]


def test_a_mend_that_can_lose_precision_needs_a_guess():
    options = halves("loses the smallest numbers")
    assert operators(fix(RELU, *options, expect=1)) == ["Relu"]
    (finding,) = check(RELU, *options)
    assert "--guess" in finding["hint"] and "the smallest numbers" in finding["hint"]
    assert operators(fix(RELU, *options, "--guess")) == ["Div", "Relu", "Add"]


def test_a_cure_harms_no_other_target():
    other = board(name="other", operators={"Div Mul Reciprocal": [{"is": "refused"}]})
    assert operators(fix(RELU, *halves(), other, expect=1)) == ["Relu"]


def test_a_cure_that_one_target_is_denied_is_no_error_if_another_gets_it():
    rules, first = halves()
    cure = {"operators": "Relu", "mend": "halves"}
    other = board(cure, name="other", operators={"Div": [{"is": "unknown"}]})
    assert operators(fix(RELU, rules, first, other)) == ["Div", "Relu", "Add"]


def test_a_file_brings_the_targets_that_it_extends():
    model = model_of("16 (bool[4] c, bool[4] a, bool[4] b) => (bool[4] y) { y = Where (c, a, b) }")
    assert operators(fix(model, board())) == ["Where"]
    assert "Where" not in operators(fix(model, board(extends="onnxruntime@1.20")))


def test_the_lowest_opset_of_a_target_raises_the_model():
    assert fix(SWISH, board(opset=[19, 22])).opset_import[0].version == 19


@pytest.mark.parametrize(
    ("cure", "fields", "message"),
    [
        ({"mend": "hard-swich"}, {}, "cures[0].mend: there is no mend 'hard-swich'; did you mean"),
        ({}, {}, "cures[0].mend: is missing"),
        ({"mend": "celu", "is": "right"}, {}, "cures[0].is: must be a fault"),
        ({"mend": "celu"}, {"format": "poolfix-target/1"}, "cures: needs the format"),
        ({"mend": "celu"}, {"extends": "opencb"}, "board.json: extends: "),
    ],
)
def test_a_mistake_is_named(cure, fields, message):
    target = board({"operators": "Celu"} | cure, **fields)
    assert message in refusal("check", "-", target, input=as_bytes(SWISH))
