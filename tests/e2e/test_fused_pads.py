"""A zero Pad that reaches a pool once an optimiser has removed or merged what stood between."""

from pathlib import Path

import onnx
import pytest
from conformance.cases import Case
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, judge_all
from support import as_bytes, assert_right, assert_settled, check, codes, fix, noise

FAULTS = Path(__file__).parents[1] / "faults"
X = noise(1, 2, 7, 9)
WINDOW = "kernel_shape = [3, 3], strides = [2, 2]"
MAX = f"MaxPool <{WINDOW}>"
AVERAGE = "AveragePool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, count_include_pad"
FUNCTIONS = {
    "Pool": f"(a) => (b) {{ b = {MAX} (a) }}",
    "Outer": "(a) => (b) { c = Identity (a) b = local.Pool (c) }",
    "Frame": "(a, n) => (b) { b = Pad (a, n) }",
    "Pass": "(a) => (b) { b = Identity (a) }",
}
# `p` is the padded input. Whether a runtime itself fuses it, and the nodes that give `y`.
GRAPHS = {
    "call": (True, "y = local.Pool (p)"),
    "nested-calls": (True, "y = local.Outer (p)"),
    "pad-in-a-call": (True, f"q = local.Frame (x, pads) y = {MAX} (q)"),
    "idle-call": (True, f"q = local.Pass (p) y = {MAX} (q)"),
    "harmless-call-first": (
        True,
        "r = Relu (x) q = Pad (r, pads) a = local.Pool (q) b = local.Pool (p) y = Add (a, b)",
    ),
    "equal-pools": (True, f"a = {MAX} (p) b = {MAX} (p) y = Add (a, b)"),
    "equal-pools-apart": (True, f"q = Identity (p) a = {MAX} (q) b = {MAX} (p) y = Add (a, b)"),
    "equal-calls": (True, "a = local.Pool (p) b = local.Outer (p) y = Add (a, b)"),
    "pools-made-equal": (
        False,
        f"a = {MAX} (p) b = MaxPool <{WINDOW}, ceil_mode = 1> (p) y = Add (a, b)",
    ),
    "averages-made-equal": (False, f"a = {AVERAGE} = 0> (p) b = {AVERAGE} = 1> (p) y = Add (a, b)"),
    "other-pool": (False, f"a = {MAX} (p) b = AveragePool <{WINDOW}> (p) y = Add (a, b)"),
    "size-is-read": (
        True,
        f"a = {MAX} (p) s = Shape (p) m = ReduceMax (s) f = Cast <to = 1> (m) y = Mul (a, f)",
    ),
    "transposes": (
        True,
        "q = Transpose <perm = [0, 2, 3, 1]> (p) r = Transpose <perm = [0, 3, 1, 2]> (q)"
        f" y = {MAX} (r)",
    ),
    "squeezes": (False, f"q = Unsqueeze (p, axes) r = Squeeze (q, axes) y = {MAX} (r)"),
    "lone-concat": (False, f"q = Concat <axis = 1> (p) y = {MAX} (q)"),
    "constant-branch": (
        True,
        "q = If (yes) <then_branch = t () => (float[1,2,9,11] a) { a = Pad (x, pads) },"
        " else_branch = e () => (float[1,2,9,11] b) { n = Neg (x) b = Pad (n, pads) }>"
        f" y = {MAX} (q)",
    ),
}


def model_of(nodes):
    called = [name for name in FUNCTIONS if name in nodes.replace("Outer", "Outer local.Pool")]
    functions = (
        f'<domain: "local", opset_import: ["" : 17, "local" : 1]> {name} {FUNCTIONS[name]}'
        for name in called
        if name != "Pool" or "local." in nodes
    )
    pad = "p = Pad (x, pads)" if "(p" in nodes else ""
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17, "local" : 1], producer_name: "pytorch">
        test (float[1,2,7,9] x) => (float[1,2,?,?] y)
        <int64[8] pads = {{0, 0, 1, 1, 0, 0, 1, 1}}, int64[1] axes = {{0}}, bool yes = {{1}}>
        {{ {pad} {nodes} }}
        {" ".join(functions)}""")


def unoptimised(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(as_bytes(model), options).run(None, {"x": X})


@pytest.fixture(scope="module")
def fusing():
    with Runtime("onnxruntime@1.20") as older, Runtime("onnxruntime@1.26") as newer:
        yield [older, newer]


@pytest.mark.parametrize("name", GRAPHS)
def test_check_foresees_the_fusion_and_fix_prevents_it(fusing, name):
    is_fused, nodes = GRAPHS[name]
    model = model_of(nodes)
    expected = [unoptimised(model)]
    verdict = judge_all(fusing[1].run(as_bytes(model), [{"x": X}]), expected)
    assert (verdict != RIGHT) == is_fused
    assert ("fused-pad" in codes(check(model, "--target=onnxruntime@1.26"))) == is_fused
    fixed = fix(model)
    assert_right(fusing, fixed, [{"x": X}], expected)
    assert_settled(fixed)


@pytest.mark.parametrize("name", ["pad-behind-a-call", "pad-read-by-two-pools"])
def test_stored_models(fusing, name):
    network = Case.load(FAULTS / name)
    fixed = as_bytes(fix(network.model))
    assert [network.run(runtime, fixed).marks for runtime in fusing] == [RIGHT, RIGHT]
