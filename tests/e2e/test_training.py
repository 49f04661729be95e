"""Dropout and BatchNormalization nodes that train."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import check, fix, make_model, tensor

EXPORTED = Path(__file__).parents[1] / "faults/export-training-mode/model.onnx"
SHAPE = [2, 3, 4]
CONSTANTS = {
    "yes": np.array(True),
    "no": np.array(False),
    "half": np.array(0.5, np.float32),
    "zero": np.array(0, np.float32),
    "ones": np.ones(3, np.float32),
    "weight": np.ones(24, np.float32),
    "folded": np.array([1, 3, 8]),
    "unfolded": np.array(SHAPE),
}


def node(op, inputs, outputs="y", **settings):
    return helper.make_node(op, inputs.split(" "), outputs.split(" "), **settings)


def model(*nodes, **more):
    weights = [numpy_helper.from_array(array, name) for name, array in CONSTANTS.items()]
    inputs = [tensor("x", SHAPE), tensor("flag", [], TensorProto.BOOL)]
    return make_model(nodes, inputs, [tensor("y", SHAPE)], weights, **more)


def norm(source="x", mean="ones", outputs="y m v", **settings):
    return node("BatchNormalization", f"{source} ones ones {mean} ones", outputs, **settings)


def branch(name):
    dropout = node("Dropout", "x half yes", name)
    return helper.make_graph([dropout], name, [], [tensor(name, SHAPE)])


def calling(*modes):
    body, imports = [node("Dropout", "a r t", "b")], [helper.make_opsetid("", 17)]
    function = helper.make_function("own", "Block", ["a", "r", "t"], ["b"], body, imports)
    names = ["x", *(f"t{index}" for index in range(len(modes) - 1)), "y"]
    calls = [
        node("Block", f"{names[index]} half {mode}", names[index + 1], domain="own")
        for index, mode in enumerate(modes)
    ]
    return model(*calls, functions=[function], domains=["own"])


def training(source, *options):
    return [each for each in check(source, *options) if each["code"] == "training-mode"]


MODELS = {
    "dropout": (1, model(node("Dropout", "x half yes"))),
    "default ratio": (1, model(node("Dropout", "x  yes"))),
    "evaluates": (0, model(node("Dropout", "x half no"))),
    "no mode": (0, model(node("Dropout", "x half"))),
    "drops nothing": (0, model(node("Dropout", "x zero yes"))),
    "the caller chooses": (0, model(node("Dropout", "x half flag"))),
    "branches": (2, model(node("If", "flag", then_branch=branch("a"), else_branch=branch("b")))),
    "one of two calls": (1, calling("no", "yes")),
    "no call": (0, calling("no", "no")),
    "norm": (1, model(norm(training_mode=1))),
    "old norm": (1, model(norm(outputs="y m v sm sv"), opset=11)),
    "norm evaluates": (0, model(norm(outputs="y"))),
    "no running statistics": (
        0,
        model(
            node("ReduceMean", "x", "mean", axes=[0, 2], keepdims=0),
            norm(mean="mean", training_mode=1),
        ),
    ),
    "standardised weight": (
        0,
        model(
            node("Reshape", "weight unfolded", "a"),
            norm("a", outputs="b m v", training_mode=1),
            node("Mul", "x b"),
        ),
    ),
    "instance norm": (
        0,
        model(
            node("Reshape", "x folded", "a"),
            norm("a", outputs="b m v", training_mode=1),
            node("Reshape", "b unfolded"),
        ),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_only_nodes_that_train_by_mistake_are_errors(name):
    count, source = MODELS[name]
    assert [each["level"] for each in training(source)] == ["error"] * count


def test_an_export_in_training_mode_fails_until_it_is_kept():
    source = onnx.load(EXPORTED)
    (finding,) = training(source)
    assert finding["op_type"] == "Dropout" and ".eval()" in finding["hint"]
    check(source, "--target=onnxruntime", expect=1)
    fix(source, expect=1)
    fix(source, "--keep", finding["node"])
