"""Targets that users describe, and what named targets get without further flags."""

import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import onnx
import pytest
import write_target_schema
from conformance.cases import load_case
from conformance.runtimes import Runtime
from on_disk import CASES, in_tmp_path, refusal, run  # noqa: F401
from onnx import helper
from support import (
    as_bytes,
    assert_right,
    assert_settled,
    attributes,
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

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "targets.md").read_text()
EXAMPLE = re.search(r"```json\n(.*?)```", MANUAL, re.S)[1]
SCHEMA = jsonschema.Draft202012Validator(json.loads(write_target_schema.PAGE.read_text()))


def device(**fields):
    document = {"format": "poolfix-target/1", "name": "board", "unlisted": "right"} | fields
    Path("board.json").write_text(json.dumps(document))
    return "--target=board.json"


def one_node(op, opset=17):
    shape = [1, 2, 6, 8]
    node = helper.make_node(op, ["x"], ["y"])
    return make_model([node], [tensor("x", shape)], [tensor("y", shape)], opset=opset)


def test_the_schema_and_the_manual_have_all_that_the_loader_takes():
    assert write_target_schema.PAGE.read_text() == write_target_schema.schema()
    names = [name for h in ("fact.h", "behaviour.h") for name, _ in write_target_schema.rows(h)]
    assert len(names) > 50
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize("path", sorted((ROOT / "targets").glob("*.json")), ids=lambda p: p.stem)
def test_a_built_in_target_is_a_valid_file(path):
    SCHEMA.validate(json.loads(path.read_text()))
    model = pool_model("MaxPool", opset=13)
    by_name, by_file = (fix(model, f"--target={t}", expect=None) for t in (path.stem, path))
    assert by_name == by_file or path.stem == "onnxruntime"  # a file spares no other runtime


@pytest.mark.parametrize(
    "saved",
    [EXAMPLE.encode(), EXAMPLE.encode("utf-8-sig"), EXAMPLE.replace("\n", "\r\n").encode()],
    ids=["plain", "bom", "crlf"],
)
def test_the_example_gets_what_it_needs(saved, onnxruntimes):
    SCHEMA.validate(json.loads(EXAMPLE))
    Path("my, npu.JSON").write_bytes(saved)
    model = pool_model("MaxPool", opset=20)
    assert "refused" in codes(check(model, "--target=my, npu.JSON", expect=1), "error")
    fixed = fix(model, "--target=my, npu.JSON")
    assert (fixed.opset_import[0].version, fixed.ir_version) == (17, 8)
    assert "ceil_mode" not in attributes(fixed.graph.node[0])
    x = noise(1, 2, 6, 8)
    assert_right(onnxruntimes, fixed, [{"x": x}], [[pooled("MaxPool", x)]])
    assert_settled(fixed, "--target=my, npu.JSON")


def clause(**fields):
    return {"operators": {"Relu": [{"is": "right"}, {"is": "right"} | fields]}}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": "poolfix-target/3"}, "format: .* needs a newer poolfix"),
        ({"name": 7}, "name: must be some text"),
        ({"opsets": 13}, "opsets: unknown key"),
        ({"opset": [11]}, r"opset: must be the highest number, or \[lowest"),
        ({"opset": "13"}, "opset: must be a whole number"),
        ({"versions": "latest"}, "versions: must be text such as"),
        ({"unlisted": "fine"}, "unlisted: 'fine' is not one of"),
        ({"operators": []}, "operators: must be an object"),
        ({"operators": {"Relu": ["right"]}}, r"Relu\[0\]: must be an object"),
        ({"operators": {"Relu": [{}]}}, r'Relu\[0\]: needs "is" or "behaves"'),
        (clause(when={"rank": "five"}), "when.rank: 'five' is not one of"),
        (clause(when={"rank": []}), "when.rank: the list is empty"),
        (clause(when={"rank": {"multiple_of": 0}}), "multiple_of: must be positive"),
        (clause(when={"type": "float32"}), "when.type: 'float32' is not one of"),
        (clause(behaves=["odd"]), r"behaves\[0\]: 'odd' is not one of"),
    ],
)
def test_a_bad_file_gets_the_key_and_the_cause(fields, message):
    assert re.search("board.json: .*" + message, refusal("check", "-", device(**fields), input=b""))
    assert not SCHEMA.is_valid(json.loads(Path("board.json").read_text()))


