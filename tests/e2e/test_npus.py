"""Chains of nodes that QNN and RKNN get wrong, and that `fix` mends for them."""

import json
import os

import numpy as np
import onnx
import onnxruntime
import pytest
from conformance import verdicts
from conformance.runtimes import Runtime
from on_disk import in_tmp_path, run  # noqa: F401
from support import as_bytes
from text_models import feed_for, model_of

DEVICES = os.environ.get("POOLFIX_DEVICES", "qnn").split(",")
NORMALIZE = """(float[2,8] x) => (float[2,8] y)
    <float k = {300}, float e = {1e-12}, int64[1] a = {1}> {
    m = Mul (x, k) n = ReduceL2 (m, a) c = Clip (n, e) y = Div (m, c) }"""
P_NORM = """(float[2,8] x) => (float[2] y)
    <float k = {10}, float p = {4}, float q = {0.25}, int64[1] a = {1}> {
    m = Mul (x, k) r = Pow (m, p) s = ReduceSum <keepdims = 0> (r, a) y = Pow (s, q) }"""
COSINE = """(float[2,64] x) => (float[2,1] y) <float k = {2}, int64[1] a = {1}> {
    u = Mul (x, k) v = Add (u, k) p = Mul (u, u) q = Mul (v, v) s = ReduceSum (p, a)
    t = ReduceSum (q, a) m = Mul (s, t) y = Sqrt (m) }"""
