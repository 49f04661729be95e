"""OpenCV 4 holds every tensor as a matrix of floats. Where it is named, `fix` keeps scalars and
vectors from it, and tells of the inputs and outputs that it cannot pass."""

import pytest
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, judge_all
from support import as_bytes, assert_right, assert_settled, check, fix
from text_models import feed_for, model_of

NAME = "opencv@4.13"
TARGET = f"--target={NAME}"
CONSTANTS = "<float k = {0.5}, int64 one = {1}, int64[1] a = {1}, int64[2] row = {1, -1}>"
ROW_MAXIMA = "r = ReduceMax <axes = [1], keepdims = 0> (x)"
CURED = {
    "a vector's Softmax": f"{ROW_MAXIMA} s = Softmax (r) y = Reshape (s, row)",
    "a vector beside a matrix": f"{ROW_MAXIMA} y = Max (x, r)",
    "one cell": "r = Gather (x, one) c = Gather (r, one) e = Exp (c) y = Sub (x, e)",
    "a dot product": f"{ROW_MAXIMA} d = MatMul (r, r) y = Mul (x, d)",
    "an empty part": "e = Slice (x, a, a, a) y = Concat <axis = 1> (e, x)",
    "whole numbers": "d = Div (x, k) i = Cast <to = 7> (d) y = Cast <to = 1> (i)",
    "a column of logits": "n = Neg (x) m = Mul (n, x) s = Add (m, n) "
    "l = ReduceMax <axes = [0]> (s) y = Gather <axis = 1> (l, a)",
}


def cured_model(nodes):
    return model_of(f"13 (float[4,4] x) => (float[H,W] y) {CONSTANTS} {{ {nodes} }}")


@pytest.fixture(scope="module")
def opencv():
    with Runtime(NAME, adapter="forking:opencv") as runtime:
        yield runtime


@pytest.mark.parametrize("nodes", CURED.values(), ids=CURED)
def test_a_named_release_is_cured(opencv, reference, nodes):
    model = cured_model(nodes)
    feeds = [feed_for(model)]
    expected = reference.run(as_bytes(model), feeds)
    assert judge_all(opencv.run(as_bytes(model), feeds), expected) != RIGHT
    fixed = fix(model, TARGET, "--fail-on=warning")
    assert_right([opencv, reference], fixed, feeds, expected)
    assert_settled(fixed, TARGET)


@pytest.mark.parametrize("name", ["a vector beside a matrix", "whole numbers"])
def test_what_is_often_wrong_is_mended_by_default(opencv, reference, name):
    model = cured_model(CURED[name])
    feeds = [feed_for(model)]
    assert "warning" in {finding["level"] for finding in check(model, expect=0)}
    assert_right([opencv, reference], fix(model), feeds, reference.run(as_bytes(model), feeds))


@pytest.mark.parametrize(
    "nodes",
    ["y = Squeeze (x, a)", "y = Unsqueeze (x, a)", "s = Squeeze (x, a) y = Softmax <axis = 1> (s)"],
)
def test_a_dynamic_batch_is_not_taken_for_one_sample(opencv, reference, nodes):
    model = model_of(f"13 (float[N,1,5,6] x) => (y) <int64[1] a = {{1}}> {{ {nodes} }}")
    x = feed_for(model)["x"]
    feeds = [{"x": x[:1]}, {"x": x}]
    expected = reference.run(as_bytes(model), feeds)
    assert judge_all(opencv.run(as_bytes(model), feeds), expected) != RIGHT
    fixed = fix(model)
    assert_right([opencv, reference], fixed, feeds, expected)
    assert_settled(fixed)


@pytest.mark.parametrize(
    ("graph", "level", "words"),
    [
        (
            "(float[2,3] x) => (y) { y = ReduceMax <axes = [1], keepdims = 0> (x) }",
            "warning",
            "a matrix for 'y'",
        ),
        ("(float[2,3] x, float[2,3] z) => (y) { y = Relu (x) }", "error", "unread input 'z'"),
        (
            "(float[2,0] e, float[2,3] x) => (y) { y = Concat <axis = 1> (e, x) }",
            "error",
            "the empty input 'e'",
        ),
        (
            "(float[2,3] x, bool[2,3] c) => (y) { n = Neg (x) y = Where (c, x, n) }",
            "warning",
            "type of 'c'",
        ),
        ("(float[2,3] x) => (y, s) { y = Relu (x) s = Shape (x) }", "error", "constant 's'"),
    ],
)
def test_a_port_that_it_cannot_pass_is_told(opencv, reference, graph, level, words):
    model = model_of(f"13 {graph}")
    feeds = [feed_for(model)]
    expected = reference.run(as_bytes(model), feeds)
    assert judge_all(opencv.run(as_bytes(model), feeds), expected) != RIGHT
    told = [each["level"] for each in check(model, TARGET) if words in each["message"]]
    assert told == [level]
    assert not any(words in each["message"] for each in check(model))