def test_a_condition_must_be_a_fact_or_a_quirk():
    message = refusal("check", "-", device(**clause(when={"ceil": 1})), input=b"")
    assert "operators.Relu[1].when.ceil: unknown key" in message


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b'{"name": "a",\n}', "line 2, column 1: not JSON"),
        (b'{"name": "a", "name": "b"}', "duplicate"),
        (EXAMPLE.encode("utf-16"), "not JSON in UTF-8"),
        (b"", "not JSON"),
        (b" " * (5 << 20), "at most 4 MB"),
        (None, "cannot read the target file"),
    ],
    ids=["comma", "twice", "utf16", "empty", "huge", "missing"],
)
def test_a_file_that_is_no_json_is_refused(saved, message):
    if saved is not None:
        Path("board.json").write_bytes(saved)
    assert message in refusal("check", "-", "--target=board.json", input=b"")


def test_a_name_stays_text():
    name = 'a "b" \\ \x1b[31m一'
    target = device(name=name, operators={"Relu": {"is": "refused"}})
    assert check(one_node("Relu"), target, expect=1)[0]["deviations"][0]["targets"] == [name]
    assert (
        b"\x1b" not in run("check", "-", target, input=as_bytes(one_node("Relu")), expect=1).stdout
    )
    listed = json.loads(run("targets", target, "--format=json").stdout)
    assert listed["runtimes"][-1]["name"] == name


def test_there_is_no_limit_on_targets():
    releases = [{"versions": f"1.{minor}"} for minor in range(200)]
    target = device(releases=releases, operators={"Relu": {"versions": "1.199", "is": "refused"}})
    (finding,) = check(one_node("Relu"), target, expect=1)
    assert finding["deviations"][0]["targets"] == ["board@1.199"]


def test_what_is_not_listed_is_unknown():
    (finding,) = check(one_node("Relu"), device(unlisted="unknown"), expect=0)
    assert (finding["code"], finding["level"]) == ("unknown-support", "warning")


def test_a_fallback_is_a_warning_that_the_form_avoids():
    target = device(operators={"MaxPool": [{"when": {"padded": True}, "is": "fallback"}]})
    model = pool_model("MaxPool")
    assert "cpu-fallback" in codes(check(model, target, expect=0), "warning")
    fixed = fix(model, target)
    assert "Pad" in operators(fixed)
    assert check(fixed, target) == []


def test_a_refused_operator_is_mended_only_for_a_named_target():
    model = one_node("HardSwish")
    target = device(operators={"HardSwish": {"is": "refused"}})
    (finding,) = check(model, target, expect=1)
    assert finding["fix"]
    assert operators(fix(model, target)) == ["HardSigmoid", "Mul"]
    assert fix(model) == fix(model, "--target=all") == model


def test_a_mend_that_the_target_would_refuse_is_not_made():
    target = device(operators={"HardSwish Mul": {"is": "refused"}})
    assert fix(one_node("HardSwish"), target, expect=1) == one_node("HardSwish")


def test_no_mend_is_written_for_an_opset_whose_cast_is_spelt_otherwise():
    graph = """<ir_version: 3, opset_import: ["" : 1]>
        g (bool[2] x) => (bool[2] y) { y = Not (x) }"""
    model = onnx.parser.parse_model(graph)
    assert fix(model, device(operators={"Not": {"is": "refused"}}), expect=1) == model


def test_the_best_opset_is_taken_only_where_it_helps():
    rules = {"Det": {"when": {"opset": {"min": 18}}, "is": "refused"}}
    target = device(best_opset=17, operators=rules)
    assert fix(one_node("Det", 20), target).opset_import[0].version == 17
    assert fix(one_node("Tanh", 20), target) == one_node("Tanh", 20)
    assert fix(one_node("Det", 17), target, "--opset=19", expect=1).opset_import[0].version == 19


