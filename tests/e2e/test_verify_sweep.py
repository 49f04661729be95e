"""`verify` accepts the fixes of the conformance sweep's layers, and judges altered copies of them
as ONNX Runtime does. POOLFIX_VERIFY_LAYERS=2000 runs the whole sweep."""

import collections
import os
import random
import re
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from conformance.layers import random_layers
from on_disk import in_tmp_path, put, run  # noqa: F401
from onnx import numpy_helper
from support import fix

LAYERS = int(os.environ.get("POOLFIX_VERIFY_LAYERS", 8))
SEED = 1
LISTS = {"pads", "strides", "kernel_shape", "dilations"}
CONFIRMED_SHARE = min(1, 20 / LAYERS + 0.02)  # of the rejected copies, which are the most


def altered_constants(tensor, rng):
    values = numpy_helper.to_array(tensor)
    is_real = values.dtype.kind == "f"
    for index in rng.sample(range(values.size), min(values.size, 3 if is_real else 10)):
        changed = values.copy()
        cell = changed.flat[index]
        if is_real:
            changed.flat[index] = cell * 1.05 if cell and abs(cell) < 1e4 else 0.5
        else:
            changed.flat[index] = cell + rng.choice([-1, 1])
        yield numpy_helper.from_array(changed, tensor.name)


def alter(model, original, rng):
    """Changes one number of the fix after another, and yields its place while it is changed."""
    for node in model.graph.node:
        for attribute in node.attribute if "Pool" in node.op_type else ():
            for i, value in enumerate(attribute.ints if attribute.name in LISTS else ()):
                least = attribute.name != "pads"
                attribute.ints[i] = value + (rng.choice([-1, 1]) if value > least else 1)
                yield f"{node.name} {attribute.name}={attribute.ints}"
                attribute.ints[i] = value
    for tensor in model.graph.initializer[len(original.graph.initializer) :]:
        saved = onnx.TensorProto.FromString(tensor.SerializeToString())
        for changed in altered_constants(saved, rng):
            tensor.CopyFrom(changed)
            yield f"{tensor.name}={numpy_helper.to_array(changed)}"
        tensor.CopyFrom(saved)


def is_right(model, layer):
    """On ONNX Runtime without its optimiser. None where it refuses pads that ONNX allows."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        # A cell that loses every maximum of x wins them in -x.
        inputs = [sign * x for x in layer.inputs() for sign in (1, -1)]
        results = [(session.run(None, {"x": x}), x) for x in inputs]
    except Exception as error:  # its errors have no other base class
        return None if "Pad should be smaller than kernel" in str(error) else False
    return all(
        given.shape == meant.shape and np.allclose(given, meant, rtol=1e-4, atol=1e-5)
        for outputs, x in results
        for given, meant in zip(outputs, layer.expected(x), strict=True)
    )


def at_named_size(layer, report):
    # ONNX Runtime carries on through a tensor without cells or windows, where the proof stops.
    if "smaller than its window" in report or "gives an empty tensor" in report:
        return None
    size = re.search(r"at input size \d+x\d+x([\dx]+),", report)
    return size and replace(layer, sizes=tuple(map(int, size[1].split("x"))), dynamic=False)


def judge_copy(layer, copy, rng):
    done = run("verify", "original.onnx", put("copy.onnx", copy), expect=None)
    if done.returncode == 0:
        verdicts = {True: "accepted and right", None: "accepted", False: "WRONGLY accepted"}
        return verdicts[is_right(copy, layer)]
    baseline = at_named_size(layer, done.stdout.decode())
    if not (baseline and baseline.accepts(baseline.sizes) and rng.random() < CONFIRMED_SHARE):
        return "rejected"
    verdicts = {True: "WRONGLY rejected", None: "rejected", False: "rejected and wrong"}
    return verdicts[is_right(copy, baseline)]


@pytest.mark.parametrize("strategy", ["auto", "pad"])
@pytest.mark.many_starts
def test_verify_agrees_with_a_runtime(strategy):
    rng = random.Random(SEED)
    counts = collections.Counter()
    for layer in random_layers(SEED, LAYERS):
        original = layer.model()
        fixed = fix(original, "--strategy", strategy, expect=None)
        paths = put("original.onnx", original), put("fixed.onnx", fixed)
        assert run("verify", *paths, expect=None).returncode == 0, str(layer)
        for place in alter(fixed, original, rng):
            verdict = judge_copy(layer, fixed, rng)
            counts[verdict] += 1
            if verdict.startswith("WRONGLY"):
                print(f"{verdict}: {place} of {layer}", flush=True)
    print(dict(counts))
    assert counts["WRONGLY accepted"] == counts["WRONGLY rejected"] == 0
    assert counts["rejected and wrong"] > 50
