"""Random layers, also such as PyTorch cannot express, follow PyTorch's rule once they are fixed."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from conformance.layers import Layer, Padding
from conformance.oracle import Axis
from conformance.runtimes import Runtime
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from on_disk import run
from onnx.reference import ReferenceEvaluator
from support import as_bytes, assert_right, assert_settled, check, fix, operators


def seeded(examples):
    checks = list(HealthCheck)
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=checks,
    )


@st.composite
def axes(draw, dilated, padded):
    kernel = draw(st.sampled_from([3, 2, 4, 1]))
    dilation = draw(st.sampled_from([2, 1, 3])) if dilated else 1
    pads = st.integers(0, kernel - 1 if padded else 0)
    return Axis(kernel, draw(st.sampled_from([2, 3, 1, 4])), draw(pads), draw(pads), dilation)


@st.composite
def layers(draw, ops=("MaxPool", "AveragePool"), dtypes=("float32",), opsets=(17, 10, 13, 19, 22)):
    def rarely():
        return draw(st.integers(0, 4)) == 4

    def per_axis(values):
        return tuple(draw(values) for _ in range(rank))

    op, rank = draw(st.sampled_from(ops)), draw(st.sampled_from([2, 1, 3]))
    auto_pad = draw(st.sampled_from(["VALID", "SAME_UPPER", "SAME_LOWER"])) if rarely() else ""
    indices = op == "MaxPool" and rarely()
    margin = st.integers(0, 2)
    layer = Layer(
        op,
        per_axis(axes(op == "MaxPool" and not auto_pad and rarely(), not auto_pad)),
        per_axis(st.sampled_from([7, 6, 5, 9, 8, 4, 3, 2])),
        count_pads=op == "AveragePool" and draw(st.booleans()),
        indices=indices,
        storage_order=draw(st.integers(0, 1)) if indices else 0,
        auto_pad=auto_pad,
        padding=Padding(per_axis(margin), per_axis(margin)) if rarely() else None,
        batch=draw(st.integers(1, 2)),
        channels=draw(st.sampled_from([2, 3, 16])),
        dynamic=draw(st.booleans()),
        opset=draw(st.sampled_from(opsets)),
        dtype=draw(st.sampled_from(dtypes)),
    )
    # Runtimes disagree on SAME padding that would be negative, and poolfix leaves it.
    assume(not auto_pad.startswith("SAME") or all(a.span >= a.stride for a in layer.axes))
    assume(layer.accepts(layer.sizes))
    return layer


def assert_layer_is_fixed(runtimes, layer, strategy):
    done = run(
        "fix",
        "-",
        "-o",
        "-",
        "--strategy",
        strategy,
        "--format=json",
        input=as_bytes(layer.model()),
        expect=None,
    )
    model = onnx.load_from_string(done.stdout)
    findings = json.loads(done.stderr)["files"][0]["findings"]
    left = [each for each in findings if each["level"] == "error" and not each["fixed"]]
    assert done.returncode == bool(left)
    # Of some pools that PyTorch does not write, and of Indices, no form serves OpenCV.
    is_usual = layer.dtype == "float32" and layer.op != "LpPool" and layer.auto_pad == "NOTSET"
    assert not left or layer.indices or not is_usual
    failing = [name for each in left for way in each["deviations"] for name in way["targets"]]
    assert all(name.startswith("opencv") for name in failing)
    assert_settled(model, "--strategy", strategy)
    inputs = layer.inputs()
    feeds, expected = [{"x": x} for x in inputs], [layer.expected(x) for x in inputs]
    assert_right(runtimes, model, feeds, expected, layer.tolerance)


@pytest.mark.parametrize("strategy", ["auto", "pad"])
@seeded(60)
@given(layer=layers())
def test_random_layers(six, strategy, layer):
    assert_layer_is_fixed(six, layer, strategy)


@pytest.mark.parametrize("strategy", ["auto", "pad"])
@seeded(25)
@given(
    layer=layers(["MaxPool"], ["uint8", "int8", "float64", "float16"], [12, 17])
    | layers(["AveragePool"], ["float16"], [11, 17])
    | layers(["LpPool"], opsets=[18, 22])
)
def test_other_element_types_and_lp_pool(onnxruntimes, strategy, layer):
    # ONNX Runtime gives no index for a window that holds only the lowest integer.
    layer = replace(layer, indices=layer.indices and layer.dtype == "float64")
    assume(layer.padding is None or "int" not in layer.dtype)
    assert_layer_is_fixed(onnxruntimes[-1:], layer, strategy)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_bfloat16_at_the_newest_opset(op, dynamic):
    """No runtime here has these kernels, so ONNX's own evaluator runs the floor-mode nodes."""
    newest = onnx.defs.onnx_opset_version()
    layer = Layer(op, (Axis(3, 2, 1, 1),) * 2, (6, 8), dynamic=dynamic)
    model = layer.model()
    model.opset_import[0].version, model.ir_version = newest, onnx.IR_VERSION
    for value in [*model.graph.input, *model.graph.output]:
        value.type.tensor_type.elem_type = onnx.TensorProto.BFLOAT16
    model = fix(model, "--strategy", "pad")
    assert_settled(model, "--strategy", "pad")
    assert operators(model)[0] == "Pad"

    bfloat16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    x = layer.inputs()[0].astype(bfloat16)
    (y,) = ReferenceEvaluator(model).run(None, {"x": x})
    expected = layer.expected(x.astype(np.float32))[0]
    np.testing.assert_allclose(y.astype(np.float32), expected, rtol=0.05, atol=0.05)


