"""Faults of runtimes in operators other than pools. `check` names just the releases that have one,
and for a named release `fix` cures it or exits 1."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import onnx
import pytest
import traced
from conformance.environments import select
from conformance.optimisers import OPTIMISERS
from conformance.program import covers
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, judge_all
from support import (
    as_bytes,
    assert_right,
    assert_settled,
    check,
    codes,
    fix,
    make_model,
    noise,
    operators,
    tensor,
)
from text_models import feed_for, model_of

RELEASES = "onnxruntime@1.20,onnxruntime@1.26,openvino@2026.4,"
RELEASES += "opencv@4.7,opencv@4.8.1.78,opencv@4.13,opencv@5.1"
ORT, OPENVINO, FIVE = "onnxruntime@1.26", "openvino@2026.4", "opencv@5.1"
OLD_ORT = "onnxruntime@1.20"
OLDEST, OLD, NEW = "opencv@4.7", "opencv@4.8", "opencv@4.13"
FOUR = {OLDEST, OLD, NEW}


@dataclass(frozen=True)
class Fault:
    """`weights` has the shapes of the initializers `w` and `v`."""

    shape: tuple
    nodes: str
    on: set
    constants: str = ""
    weights: tuple = ()
    opset: int = 13
    incurable_on: frozenset = frozenset()

    def model(self):
        sizes = ",".join(map(str, self.shape))
        model = onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["": {self.opset}], producer_name: "pytorch">'
            f"g (float[{sizes}] x) => (y) {self.constants and f'<{self.constants}>'}"
            f"{{ {self.nodes} }}"
        )
        for name, shape in zip("wv", self.weights, strict=False):
            model.graph.initializer.append(onnx.numpy_helper.from_array(noise(*shape), name))
        return onnx.shape_inference.infer_shapes(model)


VOLUME = (1, 2, 3, 4, 5)
CUBE = "Conv <kernel_shape = [1, 1, 1]>"
FAULTS = {
    "a mean of three axes": Fault(
        (1, 4, 3, 5), "y = ReduceMean <axes = [1, 2, 3]> (x)", {OLD, NEW}
    ),
    "a mean of three, the first short": Fault(
        (2, 4, 3, 5), "y = ReduceMean <axes = [0, 2, 3]> (x)", set()
    ),
    "a maximum that keeps four axes": Fault(VOLUME, "y = ReduceMax <axes = [1]> (x)", {OLD}),
    "a vector times a number": Fault(
        (3, 8),
        "m = ReduceMax <axes = [1], keepdims = 0> (x) p = Mul (m, c) y = Reshape (p, s)",
        FOUR,
        "float c = {0.5}, int64[2] s = {1, 3}",
    ),
    "a circular pad": Fault(
        (1, 2, 4, 4),
        'y = Pad <mode = "wrap"> (x, p)',
        {OPENVINO, *FOUR},
        "int64[8] p = {0, 0, 1, 1, 0, 0, 1, 1}",
        opset=19,
    ),
    "a causal Conv": Fault(
        (2, 4, 8), "y = Conv <kernel_shape = [2], pads = [1, 0]> (x, w)", FOUR, "", [(6, 4, 2)]
    ),
    "a sum of 3-D Convs": Fault(
        VOLUME,
        f"a = {CUBE} (x, w) b = {CUBE} (x, v) y = Add (a, b)",
        {OLD, NEW},
        weights=[(3, 2, 1, 1, 1)] * 2,
    ),
    "a sliced bias": Fault(
        (2, 3),
        "b = Slice (w, from, to) y = Add (x, b)",
        {OLDEST, OLD},
        "int64[1] from = {3}, int64[1] to = {5}",
        [(9, 3)],
    ),
    "a linear layer of tokens with batch statistics": Fault(
        (2, 3, 4),
        "m = MatMul (x, w) r = Reshape (m, s) "
        "y = BatchNormalization <epsilon = 0.1> (r, g, g, g, g)",
        {OLD_ORT},
        "int64[2] s = {6, 2}, float[2] g = {1, 2}",
        [(4, 2)],
    ),
    "a Squeeze without axes": Fault((2, 3, 1, 1), "s = Squeeze (x) y = Relu (s)", FOUR),
    "a lower triangle": Fault(
        (2, 3, 4), "y = Trilu <upper = 0> (x)", FOUR, opset=14, incurable_on={OLDEST}
    ),
    "a sum down the columns": Fault((3, 4), "y = CumSum (x, a)", {OLDEST, OLD}, "int64 a = {0}"),
    "instances of a batch": Fault(
        (2, 3, 4, 5),
        "y = InstanceNormalization <epsilon = 0.01> (x, w, v)",
        {OLDEST, OLD},
        weights=[(3,), (3,)],
    ),
    "a sort": Fault(
        (3, 8), "y, i = TopK (x, k)", FOUR, "int64[1] k = {8}", incurable_on={OLDEST, OLD}
    ),
    "logaddexp": Fault(
        (3, 8), "n = Neg (x) a = Exp (x) b = Exp (n) s = Add (a, b) y = Log (s)", {*FOUR, FIVE}
    ),
    "unit vectors": Fault((2, 4, 6), "n = ReduceL2 <axes = [-1]> (x) y = Div (x, n)", FOUR),
    "a tall triangle": Fault(
        (5, 3), "y = Trilu (x)", {*FOUR, FIVE}, opset=14, incurable_on={OLDEST}
    ),
    "a Resize in 3-D": Fault(
        VOLUME,
        'y = Resize <mode = "linear"> (x, , s)',
        {*FOUR, FIVE},
        "float[5] s = {1, 1, 2, 2, 2}",
    ),
    "a dilated ConvTranspose": Fault(
        (1, 2, 5, 5),
        "y = ConvTranspose <kernel_shape = [3, 3], dilations = [2, 2]> (x, w)",
        FOUR,
        weights=[(2, 2, 3, 3)],
    ),
}


@pytest.fixture(scope="module")
def releases():
    with ExitStack() as stack:
        yield {one.name: stack.enter_context(Runtime(one)) for one in select(RELEASES)}


def assert_foreseen(releases, model, feeds, expected, on, incurable_on=()):
    deviations = [each for finding in check(model) for each in finding["deviations"]]
    targets = [target for each in deviations for target in each["targets"]]
    for name, runtime in releases.items():
        fails = judge_all(runtime.run(as_bytes(model), feeds), expected) != RIGHT
        is_named = any(covers(target, runtime.release) for target in targets)
        assert (name, fails, is_named) == (name, name in on, name in on)
    for name in on:
        fixed = fix(model, f"--target={name}", expect=int(name in incurable_on))
        if name not in incurable_on:
            assert_right([releases[name]], fixed, feeds, expected)
            assert_settled(fixed, f"--target={name}")


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_foreseen(releases, fault):
    model, feeds = fault.model(), [{"x": noise(*fault.shape)}]
    expected = releases[ORT].run(as_bytes(model), feeds)
    assert_foreseen(releases, model, feeds, expected, fault.on, fault.incurable_on)


# Only a learnt clause foresees these: a model, and a default release that computes it wrongly.
LEARNT = {
    "a norm": (
        "17 (float[2,3,4] x) => (y) { y = ReduceL1 <axes = [1], keepdims = 0> (x) }",
        OPENVINO,
    ),
    "an index from the end": (
        "17 (float[2,5,8] x) => (y) <int64[2,2] i = {0, -1, 1, -2}> { y = GatherND (x, i) }",
        FIVE,
    ),
    "a mask as a number": (
        "17 (float[2,8] x) => (y) { r = Relu (x) b = Cast <to = 9> (r) y = Cast <to = 1> (b) }",
        NEW,
    ),
    "the row of a flat index, by a size": (
        "17 (float[41,123] x) => (y) <int64 a = {0}> "
        "{ s = Shape (x) k = Gather (s, a) i = ArgMax <axis = 1> (x) y = Div (i, k) }",
        NEW,
    ),
    "the row of a flat index": (
        "17 (float[99,123] x) => (y) <int64 k = {41}> { i = ArgMax <axis = 1> (x) y = Div (i, k) }",
        NEW,
    ),
}


@pytest.mark.parametrize(("text", "name"), LEARNT.values(), ids=LEARNT)
def test_a_learnt_fault_is_mended_by_default(releases, text, name):
    model = model_of(text)
    feeds = [feed_for(model)]
    expected = releases[ORT].run(as_bytes(model), feeds)
    assert judge_all(releases[name].run(as_bytes(model), feeds), expected) != RIGHT
    assert "miscomputed" in codes(check(model, expect=1), "error")
    fixed = fix(model)
    assert_right([releases[each] for each in {name, ORT, OPENVINO, FIVE}], fixed, feeds, expected)
    assert_settled(fixed)


def nearest(length, new_length):
    modes = 'mode = "nearest", nearest_mode = "floor", '
    modes += 'coordinate_transformation_mode = "asymmetric"'
    sizes = f"int64[4] s = {{1, 2, {new_length}, 3}}"
    return Fault((1, 2, length, 3), f"y = Resize <{modes}> (x, , , s)", set(), sizes).model()


# `ties` has the rows where PyTorch departs from exact arithmetic, and the rows that it copies.
@pytest.mark.parametrize(
    ("length", "new_length", "ties", "on"),
    [
        (6, 12, {}, set()),
        (2, 82, {41: 0}, {OLD_ORT, ORT, OPENVINO, *FOUR}),
        (26, 14, {}, {OLD_ORT, ORT, OPENVINO}),
    ],
)
def test_a_nearest_resize_gets_pytorchs_cells(releases, length, new_length, ties, on):
    x = noise(1, 2, length, 3)
    rows = [ties.get(row, row * length // new_length) for row in range(new_length)]
    assert_foreseen(releases, nearest(length, new_length), [{"x": x}], [[np.take(x, rows, 2)]], on)


NEAREST = {
    "mode": "nearest",
    "nearest_mode": "floor",
    "coordinate_transformation_mode": "asymmetric",
}


def dynamic(forward):
    g = traced.Tracer()
    output = tensor(forward(g), [None] * 4)
    return make_model(g.nodes, [tensor("x", [1, 2, 3, "W"])], [output], g.constants)


def from_every(stride):
    def forward(g):
        coarse = g.MaxPool("x", kernel_shape=[1, 1], strides=[1, stride])
        return g.Resize(coarse, "", "", g.Shape("x"), **NEAREST)

    return forward


def scaled(factor):
    return lambda g: g.Resize("x", "", [1.0, 1.0, 1.0, factor], **NEAREST)


def to_fourteen(g):
    return g.Resize("x", "", "", [1, 2, 3, 14], **NEAREST)


def columns(x, count, step=None):
    """By PyTorch's arithmetic."""
    step = np.float32(step or x.shape[3] / count)
    return x[..., (np.arange(count, dtype=np.float32) * step).astype(int)]


