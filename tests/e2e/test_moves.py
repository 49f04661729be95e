"""What the mends for any operator achieve. test_mend_examples.py holds them to the values."""

import json
from pathlib import Path

import onnx
import onnxruntime
import pytest
from conformance.runtimes import Runtime
from on_disk import in_tmp_path  # noqa: F401
from support import as_bytes, assert_right, assert_settled, fix, operators
from test_opset import run
from text_models import feed_for, model_of


def cured(model, *mends, of="*"):
    cures = [{"operators": of, "mend": mend, "is": "refused"} for mend in mends]
    document = {"format": "poolfix-target/2", "name": "board", "unlisted": "right", "cures": cures}
    Path("board.json").write_text(json.dumps(document))
    result = fix(model, "--target=board.json")
    assert_settled(result, "--target=board.json")
    return result


def assert_right_on(release, result, model):
    feed = feed_for(model)
    with Runtime(release) as runtime:
        assert_right([runtime], result, [feed], [run(model, feed)])


def highest_rank(model):
    del model.graph.value_info[:]
    values = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    ranks = [len(value.type.tensor_type.shape.dim) for value in values]
    return max(ranks + [len(tensor.dims) for tensor in model.graph.initializer])


@pytest.mark.parametrize("batch", ["1", "N"])
def test_attention_in_windows_needs_no_more_than_four_axes(batch):
    model = model_of(
        f"""13 (float[{batch},8,12,6] x, float[1,6,1,16,16] w) => (y)
        <int64[6] split = {{0, 2, 4, 3, 4, 6}}, int64[5] heads = {{0, 6, 16, 2, 3}},
         int64[3] rows = {{0, 96, 6}}> {{
            r = Reshape (x, split) windows = Transpose <perm = [0, 1, 3, 2, 4, 5]> (r)
            h = Reshape (windows, heads) q = Transpose <perm = [0, 1, 3, 2, 4]> (h)
            k = Transpose <perm = [0, 1, 3, 4, 2]> (h) scores = MatMul (q, k)
            masked = Add (scores, w) shares = Softmax (masked) mixed = MatMul (shares, q)
            y = Reshape (mixed, rows)
        }}"""
    )
    result = cured(model, "lower-rank", "joined-reshapes")
    assert highest_rank(result) == 4
    assert_right_on("onnxruntime@1.26", result, model)


def test_a_grid_of_static_sizes_is_stored_whole():
    model = model_of(
        """11 (float[N,2,6,70] x) => (y) <int64 zero = {0}, int64 one = {1}, int64 last = {3}> {
            s = Shape (x) n = Gather (s, last) r = Range (zero, n, one) f = Cast <to = 1> (r)
            width = Cast <to = 1> (n) grid = Div (f, width) y = Add (x, grid)
        }"""
    )
    result = cured(model, "folded-constant")
    assert set(operators(result)) - {"Constant"} == {"Add"}
    assert_right_on("opencv@4.13", result, model)


def test_folding_does_not_blow_the_file_up():
    model = model_of(
        """13 (float[2048,1024] x) => (y) <float c = {2}, int64[2] s = {2048, 1024}>
        { e = Expand (c, s) y = Add (x, e) }"""
    )
    assert as_bytes(cured(model, "folded-constant")) == as_bytes(model)


def fused_operators(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "optimised.onnx"
    onnxruntime.InferenceSession(as_bytes(model), options)
    return set(operators(onnx.load("optimised.onnx")))


@pytest.mark.parametrize("kind", ["barrier", "barrier-where"])
@pytest.mark.parametrize(("side", "operator"), [("before", "Relu"), ("after", "Conv")])
def test_a_barrier_outlasts_the_optimiser(kind, side, operator):
    model = model_of(
        "13 (float[1,2,5,5] x, float[3,2,3,3] w) => (y) { c = Conv (x, w) y = Relu (c) }"
    )
    assert fused_operators(model) == {"FusedConv"}
    assert fused_operators(cured(model, f"{kind}-{side}", of=operator)) > {"Conv", "Relu"}


@pytest.mark.parametrize(
    ("release", "mend", "operator", "text"),
    [
        (
            "openvino@2023.1",
            "pad-as-concat",
            "Pad",
            """15 (float[1,H,4] x, float[1,9,4] w) => (y)
            <int64[1] zero = {0}, int64[1] one = {1}, int64[1] five = {5}> {
                s = Shape (x) n = Gather (s, one) p = Sub (n, five)
                pads = Concat <axis = 0> (zero, p, zero, zero, p, zero) e = Pad (w, pads)
                t = Transpose <perm = [0, 2, 1]> (e) y = MatMul (x, t)
            }""",
        ),
        (
            "opencv@4.13",
            "own-constant",
            "Mul",
            """17 (float[1,4,8] x, float[8] w, float[8] wb) => (y)
            { m = Mul (w, x) y = LayerNormalization (m, w, wb) }""",
        ),
    ],
    ids=["a padded weight", "a shared weight"],
)
def test_a_real_fault_is_cured(release, mend, operator, text):
    model = model_of(text)
    with pytest.raises(AssertionError):
        assert_right_on(release, model, model)
    assert_right_on(release, cured(model, mend, of=operator), model)


@pytest.mark.parametrize(
    ("mend", "body"),
    [
        ("lower-rank", "y = Relu (x)"),
        ("last-axis", "y = Softmax (x)"),
        ("positive-axes", "y = Softmax <axis = 1> (x)"),
        ("positive-indices", "y = Gather (x, one)"),
        ("own-constant", "y = Gather (x, one)"),
        ("expanded-operands", "n = Neg (x) y = Add (x, n)"),
        ("concat-in-pairs", "y = Concat <axis = 0> (x, x)"),
        ("unit-steps", "y = Slice (x, one, two)"),
        ("plain-bounds", "y = Slice (x, one, two)"),
        ("barrier-before", "y = Relu (x)"),
    ],
)
def test_a_mend_does_not_apply_where_it_would_change_nothing(mend, body):
    model = model_of(
        f"13 (float[2,3,4,5] x) => (y) <int64[1] one = {{1}}, int64[1] two = {{2}}> {{ {body} }}"
    )
    assert as_bytes(cured(model, mend)) == as_bytes(model)
