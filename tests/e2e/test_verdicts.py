"""What counts as an error, the next step that it names, and the table of verdicts."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance.cases import load_case
from conformance.runtimes import Refusal, Runtime
from on_disk import CASES, in_tmp_path, put, run  # noqa: F401
from support import as_bytes, assert_right, assert_settled, check, codes, fix, noise, operators

TESTS = CASES.parent


def parsed(graph, opset=13, ir_version=8):
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}], producer_name: "pytorch">'
    return onnx.shape_inference.infer_shapes(onnx.parser.parse_model(f"{header} g {graph}"))


def verdicts(command, model, *options):
    options += ("--dry-run",) * (command == "fix")
    done = run(command, "-", "--format=json", *options, input=as_bytes(model), expect=None)
    return {v["target"]: v["verdict"] for v in json.loads(done.stdout)["files"][0]["verdicts"]}


GATE = parsed(
    """(float[1,3,4,5] x) => (float[1,3,4,5] y) {
        mean = GlobalAveragePool (x)
        gate = HardSigmoid <alpha = 0.16666667, beta = 0.5> (mean)
        y = Mul (x, gate) }"""
)
ANTIALIAS = parsed(
    """(float[1,3,H,8] x) => (float[1,3,4,4] y) <int64[4] s = {1, 3, 4, 4}> {
        y = Resize <mode = "linear", antialias = 1> (x, , , s) }""",
    opset=18,
)
NORM = parsed(
    """(float[2,4] x) => (float[2,4] y) <float[4] g = {1, 2, 3, 4}> {
        y = LayerNormalization (x, g, g) }""",
    opset=17,
)


def test_a_wrong_result_on_a_default_target_is_mended():
    x = noise(1, 3, 4, 5)
    expected = [[x * np.clip(x.mean((2, 3), keepdims=True) / 6 + 0.5, 0, 1)]]
    assert codes(check(GATE, expect=1), "error") == {"miscomputed"}
    fixed = fix(GATE)
    with Runtime("opencv@5.1") as runtime:
        assert_right([runtime], fixed, [{"x": x}], expected)
    assert_settled(fixed)
    assert verdicts("check", GATE)["opencv@5.1+"] == "fails"
    after = verdicts("fix", GATE)
    assert (after["opencv@5.1+"], after["onnxruntime@1.32+"]) == ("fixed", "right")


def test_verify_accepts_a_fix_that_was_made_for_other_targets():
    put("model.onnx", as_bytes(GATE))
    for options in ([], ["--target=onnxruntime"]):
        run("fix", "model.onnx", "-o", "fixed.onnx", *options)
        run("verify", "model.onnx", "fixed.onnx")


@pytest.mark.parametrize(
    "model",
    [ANTIALIAS, (TESTS / "faults" / "no-file-serves-all" / "model.onnx").read_bytes()],
    ids=["no mend", "a cure that costs a target"],
)
def test_a_wrong_result_that_stays_names_the_target_that_settles_it(model):
    done = run("fix", "-", "--dry-run", "-q", input=as_bytes(model), expect=1)
    (targets,) = set(re.findall(r"`--target (\S+)` settles it", done.stdout.decode()))
    fix(model, f"--target={targets}")


def test_a_refusal_by_a_default_target_is_a_note_and_changes_nothing():
    model = parsed("(float[2,4] x) => (bool[2,4] y) { y = IsNaN (x) }")
    assert codes(check(model, expect=0), "note") == {"refused"}
    assert fix(model) == model
    assert verdicts("fix", model)["opencv@4.13"] == "fails"


def test_a_bare_name_mends_as_a_version_does():
    fixed = fix(NORM, "--target=opencv")
    assert operators(fixed) == operators(fix(NORM, "--target=opencv@4.7+")) != operators(NORM)
    assert fixed.opset_import == NORM.opset_import


def test_a_bare_name_leaves_out_the_releases_that_cannot_load_the_opset():
    model = parsed("(float[2,4] x) => (float[2,4] y) { y = Relu (x) }", opset=21, ir_version=10)
    assert fix(model, "--target=onnxruntime") == model
    found = verdicts("fix", model, "--target=onnxruntime")
    assert (found["onnxruntime@1.17"], found["onnxruntime@1.18"]) == ("fails", "right")
    assert verdicts("fix", model, "--target=onnxruntime@1.17") == {"onnxruntime@1.17": "fixed"}
    assert verdicts("check", model, "--target=onnxruntime@1.17") == {"onnxruntime@1.17": "fails"}


def test_what_nobody_measured_is_not_known():
    assert set(verdicts("fix", NORM, "--target=coreml").values()) == {"not known"}
    Path("board.json").write_text('{"format": "poolfix-target/1", "name": "board"}')
    assert verdicts("check", NORM, "--target=board.json") == {"board": "not known"}


def test_a_target_that_would_compute_with_a_made_up_size_is_made_to_refuse():
    model = parsed(
        """(float[1,1,H,W] x) => (float[1,1,?,?] y) <float[1,1,1,1] w = {1}, int64 two = {2}> {
            c = Conv <kernel_shape = [1, 1], pads = [1, 1, 1, 1]> (x, w)
            s = Shape (c) h = Gather (s, two) f = Cast <to = 1> (h) y = Div (c, f) }"""
    )
    feeds, fixed = [{"x": noise(1, 1, 5, 6)}], fix(model)
    expected = np.pad(feeds[0]["x"], [(0, 0), (0, 0), (1, 1), (1, 1)]) / 7
    with Runtime("opencv@4.13") as old, Runtime("opencv@5.1") as new:
        ((before,),), (after,) = old.run(as_bytes(model), feeds), old.run(as_bytes(fixed), feeds)
        assert not np.allclose(before, expected) and isinstance(after, Refusal)
        assert_right([new], fixed, feeds, [[expected]])
    assert_settled(fixed)


def test_nodes_that_a_converter_left_out_of_order_are_sorted():
    case = load_case(TESTS / "faults" / "fp16-unsorted")
    assert "node-order" in codes(check(case.model, expect=1), "error")
    fixed = fix(case.model, "--target=opencv@5.1")
    with Runtime("opencv@5.1") as runtime:
        assert_right([runtime], fixed, case.feeds, case.expected, 0.02)
    assert_settled(fixed)


def test_the_nodes_of_a_branch_are_sorted_too():
    model = parsed(
        """(bool c, float[2] x) => (float[2] y) {
            y = If (c) <then_branch = a () => (float[2] p) { p = Neg (q) q = Abs (late) },
                        else_branch = b () => (float[2] r) { r = Neg (x) }>
            late = Relu (x) }"""
    )
    fixed = fix(model)
    assert operators(fixed) == ["Relu", "If"]
    assert_settled(fixed)


@pytest.mark.parametrize("options", [[], ["--target=opencv,rknn,tvm"], ["--max-opset=11"]], ids=str)
@pytest.mark.parametrize("command", [["check"], ["fix", "--dry-run"]], ids=["check", "fix"])
@pytest.mark.many_starts
def test_every_error_has_a_next_step(command, options):
    folders = [TESTS / name for name in ("sizes", "faults", "devices", "cases/rewrites")]
    done = run(*command, *folders, "--format=json", *options, expect=2)  # some are invalid
    findings = [each for file in json.loads(done.stdout)["files"] for each in file["findings"]]
    hints = {
        f["hint"] or f["message"] for f in findings if f["level"] == "error" and not f["fixed"]
    }
    assert len(hints) > 3
    assert [
        h for h in hints if not re.search(r"--\w|`poolfix|export|settle|findings above", h)
    ] == []


def test_a_batch_fits_on_a_screen_and_ends_with_its_verdicts():
    models = sorted([*CASES.glob("tables/*/model.onnx"), *CASES.glob("rewrites/*/model.onnx")])[
        -20:
    ]
    targets = "--target=onnxruntime@1.20,openvino,opencv"
    lines = run("check", *models, targets, expect=1).stdout.decode().splitlines()
    assert len(lines) <= 60
    assert lines[-21].split() == ["model", "onnxruntime", "1.19-1.20", "openvino", "opencv"]
    assert [line.split()[0] for line in lines[-20:]] == list(map(str, models))
    assert not any("note[" in line for line in lines)
    verbose = run("check", *models, targets, "--verbose", expect=1).stdout.decode()
    assert "note[" in verbose and verbose.count("error[") > len(models)
