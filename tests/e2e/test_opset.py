"""--opset and --strategy opset19. The oracle is the original model on ONNX Runtime."""

import json
import os
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import on_disk
import onnx
import onnxruntime
import pytest
from conformance.cases import load_case
from conformance.layers import random_layer
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, judge, judge_all
from onnx import numpy_helper
from opset_cases import CASES, REFUSED, Old, unary
from support import as_bytes, assert_settled, codes, operators, pool_model

# POOLFIX_FULL=1 runs all of the onnx package's models, and many more layers.
FULL = bool(os.environ.get("POOLFIX_FULL"))
onnxruntime.set_default_logger_severity(4)


def fix(model, *options, expect=0):
    """The new model's bytes, and the findings."""
    arguments = ["fix", "-", "-o", "-", "--format=json", *map(str, options)]
    done = on_disk.run(*arguments, input=as_bytes(model), expect=expect)
    return done.stdout, json.loads(done.stderr)["files"][0]["findings"]


def raised(model, opset=19, *options, expect=0):
    return onnx.load_from_string(fix(model, "--opset", opset, *options, expect=expect)[0])


def run(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def passes_checker(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


@pytest.fixture(scope="module")
def openvino():
    with Runtime("openvino@2026.4") as runtime:
        yield runtime


# By a default runtime. At opset 19, the mends would harm ONNX Runtime 1.15.
MISCOMPUTED_SOMEWHERE = {
    ("RoiAlign-max", 19),
    ("RoiAlign-max", 21),
    ("DFT-one-sided", 19),
    ("GridSample-bicubic", 19),
}


@pytest.mark.parametrize("name", CASES)
def test_an_old_form_gives_the_same_outputs(name, openvino):
    case = CASES[name]
    original, feed = case.model(), case.feed()
    expected = run(original, feed)
    # ONNX Runtime 1.26 lacks RoiAlign at opset 22.
    newest = 21 if "RoiAlign" in operators(original) else 22
    for opset in (19, newest):
        stays_wrong = name.endswith("-training") or (name, opset) in MISCOMPUTED_SOMEWHERE
        model = raised(original, opset, expect=int(stays_wrong))
        assert model.opset_import[0].version == opset
        outputs = run(model, feed)
        assert judge(outputs, expected, 1e-5) == RIGHT
        assert [each.dtype for each in outputs] == [each.dtype for each in expected]
        if opset == newest or passes_checker(original):
            onnx.checker.check_model(model, full_check=True)
    if case.openvino:
        assert judge(openvino.run(model.SerializeToString(), [feed])[0], expected, 2e-3) == RIGHT


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_node_and_writes_nothing(name, tmp_path):
    case, reason = REFUSED[name]
    onnx.save(case.model(), tmp_path / "old.onnx")
    options = ["-o", "new.onnx", "--opset=19", "--format=json"]
    done = on_disk.run("fix", "old.onnx", *options, cwd=tmp_path, expect=1)
    (report,) = json.loads(done.stdout)["files"]
    (finding,) = report["findings"]
    assert report["refused"] and (finding["code"], finding["node"]) == ("opset-refused", "y")
    assert reason in finding["message"]
    assert os.listdir(tmp_path) == ["old.onnx"]


@pytest.mark.parametrize("element", ["int64", "float"])
def test_a_negative_index_of_an_old_one_hot_still_gives_off_values(element):
    text = f"""({element}[3] x) => (float[3,3] y) <{element}[1] n = {{3}}, float[2] v = {{0, 1}}> {{
        y = OneHot (x, n, v)
    }}"""
    case = Old(9, text, {"x": [0, -1, 2]})
    assert run(raised(case.model()), case.feed())[0].tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 1]]


def test_an_opset_below_7_is_refused():
    data, (finding,) = fix(unary(6, "y = Relu (x)").model(), "--opset=19", expect=1)
    assert data == b"" and "at opset 6, and raising starts at 7" in finding["message"]


@pytest.mark.parametrize(
    ("ir_before", "opset", "ir_after"),
    [(8, 19, 9), (8, 20, 9), (3, 21, 10), (8, 22, 10), (11, 19, 11)],
)
def test_the_ir_version_rises_only_as_far_as_needed(ir_before, opset, ir_after):
    model = unary(7, "y = Relu (x)").model()
    model.ir_version = ir_before
    assert raised(model, opset).ir_version == ir_after


