"""What the mends of types and of half precision promise beyond equal values on small inputs."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from on_disk import in_tmp_path  # noqa: F401
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from support import as_bytes, fix, operators
from text_models import model_of

SCALED = ["scaled-mean", "scaled-norm", "scaled-root"]


def cured(model, *mends):
    cures = [{"operators": "*", "mend": mend, "is": "wrong-values"} for mend in mends]
    target = {"format": "poolfix-target/2", "name": "board", "unlisted": "right", "cures": cures}
    Path("board.json").write_text(json.dumps(target))
    return fix(model, "--target=board.json", "--guess")


def tensors(model, **feed):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feed, intermediate=True)


def in_half(model, x):
    """As on a device that rounds every constant and every result to float16."""
    rounded = onnx.ModelProto()
    rounded.CopyFrom(model)
    del rounded.graph.node[:]
    known = tensors(model, x=x)
    for node in model.graph.node:
        for slot, name in enumerate(node.input):
            if name and known[name].dtype == np.float32:
                half, node_input = f"{node.output[0]}/{slot}/half", f"{node.output[0]}/{slot}"
                rounded.graph.node.extend(
                    [
                        onnx.helper.make_node("Cast", [name], [half], to=TensorProto.FLOAT16),
                        onnx.helper.make_node("Cast", [half], [node_input], to=TensorProto.FLOAT),
                    ]
                )
                node.input[slot] = node_input
        rounded.graph.node.append(node)
    return tensors(rounded, x=x)["y"]


CONSTANTS = (
    "<float two = {2}, float e = {1e-12}, float one = {1}, float n = {512}, float d = {511}, "
    "int64[1] last = {-1}>"
)
CENTRED = "m = ReduceMean (x, last) c = Sub (x, m)"
VARIANCE = f"{CENTRED} p = Mul (c, c) v = ReduceMean (p, last) s = Mul (v, n)"
STATISTICS = {
    "RMSNorm": (
        "p = Pow (x, two) m = ReduceMean (p, last) a = Add (m, e) r = Sqrt (a) "
        "i = Div (one, r) y = Mul (x, i)",
        [3000, 1e-4],
    ),
    "LayerNorm": (
        f"{CENTRED} p = Pow (c, two) v = ReduceMean (p, last) a = Add (v, e) r = Sqrt (a) "
        "y = Div (c, r)",
        [3000, 1e-4],
    ),
    "var": (f"{VARIANCE} y = Div (s, d)", [150]),
    "std": (f"{VARIANCE} u = Div (s, d) y = Sqrt (u)", [3000, 1e-4]),
    "normalize": (
        "l = ReduceL2 (x, last) c = Clip (l, e) s = Shape (x) w = Expand (c, s) y = Div (x, w)",
        [8000],
    ),
}


@pytest.mark.parametrize("name", STATISTICS)
def test_a_scaled_statistic_is_right_in_half_precision(name):
    body, sizes = STATISTICS[name]
    text = f"18 (float[3,512] x) => (float[3,?] y) {CONSTANTS} {{ {body} }}"
    result = cured(model_of(text), *SCALED)
    assert as_bytes(cured(result, *SCALED)) == as_bytes(result)
    for size in sizes:
        x = np.random.default_rng(0).normal(0, size, (3, 512)).astype(np.float32)
        wanted = tensors(model_of(text), x=x)["y"]
        close = {"rtol": 0, "atol": 5e-3 * abs(wanted).max()}
        assert not np.allclose(in_half(model_of(text), x), wanted, **close)
        np.testing.assert_allclose(
            in_half(onnx.load_from_string(as_bytes(result)), x), wanted, **close
        )


def test_a_scaled_norm_keeps_every_tensor_within_float16():
    model = model_of(
        "17 (float[3,4] x) => (float[3,4] y) <float[4] s = {1, 2, 3, 4}> "
        "{ y = LayerNormalization (x, s) }"
    )
    x = np.array([[30000, -30000, 5, 0], [7, 7, 7, 7], [1000, 1001, 999, 1000]], np.float32)
    found = tensors(cured(model, *SCALED), x=x)
    assert len(found) > 10
    assert all(abs(each).max() <= 65504 for name, each in found.items() if name)
    np.testing.assert_allclose(found["y"], tensors(model, x=x)["y"], atol=1e-5)


def types_inside(model, **feed):
    return {each.dtype.name for name, each in tensors(model, **feed).items() if name}


def test_a_mask_of_attention_is_left_without_bool():
    model = model_of(
        "18 (int64[1,4] k) => (float[4,4] y) <int64[4] at = {0, 1, 2, 3}, int64[1] a = {1}, "
        "float z = {0}, float low = {-inf}> { b = Cast <to = 9> (k) rows = Unsqueeze (at, a) "
        "causal = LessOrEqual (at, rows) both = And (causal, b) y = Where (both, z, low) }"
    )
    k = np.array([[1, 0, -7, 1 << 40]])
    result = cured(model, "where-as-arithmetic")
    assert "bool" not in types_inside(result, k=k)
    np.testing.assert_array_equal(tensors(result, k=k)["y"], tensors(model, k=k)["y"])


@pytest.mark.parametrize(
    ("element", "mend"), [("double", "double-as-float"), ("int64", "integers-as-float")]
)
def test_no_casts_are_left_between_neighbours_of_another_type(element, mend):
    model = model_of(
        f"18 ({element}[4] x) => ({element}[4] y) {{ a = Abs (x) n = Neg (a) y = Add (n, a) }}"
    )
    assert operators(cured(model, mend, "joined-casts")).count("Cast") == 2


def test_a_quotient_of_integers_stays_whole_in_float():
    model = model_of(
        "18 (int64[4] x) => (float[4] y) <int64 two = {2}> "
        "{ d = Div (x, two) m = Mul (d, two) y = Cast <to = 1> (m) }"
    )
    result = cured(model, "integers-as-float", "joined-casts")
    assert tensors(result, x=np.array([1, 3, -3, 4]))["y"].tolist() == [0, 2, -2, 4]


@pytest.mark.parametrize(
    ("mend", "graph"),
    [
        ("joined-casts", "(float[4] x) => (float[4] y) { i = Cast <to = 7> (x) CAST }"),
        ("joined-casts", "(float[4] x) => (float[4] y) { i = Cast <to = 10> (x) CAST }"),
        ("joined-casts", "(int64[4] x) => (float[4] y) { i = Cast <to = 9> (x) CAST }"),
        ("joined-casts", "(int64[4] x) => (float[4] y) { i = Cast <to = 6> (x) CAST }"),
        ("small-as-int32", "(int64[4] x) => (int64[4] y) { y = Abs (x) }"),
        (
            "small-as-int32",
            "(int32[4] x) => (int64[4] y) { w = Cast <to = 7> (x) y = Mul (w, w) }",
        ),
        (
            "where-as-arithmetic",
            "(bool[4] c, float[4] x) => (float[4] y) <float z = {0}> { y = Where (c, x, z) }",
        ),
    ],
)
def test_an_exact_mend_declines_where_a_value_could_change(mend, graph):
    model = model_of("18 " + graph.replace("CAST", "y = Cast <to = 1> (i)"))
    assert as_bytes(cured(model, mend)) == as_bytes(model)