@pytest.mark.parametrize("strategy", ["auto", "pad"])
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_dynamic_fix_holds_from_size_one_up(six, op, strategy):
    axis = Axis(4, 3, 2, 2)
    layer = Layer(op, (axis, axis), (5, 5), count_pads=op == "AveragePool", dynamic=True)
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal((1, 2, size, 13 - size), np.float32) for size in range(1, 13)]
    model = fix(layer.model(), "--strategy", strategy)
    assert_right(six, model, [{"x": x} for x in inputs], [layer.expected(x) for x in inputs])


def test_a_nan_stays_in_its_own_window(onnxruntimes):
    layer = Layer("AveragePool", (Axis(3, 2, 1, 1),) * 2, (6, 8), count_pads=True, dynamic=True)
    x = layer.inputs()[0]
    x[0, 0, -1, -1] = np.nan
    assert_right(onnxruntimes, fix(layer.model()), [{"x": x}], [layer.expected(x)])


@pytest.mark.parametrize(
    ("layer", "reason", "status"),
    [
        (Layer("MaxPool", (Axis(2, 2, 0, 2),), (7,)), "as large as the window", 1),
        (Layer("MaxPool", (Axis(1, 3, 0, 0),), (6,), auto_pad="SAME_UPPER"), "negative", 0),
    ],
)
def test_what_has_no_counterpart_is_left_and_reported(layer, reason, status):
    model = layer.model()
    assert fix(model, "--strategy", "pad", expect=status).graph.node == model.graph.node
    findings = check(model, expect=status)
    assert any(reason in (finding["hint"] or "") for finding in findings)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_dynamic_batch_in_one_dimension_has_no_pad_to_fuse(runtimes, op):
    counts = op == "AveragePool"
    layer = Layer(op, (Axis(3, 4, 1, 1),), (6,), count_pads=counts, batch=2, dynamic=True)
    assert operators(fix(layer.model()))[:2] == ["Unsqueeze", op]
    assert_layer_is_fixed(runtimes, layer, "auto")


def test_a_garbled_pad_of_integers_is_made_in_a_wider_type():
    """OpenCV 4 fills the first Pad with values that differ from run to run."""
    axes, padding = (Axis(2, 3, 1, 1), Axis(2, 2, 1, 1)), Padding((0, 0), (1, 0))
    layer = Layer("MaxPool", axes, (12, 6), ceil_mode=False, padding=padding, dtype="int8")
    model, (x,) = fix(layer.model(), "--target", "opencv@4.13"), layer.inputs()
    with Runtime("opencv@4.13") as opencv:
        assert_right([opencv], model, [{"x": x}], [layer.expected(x)])