DYNAMIC_NEAREST = {
    "skip": (from_every(4), lambda x: columns(x[..., ::4], x.shape[3]), "50 cells become 198"),
    "fixed size": (to_fourteen, lambda x: columns(x, 14), "26 cells become 14"),
    "scale": (scaled(0.6), lambda x: columns(x, int(x.shape[3] * 0.6), 1 / 0.6), "become"),
    "large scale": (scaled(1.2), lambda x: columns(x, int(x.shape[3] * 1.2), 1 / 1.2), "become"),
}


@pytest.mark.parametrize("name", DYNAMIC_NEAREST)
def test_a_dynamic_nearest_resize_gets_pytorchs_cells(releases, name):
    forward, meant, sizes = DYNAMIC_NEAREST[name]
    model, feeds = dynamic(forward), [{"x": noise(1, 2, 3, w)} for w in (9, 26, 62, 198, 5003)]
    expected = [[meant(feed["x"])] for feed in feeds]
    assert judge_all(releases[ORT].run(as_bytes(model), feeds), expected) != RIGHT
    (finding,) = check(model, f"--target={ORT}", expect=1)
    assert sizes in finding["deviations"][0]["when"]
    fixed = fix(model, f"--target={ORT}")
    assert_right([r for key, r in releases.items() if key not in FOUR], fixed, feeds, expected)
    assert_settled(fixed, f"--target={ORT}")


