"""How `conform foresight` counts a model."""

import numpy as np
import onnx
import pytest
from conformance import environments, foresight
from conformance.measure import open_memory
from conformance.program import Program
from conformance.runtimes import Runtime
from on_disk import PROGRAM

X = np.array([-1, 2], np.float32)
RELU = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["": 13]> g (float[2] x) => (float[2] y) {y = Relu (x)}'
).SerializeToString()


@pytest.mark.parametrize(
    ("wanted", "options", "columns"),
    [
        (X.clip(0), [], {foresight.RIGHT}),
        (X, [], {foresight.MISSED}),
        (X.clip(0)[None], [], {foresight.MISSED}),
        (X.clip(0), ["--no-such-option"], {foresight.FALSE_ALARM}),
        (X, ["--no-such-option"], {foresight.FORESEEN}),
    ],
)
def test_columns(wanted, options, columns):
    case = foresight.HeldCase("relu", RELU, [{"x": X}], [[wanted]])
    with Runtime("onnxruntime@1.26") as runtime, open_memory(keep=False) as memory:
        trial = foresight.try_case(Program(PROGRAM, options), runtime, memory, case)
    assert trial.columns == columns


@pytest.mark.parametrize(
    ("name", "got", "wanted", "is_same"),
    [
        ("opencv@4.13", X[:, None], X, True),
        ("opencv@5.1", X[:, None], X, False),
        ("opencv@4.13", X[:, None], X[None], False),
        ("qnn", np.arange(200) > 100, np.arange(200) > 101, True),
        ("qnn", np.arange(200) > 100, np.arange(200) > 110, False),
        ("ncnn", np.arange(200) > 100, np.arange(200) > 101, False),
    ],
)
def test_only_what_a_runtime_cannot_hold_is_forgiven(name, got, wanted, is_same):
    release = environments.select(name)[-1]
    assert np.array_equal(*foresight.as_held(got, wanted, release)) == is_same
