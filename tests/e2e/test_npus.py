"""What `fix` tells of NPUs, and what it avoids for them."""

import json

import numpy as np
import onnx
import pytest
from on_disk import in_tmp_path, run  # noqa: F401
from support import as_bytes
from text_models import model_of

NORMALIZE = """(float[2,8] x) => (float[2,8] y)
    <float k = {300}, float e = {1e-12}, int64[1] a = {1}> {
    m = Mul (x, k) n = ReduceL2 (m, a) c = Clip (n, e) y = Div (m, c) }"""
MASKED_ATTENTION = """(float[1,8,6,6] x, float[8,8,1,1] w, float[1,8,6,6] w_mask)
    => (float[1,8,6,6] y)
    <float k = {0.6}, int64[3] a = {8, 6, 6}, int64[4] b = {1, 8, 6, 6}> {
    c = Conv (x, w) r = Reshape (c, a)
    t = Transpose <perm = [0, 2, 1]> (r) u = Reshape (t, b)
    q = Mul (c, k) v = Mul (u, k) m = MatMul (q, v) s = Add (m, w_mask) p = Softmax (s)
    y = MatMul (p, c) }"""


def fix(text, target, expect=0):
    model = model_of(f"19 {text}")
    with open("model.onnx", "wb") as file:
        file.write(as_bytes(model))
    options = f"--target={target}", "--fail-on=warning", "--format=json"
    done = run("fix", "model.onnx", "-o", "fixed.onnx", *options, expect=expect)
    return model, json.loads(done.stdout)["files"][0]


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
    fix(MASKED_ATTENTION, "rknn")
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