def test_an_opset_on_the_way_to_the_best_is_taken_where_that_is_out_of_reach():
    graph = """<ir_version: 9, opset_import: ["" : 20]> g (int32[4] x) => (int32[4] y) {
        bits = BitwiseAnd (x, x) y = Neg (bits) }"""
    target = device(best_opset=13, operators={"Neg": {"when": {"opset": 20}, "is": "refused"}})
    assert fix(onnx.parser.parse_model(graph), target).opset_import[0].version == 18


def test_the_best_opset_is_taken_if_a_mend_cures_what_it_spoils():
    graph = """<ir_version: 9, opset_import: ["" : 20]> g (float[4] x) => (float[4] y) {
        gated = HardSwish (x) y = Neg (gated) }"""
    rules = {
        "Neg": {"when": {"opset": {"min": 18}}, "is": "refused"},
        "HardSwish": {"when": {"opset": {"max": 19}}, "is": "refused"},
    }
    fixed = fix(onnx.parser.parse_model(graph), device(best_opset=17, operators=rules))
    assert operators(fixed) == ["HardSigmoid", "Mul", "Neg"]


def missing_until(opset):
    return {"when": {"opset": {"max": opset}}, "is": "refused"}


@pytest.mark.parametrize(
    ("fields", "flags", "opset"),
    [
        ({}, [], 19),
        ({"operators": {"Det": missing_until(20)}}, [], 21),
        (
            {"operators": {"Det": [missing_until(18), {"when": {"opset": 19}, "is": "refused"}]}},
            [],
            20,
        ),
        ({"operators": {"Det": missing_until(22)}}, [], 13),
        ({"opset": 18}, [], 13),
        ({"ir_version": 8}, [], 13),
        ({}, ["--max-opset=18"], 13),
    ],
)
def test_the_opset_is_raised_as_far_as_cures_a_node(fields, flags, opset):
    target = device(**{"operators": {"Det": missing_until(15)}} | fields)
    model = one_node("Det", 13)
    model.ir_version = 7
    assert fix(model, target, *flags, expect=int(opset == 13)).opset_import[0].version == opset


def test_the_opset_is_not_raised_where_that_spoils_a_node_or_a_mend_will_do():
    graph = """<ir_version: 7, opset_import: ["" : 13]> g (float[8,8] x) => (float y) {
        drawn = RandomNormalLike (x) y = Det (drawn) }"""
    model = onnx.parser.parse_model(graph)
    rules = {
        "Det": missing_until(15),
        "RandomNormalLike": {"when": {"opset": {"min": 17}}, "is": "refused"},
    }
    assert fix(model, device(operators=rules), expect=1) == model
    mended = fix(one_node("HardSwish", 14), device(operators={"HardSwish": missing_until(15)}))
    assert mended.opset_import[0].version == 14


def test_onnx_runtime_gets_the_opset_that_has_its_kernel():
    """Without a rank no mend applies."""
    graph = """<ir_version: 8, opset_import: ["" : 16]>
        g (double[] x, double[] corners) => (double[] y) {
        y = GridSample <mode = "bicubic", align_corners = 1> (x, corners) }"""
    model = onnx.parser.parse_model(graph)
    feed = {"x": np.arange(16.0).reshape(1, 1, 4, 4), "corners": np.array([[[[1.0, -1], [1, 1]]]])}
    fixed = fix(model, "--target=onnxruntime@1.32")
    assert fixed.opset_import[0].version == 20
    with Runtime("onnxruntime@1.32") as runtime:
        ((result,),) = runtime.run(as_bytes(fixed), [feed])
    np.testing.assert_allclose(result.ravel(), [3, 15], rtol=1e-6)
    onnx.save(model, "old.onnx")
    onnx.save(fixed, "new.onnx")
    run("verify", "old.onnx", "new.onnx")
    assert fix(model) == model


