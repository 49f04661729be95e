"""A small network, and runners with faults, for the tests of `fix --run`."""

from pathlib import Path

import numpy as np
import onnx
from conformance.invented.device import Device
from conformance.invented.sites import compute
from text_models import feed_for, model_of

BLOCK = """c{n} = Conv <pads = [1,1,1,1], group = 2> (r{m}, w{n}) s{n} = Tanh (c{n})
           r{n} = LeakyRelu <alpha = 0.3> (s{n})"""
ALPHA = "attribute-ignored:LeakyRelu.alpha"


def network(blocks=2, size=6, tail="y = Flatten (r{n})"):
    weights = "".join(f", float[4,2,3,3] w{n}" for n in range(1, blocks + 1))
    body = " ".join(BLOCK.format(n=n, m=n - 1) for n in range(1, blocks + 1))
    return model_of(
        f"17 (float[1,4,{size},8] r0{weights}) => (y) {{ {body} {tail.format(n=blocks)} }}"
    )


def assert_runs_right(device, fixed, original):
    """On other inputs than poolfix drew, and on a sound runtime too."""
    feed = feed_for(original)
    for each in (device, Device()):
        assert each.error(fixed, feed, compute(original, feed)) <= each.tolerance


def watched(device, seen):
    def run(path, feed):
        seen.append((Path(path).read_bytes(), feed))
        return device(path, feed)

    return run


def refusing(test):
    def run(path, feed):
        model = onnx.load(path)
        if test(model):
            raise RuntimeError("no")
        return compute(model, feed)

    return run


def changing(op_type, change):
    def run(path, feed):
        model = onnx.load(path)
        for node in model.graph.node:
            if node.op_type == op_type:
                change(node)
        return compute(model, feed)

    return run


def assert_gives(run, result, model, feed):
    Path("given.onnx").write_bytes(result.data)
    assert result
    np.testing.assert_allclose(run("given.onnx", feed)[0], compute(model, feed)[0], atol=1e-4)