@pytest.mark.parametrize("opset", [19, 21, 23])
def test_an_opset_is_never_lowered(opset):
    data = unary(opset, "y = Softmax <axis = -1> (x)").model().SerializeToString()
    assert fix(data, "--opset=19") == (data, [])


def test_other_domains_stay():
    model = unary(9, "v = ai.onnx.ml.Binarizer <threshold = 2.0> (x) y = Softmax (v)").model()
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    model.opset_import.add(domain="vendor", version=3)
    model.graph.node.add(op_type="Softmax", domain="vendor", input=["x"], output=["unused"])
    result = raised(model)
    assert [each.version for each in result.opset_import] == [19, 1, 3]
    assert [node for node in result.graph.node if node.domain] == [
        node for node in model.graph.node if node.domain
    ]


@pytest.mark.parametrize(("ir_version", "inputs"), [(3, ["x"]), (4, ["x", "w"])])
def test_an_initializer_is_overridable_only_if_it_was(ir_version, inputs):
    text = """(float[2] x, float[2] w = {1, 2}) => (float[2] y) {
        v = Add (x, w)
        y = Clip <min = 2.0> (v)
    }"""
    model = Old(8, text).model()
    model.ir_version = ir_version
    result = raised(model)
    assert [each.name for each in result.graph.input] == inputs
    assert run(result, {"x": np.zeros(2, np.float32)})[0].tolist() == [2, 2]


def test_a_node_keeps_its_name_and_notes():
    model = unary(9, "y = Softmax (x)").model()
    node = model.graph.node[0]
    node.name, node.doc_string = "head/softmax", "Class scores"
    node.metadata_props.add(key="origin", value="line 7")
    nodes = raised(model).graph.node
    (kept,) = (each for each in nodes if each.op_type == "Softmax")
    assert (kept.name, kept.doc_string) == (node.name, node.doc_string)
    assert kept.metadata_props == node.metadata_props
    assert all(each.name.startswith("head/softmax") for each in nodes)


def test_new_names_avoid_those_in_use():
    case = unary(9, "v = Softmax (x) w = Softmax (v) y = Add (v, w)")
    model = case.model()
    for node in model.graph.node[:2]:
        node.name = "same"
    model.graph.node[1].output[0] = model.graph.node[2].input[1] = "same/shape_output"
    result = raised(model)
    onnx.checker.check_model(result, full_check=True)
    result.graph.node[operators(result).index("Softmax")].name = "first"  # as ONNX Runtime needs
    assert judge(run(result, case.feed()), run(case.model(), case.feed())) == RIGHT


@pytest.mark.parametrize("name", ["Softmax-matrix", "Hardmax-last", "Resize-10-nearest-up"])
def test_no_node_is_added_without_need(name):
    model = CASES[name].model()
    assert operators(raised(model, 19, "--target=onnxruntime@1.26")) == operators(model)


def test_calls_with_equal_arguments_share_a_function():
    model = CASES["function-references"].model()
    model.graph.node[1].attribute[2].f = model.graph.node[0].attribute[2].f
    result = raised(model)
    first, same, other, _ = operators(result)
    assert first == same != other
    assert {each.opset_import[0].version for each in result.functions} == {19}


def test_a_default_of_a_function_is_bound():
    function = "F <over: ints = [1]> (v) => (w) { w = ReduceMax <axes: ints = @over> (v) }"
    case = unary(17, "y = local.F (x)", functions=(function,))
    feed = case.feed()
    assert judge(run(raised(case.model()), feed), [feed["x"].max(1, keepdims=True)]) == RIGHT


def test_a_raised_model_is_left_alone():
    data, _ = fix(CASES["subgraphs"].model(), "--opset=22")
    assert fix(data, "--opset=22")[0] == data


@pytest.mark.parametrize("opset", [19, 22])
def test_real_exports_are_still_right(opset, openvino):
    folders = [*on_disk.CASES.glob("networks/*"), *on_disk.CASES.glob("exporters/*-opset9")]
    assert len(folders) > 10
    with Runtime("onnxruntime@1.26") as runtime:
        for case in map(load_case, folders):
            data, _ = fix(case.model, "--opset", opset, *case.needs)
            assert [case.judge(each, data) for each in (runtime, openvino)] == [RIGHT] * 2, (
                case.name
            )


# ---- The onnx package's own test models