def test_an_input_that_nothing_reads_can_be_fed_to_openvino():
    graph = """<ir_version: 8, opset_import: ["" : 17]>
        g (float[2] x, float[3] like) => (float[2] y) { y = Neg (x) }"""
    model, feed = onnx.parser.parse_model(graph), {"x": noise(2), "like": noise(3)}
    fixed = fix(model, "--target=openvino@2023.1")
    with Runtime("openvino@2023.1") as runtime:
        (before,), ((after,),) = (runtime.run(as_bytes(each), [feed]) for each in (model, fixed))
    assert "like" in before.message
    np.testing.assert_array_equal(after, -feed["x"])
    assert fix(fixed, "--target=openvino@2023.1") == fixed
    assert fix(model) == fix(model, "--target=openvino@2026.5") == model
    onnx.save(model, "old.onnx")
    onnx.save(fixed, "new.onnx")
    run("verify", "old.onnx", "new.onnx", "--target=openvino@2023.1")


def test_a_pool_that_must_stay_does_so_after_lowering():
    nodes = [
        pool_node("MaxPool", output="p", kernel=2),
        helper.make_node("Reshape", ["p", "s"], ["y"]),
    ]
    shape = helper.make_tensor("s", onnx.TensorProto.INT64, [2], [1, 32])
    model = make_model(nodes, [tensor("x", [1, 2, 5, 6])], [tensor("y", [1, 32])], [shape])
    kept = fix(model, "--keep=y", "--max-opset=13", expect=1)
    assert attributes(kept.graph.node[0])["ceil_mode"] == 1


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("nudenet-156", "onnxruntime@1.15"),
        ("opencv-25118", "opencv@4.7,openvino@2023.1"),
        ("onnxruntime-20582", "onnxruntime@1.26"),
        ("onnxruntime-20582", "onnxruntime"),
        ("b10-opset-harms-targets", "opencv@4.7,openvino@2023.1"),
        ("ese-opencv5-unseen", "opencv@5.1"),
    ],
)
def test_a_named_target_runs_what_fix_writes(name, targets):
    case = load_case(CASES / "rewrites" / name)
    options = ["--target", targets, *(["--opset=19"] if name.startswith("b10") else [])]
    check(case.model, *options, expect=1)
    fixed = fix(case.model, *options)
    assert_settled(fixed, *options)
    Path("before.onnx").write_bytes(case.model)
    run("verify", "before.onnx", "-", *options, input=as_bytes(fixed))
    for target in targets.split(","):
        with Runtime(target if "@" in target else "onnxruntime@1.20") as runtime:
            assert_right([runtime], fixed, case.feeds, case.expected)


@pytest.mark.parametrize(
    ("name", "target", "cause"),
    [
        ("ml-opset-limit", "onnxruntime@1.15", "ai.onnx.ml"),
        ("onnx-2398", "openvino@2023.1", "MaxUnpool"),
        ("onnx-2398", "openvino@2026.4", "MaxUnpool"),
        ("onnx-2398", "opencv@5.1", "MaxUnpool"),
    ],
)
def test_what_cannot_be_mended_is_an_error_that_names_the_cause(name, target, cause):
    model = CASES / "rewrites" / name / "model.onnx"
    assert (
        cause in run("fix", model, "--dry-run", "-q", "--target", target, expect=1).stdout.decode()
    )


def test_divisors_that_a_quantizer_has_spoilt_are_mended():
    case = load_case(CASES / "rewrites" / "fix-then-int8-openvino")
    check(case.model, expect=1)
    with Runtime("openvino@2026.4") as openvino, Runtime("onnxruntime@1.26") as onnxruntime:
        assert_right([openvino, onnxruntime], fix(case.model), case.feeds, case.expected, 0.04)


def refused_when(**when):
    return [{"when": when, "is": "refused"}]


