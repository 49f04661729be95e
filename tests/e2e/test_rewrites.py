"""Every rewrite is predicted from its own nodes, and the commands agree about it."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance.cases import load_case
from conformance.verdicts import RIGHT
from on_disk import CASES, in_tmp_path, run  # noqa: F401
from onnx import helper, numpy_helper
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
    pool_model,
    pool_node,
    pooled,
    tensor,
)


def stored(name, file="model.onnx"):
    return onnx.load(CASES / "rewrites" / name / file)


def report_of(command, model, *options, expect):
    destination = ["--dry-run"] if command in ("fix", "reshape") else []
    arguments = [command, "-", *destination, "--format=json", *options]
    return json.loads(run(*arguments, input=as_bytes(model), expect=expect).stdout)["files"][0]


def assert_no_worse(runtimes, name, fixed):
    case = load_case(CASES / "rewrites" / name)
    for runtime in runtimes:
        before, after = (case.judge(runtime, model) for model in (case.model, as_bytes(fixed)))
        assert after == RIGHT or before != RIGHT, runtime.name


def constant(name, value, dtype=np.float32):
    return numpy_helper.from_array(np.array(value, dtype), name)


IDLE = {
    "Identity": ([], {}),
    "Dropout": ([], {}),
    "Cast": ([], {"to": onnx.TensorProto.FLOAT}),
    "Add": ([constant("k", 0)], {}),
    "Sub": ([constant("k", 0)], {}),
    "Mul": ([constant("k", 1)], {}),
    "Div": ([constant("k", 1)], {}),
    "Expand": ([constant("k", [1, 2, 8, 10], np.int64)], {}),
    "Reshape": ([constant("k", [1, 2, 8, 10], np.int64)], {}),
    "Slice": ([constant("k", [0], np.int64), constant("end", [2**63 - 1], np.int64)], {}),
    "Transpose": ([], {"perm": [0, 1, 2, 3]}),
}
PADS = constant("pads", [0, 0, 1, 1, 0, 0, 1, 1], np.int64)
PAD = helper.make_node("Pad", ["x", "pads"], ["padded"])


def assert_pad_is_kept_apart(model, onnxruntimes):
    assert "fused-pad" in codes(check(model, "--target=onnxruntime@1.26", expect=1), "error")
    x = noise(1, 2, 6, 8)
    expected = pooled("MaxPool", np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), pad=0)
    fixed = fix(model)
    assert_right(onnxruntimes, fixed, [{"x": x}], [[expected]])
    assert_settled(fixed)


def padded_model(nodes, initializers=(), **more):
    ends = [tensor("x", [1, 2, 6, 8])], [tensor("y", [None] * 4)]
    return make_model(nodes, *ends, [PADS, *initializers], **more)


@pytest.mark.parametrize("op", IDLE)
def test_a_pad_is_seen_past_a_node_that_optimisers_remove(op, onnxruntimes):
    constants, settings = IDLE[op]
    idle = helper.make_node(op, ["padded", *(c.name for c in constants)], ["idle"], **settings)
    model = padded_model([PAD, idle, pool_node("MaxPool", "idle", pad=0)], constants)
    assert_pad_is_kept_apart(model, onnxruntimes)


@pytest.mark.parametrize("inside", ["neither", "pad", "pool"])
def test_a_pad_is_seen_through_a_call(inside, onnxruntimes):
    def call(inputs, output):
        return helper.make_node("F", inputs, [output], domain="local")

    pool = pool_node("MaxPool", "idle", pad=0)
    identity = helper.make_node("Identity", ["padded"], ["idle"])
    body, inputs, output, nodes = {
        "neither": ([identity], ["padded"], "idle", [PAD, call(["padded"], "idle"), pool]),
        "pad": ([PAD, identity], ["x", "pads"], "idle", [call(["x", "pads"], "idle"), pool]),
        "pool": ([identity, pool], ["padded"], "y", [PAD, call(["padded"], "y")]),
    }[inside]
    imports = [helper.make_opsetid("", 17)]
    function = helper.make_function("local", "F", inputs, [output], body, imports)
    model = padded_model(nodes, functions=[function], domains=["local"])
    assert_pad_is_kept_apart(model, onnxruntimes)


def test_a_node_that_does_work_keeps_the_pad_apart():
    double = helper.make_node("Mul", ["padded", "k"], ["idle"])
    model = padded_model([PAD, double, pool_node("MaxPool", "idle", pad=0)], [constant("k", 2)])
    assert "fused-pad" not in codes(check(model, "--target=onnxruntime@1.26", expect=0))


def test_reshape_chooses_the_form_that_fix_does():
    model = stored("b2-reshape-unpredicted")
    shape = "--input-shape=x:2,2,s53,s0"
    reshaped = run("reshape", "-", "-o", "-", shape, input=as_bytes(model), expect=1).stdout
    assert b"form=ranked" in reshaped
    assert codes(check(reshaped), "error") == {"wrong-indices"}  # the model's own, on OpenCV


def test_each_pool_is_reported_with_the_nodes_that_it_gets(runtimes):
    model = stored("b3-shared-verdict")
    fixed = fix(model, "--strategy=pad")
    cures = [f for f in report_of("fix", model, "--strategy=pad", expect=0)["findings"] if f["fix"]]
    assert len({finding["node"] for finding in cures}) == 2
    for finding in cures:
        written = {n.op_type for n in fixed.graph.node if n.name.split("/")[0] == finding["node"]}
        assert set(finding["fix"].split(" + ")) == written
    assert_no_worse(runtimes, "b3-shared-verdict", fixed)


@pytest.mark.parametrize("opset", ["--opset=19", "--opset=22"])
def test_a_record_survives_a_new_opset(opset):
    raised = fix(fix(stored("b5-opset-loses-record")), opset)
    assert report_of("check", raised, "--target=opencv@4.13", expect=1)["pools"] == 1


def test_a_wrong_result_is_not_called_a_refusal():
    findings = check(stored("b6-wrong-called-refused"), "--target=openvino@2023.1", expect=1)
    assert codes(findings, "error") == {"miscomputed"}
    assert [f["deviations"][0]["outcome"] for f in findings if f["level"] == "error"] == [
        "wrong-shape"
    ]


def test_a_computed_output_size_is_proved_as_written_and_stays_a_pool():
    model = stored("b7-stand-in-proof-text")
    (finding,) = [
        f
        for f in report_of("fix", model, "--target=onnxruntime", expect=0)["findings"]
        if f["fixed"]
    ]
    assert finding["proof"].endswith(", for one output size")
    fixed = fix(model, "--target=onnxruntime")
    assert report_of("check", fixed, "--target=opencv@4.13", expect=1)["pools"] == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("long-adaptive-unverifiable", []),
        ("pad-strategy-then-check", ["--strategy=pad"]),
        ("second-fix-undoes-first", []),
        ("b10-opset-harms-targets", ["--opset=19"]),
        ("opencv4-dynamic-concat", ["--any-size"]),
    ],
)
def test_the_commands_agree(name, options):
    original = CASES / "rewrites" / name / "model.onnx"
    run("fix", original, "-o", "fixed.onnx", *options)
    run("check", "fixed.onnx", *options)
    run("verify", original, "fixed.onnx", *options)
    assert run("fix", "fixed.onnx", "-o", "-", *options).stdout == Path("fixed.onnx").read_bytes()


def test_verify_takes_keep():
    original = CASES / "rewrites" / "b8-verify-after-keep" / "model.onnx"
    # The Reshape cannot run as it is, which is an error; but the file is written.
    run("fix", original, "-o", "fixed.onnx", "--keep=/Reshape", expect=1)
    run("verify", original, "fixed.onnx", "--keep=/Reshape")


def test_a_pad_form_that_was_asked_for_stays():
    fixed = fix(stored("pad-strategy-then-check"), "--strategy=pad")
    check(fixed, expect=0)
    assert_settled(fixed)


@pytest.mark.parametrize("options", [[], ["--target=opencv@5.1"]])
def test_int8_without_a_zero_point_is_padded_as_reals(options, runtimes):
    fixed = fix(stored("b9-int8-pad-harms-opencv"), "--strategy=pad", *options)
    assert operators(fixed).count("QuantizeLinear") > operators(
        stored("b9-int8-pad-harms-opencv")
    ).count("QuantizeLinear")
    assert_no_worse(runtimes, "b9-int8-pad-harms-opencv", fixed)


def test_a_new_opset_names_the_targets_that_it_costs():
    findings = report_of("fix", stored("b10-opset-harms-targets"), "--opset=22", expect=0)[
        "findings"
    ]
    assert "left-behind" in codes(findings, "warning")
    # What the new opset would make an old release miscompute is mended.
    assert [each["fixed"] for each in findings if each["code"] == "miscomputed"] == [True]


def test_no_target_left_is_an_error():
    model = pool_model("MaxPool")
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 99))
    assert "no-target" in codes(check(model, "--target=onnxruntime@1.15", expect=1), "error")
    check(stored("b11-no-target-left"), "--target=onnxruntime", expect=1)


@pytest.mark.parametrize("file", ["model.onnx", "max-avg.onnx"])
def test_a_form_is_tried_against_the_branch_that_it_meets(file, runtimes):
    model = stored("opencv4-dynamic-concat", file)
    fixed = fix(model)
    assert "Div" not in operators(fixed)
    if file == "model.onnx":
        case = load_case(CASES / "rewrites" / "opencv4-dynamic-concat")
        assert_right(runtimes, fixed, case.feeds, case.expected)


def test_the_pad_strategy_names_whom_a_dynamic_branch_loses():
    model = stored("opencv4-dynamic-concat")
    findings = report_of("fix", model, "--strategy=pad", expect=0)["findings"]
    (lost,) = [finding for finding in findings if finding["code"] == "left-behind"]
    assert (lost["level"], lost["op_type"]) == ("warning", "Concat")
    assert "Pad" not in operators(fix(model, "--strategy=pad", "--target=opencv@4"))


@pytest.mark.parametrize("options", [[], ["--target=all"], ["--strategy=pad"]])
def test_an_input_one_cell_wide_is_not_refused(options, runtimes):
    node = helper.make_node(
        "AveragePool", ["x"], ["y"], kernel_shape=[3, 1], strides=[3, 3], ceil_mode=1
    )
    model = make_model([node], [tensor("x", [1, 3, "H", "W"])], [tensor("y", [None] * 4)])
    x = noise(1, 3, 12, 1)
    expected = x.reshape(1, 3, 4, 3, 1).mean(3)
    assert_right(runtimes, fix(model, *options), [{"x": x}], [[expected]])


def test_any_size_holds_after_another_tool_changes_the_input(runtimes):
    fixed = fix(pool_model("AveragePool", count_include_pad=1), "--any-size")
    assert_settled(fixed, "--any-size")
    for dim, name in zip(fixed.graph.input[0].type.tensor_type.shape.dim[2:], "HW", strict=True):
        dim.dim_param = name
    inputs = [noise(1, 2, size, size + 3) for size in (6, 7)]
    expected = [[pooled("AveragePool", x, count_include_pad=1)] for x in inputs]
    assert_right(runtimes, fixed, [{"x": x} for x in inputs], expected)


def test_any_size_replaces_a_form_for_one_size():
    static = fix(pool_model("AveragePool", count_include_pad=1), "--target=openvino,tract")
    assert b" size=" in as_bytes(static)
    assert b" size=" not in as_bytes(fix(static, "--any-size"))


def test_fail_on_decides_the_exit_status_of_fix():
    model = stored("opencv4-dynamic-concat")
    assert fix(model, "--fail-on=warning") == fix(model, "--fail-on=note", expect=1)


def test_a_note_is_told_once_for_all_its_pools():
    nodes = [pool_node("MaxPool", f"t{i}", f"t{i + 1}", 1, 1, 0) for i in range(4)]
    model = make_model(nodes, [tensor("t0", [1, 2, 6, 8])], [tensor("t4", [None] * 4)])
    text = run("check", "-", "--fail-on=note", input=as_bytes(model), expect=1).stdout.decode()
    assert text.count("note[ceil-mode]") == 1
    assert "also at: t2_pool, t3_pool, t4_pool" in text