FAULTS = {
    "qnn": {
        "normalize": NORMALIZE,
        "factor-before-reshape": """(float[2,4,3,6,8] x) => (float[2,576] y)
            <float k = {1.5}, int64[2] s = {2, 576}> { m = Mul (x, k) y = Reshape (m, s) }""",
        "factor-before-softmax": """(float[2,6,8] x) => (float[2,6,8] y) <float k = {1.5}> {
            m = Mul (x, k) y = Softmax <axis = 1> (m) }""",
        "six-axes": """(float[2,4,3,6,8] x) => (float[2,8,3,6,8] y) <int64[1] a = {2},
            int64[6] e = {1, 1, 2, 1, 1, 1}, int64[5] s = {2, 8, 3, 6, 8}> {
            u = Unsqueeze (x, a) g = Expand (u, e) y = Reshape (g, s) }""",
        "cast-and-back": """(float[2,8] x) => (float[2,8] y) {
            i = Cast <to = 7> (x) y = Cast <to = 1> (i) }""",
        "negative-quotient": """(int64[24] x) => (int64[24] y) <int64 j = {-29}, int64 k = {8}> {
            m = Mul (x, j) y = Div (m, k) }""",
        "log-sigmoid": """(float[4,8] x) => (float[4,8] y) <float k = {3}> {
            m = Mul (x, k) s = Sigmoid (m) y = Log (s) }""",
        "dilated-row": """(float[1,6,1,8] x, float[6,6,1,3] w) => (float[1,6,1,8] y) {
            y = Conv <dilations = [1, 2], pads = [0, 2, 0, 2]> (x, w) }""",
        "classes": """(float[1,4,8,8] x, float[4,4,3,3] w) => (int64[1,1,6,6] y) {
            c = Conv (x, w) y = ArgMax <axis = 1> (c) }""",
        "cropped": """(float[1,4,8,8] x, float[4,4,3,3] w) => (float[1,4,8,6] y)
            <int64[1] s = {2}, int64[1] e = {8}, int64[1] a = {3}, float f = {0.05}> {
            m = Mul (x, f) c = Conv <pads = [1, 1, 1, 1]> (m, w) k = Slice (c, s, e, a)
            y = Conv <pads = [1, 1, 1, 1]> (k, w) }""",
        "far-exp": """(float[4,8] x) => (float[4,8] y) <float k = {-100}> {
            a = Add (x, k) y = Exp (a) }""",
        "volume-pool": """(float[1,4,4,6,6] x) => (float[1,4,2,3,3] y) {
            y = MaxPool <kernel_shape = [2, 2, 2], strides = [2, 2, 2]> (x) }""",
        "low-bits": """(int64[4,8] x) => (int64[4,8] y) <int64 k = {5}> {
            y = BitwiseXor (x, k) }""",
        "hyperbolic": "(float[4,8] x) => (float[4,8] y) { s = Sinh (x) y = Asinh (s) }",
        "hard-swish": """(float[1,6,16] x) => (float[1,6,16] y) {
            h = HardSigmoid <alpha = 0.16666667, beta = 0.5> (x) y = Mul (x, h) }""",
        "spelt-softplus": """(float[4,8] x) => (float[4,8] y) <float k = {9}, float one = {1}> {
            m = Mul (x, k) e = Exp (m) s = Add (e, one) y = Log (s) }""",
        "p-norm": P_NORM,
        "cosine": COSINE,
    },
    "rknn": {
        "normalize": NORMALIZE,
        "five-axes": """(float[2,4,3,6,8] x) => (float[2,4,3,6,8] y) <float k = {1.5}> {
            y = Mul (x, k) }""",
        "false-softplus": """(float[2,4] x) => (float[2,4] y) <float[4] c = {2, 3, 4, 5}> {
            e = Exp (x) s = Add (e, c) y = Log (s) }""",
        "padded-conv": """(float[1,4,8,8] x, float[4,4,3,3] w) => (float[1,4,7,8] y)
            <int64[8] p = {0, 0, 1, 0, 0, 0, 0, 2}> { a = Pad (x, p) y = Conv (a, w) }""",
        "outer-product": """(float[5,1] a, float[1,12] b, float[5,12] x) => (float[5,12] y) {
            m = MatMul (a, b) y = Add (x, m) }""",
        "p-norm": P_NORM,
        "cosine": COSINE,
        "shared-table": """(float[5,12] x, int64[9] i, int64[9] j) => (float[9,12] y) {
            a = Gather (x, i) b = Gather (x, j) y = Mul (a, b) }""",
        "mask-behind-outer-product": """(float[3,3,1] x, float[3,1,4] w, float[3,3,4] w_mask)
            => (float[3,3,4] y) { m = MatMul (x, w) s = Add (m, w_mask) y = Softmax (s) }""",
        "masked-attention": """(float[1,8,6,6] x, float[8,8,1,1] w, float[1,8,6,6] w_mask)
            => (float[1,8,6,6] y)
            <float k = {0.6}, int64[3] a = {8, 6, 6}, int64[4] b = {1, 8, 6, 6}> {
            c = Conv (x, w) r = Reshape (c, a)
            t = Transpose <perm = [0, 2, 1]> (r) u = Reshape (t, b)
            q = Mul (c, k) v = Mul (u, k) m = MatMul (q, v) s = Add (m, w_mask) p = Softmax (s)
            y = MatMul (p, c) }""",
        "scalar": """(float[2,4] x) => (float y) {
            m = ReduceMean <keepdims = 0> (x) y = Exp (m) }""",
        "zeros": """(float[2,4] x) => (float[2,4] y) <int64[2] s = {2, 4}> {
            z = ConstantOfShape (s) y = Add (x, z) }""",
    },
}


def fix(text, target, expect=0):
    model = model_of(f"19 {text}")
    for node in model.graph.node:  # QNN fuses some nodes only if they have names
        node.name = node.output[0]
    with open("model.onnx", "wb") as file:
        file.write(as_bytes(model))
    options = f"--target={target}", "--fail-on=warning", "--format=json"
    done = run("fix", "model.onnx", "-o", "fixed.onnx", *options, expect=expect)
    return model, json.loads(done.stdout)["files"][0]


@pytest.mark.parametrize("target", [name for name in FAULTS if name in DEVICES])
def test_what_fails_on_the_toolchain_is_right_after_a_fix(target):
    with Runtime(target, adapter="rknn-anywhere" if target == "rknn" else "") as runtime:
        for name, text in FAULTS[target].items():
            model, _ = fix(text, target)
            feed = feed_for(model)
            expected = onnxruntime.InferenceSession(as_bytes(model)).run(None, feed)
            with open("fixed.onnx", "rb") as file:
                results = [runtime.run(each, [feed])[0] for each in (as_bytes(model), file.read())]
            before, after = (verdicts.judge(each, expected, 0.01) for each in results)
            assert (before != verdicts.RIGHT, after) == (True, verdicts.RIGHT), name


