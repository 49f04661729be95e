"""OpenCV 4 loads a model by working out its shapes, at made-up sizes where they are dynamic. It is
named for just the models that it refuses, and a mend for it makes them run."""

import onnx
import pytest
from conformance.program import covers
from conformance.runtimes import Refusal, Runtime
from conformance.verdicts import REFUSED, RIGHT, judge_all
from support import as_bytes, assert_right, assert_settled, check, fix, noise, operators

DYNAMIC, STATIC = "N,2,H,W", "2,2,6,5"
CONSTANTS = """float[2,3] w = {1, 2, 3, 4, 5, 6},
    float[2,2,1,5] row = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0},
    int64 two = {2}, int64 three = {3}, int64[1] first = {0}, int64[1] sides = {2},
    int64[1] flat = {-1}, int64[1] eight = {8}, int64[2] open = {0, -1}, int64[2] rows = {-1, 2},
    int64[2,4] pads = {0, 0, 2, 1, 0, 0, 2, 1}"""
HEAD = "g = GlobalAveragePool (%s) f = %s y = MatMul (f, w)"
LIFTED = "u = Unsqueeze <axes = [2]> (%s) l = Squeeze <axes = [2]> (u) "
LIKE = """p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
    a = Shape (x) i = Constant <value = int64 {2}> () h = Gather (a, i)
    b = Shape (x) j = Constant <value = int64 {3}> () v = Gather (b, j)
    roi = Constant <value = float[0] {}> () scales = Constant <value = float[0] {}> ()
    hs = Unsqueeze <axes = [0]> (h) vs = Unsqueeze <axes = [0]> (v) hv = Concat <axis = 0> (hs, vs)
    c = Shape (p) nc = Slice (c, first, sides, first) long = Cast <to = 7> (hv)
    size = Concat <axis = 0> (nc, long) r = Resize <mode = "linear"> (p, roi, scales, size)
    y = Add (x, r)"""
# The input's sizes, the nodes, the output's rank, and the releases that refuse them.
CASES = {
    "classifier": (DYNAMIC, HEAD % ("x", "Flatten (g)"), 2, ["4.13"]),
    "residual classifier": (DYNAMIC, "s = Add (x, x) " + HEAD % ("s", "Flatten (g)"), 2, []),
    "lifted classifier": (DYNAMIC, LIFTED % "x" + HEAD % ("l", "Flatten (g)"), 2, ["4.13"]),
    "lifted residual classifier": (
        DYNAMIC,
        "s = Add (x, x) " + LIFTED % "s" + HEAD % ("l", "Flatten (g)"),
        2,
        [],
    ),
    "stated rows": (DYNAMIC, HEAD % ("x", "Reshape (g, rows)"), 2, []),
    "open rows": (DYNAMIC, HEAD % ("x", "Reshape (g, open)"), 2, ["4.13"]),
    "F.pad": (DYNAMIC, "p = Reshape (pads, flat) y = Pad (x, p)", 4, ["4.7", "4.13"]),
    "static F.pad": (STATIC, "p = Reshape (pads, flat) y = Pad (x, p)", 4, []),
    "counted pads": (DYNAMIC, "p = Reshape (pads, eight) y = Pad (x, p)", 4, []),
    "index": (STATIC, "i = Sub (three, two) y = Gather <axis = 2> (x, i)", 3, ["4.7", "4.13"]),
    "cast index": (STATIC, "i = Cast <to = 7> (two) y = Gather <axis = 2> (x, i)", 3, []),
    "joined twice": (
        STATIC,
        "c = Concat <axis = 2> (x, row) y = Concat <axis = 2> (c, row)",
        4,
        ["4.7", "4.13"],
    ),
    "joined once": (STATIC, "y = Concat <axis = 2> (x, row)", 4, []),
    "resized like": (DYNAMIC, LIKE, 4, ["4.7"]),
}
FEEDS = [{"x": noise(2, 2, 6, 5)}]


def build(sizes, nodes, rank):
    output = ",".join("?" * rank)
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["": 11], producer_name: "pytorch">'
        f"g (float[{sizes}] x) => (float[{output}] y) <{CONSTANTS}> {{ {nodes} }}"
    )
    read = {name for node in model.graph.node for name in node.input}
    kept = [onnx.numpy_helper.to_array(t) for t in model.graph.initializer if t.name in read]
    names = [t.name for t in model.graph.initializer if t.name in read]
    del model.graph.initializer[:]
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, kept, names))
    return model


@pytest.fixture(scope="module")
def opencvs():
    with Runtime("opencv@4.7") as old, Runtime("opencv@4.13") as new:
        yield [old, new]


def is_named(findings, runtime):
    deviations = [each for finding in findings for each in finding["deviations"]]
    return any(covers(target, runtime.release) for each in deviations for target in each["targets"])