@pytest.mark.parametrize("forward", [from_every(2), scaled(2.0), scaled(0.5), scaled(3.0)])
def test_the_usual_dynamic_nearest_resizes_stay(forward):
    assert fix(dynamic(forward)) == dynamic(forward)


def test_a_dynamic_nearest_resize_is_mended_unless_that_costs_a_target():
    assert "Resize" not in operators(fix(dynamic(from_every(4))))
    assert fix(dynamic(to_fourteen), expect=1) == dynamic(to_fourteen)
    (error,) = [each for each in check(dynamic(to_fourteen)) if each["level"] == "error"]
    targets = error["hint"].split("`")[1].split()
    assert "onnxruntime" in targets[1]
    assert "Resize" not in operators(fix(dynamic(to_fourteen), *targets))


@pytest.mark.parametrize("simplifier", ["onnxsim", "onnxslim"])
def test_a_mended_nearest_resize_outlasts_a_simplifier(releases, simplifier):
    """At some of these widths the last bit of the step decides on a cell."""

    def forward(g):
        three = g.Transpose(g.ReduceMax("x", axes=[3]), perm=[0, 1, 3, 2])
        return g.Resize(three, "", "", g.Shape("x"), **NEAREST)

    model = OPTIMISERS[simplifier](fix(dynamic(forward), f"--target={ORT}"))
    inputs = [noise(1, 2, 3, width) for width in range(3, 130)]
    expected = [[columns(x.max(3)[:, :, None].repeat(3, 2), x.shape[3])] for x in inputs]
    assert_right([releases[ORT]], model, [{"x": x} for x in inputs], expected)


def test_a_scale_whose_size_cannot_be_computed_stays_an_error():
    assert "Resize" in operators(fix(dynamic(scaled(0.7)), f"--target={ORT}", expect=1))


def test_another_producers_resize_is_left_to_the_runtime():
    model = nearest(26, 14)
    model.producer_name = "tf2onnx"
    assert operators(fix(model, f"--target={ORT}")) == ["Resize"]