@pytest.mark.parametrize("name", FAULTS["rknn"])
def test_a_fix_for_rknn_keeps_the_results(name):
    model, report = fix(FAULTS["rknn"][name], "rknn")
    feed = feed_for(model)
    (expected,), (got,) = (
        onnxruntime.InferenceSession(path).run(None, feed) for path in ("model.onnx", "fixed.onnx")
    )
    assert any(finding["fixed"] for finding in report["findings"])
    np.testing.assert_allclose(got, expected, rtol=1e-5, strict=True)


@pytest.mark.parametrize(("target", "level"), [("rknn", "note"), ("qnn", "warning")])
def test_a_node_on_the_cpu_is_counted_and_fails_only_a_provider(target, level):
    text = "(int32[2,4] a, int32[2,4] b) => (int32[2,4] y) { y = BitwiseXor (a, b) }"
    _, report = fix(text, target, expect=int(level == "warning"))
    assert [(each["code"], each["level"]) for each in report["findings"]] == [
        ("cpu-fallback", level)
    ]
    assert [(each["nodes"], each["of"]) for each in report["on_cpu"]] == [(1, 1)]


def test_rknn_gets_a_masked_attention_without_four_axes():
    """With them its compiler stalls, which no other test would show without the toolchain."""
    fix(FAULTS["rknn"]["masked-attention"], "rknn")
    graph = onnx.shape_inference.infer_shapes(onnx.load("fixed.onnx")).graph
    ranks = {each.name: len(each.type.tensor_type.shape.dim) for each in graph.value_info}
    scores = next(node for node in graph.node if node.op_type == "MatMul")
    assert ranks[scores.output[0]] == 3


def test_rknn_is_told_of_a_constant_output():
    text = """(float[3] x) => (float[3] y, float[3] anchors) <float[3] k = {1, 2, 3}> {
        y = Relu (x) anchors = Neg (k) }"""
    _, report = fix(text, "rknn", expect=1)
    assert any("the constant 'anchors'" in each["message"] for each in report["findings"])


def test_nncase_is_told_of_a_stored_output_but_not_of_a_computed_one():
    text = "(float[3] x) => (float[3] y, float[3] %s) <float[3] k = {1, 2, 3}> { y = Relu (x) %s }"
    _, report = fix(text % ("k", ""), "nncase", expect=1)
    assert any("the initializer 'k'" in each["message"] for each in report["findings"])
    fix(text % ("anchors", "anchors = Neg (k)"), "nncase")


def test_litert_gets_the_static_shapes_that_an_export_leaves_out():
    text = """(float[1,8,4,6] x, float[N] z) => (float[1,8,4,6] y, float[N] v) {
        m = ReduceMean <axes = [1]> (x) y = Mul (x, m) n = Neg (z) v = Abs (n) }"""
    model = model_of(f"17 {text}")
    del model.graph.value_info[:]
    onnx.save(model, "bare.onnx")
    declared = {}
    for target in ("litert", "all"):
        run("fix", "bare.onnx", "-o", f"{target}.onnx", "--target", target)
        infos = onnx.load(f"{target}.onnx").graph.value_info
        declared[target] = {
            each.name: [dim.dim_value for dim in each.type.tensor_type.shape.dim] for each in infos
        }
    assert declared == {"litert": {"m": [1, 1, 4, 6]}, "all": {}}


def test_rknn_gets_no_factor_that_is_zero_in_float16():
    """Such a Mul gave NaN for a mean over a mask that is then normalised."""
    fix(NORMALIZE.replace("[2,8]", "[1,24]"), "rknn")
    graph = onnx.load("fixed.onnx").graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    inputs = [name for node in graph.node if node.op_type in ("Mul", "Div") for name in node.input]
    assert [float(stored[name].astype(np.float16)) for name in inputs if name in stored] == [300]