@pytest.mark.parametrize(("sizes", "nodes", "rank", "refusing"), CASES.values(), ids=CASES)
def test_it_is_named_where_it_refuses(opencvs, sizes, nodes, rank, refusing):
    model = build(sizes, nodes, rank)
    findings = check(model, "--fail-on=warning", expect=0)
    for runtime in opencvs:
        refuses = isinstance(runtime.run(as_bytes(model), FEEDS)[0], Refusal)
        assert refuses == (runtime.release.name.split("@")[1] in refusing)
        assert refuses == is_named(findings, runtime)


@pytest.mark.parametrize("name", ["classifier", "F.pad", "index", "joined twice"])
def test_a_mend_makes_it_run_the_model(opencvs, onnxruntimes, name):
    model = build(*CASES[name][:3])
    fixed = fix(model, "--target=opencv@4")
    assert_settled(fixed, "--target=opencv@4")
    assert_right(opencvs, fixed, FEEDS, onnxruntimes[-1].run(as_bytes(model), FEEDS))


BATCH = """r = Relu (x) s = Shape (r) zero = Constant <value = int64 {0}> () n = Gather (s, zero)
    ns = Unsqueeze <axes = [0]> (n) """
VIEW = BATCH + "size = Concat <axis = 0> (%s) v = Reshape (r, size) "
VIEWS = {
    "last node": (VIEW % "ns, flat" + "y = Relu (v)", 2),
    "softmax": (VIEW % "ns, flat" + "y = Softmax (v)", 2),
    "groups": (VIEW % "ns, sides, flat" + "y = ReduceMean <axes = [2]> (v)", 3),
    "batch on another axis": (VIEW % "sides, ns, flat" + "y = Relu (v)", 3),
}


@pytest.mark.parametrize(("nodes", "rank"), VIEWS.values(), ids=VIEWS)
def test_a_made_up_batch_that_would_pass_is_mended(opencvs, onnxruntimes, nodes, rank):
    model = build("N,2,6,5", nodes, rank)
    expected = onnxruntimes[-1].run(as_bytes(model), FEEDS)
    assert judge_all(opencvs[-1].run(as_bytes(model), FEEDS), expected) not in (RIGHT, REFUSED)
    check(model, expect=1)
    fixed = fix(model)
    assert_settled(fixed)
    assert_right([opencvs[-1], *onnxruntimes], fixed, FEEDS, expected)


def test_a_made_up_batch_that_no_mend_takes_away_is_an_error(opencvs, onnxruntimes):
    nodes = """size = Concat <axis = 0> (ns, eight) ones = ConstantOfShape <value = float[1] {1}>
        (size) m = ReduceMean <keepdims = 0> (r) y = Mul (ones, m)"""
    model = build("N,2,6,5", BATCH + nodes, 2)
    expected = onnxruntimes[-1].run(as_bytes(model), FEEDS)
    assert judge_all(opencvs[-1].run(as_bytes(model), FEEDS), expected) not in (RIGHT, REFUSED)
    fix(model, expect=1)


def test_a_made_up_batch_that_a_product_stops_is_left_alone(opencvs):
    pooled = VIEW.replace("Relu", "GlobalAveragePool") % "ns, flat"
    model = build("N,2,6,5", pooled + "y = MatMul (v, w)", 2)
    assert isinstance(opencvs[-1].run(as_bytes(model), FEEDS)[0], Refusal)
    assert "Shape" in operators(fix(model))


AVERAGE = """a = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1],
    ceil_mode = 1, count_include_pad = 0> (x) """


def test_a_form_does_not_turn_its_refusal_into_a_wrong_result(opencvs, onnxruntimes):
    divided = "s = Shape (a) h = Gather (s, two) d = Cast <to = 1> (h) y = Div (a, d)"
    model = build(DYNAMIC, AVERAGE + divided, 4)
    expected = onnxruntimes[-1].run(as_bytes(model), FEEDS)
    fixed = fix(model, "--fail-on=warning")
    assert_settled(fixed)
    assert_right(onnxruntimes, fixed, FEEDS, expected)
    for runtime in opencvs:
        assert judge_all(runtime.run(as_bytes(fixed), FEEDS), expected) == REFUSED


def test_a_form_that_makes_the_weights_fit_needs_no_safeguard(opencvs, onnxruntimes):
    model = build(DYNAMIC, AVERAGE + HEAD % ("a", "Flatten (g)"), 2)
    fixed = fix(model)
    assert "Shape" not in operators(fixed)
    assert not any(is_named(check(fixed), runtime) for runtime in opencvs)
    assert_right(opencvs, fixed, FEEDS, onnxruntimes[-1].run(as_bytes(model), FEEDS))
