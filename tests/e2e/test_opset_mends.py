"""Mends take their examples to an older opset, and cure them on OpenCV."""

import catalogue
import pytest
from conformance.runtimes import Runtime
from opset_cases import Old
from support import assert_right, assert_settled, check, fix
from test_opset import run
from test_opset_lowering import assert_same_outputs, lowered, newest, signed_feed

MENDS = {mend.name: mend for mend in catalogue.mends()}
# Opset 11 lacks what these replace.
FOR_OPSETS = """
    attention cast-like celu col2im einsum gelu grid-sample group-normalization hard-swish
    last-index layer-normalization mish no-allowzero or-equal power rms-normalization
    pad-as-gather rotary-embedding select shape-part split stft swish trilu widen"""
# OpenCV 4 fails on the examples of these.
FOR_OPENCV = """
    copies difference matrices merged-axes nan-guard own-constant pad-in-front row single-axes
    stated folded-constant sum times-ones"""


def examples(names):
    return [
        pytest.param(name, Old(example.opset, example.graph), id=f"{name}-{index}")
        for name in names.split()
        for index, example in enumerate(MENDS[name].examples)
    ]


def test_every_mend_has_a_name_of_its_own_and_examples():
    assert len(MENDS) == len(catalogue.mends())
    assert all(mend.examples for mend in MENDS.values())


@pytest.mark.parametrize(("name", "case"), examples(FOR_OPSETS))
def test_a_mend_takes_its_examples_to_opset_11(name, case):
    result, findings = lowered(newest(case), 11, "--target=onnxruntime")
    proofs = {each["fix"]: each["proof"] for each in findings if each["code"] == "mended"}
    assert proofs[MENDS[name].says].startswith("tested")
    assert_same_outputs(result, newest(case))


@pytest.fixture(scope="module")
def opencv():
    with Runtime("opencv@4.7") as old, Runtime("opencv@4.13") as new, Runtime("opencv@5.1") as five:
        yield {"4.7": old, "4.13": new, "5.1": five}


def assert_cured(runtime, case):
    model, target = case.model(), f"--target={runtime.release.name}"
    feed = signed_feed(model)
    expected = [run(model, feed)]
    with pytest.raises(AssertionError):
        assert_right([runtime], model, [feed], expected)
    check(model, target, expect=1)
    fixed = fix(model, target)
    assert_right([runtime], fixed, [feed], expected)
    assert_settled(fixed, target)


@pytest.mark.parametrize(("name", "case"), examples(FOR_OPENCV))
def test_a_mend_cures_its_examples_on_opencv(name, case, opencv):
    release = "4.13" if "GatherElements" in case.text or name == "merged-axes" else "4.7"
    assert_cured(opencv["5.1" if name == "difference" else release], case)


def test_a_split_without_an_axis_is_cured_on_opencv(opencv):
    graph = "(float[2,4] x) => (float[1,4] a, float[1,4] b) { a, b = Split (x) }"
    assert_cured(opencv["5.1"], Old(13, graph))


@pytest.mark.parametrize(
    ("opset", "node"),
    [(13, "Split <axis = 1> (x, s)"), (18, "Split <axis = 1, num_outputs = 2> (x)")],
)
def test_uneven_parts_are_cured_on_opencv(opset, node, opencv):
    graph = "(float[2,5] x) => (float[2,3] a, float[2,2] b) <int64[2] s = {3, 2}>"
    assert_cured(opencv["4.7"], Old(opset, f"{graph} {{ a, b = {node} }}"))


@pytest.mark.parametrize(
    "body",
    [
        "r = Sigmoid (x) e = Exp (r) c = Conv <kernel_shape = [1, 1]> (e, w) y = Add (c, r)",
        "c = Conv <kernel_shape = [1, 1]> (x, w) r = Sigmoid (x) s = Add (c, r) y = Mul (s, r)",
    ],
)
def test_a_residual_that_opencv_adds_right_is_left_alone(body, opencv):
    graph = "(float[1,2,4,4] x) => (float[1,2,4,4] y) <float[2,2,1,1] w = {1, 2, 3, 4}>"
    model = Old(13, f"{graph} {{ {body} }}").model()
    assert fix(model, "--target=opencv@4.7") == model
    feed = signed_feed(model)
    assert_right([opencv["4.7"]], model, [feed], [run(model, feed)])
