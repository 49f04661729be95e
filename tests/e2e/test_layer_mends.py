"""Mends of layers on reported models, those with subgraphs, and the Ifs that must stay."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance.cases import Case
from conformance.runtimes import Runtime
from support import as_bytes, assert_right, assert_settled, fix, operators
from text_models import model_of


@pytest.fixture(scope="module")
def runtime():
    with Runtime("onnxruntime@1.26") as started:
        yield started


@pytest.fixture
def curing(tmp_path):
    def target(**mends):
        cures = [{"operators": key, "mend": mend, "is": "refused"} for key, mend in mends.items()]
        document = {"format": "poolfix-target/2", "name": "board", "unlisted": "right"}
        (tmp_path / "board.json").write_text(json.dumps(document | {"cures": cures}))
        return f"--target={tmp_path / 'board.json'}"

    return target


@pytest.mark.parametrize(
    ("name", "operator", "mend"),
    [
        ("ncnn-antialias", "Resize", "resize-as-gathers"),
        ("onnx2tf-722", "AveragePool", "pool-by-slices"),
        ("onnxruntime-9685", "Conv", "conv-as-matmul"),
        ("opencv-21118", "LSTM", "unrolled"),
        ("openvino-24635", "DeformConv", "deform-conv"),
        ("openvino-25051", "If", "only-branch"),
        ("openvino-37770", "GridSample", "grid-sample"),
        ("rknn-toolkit2-107", "If", "both-branches"),
    ],
)
def test_a_reported_model_gives_its_outputs_without_the_operator(
    runtime, curing, name, operator, mend
):
    case = Case.load(Path(__file__).parents[1] / "faults" / name)
    fixed = fix(case.model, curing(**{operator: mend}))
    assert operator not in operators(fixed)
    assert_right([runtime], fixed, case.feeds, case.expected)


def assert_alike(runtime, model, fixed, inputs):
    onnx.checker.check_model(fixed, full_check=True)
    feeds = [{"x": np.float32(x)} for x in inputs]
    results = [runtime.run(as_bytes(each), feeds) for each in (fixed, model)]
    for (got,), (wanted,) in zip(*results, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


def choice(condition, then, otherwise="b = Neg (x)"):
    return model_of(
        f"""13 (float[N] x) => (float[?] y) <float zero = {{0}}, int64[1] three = {{3}}> {{
            {condition}
            y = If (c) <then_branch = t () => (a) {{ {then} }},
                        else_branch = e () => (b) {{ {otherwise} }}>
        }}"""
    )


ON_DATA = "s = ReduceSum (x) c = Greater (s, zero)"
ON_SIZE = "n = Shape (x) c = Equal (n, three)"
RISKY = {
    "an index from the data": choice(ON_DATA, "i = Cast <to = 7> (x) a = Gather (x, i)"),
    "a division by zero": choice(
        ON_DATA, "i = Cast <to = 7> (x) q = Div (i, i) a = Cast <to = 1> (q)"
    ),
    "random numbers": choice(ON_DATA, "a = RandomNormalLike (x)"),
    "another shape": choice(ON_DATA, "a = Concat <axis = 0> (x, x)"),
    "a guard of sizes": choice(ON_SIZE, "r = Reshape (x, three) m = ReduceMax (r) a = Sub (x, m)"),
}


@pytest.mark.parametrize("name", RISKY)
@pytest.mark.parametrize("mend", ["both-branches", "only-branch"])
def test_a_branch_that_must_not_always_run_stays_one(curing, mend, name):
    assert "If" in operators(fix(RISKY[name], curing(If=mend)))


def test_nested_ifs_are_lifted_from_the_inside(runtime, curing):
    inner = """m = ReduceMin (x) d = Greater (m, zero) a = If (d) <
        then_branch = u () => (b) { b = Sqrt (x) }, else_branch = v () => (b) { b = Abs (x) }>"""
    model, target = choice(ON_DATA, inner), curing(If="both-branches")
    fixed = fix(model, target)
    assert "If" not in operators(fixed)
    assert_alike(runtime, model, fixed, [[4, 9], [-1, 5, 2], [-3]])
    assert_settled(fixed, target)


def test_the_step_of_a_scan_is_mended_in_turn(runtime, curing):
    model = model_of(
        """14 (float[T,N,3] x, float[1,8,3] w, float[1,8,2] wr) => (float[T,1,N,2] y)
        { y = LSTM <hidden_size = 2> (x, w, wr) }"""
    )
    fixed = fix(model, curing(LSTM="scanned", Sigmoid="sigmoid-as-tanh"), "--guess")
    (scan,) = [node for node in fixed.graph.node if node.op_type == "Scan"]
    body = onnx.helper.get_node_attr_value(scan, "body")
    assert "Sigmoid" not in {node.op_type for node in body.node}
    rng = np.random.default_rng(0)
    assert_alike(runtime, model, fixed, [rng.normal(size=(t, n, 3)) for t, n in [(1, 2), (9, 1)]])
