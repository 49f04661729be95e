"""A guess needs more than an equal number, and source is evidence however it is spaced."""

from pathlib import Path

import onnx
import pytest
import traced
from conformance.cases import Case
from conformance.program import Program
from on_disk import PROGRAM
from support import as_bytes, assert_right, noise

FAULTS = Path(__file__).parents[1] / "faults"
TRACED, OTHER = (1, 4, 16, 20), (1, 4, 21, 27)


@pytest.fixture(scope="module")
def newest(runtimes):
    return [runtime for runtime in runtimes if runtime.release.family == "onnxruntime"][-1]


def reshape(model, shape, *options):
    text = ",".join(map(str, shape))
    return Program(PROGRAM).reshape(as_bytes(model), [text], "--target=onnxruntime", *options)


def assert_like_a_new_trace(runtime, model, forward, *options):
    done, feeds = reshape(model, OTHER, *options), [{"x": noise(*OTHER)}]
    assert done.model, done.findings
    expected = runtime.run(as_bytes(traced.trace(forward, OTHER)), feeds)
    assert_right([runtime], onnx.load_from_string(done.model), feeds, expected)


def test_a_residual_scale_is_not_taken_for_a_side(newest):
    case = Case.load(FAULTS / "literal-taken-for-a-side")
    done = reshape(case.model, (1, 3, "H", "W"), "--guess")
    assert_right([newest], onnx.load_from_string(done.model), case.feeds, case.expected)


def shrunk(g, x):
    return g.conv(g.conv(x, stride=2), stride=2)


def scaled_twice(g, n, h, w):
    return g.Mul(shrunk(g, g.Mul(g.conv("x"), 0.2)), 0.2)


def masked_attention(g, n, h, w):
    """Heads that are 64 wide, on 8 places at the traced size."""
    rows = g.MatMul(g.ReduceMean(g.conv("x", stride=2), axes=[3]), traced.weights(1, 64))
    scores = g.Div(g.MatMul(rows, g.Transpose(rows, perm=[0, 1, 3, 2])), 8.0)
    return g.Softmax(g.Add(scores, 0.5))


def best_class(g, n, h, w):
    """Of 20 classes, as many as the traced width."""
    scores = g.MatMul(
        g.ReduceMean("x", axes=[2], keepdims=0),
        g.Transpose(g.ReduceMean("x", axes=[2], keepdims=0), perm=[0, 2, 1]),
    )
    scores = g.Flatten(g.MatMul(scores, traced.weights(4, 20)))
    return g.Cast(g.Mod(g.ArgMax(scores, axis=1), 20), to=1)


@pytest.mark.parametrize("forward", [scaled_twice, masked_attention, best_class])
def test_a_literal_that_the_graph_explains_needs_no_guess(newest, forward):
    assert_like_a_new_trace(newest, traced.trace(forward, TRACED), forward)


GUESSES = {
    "round factor": lambda g, n, h, w: g.Mul(g.conv("x"), 1 / 16),
    "round area": lambda g, n, h, w: g.Mul(shrunk(g, "x"), 20.0),
    "clipped activation": lambda g, n, h, w: g.conv(g.Clip(g.Mul(g.conv("x"), 30.0), 0.0, 20.0)),
    "resized input": lambda g, n, h, w: g.conv(g.resize("x", n, 4, 16, 20)),
    "odd factor": lambda g, n, h, w: g.Mul(g.conv("x"), 1 / (h * w)),
    "round divisor": lambda g, n, h, w: g.Div(g.conv("x"), float(w)),
}


@pytest.mark.parametrize("name", GUESSES)
def test_the_likelier_reading_is_guessed(newest, name):
    model = traced.trace(GUESSES[name], TRACED)
    assert not reshape(model, OTHER).model
    assert_like_a_new_trace(newest, model, GUESSES[name], "--guess")


def with_source(forward, op_type, statement):
    model = traced.trace(forward, TRACED)
    for node in model.graph.node:
        if node.op_type == op_type:
            trace = f'  File "net.py", line 9, in forward\n    {statement}\n'
            node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
            node.name = f"node_{node.name}"
    model.ir_version = 10
    return model


def cropped_skip(g, n, h, w):
    y = g.Resize(g.conv("x", stride=2), "", [1.0, 1.0, 2.0, 2.0])
    return g.Add("x", g.Pad(y, [0] * 6 + [-(h % 2), -(w % 2)]))


def doubled(g, n, h, w):
    return g.resize(g.conv("x", stride=2), n, 4, 2 * traced.half(h), 2 * traced.half(w))


SPELLINGS = {
    (cropped_skip, "Pad"): [
        "y = F.pad(y, (0, w, 0, h))",
        "y=F.pad(y,(0,w,0,h))",
        "y = F.pad ( y ,\t[ 0 , w , 0 , h ] )  # to fit, (1, 2)",
        "y = F.pad(f(y, 1), pad = (0, w, 0, h))",
        "y = F.pad(\n        y,  # upsampled\n        (0, w, 0, h),\n    )\n    ^^^^~~",
    ],
    (doubled, "Resize"): [
        "y = F.interpolate(y, size=(2 * h, 2 * w))",
        "y=F.interpolate(y,(h*2,w*2))",
        "y = F.interpolate (y, size = [2*h, 2*w])",
    ],
    (lambda g, n, h, w: g.resize(g.conv("x", stride=2), n, 4, 16, 20), "Resize"): [
        "y = F.interpolate(y, (16, 20))",
        "y = F.interpolate( y , size = [ 16 , 20 , ] )",
    ],
    (lambda g, n, h, w: g.Mul(g.conv("x"), float(w)), "Mul"): [
        "y = y * y.size(3)",
        "y = y*y .size ( - 1 )",
        "y = y * y.shape [ 3 ]",
    ],
    (lambda g, n, h, w: g.Slice("x", [0], [h - 8], [2]), "Slice"): [
        "y = x[:, :, : x.size(2) - 8]",
        "y = x[:,:,:x.size (2)-8]",
    ],
}


@pytest.mark.parametrize(
    ("forward", "op_type", "statement"),
    [(*key, statement) for key, statements in SPELLINGS.items() for statement in statements],
)
def test_a_line_of_source_means_the_same_however_it_is_spaced(newest, forward, op_type, statement):
    assert_like_a_new_trace(newest, with_source(forward, op_type, statement), forward, "--guess")


def test_a_kernel_that_is_read_from_a_size_is_doubted_whatever_it_equals():
    def forward(g, n, h, w):
        return g.AveragePool("x", kernel_shape=[3, 3], strides=[3, 3], ceil_mode=0)

    assert reshape(with_source(forward, "AveragePool", "F.avg_pool2d(x,3)"), OTHER).model
    assert not reshape(
        with_source(forward, "AveragePool", "F.avg_pool2d(x,x.size(2)//5)"), OTHER
    ).model
