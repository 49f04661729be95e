"""--max-opset. The oracle is the original model on ONNX Runtime, or the outputs stored with it."""

import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import on_disk
import onnx
import pytest
from conformance.cases import load_case
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT
from onnx.reference import ReferenceEvaluator
from opset_cases import Old, unary
from support import as_bytes, check, codes, pool_model, pooled
from test_opset import FULL, fix, passes_checker, read_feed, read_input, run

IR_VERSIONS = {11: 6, 12: 7, 13: 7, 15: 8, 17: 8, 18: 8, 19: 9, 20: 9, 21: 10}


def newest(case):
    model = case.model()
    model.ir_version = 11
    return model


def lowered(model, opset, *options):
    data, findings = fix(model, "--max-opset", opset, *options)
    result = onnx.load_from_string(data)
    imports = [each for part in (result, *result.functions) for each in part.opset_import]
    assert {each.version for each in imports if each.domain == ""} == {opset}
    assert result.ir_version == IR_VERSIONS[opset]
    onnx.checker.check_model(result, full_check=True)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(result, Path(folder) / "lowered.onnx")
        on_disk.run(
            "verify", "-", "lowered.onnx", *options, input=as_bytes(model), cwd=folder, expect=0
        )
    return result, findings


def signed_feed(model):
    """Small numbers of both signs, with ties among the integers."""
    rng, feed = np.random.default_rng(0), {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        data = rng.standard_normal([dim.dim_value or 3 for dim in tensor.shape.dim])
        feed[value.name] = (
            data > 0
            if dtype.kind == "b"
            else (data * (3 if dtype.kind == "i" else 1)).astype(dtype)
        )
    return feed


def assert_close(actual, expected, tolerance=1e-5):
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, list):
            assert_close(got, wanted, tolerance)
        elif wanted is not None and wanted.dtype.kind == "f":
            close = max(tolerance, 5e-3 if wanted.dtype == np.float16 else 0)
            np.testing.assert_allclose(got, wanted, rtol=close, atol=close / 10, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)


def assert_same_outputs(result, original):
    feed = signed_feed(original)
    try:
        expected = run(original, feed)
    except Exception:  # ONNX Runtime's errors have no common base
        expected = ReferenceEvaluator(original).run(None, feed)
    assert_close(run(result, feed), expected, 1e-4)


# ---- Steps

STEPS = {
    "reduce": unary(
        18, "y = ReduceMean <keepdims = 0> (x, a)", rank=2, constants="int64[2] a = {-1, 1}"
    ),
    "reduce-images": unary(18, "y = ReduceMean (x, a)", constants="int64[2] a = {-1, -2}"),
    "reduce-all": unary(18, "y = ReduceMax (x)"),
    "reduce-none": unary(18, "y = ReduceSumSquare <noop_with_empty_axes = 1> (x)"),
    "computed-axes": unary(
        13, "a = Constant <value_ints = [1]> () b = Neg (a) y = Unsqueeze (x, b)", rank=5
    ),
    "softmax-inner": unary(13, "y = Softmax <axis = 1> (x)"),
    "softmax-default": unary(13, "y = LogSoftmax (x)"),
    "split-uneven": unary(18, "a, y = Split <axis = -1, num_outputs = 2> (x)"),
    "split-listed": unary(18, "a, y = Split <axis = 2> (x, s)", constants="int64[2] s = {1, 3}"),
    "pad-axes": unary(
        18, "y = Pad (x, p, , a)", constants="int64[2] p = {1, 2}, int64[1] a = {-2}"
    ),
    "resize-sizes": unary(
        18, "y = Resize <axes = [3, 2]> (x, , , s)", constants="int64[2] s = {7, 9}"
    ),
    "resize-scales": unary(
        19,
        'y = Resize <mode = "linear", antialias = 0> (x, , s)',
        constants="float[4] s = {1, 1, 2, 3}",
    ),
    "dropout": unary(
        13,
        "d, m = Dropout <seed = 1> (x, r) n = Neg (d) y = Where (m, d, n)",
        constants="float r = {0.5}",
    ),
    "constants": unary(
        13,
        "a = Constant <value_float = 2.0> () b = Constant <value_floats = [3.0]> () "
        "y = Sum (x, a, b)",
    ),
    "cast": unary(24, "h = Cast <to = 10, saturate = 0> (x) y = Cast <to = 1> (h)"),
    "quantize": unary(
        21,
        "q = QuantizeLinear <output_dtype = 2> (x, s) y = DequantizeLinear <axis = 0> (q, s)",
        constants="float s = {0.1}",
    ),
    "subgraphs": unary(
        20,
        """sum = ReduceSum <keepdims = 0> (x) first = Cast <to = 9> (sum)
        y = If (first) <
            then_branch = yes () => (float[?,?,?,?] a) { g = Gelu (x) a = ReduceMax (g, axes) },
            else_branch = no () => (float[?,?,?,?] b) { b = HardSwish (x) }>""",
        constants="int64[1] axes = {1}",
    ),
}
CALLS = unary(
    20,
    "a = local.Outer <keep = 1> (x, one) b = local.Outer <keep = 1> (x, two) y = Add (a, b)",
    constants="int64[1] one = {1}, int64[1] two = {2}",
    functions=(
        """Outer <keep> (v, axes) => (w) {
            g, same = local.Inner (v)
            sum = Add (g, same)
            w = ReduceMean <keepdims: int = @keep> (sum, axes)
        }""",
        "Inner (v) => (w, copy) { w = Gelu (v) copy = Identity (v) }",
    ),
)


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("opset", [11, 13, 17])
def test_a_step_gives_the_same_outputs(name, opset):
    original = newest(STEPS[name])
    assert_same_outputs(lowered(original, min(opset, STEPS[name].opset))[0], original)


