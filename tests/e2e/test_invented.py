"""The invented devices that `conform repair` measures `fix --run` on."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance.invented.device import Device, Subject, draw
from conformance.invented.faults import UnsupportedError
from conformance.invented.sites import compute
from on_disk import in_tmp_path  # noqa: F401
from support import noise

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[1, 2, 6, 6] x) => (float[1, 2, 6, 6] y) <float one = {1}> {
    pooled = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x)
    turned = Transpose <perm = [0, 1, 3, 2]> (pooled)
    same = Identity (turned)
    leaked = LeakyRelu <alpha = 0.3> (same)
    rest = Sub (one, leaked)
    y = Softmax <axis = -1> (rest)
}"""
FEED = {"x": noise(1, 2, 6, 6) - 1}


def model(old="", new=""):
    return onnx.parser.parse_model(TEXT.replace(old, new) if old else TEXT)


SUBJECT = Subject(model(), FEED, compute(model(), FEED))


@pytest.mark.parametrize(
    ("fault", "old", "new"),
    [
        ("attribute-ignored:LeakyRelu.alpha", "<alpha = 0.3>", ""),
        ("attribute-misread:MaxPool.pads", "[1, 1, 1, 1]", "[0, 0, 2, 2]"),
        ("operands-swapped:Sub", "one, leaked", "leaked, one"),
        ("negative-axis-wrong:Softmax.axis", "-1", "1"),
    ],
)
def test_a_fault_computes_what_it_says(fault, old, new):
    assert SUBJECT.suffers(fault, ())
    assert Device((fault,)).error(model(), FEED, compute(model(old, new), FEED)) == 0


@pytest.mark.parametrize(
    ("fault", "old", "new"),
    [
        ("operator-refused:LeakyRelu", "LeakyRelu", "Elu"),
        ("attribute-hangs:LeakyRelu.alpha", "0.3", "0.01"),
        ("fusion-crashes:Transpose.LeakyRelu", "Identity", "Neg"),
        ("broadcast-wrong:Sub.first", "one, leaked", "leaked, one"),
        ("opset-above:16", ": 17", ": 16"),
    ],
)
def test_a_fault_spares_a_model_without_its_mark(fault, old, new):
    other = model(old, new)
    assert SUBJECT.suffers(fault, ())
    assert Device((fault,)).error(other, FEED, compute(other, FEED)) == 0


def test_limits_of_outputs_and_precision():
    two = model("6] y)", "6] y, float[1, 2, 6, 6] rest)")
    with pytest.raises(UnsupportedError):
        Device(("outputs-above:1",)).run(two, FEED)
    assert SUBJECT.bears(("outputs-above:1", "output-rank-above:4", "outputs-only:float32"))
    assert not SUBJECT.bears(("output-rank-above:3",))
    assert 1e-4 < Device(("computes-in:float16",)).error(model(), FEED, SUBJECT.expected) < 1e-2


def test_a_seed_draws_the_same_faults_and_each_matters():
    devices = [draw(SUBJECT, str(seed), 5) for seed in range(8)]
    assert devices[0] == draw(SUBJECT, "0", 5) and len(set(devices)) == 8
    for fault in {fault for device in devices for fault in device.faults}:
        assert Device((fault,)).error(model(), FEED, SUBJECT.expected) > 1e-3


def test_as_a_command():
    def status(fault):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2] / "scripts")}
        command = [sys.executable, "-m", "conformance.invented", fault, "."]
        return subprocess.run(command, env=environment).returncode

    onnx.save(model(), "model.onnx")
    np.save("input_0.npy", FEED["x"])
    assert status("operator-refused:Sub") == 1
    assert status("fusion-crashes:Transpose.LeakyRelu") < 0
    assert status("operator-refused:Div") == 0
    assert np.array_equal(np.load("output_0.npy"), SUBJECT.expected[0])