@pytest.mark.parametrize(
    "key, clauses, place, nearest",
    [
        ("conv", refused_when(), "operators.conv: 'conv'", "Conv"),
        ("Conv2d", refused_when(), "'Conv2d'", "Conv"),
        ("nn.ReLU", refused_when(), "'nn.ReLU'", "Relu"),
        ("onnx::Softmax", refused_when(), "'onnx::Softmax'", "Softmax"),
        ("ai.onnx.Gemm", refused_when(), "'ai.onnx.Gemm'", "Gemm"),
        ("Linear", refused_when(), "'Linear'", "Gemm"),
        ("BatchNorm2d", refused_when(), "'BatchNorm2d'", "BatchNormalization"),
        ("Conv, Relu", refused_when(), "only spaces separate", "Conv"),
        (
            "Conv",
            refused_when(stride_height=1),
            "Conv[0].when: 'stride_height'",
            "attributes.strides",
        ),
        ("Conv", refused_when(attributes={"groups": 2}), "attribute 'groups'", "group"),
        ("pools", refused_when(attributes={"kernel": 2}), "attribute 'kernel'", "kernel_shape"),
        ("Mul", refused_when(after="sigmoid"), "'sigmoid'", "Sigmoid"),
        ("Relu", refused_when() + refused_when(rank={"min": 5, "max": 4}), "Relu[1].when", None),
    ],
)
def test_a_clause_that_can_never_match_is_an_error(key, clauses, place, nearest):
    (finding,) = check(one_node("Tanh"), device(operators={key: clauses}), expect=1)
    assert (finding["code"], finding["level"]) == ("dead-clause", "error")
    assert finding["message"].startswith("board.json: ") and place in finding["message"]
    assert nearest is None or f"'{nearest}'" in finding["hint"]


def test_the_other_clauses_of_a_file_with_a_dead_one_still_count():
    target = device(operators={"conv": refused_when(), "HardSwish": refused_when()})
    assert operators(fix(one_node("HardSwish"), target, expect=1)) == ["HardSigmoid", "Mul"]


def test_a_vendors_own_operators_are_no_errors():
    names = "com.vendor.Fused ai.onnx.ml.Scaler EfficientNMS_TRT"
    target = device(operators={names: refused_when(attributes={"anything": 1})})
    (finding,) = check(one_node("Tanh"), target, expect=0)
    assert finding["level"] == "warning" and "'EfficientNMS_TRT'" in finding["message"]


@pytest.mark.parametrize("path", sorted((ROOT / "targets").glob("*.json")), ids=lambda p: p.stem)
def test_no_built_in_target_has_a_dead_clause(path):
    findings = check(one_node("Tanh", opset=13), f"--target={path}")
    assert [f["message"] for f in findings if f["code"] == "dead-clause"] == []


def test_a_model_is_lowered_as_far_as_cures_a_node():
    rules = {"Det": {"when": {"opset": {"min": 22}}, "is": "refused"}}
    graph = (
        '<ir_version: 10, opset_import: ["" : 22]> g (float[8,8] x) => (float y) { y = Det (x) }'
    )
    model = onnx.parser.parse_model(graph)
    assert fix(model, device(operators=rules)).opset_import[0].version == 21


def test_the_worst_learnt_clause_decides_after_those_by_hand():
    learnt = {"Det Sin": {"is": "right"}, "Det": {"when": {"type": "float"}, "is": "refused"}}
    fields = {"format": "poolfix-target/2", "learnt": learnt, "unlisted": "unknown"}
    (finding,) = check(one_node("Det"), device(**fields), expect=1)
    assert finding["deviations"][0]["detail"] == "it refused the measured nodes with type float"
    assert not check(
        one_node("Det"), device(operators={"Det": {"is": "right"}}, **fields), expect=0
    )
    (finding,) = check(one_node("Cos"), device(**fields), expect=0)
    assert "--run" in finding["hint"]


def test_a_release_that_is_newer_than_any_measured_says_so():
    (finding,) = check(one_node("Relu"), "--target=onnxruntime@1.99", expect=0)
    assert "newer than any release that was measured" in finding["message"]
    assert not check(one_node("Relu"), "--target=onnxruntime@1.32", expect=0)
    text = run("check", "-", "--target=onnxruntime@1.99", input=as_bytes(one_node("Relu"))).stdout
    assert b"onnxruntime 1.99 is newer" in text


def test_the_list_of_targets_names_the_operators_of_a_sentence():
    lacks = {"is": "refused", "says": "lacks this operator in 3-D"}
    text = run("targets", device(operators={"Abs Cos Exp Log Neg Sin Tan": lacks})).stdout.decode()
    assert "lacks Abs, Cos, Exp, Log, Neg and 2 more in 3-D" in text
    assert "this operator" not in text


def test_no_built_in_target_calls_the_unmeasured_right():
    for path in (ROOT / "targets").glob("*.json"):
        assert json.loads(path.read_text())["unlisted"] != "right", path.name
