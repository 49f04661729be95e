"""Mends and steps on tensors without cells, on NaN and infinities, and where a meaning changed."""

from itertools import product
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from opset_cases import Old, unknown
from test_opset import fix, run
from test_opset_lowering import assert_close, lowered, newest

FAULTS = Path(__file__).parents[1] / "faults"


@pytest.mark.parametrize(
    ("name", "opset"), [("empty-kv-cache", 13), ("grid-sample-nan", 13), ("hamming-29", 17)]
)
def test_a_reported_model_gives_its_stored_outputs(name, opset):
    result, _ = lowered(onnx.load(FAULTS / name / "model.onnx"), opset)
    samples = [np.load(path) for path in (FAULTS / name).glob("io_*.npz")]
    assert samples
    for stored in samples:
        feed = {key[3:]: stored[key] for key in stored if key.startswith("in:")}
        assert_close(run(result, feed), [stored["out:0"]], 1e-4)


def graph(opset, inputs, rank, body, constants=""):
    return Old(
        opset, f"({inputs}) => ({unknown(rank)} y) {constants and f'<{constants}>'} {{ {body} }}"
    )


def feed_at(model, sizes):
    rng = np.random.default_rng(0)
    shapes = {
        value.name: [
            dim.dim_value or sizes[dim.dim_param] for dim in value.type.tensor_type.shape.dim
        ]
        for value in model.graph.input
    }
    return {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}


# ---- Sizes of 0


def reshaping(before, after):
    """`after` has numbers, and products of the one-letter names in `before`."""
    sizes = before.split(",")
    body = [
        f"{size} = Shape <start = {axis}, end = {axis + 1}> (x)"
        for axis, size in enumerate(sizes)
        if size.isalpha()
    ]
    for axis, size in enumerate(after.split(",")):
        if size.isdigit():
            body.append(f"s{axis} = Constant <value_ints = [{size}]> ()")
        else:
            body.append(f"s{axis} = {'Mul' if size[1:] else 'Identity'} ({', '.join(size)})")
    rank = after.count(",") + 1
    body.append(f"s = Concat <axis = 0> ({', '.join(f's{axis}' for axis in range(rank))})")
    return graph(
        15, f"float[{before}] x", rank, " ".join(body) + " y = Reshape <allowzero = 1> (x, s)"
    )


@pytest.mark.parametrize(
    ("before", "after", "copies"),
    [
        ("A,B,6", "A,B,2,3", False),
        ("A,B,6", "AB,6", False),
        ("2,A,B", "AB,2", False),
        ("A,2,2,B,3", "A,4,B,3", False),
        ("A,4,B,3", "A,2,2,B,3", False),
        ("4,A,2,3,B", "2,2,A,6,B", False),
        ("A,6,B", "B,A,6", True),
        ("A,B,C", "A,BC", True),
    ],
)
def test_a_reshape_keeps_each_size_of_0(before, after, copies):
    original = newest(reshaping(before, after))
    result, _ = lowered(original, 11)
    assert any(node.op_type == "Tile" for node in result.graph.node) == copies
    for sizes in product([0, 5], [0, 7], [0, 2]):
        feed = feed_at(original, dict(zip("ABC", sizes, strict=True)))
        assert_close(run(result, feed), run(original, feed))


