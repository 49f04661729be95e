"""The orders of fix, simplify, quantize and fp16 in docs/runtime.md, and a change of size."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance.adaptive import AdaptiveLayer
from conformance.cases import Case
from conformance.layers import Layer, Padding, random_layers
from conformance.oracle import Axis
from conformance.pipeline import CONVERSIONS, Pipeline, network_of, quantize
from conformance.program import Program
from conformance.verdicts import REFUSED, RIGHT, judge_all
from on_disk import PROGRAM
from onnx import helper, numpy_helper
from support import (
    as_bytes,
    assert_right,
    assert_settled,
    check,
    codes,
    fix,
    make_model,
    noise,
    pool_node,
    pooled,
    tensor,
)

FAULTS = Path(__file__).parents[1] / "faults"
SHAPES = [(1, 3, 16, 20), (1, 3, 17, 21)]


def network(op, sides, gain):
    """Conv, ReLU and a pool with ceil_mode. A large gain makes the quantizer's steps exceed 1."""
    weights = gain * noise(8, 3, 1, 1)
    counting = {"count_include_pad": 1} if op == "AveragePool" else {}
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["mixed"], "conv"),
        helper.make_node("Relu", ["mixed"], ["active"], "relu"),
        pool_node(op, "active", **counting),
    ]
    model = make_model(
        nodes,
        [tensor("x", (1, 3, *sides))],
        [tensor("y", (1, 8, "rows", "columns"))],
        [numpy_helper.from_array(weights, "w")],
    )
    inputs = [noise(*shape) for shape in SHAPES]
    active = (np.einsum("oc,nchw->nohw", weights[:, :, 0, 0], x).clip(0) for x in inputs)
    expected = [[pooled(op, x, **counting)] for x in active]
    return Case(op, model.SerializeToString(), [{"x": x} for x in inputs], expected)


@pytest.fixture(scope="module")
def newest(six):
    """The newest release of ONNX Runtime and of OpenVINO that is under test."""
    return list({runtime.release.family: runtime for runtime in six}.values())


@pytest.mark.parametrize(
    ("op", "sides", "gain"),
    [
        ("AveragePool", ("H", "W"), 1),
        ("AveragePool", ("H", "W"), 300),
        ("AveragePool", (16, 20), 1),
        ("MaxPool", ("H", "W"), 1),
    ],
)
def test_the_documented_orders_are_right(newest, op, sides, gain):
    pipeline = Pipeline(Program(PROGRAM), network(op, sides, gain))
    orders = [
        ("fix", "onnxsim"),
        ("fix", "onnxslim"),
        ("onnxslim", "fp16", "fix"),
        ("onnxslim", "QDQ", "fix"),
    ]
    failures = [(o, each.name) for o in orders for each in newest if not pipeline.is_right(o, each)]
    assert failures == []


@pytest.mark.parametrize(("step", "gain"), [("fp16", 1), ("QOperator", 1), ("QDQ", 300)])
def test_a_fixed_model_can_be_converted(newest, step, gain):
    pipeline = Pipeline(Program(PROGRAM), network("AveragePool", ("H", "W"), gain))
    assert all(pipeline.is_right(("fix", step), runtime) for runtime in newest)


def test_quantizing_without_fix_is_wrong(newest):
    pipeline = Pipeline(Program(PROGRAM), network("AveragePool", ("H", "W"), 1))
    assert pipeline.product(("QDQ",)).model
    assert not any(pipeline.is_right(("QDQ",), runtime) for runtime in newest)


def stored(name):
    return Case.load(FAULTS / name)


DILATED, SHORT = Axis(3, 2, 1, 1, 2), Axis(5, 2, 0, 0)
CONVERTED = {
    "stored": stored("fix-then-quantize"),
    "dilated": network_of(Layer("MaxPool", (DILATED, Axis(2, 3, 1, 1, 3)), (9, 8), dynamic=True)),
    "dilated-on-one-axis": network_of(Layer("MaxPool", (Axis(3, 3, 1, 1), DILATED), (8, 8))),
    "uneven-in-1d": network_of(Layer("MaxPool", (Axis(2, 2, 1, 1),), (9,), dynamic=True)),
    "padded-ones": network_of(
        Layer("AveragePool", (SHORT, Axis(2, 1, 1, 1)), (5, 11), count_pads=True, dynamic=True), 300
    ),
    "set-apart": network_of(
        Layer("MaxPool", (Axis(3, 2, 0, 0),) * 2, (8, 8), padding=Padding((1, 1), (1, 1)))
    ),
}


