"""Quantized pools with any zero point stay quantized, and come within a step of PyTorch."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from support import as_bytes, assert_right, fix, make_model, pool_node, pooled, tensor

SCALE = 0.01
GEOMETRIES = [{"kernel": 3, "pad": 1}, {"kernel": 2, "pad": 1}, {"kernel": 3, "pad": 0}]
KINDS = ["qdq-average", "qdq-max", "qlinear", "qlinear-nhwc", "integer-max", "nhwc-max"]


def pool_nodes(kind, settings):
    """From the quantized tensor `q` to the quantized tensor `p`."""
    op = "MaxPool" if "max" in kind else "AveragePool"
    if kind.startswith("qdq"):
        return [
            helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["real"]),
            pool_node(op, "real", "pooled", **settings),
            helper.make_node("QuantizeLinear", ["pooled", "scale", "zero"], ["p"]),
        ]
    ends = ("last", "pooled") if "nhwc" in kind else ("q", "p")
    if kind.startswith("qlinear"):
        layout = {"channels_last": 1} if "nhwc" in kind else {}
        node = pool_node("QLinearAveragePool", *ends, domain="com.microsoft", **settings, **layout)
        node.input.extend(["scale", "zero"] * 2)
    elif kind == "nhwc-max":
        node = pool_node("NhwcMaxPool", *ends, domain="com.microsoft", **settings)
    else:
        node = pool_node(op, *ends, **settings)
    if "nhwc" not in kind:
        return [node]
    return [
        helper.make_node("Transpose", ["q"], ["last"], perm=[0, 2, 3, 1]),
        node,
        helper.make_node("Transpose", ["pooled"], ["p"], perm=[0, 3, 1, 2]),
    ]


def quantized_model(kind, settings, zero, shape):
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        *pool_nodes(kind, settings),
        helper.make_node("DequantizeLinear", ["p", "scale", "zero"], ["y"]),
    ]
    constants = [
        numpy_helper.from_array(np.array(SCALE, np.float32), "scale"),
        numpy_helper.from_array(np.array(zero), "zero"),
    ]
    outputs = [tensor("y", [None] * 4)]
    model = make_model(nodes, [tensor("x", shape)], outputs, constants, domains=["com.microsoft"])
    model.producer_name = "onnx.quantize"
    return model


def optimised_operators(model, path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(as_bytes(model), options)
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize("strategy", ["auto", "pad"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind(onnxruntimes, tmp_path, kind, strategy):
    op = "MaxPool" if "max" in kind else "AveragePool"
    countings = [{}] if op == "MaxPool" else [{"count_include_pad": 1}, {"count_include_pad": 0}]
    x = np.random.default_rng(0).integers(-100, 100, (1, 3, 7, 8)).astype(np.float32) * SCALE
    for geometry, counting, shape, zero in itertools.product(
        GEOMETRIES, countings, [x.shape, (1, 3, "H", "W")], [np.uint8(150), np.int8(20)]
    ):
        settings = geometry | counting
        options = ["--strategy", strategy, "--target", "onnxruntime"]
        model = fix(quantized_model(kind, settings, zero, shape), *options)
        assert as_bytes(fix(model, *options)) == as_bytes(model)
        # A rescale after the quantized pool multiplies its rounding, by 9/2 at most here.
        steps = 3 if strategy == "pad" and op == "AveragePool" else 1
        expected = [[pooled(op, x, **settings)]]
        assert_right(onnxruntimes[::3], model, [{"x": x}], expected, steps * SCALE)
        if kind == "qdq-average" and x.shape == shape:
            assert "QLinearAveragePool" in optimised_operators(model, tmp_path / "optimised.onnx")