HEADS = "y = Attention <q_num_heads = 2, kv_num_heads = 2>"
# A graph, and the shape of its result. Each of N and P may be 0.
EMPTY = {
    "attention": (graph(23, "float[N,P,8] q, float[N,3,8] k", 3, f"{HEADS} (q, k, k)"), "N,P,8"),
    "attention-any-width": (
        graph(23, "float[N,P,8] q, float[N,3,8] k, float[N,3,W] v", 3, f"{HEADS} (q, k, v)"),
        "N,P,W",
    ),
    "attention-cache": (
        graph(
            23,
            "float[N,4,3,8] q, float[N,2,3,8] k, float[N,2,P,8] past",
            4,
            "y, keys, values = Attention <is_causal = 1> (q, k, k, , past, past)",
        ),
        "N,4,3,8",
    ),
    "rotary": (
        graph(
            23, "float[N,P,8] x, float[N,P,2] c", 3, "y = RotaryEmbedding <num_heads = 2> (x, c, c)"
        ),
        "N,P,8",
    ),
    "grid-rows": (
        graph(16, "float[N,3,4,5] x, float[N,P,1,2] g", 4, "y = GridSample (x, g)"),
        "N,3,P,1",
    ),
    "grid-columns": (
        graph(16, "float[N,3,4,W] x, float[N,1,P,2] g", 4, "y = GridSample (x, g)"),
        "N,3,1,P",
    ),
    "groups": (
        graph(
            21,
            "float[N,6,W,5] x, float[6] s",
            4,
            "y = GroupNormalization <num_groups = 2> (x, s, s)",
        ),
        "N,6,W,5",
    ),
    "einsum": (
        graph(
            12,
            "float[N,P,W,3] a, float[N,2,W,3] b",
            3,
            'y = Einsum <equation = "bpij,bqij->bpq"> (a, b)',
        ),
        "N,P,2",
    ),
    "outer-product": (
        graph(12, "float[N,P] a, float[N,3] b", 3, 'y = Einsum <equation = "bp,bq->bpq"> (a, b)'),
        "N,P,3",
    ),
    "stft": (
        graph(
            17,
            "float[N,W,1] x, float[4] w",
            4,
            "y = STFT <onesided = 1> (x, s, w)",
            "int64 s = {2}",
        ),
        "N,2,3,2",
    ),
    "col2im": (
        graph(
            18,
            "float[N,8,6] x",
            4,
            "y = Col2Im (x, i, b)",
            "int64[2] i = {3, 4}, int64[2] b = {2, 2}",
        ),
        "N,2,3,4",
    ),
    "trilu": (graph(14, "float[N,P,W] x", 3, "y = Trilu (x)"), "N,P,W"),
    "softmax": (graph(13, "float[N,P,3] x", 3, "y = Softmax <axis = 1> (x)"), "N,P,3"),
    "split": (
        graph(18, "float[N,P] x", 2, "y, z = Split <num_outputs = 2, axis = 1> (x)"),
        "N,P//2",
    ),
    "layer-norm": (
        graph(
            17, "float[N,P,4] x", 3, "y = LayerNormalization (x, s)", "float[4] s = {1, 2, 3, 4}"
        ),
        "N,P,4",
    ),
    "image-mean": (
        graph(18, "float[N,3,4,W] x", 4, "y = ReduceMean (x, a)", "int64[2] a = {2, 3}"),
        "N,3,1,1",
    ),
}


@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_batch_or_list_gets_through(name):
    case, shape = EMPTY[name]
    original = newest(case)
    result, _ = lowered(original, 11)
    for batch, length in product([0, 2], [0, 4]):
        sizes = {"N": batch, "P": length, "W": 6}
        feed = feed_at(original, sizes)
        (y,) = run(result, feed)
        assert y.shape == eval(shape, sizes)
        if y.size:
            assert_close([y], run(original, feed), 1e-4)


def test_a_raised_split_takes_an_empty_axis():
    original = graph(13, "float[N,4] x", 2, "z, y = Split (x)").model()
    result = onnx.load_from_string(fix(original, "--opset=19")[0])
    for batch in (0, 6):
        feed = feed_at(original, {"N": batch})
        assert_close(run(result, feed), run(original, feed))


# ---- NaN and infinities

NAN, INF = np.nan, np.inf
IMAGE = np.float32([[[[NAN, 1, 2], [3, 4, 5], [6, 7, INF]]]])
POINTS = [(-3, -3), (3, 3), (1, 1), (-0.75, 0.75), (NAN, 1), (-INF, 1), (0, INF), (0, 1e30)]


# The values are PyTorch's.
@pytest.mark.parametrize(
    ("mode", "padding", "expected"),
    [
        ("linear", "zeros", [0, 0, INF, 5.5, NAN, NAN, NAN, 0]),
        ("linear", "border", [NAN, INF, INF, 5.5, 6, 6, NAN, NAN]),
        ("nearest", "zeros", [0, 0, INF, 6, 0, 0, 0, 0]),
        ("nearest", "border", [NAN, INF, INF, 6, 6, 6, 7, 7]),
    ],
)
def test_a_sample_reads_only_its_own_cells(mode, padding, expected):
    node = f'y = GridSample <mode = "{mode}", padding_mode = "{padding}", align_corners = 1> (x, g)'
    result, _ = lowered(newest(graph(20, "float[1,1,3,3] x, float[1,1,8,2] g", 4, node)), 11)
    (y,) = run(result, {"x": IMAGE, "g": np.float32([[POINTS]])})
    np.testing.assert_array_equal(y.ravel(), expected)


