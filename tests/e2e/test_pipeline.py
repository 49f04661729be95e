"""The orders of fix, simplify, quantize and fp16 that docs/pipeline.md recommends."""

from pathlib import Path

import numpy as np
import pytest
from contract.command import Poolfix
from contract.networks import Network
from contract.pipeline import Pipeline
from on_disk import PROGRAM
from onnx import helper, numpy_helper
from support import make_model, noise, pool_node, pooled, tensor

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
    return Network(op, model.SerializeToString(), inputs, expected)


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
def test_the_documented_orders_are_right(newest, tmp_path, op, sides, gain):
    pipeline = Pipeline(Poolfix(Path(PROGRAM), tmp_path), network(op, sides, gain))
    orders = [
        ("fix", "onnxsim"),
        ("fix", "onnxslim"),
        ("onnxslim", "fp16", "fix"),
        ("onnxslim", "QDQ", "fix"),
    ]
    failures = [(o, each.name) for o in orders for each in newest if not pipeline.is_right(o, each)]
    assert failures == []


@pytest.mark.parametrize(("step", "gain"), [("fp16", 1), ("QOperator", 1), ("QDQ", 300)])
def test_a_fixed_model_can_be_converted(newest, tmp_path, step, gain):
    pipeline = Pipeline(Poolfix(Path(PROGRAM), tmp_path), network("AveragePool", ("H", "W"), gain))
    assert all(pipeline.is_right(("fix", step), runtime) for runtime in newest)


def test_quantizing_without_fix_is_wrong(newest, tmp_path):
    pipeline = Pipeline(Poolfix(Path(PROGRAM), tmp_path), network("AveragePool", ("H", "W"), 1))
    assert pipeline.product(("QDQ",)).model
    assert not any(pipeline.is_right(("QDQ",), runtime) for runtime in newest)
