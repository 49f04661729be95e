"""Inputs that a named target cannot be fed as they are."""

import pytest
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, judge_all
from support import as_bytes, assert_right, assert_settled, check, fix, operators
from text_models import feed_for, model_of

READERS_OF_A_SCALAR = {
    "arithmetic": "(float[2,3] y) { s = Sin (t) y = Mul (x, s) }",
    "twice, for a scalar": "(float y) { s = Mul (t, t) y = Tanh (s) }",
    "a bound": "(float[2,3] y) { y = Clip (x, t) }",
    "a layout": "(float[1] y) <int64[1] a = {0}> { y = Unsqueeze (t, a) }",
}


def with_scalar(rest):
    return model_of(f"17 (float[2,3] x, float t) => {rest}")


def shape_of(info):
    return [dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize("rest", READERS_OF_A_SCALAR.values(), ids=READERS_OF_A_SCALAR)
def test_a_scalar_becomes_a_list_for_rknn(reference, rest):
    model = with_scalar(rest)
    feed = feed_for(model)
    expected = reference.run(as_bytes(model), [feed])
    fixed = fix(model, "--target=rknn")
    assert [shape_of(each) for each in fixed.graph.input] == [[2, 3], [1]]
    assert_right([reference], fixed, [feed | {"t": feed["t"].reshape(1)}], expected)
    assert_settled(fixed, "--target=rknn")


def test_arithmetic_reads_the_list_itself():
    fixed = fix(with_scalar(READERS_OF_A_SCALAR["arithmetic"]), "--target=rknn")
    assert operators(fixed) == ["Sin", "Mul"]


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--target=rknn,onnxruntime",), 1)])
def test_a_scalar_stays_for_a_runtime_that_is_fed_one(options, status):
    model = with_scalar(READERS_OF_A_SCALAR["arithmetic"])
    assert shape_of(fix(model, *options, expect=status).graph.input[1]) == []


@pytest.mark.parametrize("nodes", ["y = Mul (x, t)", "y = Relu (x)"], ids=["read", "unread"])
def test_litert_is_told_of_a_scalar(nodes):
    findings = check(with_scalar(f"(float[2,3] y) {{ {nodes} }}"), "--target=litert", expect=1)
    assert any("cannot be fed the scalar 't'" in each["message"] for each in findings)


def test_a_model_without_nodes_gets_one_for_mnn():
    model = model_of("13 (float[3] unread) => (float[2] y) <float[2] y = {1, 2}> {}")
    assert [operators(fix(model, *options)) for options in ((), ("--target=mnn",))] == [
        [],
        ["Shape"],
    ]


@pytest.mark.parametrize(
    "graph",
    [
        "(float[2] x, float[3] unread) => (float[2] y) { y = Relu (x) }",
        "(float[3] unread) => (float[2] y) <float[2] y = {1, 2}> {}",
    ],
    ids=["beside a node", "without any node"],
)
def test_an_unread_input_gets_a_reader(reference, graph):
    model, name = model_of(f"13 {graph}"), "openvino@2023.1"
    feeds = [feed_for(model)]
    expected = reference.run(as_bytes(model), feeds)
    fixed = fix(model, f"--target={name}")
    with Runtime(name) as openvino:
        assert judge_all(openvino.run(as_bytes(model), feeds), expected) != RIGHT
        assert_right([openvino, reference], fixed, feeds, expected)
    assert not check(fixed, f"--target={name}")