@pytest.mark.parametrize(
    ("image", "block", "attributes", "blocks"),
    [
        ([9], [3], "strides = [4]", 2),
        ([7, 6], [3, 2], "strides = [2, 2], pads = [1, 0, 2, 2], dilations = [1, 2]", 12),
        ([3, 4, 3], [2, 2, 2], "strides = [1, 1, 1]", 12),
    ],
)
def test_a_fold_keeps_an_infinity_at_its_place(image, block, attributes, blocks):
    lists = [
        f"int64[{len(image)}] {name} = {{{str(sizes)[1:-1]}}}"
        for name, sizes in (("i", image), ("b", block))
    ]
    x, node = f"float[2,{2 * np.prod(block)},{blocks}] x", f"y = Col2Im <{attributes}> (x, i, b)"
    original = newest(graph(18, x, 2 + len(image), node, ", ".join(lists)))
    feed = feed_at(original, {})
    feed["x"][0, 2, 1], feed["x"][1, 4, 1] = INF, NAN
    assert_close(run(lowered(original, 11)[0], feed), ReferenceEvaluator(original).run(None, feed))


def test_a_raised_clip_of_halves_lets_an_infinity_through():
    original = Old(10, "(float16[2] x) => (float16[2] y) { y = Clip <min = 0.0> (x) }").model()
    result = onnx.load_from_string(fix(original, "--opset=19")[0])
    assert run(result, {"x": np.float16([-INF, INF])})[0].tolist() == [0, INF]


# ---- Meanings that changed


@pytest.mark.parametrize(
    ("attributes", "alpha", "beta", "period", "element"),
    [
        ("periodic = 0", 0.54, 0.46, 15, "float"),
        ("alpha = 0.75, beta = 0.125, output_datatype = 11", 0.75, 0.125, 16, "double"),
        ("output_datatype = 10", 0.54, 0.46, 16, "float16"),
    ],
)
def test_a_hamming_window_keeps_its_coefficients(attributes, alpha, beta, period, element):
    text = f"(int64 n) => ({element}[?] y) {{ y = HammingWindow <{attributes}> (n) }}"
    (y,) = run(lowered(newest(Old(29, text)), 17)[0], {"n": np.array(16)})
    assert_close([y], [(alpha - beta * np.cos(2 * np.pi * np.arange(16) / period)).astype(y.dtype)])


@pytest.mark.parametrize(
    ("inputs", "node", "word"),
    [
        (
            "float[4] x, int64[2,1] i, float[2] u",
            'ScatterND <reduction = "mean"> (x, i, u)',
            "mean",
        ),
        (
            "float[4] x, int64[2] i, float[2] u",
            'ScatterElements <reduction = "mean"> (x, i, u)',
            "mean",
        ),
        ("uint32[4] x, uint32[4] n", 'BitShift <direction = "LEFT"> (x, n)', "all bits"),
    ],
)
def test_what_an_older_opset_leaves_undefined_is_refused(inputs, node, word):
    case = Old(29, f"({inputs}) => ({inputs.split()[0]} y) {{ y = {node} }}")
    _, (finding,) = fix(newest(case), "--max-opset=21", expect=1)
    assert word in finding["message"]


@pytest.mark.parametrize("length", [3, 5])
def test_a_mask_that_ends_before_the_keys_is_lengthened_for_opset_23(length):
    inputs = f"float[1,2,4,8] q, float[1,2,5,8] k, float[4,{length}] m"
    original = newest(graph(24, inputs, 4, "y = Attention (q, k, k, m)"))
    result = onnx.load_from_string(fix(original, "--max-opset=23")[0])
    assert (result.graph.node[0].op_type == "Attention") == (length == 5)
    feed = feed_at(original, {})
    assert_close(run(result, feed), ReferenceEvaluator(original).run(None, feed), 1e-4)
