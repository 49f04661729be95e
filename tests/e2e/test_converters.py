"""What pnnx and onnx2tf guess of a whole model: its batch, its layout and its ends."""

import os

import onnxruntime
import pytest
from conformance import verdicts
from conformance.program import Program
from conformance.runtimes import Runtime
from on_disk import PROGRAM
from poolfix_runtimes.packing import pack
from support import as_bytes
from text_models import feed_for, model_of

DEVICES = os.environ.get("POOLFIX_DEVICES", "ncnn").split(",")
LOG_SOFTMAX = """(float[5,3] x) => (float[5,3] y) <float k = {200}> {
    m = Mul (x, k) y = LogSoftmax (m) }"""
FAULTS = {
    "ncnn": {
        "log-softmax": LOG_SOFTMAX,
        "heads": """(float[1,5,24] x, float[24] w, float[4] w2) => (float[1,2,5,4] y)
            <int64[5] s = {1, 5, 3, 2, 4}, int64[3] ones = {1, 1, 1}, int64[1] a = {0}> {
            n = LayerNormalization (x, w, w) r = Reshape (n, s)
            t = Transpose <perm = [2, 0, 3, 1, 4]> (r) i, j, k = Split (t, ones)
            q = Squeeze (i, a) u = Squeeze (j, a) v = Squeeze (k, a)
            m = Mul (q, u) d = Sub (m, v) y = LayerNormalization (d, w2, w2) }""",
        "stack": """(float[2,4,6,8] x) => (float[2,8,6,8] y) <int64[1] a = {2},
            int64[5] e = {1, 1, 2, 1, 1}, int64[4] s = {2, 8, 6, 8}> {
            u = Unsqueeze (x, a) g = Expand (u, e) y = Reshape (g, s) }""",
        "cube": "(float[4,8] x) => (float[4,8] y) <float e = {3}> { y = Pow (x, e) }",
        "normalize": """(float[3,8] x) => (float[3,8] y)
            <float least = {1e-12}, int64[1] a = {1}, int64[2] s = {3, 8}> {
            n = ReduceL2 (x, a) c = Clip (n, least) e = Expand (c, s) y = Div (x, e) }""",
        "score": """(float[2,4,3,3] x, float[3,4,1,1] w) => (float[2] y) <int64[3] a = {1, 2, 3}> {
            c = Conv (x, w) y = ReduceMean <keepdims = 0> (c, a) }""",
    },
    "litert": {
        "log-softmax": LOG_SOFTMAX,
        "cube-of-cells": """(float[1,4,8,8] x, float[8,4,1,1] w) => (float[1,8,8,8] y) {
            c = Conv (x, w) y = Relu (c) }""",
        "crossed": """(float[1,1,1,6] x, float[1,1,6,1] z) => (float[1,1,6,6] y) {
            y = Sub (x, z) }""",
        "weights": """(float[1,4,6,8] x, float[3,4,1,1] w) => (float[1,3,6,8] y) {
            m = ReduceMean (w) d = Sub (w, m) y = Conv (x, d) }""",
        "scalar": "(float[5,3] x) => (float y) { m = ReduceMean (x) y = Squeeze (m) }",
    },
}


def fixed(text, target):
    model = model_of(f"20 {text}")
    return model, Program(PROGRAM)("fix", [as_bytes(model)], f"--target={target}")


@pytest.mark.parametrize("target", [name for name in FAULTS if name in DEVICES])
def test_what_a_converter_gets_wrong_is_right_after_a_fix(target):
    """pnnx is slow to start, so the models of one opset share a run."""
    packs = {}
    for name, text in FAULTS[target].items():
        model, reply = fixed(text, target)
        assert reply.is_clean, name
        feed = feed_for(model)
        (wanted,) = onnxruntime.InferenceSession(as_bytes(model)).run(None, feed)
        opset = type(model).FromString(reply.model).opset_import[0].version
        packs.setdefault(opset, []).append((name, (reply.model, feed), wanted))
    with Runtime(target) as runtime:
        for cases in packs.values():
            whole, feed = pack([job for _, job, _ in cases])
            (results,) = runtime.run(whole, [feed])
            for (name, _, wanted), got in zip(cases, results, strict=True):
                assert verdicts.judge([got], [wanted]) == verdicts.RIGHT, name


@pytest.mark.parametrize(
    ("is_clean", "text"),
    [
        (False, "(float[2,4,3,6,8] x) => (float[2,4,3,6,8] y) { y = Sin (x) }"),
        (
            True,
            """(float[2,4,3,6,8] x, float[4,4,1,1,1] w) => (float[2,4,3,6,8] y) {
            s = Sin (x) y = Conv (s, w) }""",
        ),
        (
            False,
            """(float[2,4,3,3] x, float[4,4,1,1] w) => (float[4,4,3,3] y) {
            c = Conv (x, w) y = Concat <axis = 0> (c, x) }""",
        ),
        (
            True,
            "(float[2,4,3,3] x) => (float[4,4,3,3] y) { s = Sin (x) y = Concat <axis = 0> (s, x) }",
        ),
    ],
)
def test_a_layer_decides_what_ncnn_takes_for_the_batch(is_clean, text):
    model, reply = fixed(text, "ncnn")
    assert (reply.is_clean and reply.model == as_bytes(model)) == is_clean


def test_a_short_vector_is_data_though_it_is_joined_with_a_constant():
    text = """(float[4] x) => (float[5] y) <float[1] c = {1}, int64[1] k = {5}> {
        j = Concat <axis = 0> (x, c) y, i = TopK (j, k) }"""
    assert not fixed(text, "ncnn")[1].is_clean