@pytest.mark.parametrize(("opset", "kept"), [(11, False), (17, False), (18, True)])
def test_functions_are_inlined_only_where_they_cannot_stay(opset, kept):
    """Opset 11's IR version has none, and at 17 each call needs its own constant axes."""
    result, _ = lowered(newest(CALLS), opset)
    assert bool(result.functions) == kept
    assert_same_outputs(result, newest(CALLS))


def test_a_function_that_calls_itself_is_an_error():
    case = unary(13, "y = local.F (x)", functions=("F (v) => (w) { w = local.F (v) }",))
    done = on_disk.run("check", "-", "--max-opset=11", input=as_bytes(case.model()), expect=2)
    assert b"nest more than" in done.stdout + done.stderr


# ---- The IR version


def test_the_ir_version_alone_comes_down_and_takes_only_annotations_with_it():
    model = newest(unary(17, "y = Relu (x)"))
    model.metadata_props.add(key="classes", value="cat")
    for part in (model.graph, model.graph.node[0], model.graph.input[0]):
        part.metadata_props.add(key="origin", value="line 7")
        part.doc_string = "stays"
    assert fix(model, "--max-opset=23") == (as_bytes(model), [])
    assert onnx.load_from_string(fix(model, "--max-opset=21")[0]).graph == model.graph

    result, (finding,) = lowered(model, 17)
    assert finding["code"] == "opset-lowered"
    for part in (model.graph, model.graph.node[0], model.graph.input[0]):
        del part.metadata_props[:]
    model.graph.node[0].ClearField("overload")
    assert (result.graph, result.metadata_props) == (model.graph, model.metadata_props)


def test_a_type_that_the_ir_version_lacks_is_refused():
    model = newest(unary(17, "y = Relu (x)"))
    model.graph.initializer.add(name="packed", data_type=onnx.TensorProto.INT4, raw_data=b"\0")
    data, (finding,) = fix(model, "--max-opset=17", expect=1)
    assert data == b"" and "'packed' needs IR version 10" in finding["message"]


@pytest.mark.parametrize(("opset", "ir_version"), [(99, 10), (17, 99)])
def test_what_is_newer_than_the_schemas_gets_a_warning_and_is_not_lowered(opset, ir_version):
    model = unary(opset, "y = Relu (x)").model()
    model.ir_version = ir_version
    assert "newer-opset" in codes(check(model), "warning")
    assert "opset-refused" in codes(check(model, "--max-opset=13", expect=1), "error")


# ---- Refusals


def test_all_refusals_are_in_one_report_and_nothing_is_written(tmp_path):
    text = """(float[2,3,4,5] x, int64[1] axes, uint32[2] n, float[3] s, bfloat16[2] h,
        float[4] scales) => (float[?,?,?,?] fine) {
        mean = ReduceMean (x, axes)
        bits = BitwiseNot (n)
        smooth = Resize <antialias = 1, mode = "linear"> (x, , scales)
        codes = QuantizeLinear (x, s)
        narrow = Sigmoid (h)
        fine = Gelu (x)
    }"""
    onnx.save(newest(Old(20, text)), tmp_path / "new.onnx")
    options = ["-o", "old.onnx", "--max-opset=11", "--format=json"]
    done = on_disk.run("fix", "new.onnx", *options, cwd=tmp_path, expect=1)
    (report,) = json.loads(done.stdout)["files"]
    reasons = {each["node"]: each["message"] for each in report["findings"]}
    words = {
        "mean": "'axes' must be a constant",
        "bits": "no such operator",
        "smooth": "'antialias'",
        "codes": "one scale",
        "narrow": "bfloat16",
    }
    assert reasons.keys() == words.keys()
    assert all(word in reasons[node] for node, word in words.items()), reasons
    assert report["refused"] and os.listdir(tmp_path) == ["new.onnx"]