@pytest.mark.parametrize("name", CONVERTED)
def test_a_default_fix_outlasts_conversions_and_simplifiers(onnxruntimes, name):
    pipeline = Pipeline(Program(PROGRAM), CONVERTED[name])
    orders = [("fix", step) for step in (*CONVERSIONS, "onnxsim", "onnxslim")]
    assert [order for order in orders if not pipeline.is_right(order, onnxruntimes[-1])] == []
    assert_settled(onnx.load_from_string(pipeline.product(("fix",)).model))


def test_a_ruined_scale_is_an_error():
    network = stored("fix-then-quantize")
    padded = as_bytes(fix(network.model, "--strategy=pad"))
    with np.errstate(invalid="ignore"):
        ruined = quantize(padded, network, "QDQ")
    assert "ruined-scale" in codes(check(ruined, "--target=onnxruntime", expect=1), "error")
    sound = quantize(as_bytes(fix(network.model)), network, "QDQ")
    check(sound, "--target=onnxruntime", expect=0)


def given_shape(model, shape):
    """As a user does it: the input gets other sizes, and all declared ones go."""
    changed = onnx.load_from_string(as_bytes(model))
    for axis, size in zip(changed.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        axis.dim_value = size
    del changed.graph.value_info[:]
    for output in changed.graph.output:
        output.type.tensor_type.ClearField("shape")
    return changed


STATIC = [layer for layer in random_layers(21, 40) if layer.plain and not layer.dynamic][:10]
STATIC += [
    Layer("MaxPool", (DILATED,) * 2, (9, 9)),
    # No window overhangs at these sizes.
    Layer("AveragePool", (Axis(2, 2, 1, 1), Axis(3, 2, 1, 1)), (13, 7), count_pads=True),
    Layer("AveragePool", (Axis(2, 3, 0, 0), Axis(2, 1, 1, 1)), (8, 3), count_pads=True, opset=20),
]


@pytest.mark.parametrize("layer", STATIC, ids=str)
def test_a_static_fix_is_right_at_other_sizes(newest, layer):
    fixed = fix(layer.model())
    for sizes in replace(layer, dynamic=True).run_sizes():
        (x,) = replace(layer, sizes=sizes).inputs()
        assert_right(newest, given_shape(fixed, x.shape), [{"x": x}], [layer.expected(x)])


def test_the_stored_average_is_right_at_other_sizes(newest):
    original = stored("static-fix-other-size").model
    fixed = fix(original)
    for side in (15, 17, 21):
        x = noise(1, 3, side, side)
        expected = newest[-1].run(as_bytes(given_shape(original, x.shape)), [{"x": x}])
        assert_right(newest, given_shape(fixed, x.shape), [{"x": x}], expected)


@pytest.mark.parametrize("dynamic", [(), (0,)])
@pytest.mark.parametrize("counts", [(3, 4), (4, 5)])
def test_a_form_for_one_size_fails_aloud_at_another(newest, counts, dynamic):
    layer = AdaptiveLayer((1, 2, 6, 8), counts, dynamic=dynamic)
    fixed = fix(layer.model())
    for sizes in [(6, 9), (12, 16), (8, 6)]:
        x = noise(1, 2, *sizes)
        for runtime in newest:
            results = runtime.run(as_bytes(given_shape(fixed, x.shape)), [{"x": x}])
            assert judge_all(results, [layer.expected(x)]) == REFUSED
    refitted = fix(given_shape(fixed, x.shape))
    assert judge_all(newest[0].run(as_bytes(refitted), [{"x": x}]), [layer.expected(x)]) == RIGHT