def read_input(path, declared):
    kind = declared.type.WhichOneof("value")
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[kind]
    return convert(message.FromString(path.read_bytes()))


def read_feed(path, graph):
    weights = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    data = path.parent / "test_data_set_0"
    if data.exists():
        return {
            each.name: read_input(data / f"input_{i}.pb", each) for i, each in enumerate(inputs)
        }
    sizes = {each.name: [d.dim_value for d in each.type.tensor_type.shape.dim] for each in inputs}
    return {name: np.random.default_rng(0).random(size, np.float32) for name, size in sizes.items()}


def assert_same(actual, expected):
    if isinstance(expected, list):
        for each, wanted in zip(actual, expected, strict=True):
            assert_same(each, wanted)
    elif expected is not None and expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_the_models_of_the_onnx_package_give_the_same_outputs():
    data = Path(onnx.__file__).parent / "backend" / "test" / "data"
    paths = sorted(data.glob("*/*/model.onnx"))
    compared, failures = 0, []
    for path in [*paths, *sorted(data.glob("light/*.onnx"))] if FULL else paths[::10]:
        original = onnx.load(path)
        if not any(each.domain == "" and 7 <= each.version <= 18 for each in original.opset_import):
            continue
        feed = read_feed(path, original.graph)
        onnxruntime.set_seed(0)
        try:
            expected = run(original, feed)
        except Exception:  # ONNX Runtime's errors have no common base
            continue
        compared += 1
        try:
            model = raised(original, 19, "--target=onnxruntime@1.26", expect=None)
            assert [each.version for each in model.opset_import if not each.domain] == [19]
            onnxruntime.set_seed(0)
            assert_same(run(model, feed), expected)
            assert passes_checker(model) or not passes_checker(original), "fails the checker"
        except Exception as error:
            failures.append(f"{path.relative_to(data)}: {error}")
    print(f"compared {compared} models")
    assert failures == []
    assert compared > (700 if FULL else 60)


# ---- The opset19 strategy


def old_layers(opset, count):
    rng = random.Random(opset)
    return [replace(random_layer(rng), opset=opset, ceil_mode=True) for _ in range(count)]


@pytest.mark.parametrize("release", ["1.26", "1.32"] if FULL else ["1.26"])
@pytest.mark.parametrize("opset", [10, 13, 17])
def test_random_layers_are_right_under_the_strategy(opset, release):
    layers = old_layers(opset, 500 if FULL else 30)
    assert any(layer.channels == 16 for layer in layers)
    with Runtime(f"onnxruntime@{release}") as runtime:
        for layer in layers:
            data, _ = fix(layer.model(), "--strategy=opset19")
            inputs = layer.inputs()
            results = runtime.run(data, [{"x": x} for x in inputs])
            assert judge_all(results, [layer.expected(x) for x in inputs]) == RIGHT, layer
            model = onnx.load_from_string(data)
            assert model.opset_import[0].version == 19
            assert_settled(model, "--strategy=opset19")


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_the_strategy_uses_attributes_alone_where_it_can(op, dynamic):
    model = pool_model(op, (1, 16, "H", "W") if dynamic else (1, 16, 5, 5), kernel=2)
    data, _ = fix(model, "--strategy=opset19")
    assert operators(onnx.load_from_string(data)) == [op]


def test_the_strategy_says_when_attributes_are_not_enough():
    # At 16 channels ONNX Runtime 1.26 misreads ceil_mode, and floor mode would count more padding.
    model = pool_model("AveragePool", (1, 16, 6, 8), count_include_pad=1)
    data, findings = fix(model, "--strategy=opset19")
    assert operators(onnx.load_from_string(data)) != ["AveragePool"]
    (fixed,) = (each for each in findings if each["code"] == "wrong-divisor")
    assert fixed["fixed"] and "attributes alone cannot be right" in fixed["hint"]


def test_the_strategy_names_other_runtimes_that_will_fail():
    model = pool_model("AveragePool", count_include_pad=1)
    _, findings = fix(model, "--strategy=opset19")
    assert "other-runtimes" in codes(findings, "note")
    outcomes = {
        (target.split("@")[0], deviation["outcome"])
        for finding in findings
        if finding["code"] == "other-runtimes"
        for deviation in finding["deviations"]
        for target in deviation["targets"]
    }
    assert {("onnxruntime", "refused"), ("openvino", "wrong-values")} <= outcomes