@pytest.mark.parametrize("floor", ["--opset=19", "--strategy=opset19"])
def test_a_floor_above_the_ceiling_is_a_usage_error(floor):
    model = as_bytes(unary(13, "y = Relu (x)").model())
    done = on_disk.run("check", "-", floor, "--max-opset=17", input=model, expect=2)
    assert b"at least 19 and at most 17" in done.stdout + done.stderr


# ---- Pools


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("fixed_first", [False, True])
def test_a_window_that_opset_22_drops_stays_dropped(op, fixed_first):
    model = pool_model(op, (1, 2, 5, 5), opset=22, kernel=2)
    if fixed_first:
        model = onnx.load_from_string(fix(model, "--strategy=pad")[0])
    result, _ = lowered(model, 11)
    x = signed_feed(model)["x"]
    assert_close(run(result, {"x": x}), [pooled(op, x, kernel=2)])
    assert any("poolfix/1" in node.doc_string for node in result.graph.node)
    assert fix(result, "--max-opset=11")[0] == as_bytes(result)


def test_real_exports_are_right_at_opset_11():
    cases = [
        load_case(folder) for folder in sorted(on_disk.CASES.glob("exporters/dynamo*-dynamic"))
    ]
    assert cases
    with Runtime("onnxruntime@1.26") as runtime:
        for case in cases:
            data, _ = fix(case.model, "--max-opset=11", *case.needs)
            assert case.judge(runtime, data) == RIGHT, case.name


# ---- What the targets are known to run


@pytest.mark.parametrize(
    ("node", "target", "code"),
    [
        ("y = Gelu (x)", "openvino@2023.1", "refused"),
        ("y = Identity (x)", "onnxruntime@1.15", "refused"),
        ("y = Det (x)", "opencv@4.13", "refused"),
        ("y = Bernoulli (x)", "onnxruntime@1.26", "unknown-support"),
    ],
)
def test_a_target_foresees_an_operator_that_it_was_not_seen_to_run(node, target, code):
    model = unary(20, node, "float[3,3]", 0 if "Det" in node else 2).model()
    assert code in codes(check(model, "--target", target))
    assert check(unary(17, "y = Relu (x)").model(), "--target", target) == []


# ---- The onnx package's own test models


def gives_stored_outputs(model, path, graph):
    stored = path.parent / "test_data_set_0"
    try:
        expected = [read_input(stored / f"output_{i}.pb", y) for i, y in enumerate(graph.output)]
        assert_close(run(model, read_feed(path, graph)), expected, 1e-3)
    except Exception as error:  # ONNX Runtime's errors have no common base
        return str(error).strip()[:300] or "differs"
    return True


def by_version_converter(path, opset):
    model = onnx.load(path)
    try:
        result = onnx.version_converter.convert_version(model, opset)
    except Exception:  # it has no common base for its errors either
        return "refused"
    right = passes_checker(result) and gives_stored_outputs(result, path, model.graph) is True
    return "right" if right else "wrong"


@pytest.mark.many_starts
def test_the_models_of_the_onnx_package_are_right_or_refused():
    paths = sorted((Path(onnx.__file__).parent / "backend/test/data").glob("*/*/model.onnx"))
    counts, failures = {opset: Counter() for opset in (17, 13, 11)}, []
    for path in paths if FULL else paths[::7]:
        original = onnx.load(path)
        own = max((each.version for each in original.opset_import if not each.domain), default=0)
        if own <= 11 or gives_stored_outputs(original, path, original.graph) is not True:
            continue
        for opset in (each for each in counts if each < own):
            data, findings = fix(original, "--max-opset", opset, expect=None)
            counts[opset]["all"] += 1
            if FULL:
                counts[opset]["version_converter " + by_version_converter(path, opset)] += 1
            if not data:
                assert "opset-refused" in codes(findings, "error"), path
                continue
            model = onnx.load_from_string(data)
            verdict = gives_stored_outputs(model, path, original.graph)
            if verdict is True and passes_checker(model):
                counts[opset]["right"] += 1
            else:
                failures.append(f"{path.parent.name} at {opset}: {verdict}")
    print(counts, *failures, sep="\n")
    assert failures == []
    for opset, share in {17: 0.75, 13: 0.7, 11: 0.6}.items():
        assert counts[opset]["right"] >= share * counts[opset]["all"] > 50
