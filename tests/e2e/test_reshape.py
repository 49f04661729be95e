"""`poolfix reshape` gives what an export at the new size would, or writes nothing."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import traced
from conformance.cases import Case
from conformance.program import Program, Reply
from conformance.verdicts import RIGHT, judge_all
from on_disk import CASES, PROGRAM, refusal, run
from onnx import helper
from support import as_bytes, check, codes, fix, make_model, noise, pool_model, pooled, tensor

NOTES = json.loads((CASES / "cases.json").read_text())
TRACED, OTHERS = (1, 4, 16, 18), [(1, 4, 23, 12), (3, 4, 10, 31)]


@pytest.fixture(scope="module")
def current(runtimes):
    """The newest ONNX Runtime and OpenVINO."""
    newest = {runtime.release.family: runtime for runtime in runtimes}
    return [newest[family] for family in ("onnxruntime", "openvino") if family in newest]


def reshape(model, shapes, *options):
    shapes = [shapes] if isinstance(shapes, str) else shapes
    return Program(PROGRAM).reshape(as_bytes(model), shapes, *options)


def written(shape):
    return ",".join(map(str, shape))


def assert_gives(runtimes, done, feeds, expected):
    assert done.status == 0, done.findings
    onnx.checker.check_model(done.model, full_check=True)
    for runtime in runtimes:
        assert judge_all(runtime.run(done.model, feeds), expected) == RIGHT, runtime.name


def assert_at_every_size(runtimes, case, *options):
    for index, feed in enumerate(case.feeds):
        done = reshape(case.model, case.pinned(index), *options)
        assert_gives(runtimes, done, [feed], [case.expected[index]])
    assert_gives(runtimes, reshape(case.model, case.dynamic(), *options), case.feeds, case.expected)


def assert_needs_a_guess(done):
    assert (done.status, done.model) == (1, b"")
    assert any(f["level"] == "warning" and "--guess" in f["hint"] for f in done.findings)


@pytest.mark.parametrize("name", sorted(path.name for path in (CASES / "baked").iterdir()))
def test_baked_export(current, name):
    case, needs = Case.load(CASES / "baked" / name), NOTES[f"baked/{name}"].get("needs")
    assert_at_every_size(current, case, *[needs] * bool(needs))
    if needs:
        assert_needs_a_guess(reshape(case.model, case.dynamic()))


@pytest.mark.parametrize("name", sorted(path.name for path in (CASES / "leaked").iterdir()))
def test_leaked_window(six, current, name):
    case, needs = Case.load(CASES / "leaked" / name), NOTES[f"leaked/{name}"].get("needs")
    options = [needs] * bool(needs)
    assert "leaked-size" in codes(check(case.model), "error")
    fixed = fix(case.model, *options)
    assert_gives(six, Reply(0, [], as_bytes(fixed)), case.feeds, case.expected)
    assert as_bytes(fix(fixed, *options)) == as_bytes(fixed)
    if needs:
        assert_needs_a_guess(reshape(case.model, "N,2,H,W"))
        assert "leaked-size" in codes(check(fix(case.model, expect=None)), "error")

    x = noise(2, 2, 9, 10)
    windows = pooled("MaxPool", x, kernel=2)
    meant = {
        "reshape": windows.reshape(2, 2, -1),
        "divide-by-area": windows.mean((2, 3)),
        "adaptive-kernel": windows.reshape(2, 2, 1, 5, 2, 3).mean((3, 5)),
    }
    feeds, expected = [*case.feeds, {"x": x}], [*case.expected, [meant[name]]]
    assert_gives(current, reshape(case.model, "N,2,H,W", *options), feeds, expected)


def retraced(forward, shapes=(TRACED, *OTHERS)):
    """The expected outputs come from tracing at each size."""
    feeds = [{"x": noise(*shape)} for shape in shapes]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    models = [as_bytes(traced.trace(forward, shape)) for shape in shapes]
    expected = [
        onnxruntime.InferenceSession(model, options).run(None, feed)
        for model, feed in zip(models, feeds, strict=True)
    ]
    return Case(forward.__name__, models[0], feeds, expected)


@pytest.mark.parametrize("forward", traced.FORCED)
def test_forced_repair(current, forward):
    assert_at_every_size(current, retraced(forward))


@pytest.mark.parametrize("forward", [*traced.GUESSED, traced.centre_crop])
def test_guessed_repair(current, forward):
    targets = "--target=onnxruntime,openvino@2024.3+"  # OpenCV 5.0 misreads SAME pads in a pool
    named = [targets] * (forward is traced.same_pads_in_pool)
    assert_at_every_size(current, retraced(forward), "--guess", *named)


@pytest.mark.parametrize("forward", traced.GUESSED)
def test_no_guess_is_made_unasked(forward):
    assert_needs_a_guess(reshape(traced.trace(forward, TRACED), "N,4,H,W"))


def test_literals_raise_no_finding(current):
    case = retraced(traced.literals_stay)
    assert_at_every_size(current, case)
    assert "baked-size" not in codes(reshape(case.model, case.dynamic()).findings)


def test_a_square_trace_tells_height_from_width(current):
    shapes = [(2, 4, 12, 12), (2, 4, 12, 20), (1, 4, 7, 12)]
    for forward in (traced.residual_tokens, traced.strips_split_again, traced.class_token):
        assert_at_every_size(current[:1], retraced(forward, shapes), "--guess")


@pytest.mark.parametrize("shape", ["1,4,20,24", "1,4,H,W"])
@pytest.mark.parametrize(("forward", "node", "constant"), traced.REFUSED)
def test_refusal_names_node_constant_and_size(forward, node, constant, shape):
    done = reshape(traced.trace(forward, TRACED), shape, "--guess")
    assert (done.status, done.model) == (1, b"")
    (message,) = [f["message"] for f in done.findings if f["node"] == node]
    assert constant in message and "'x' at 1x4x16x18" in message


def test_limits_around_non_max_suppression_are_guesses():
    def forward(g, n, h, w):
        return g.Slice(traced.suppressed(g, n, h, w, h * w), [0], [17], [0])

    done = reshape(traced.trace(forward, TRACED), "1,4,20,24")
    assert_needs_a_guess(done)
    guesses = {f["node"]: f["fix"] for f in done.findings if f["level"] == "warning"}
    assert guesses == {
        "NonMaxSuppression0": "max_output_boxes_per_class=480",
        "Slice0": "leave it as it is",
    }


def test_a_table_does_not_stop_a_change_of_batch(current):
    case = retraced(traced.learned_gate, [TRACED, (5, 4, 16, 18)])
    assert_at_every_size(current, case)


def test_keep_takes_a_constant_literally(current):
    case = retraced(lambda g, n, h, w: g.resize("x", n, 4, 16, 18), [TRACED, OTHERS[0]])
    assert_needs_a_guess(reshape(case.model, case.dynamic()))
    assert_at_every_size(current, case, "--keep=Resize0")
    assert reshape(
        traced.trace(traced.unknown_operator, TRACED), "1,4,H,W", "--keep=Mystery0"
    ).model
    with pytest.raises(RuntimeError, match="no node 'Resize9' to keep"):
        reshape(case.model, "1,4,H,W", "--keep=Resize9")


def test_a_size_that_the_network_cannot_take():
    def doubled(g, n, h, w):
        return g.Add("x", g.Resize(g.conv("x", stride=2), "", [1.0, 1.0, 2.0, 2.0]))

    model = traced.trace(doubled, TRACED)
    done = reshape(model, "1,4,15,18")
    assert not done.model and codes(done.findings, "error") == {"unfit-size"}
    done = reshape(model, "1,4,H,18")
    assert done.model and any("H equals 2*((H+1)/2)" in f["message"] for f in done.findings)


def test_scales_that_stand_for_sizes(onnxruntimes):
    def merge(g, n, h, w):
        scales = [1, 1, h / traced.half(h), w / traced.half(w)]
        return g.Add("x", g.Resize(g.conv("x", stride=2), np.array(scales), mode="nearest"))

    model, x = traced.trace(merge, (1, 4, 15, 7), opset=10), noise(1, 4, 12, 16)
    expected = onnxruntimes[-1].run(as_bytes(traced.trace(merge, x.shape, opset=10)), [{"x": x}])
    assert_gives(onnxruntimes[-1:], reshape(model, written(x.shape)), [{"x": x}], expected)
    assert "--opset" in reshape(model, "1,4,H,W").findings[0]["hint"]
    assert_gives(onnxruntimes[-1:], reshape(model, "1,4,H,W", "--opset=19"), [{"x": x}], expected)


@pytest.mark.parametrize("strategy", ["auto", "pad"])
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_fixed_model_reshapes_like_its_original(current, op, strategy):
    counts = {"count_include_pad": 1} if op == "AveragePool" else {}
    fixed = fix(pool_model(op, **counts), "--strategy", strategy)
    inputs = [noise(1, 2, 6, 8), noise(1, 2, 7, 10), noise(2, 2, 12, 5)]
    expected = [[pooled(op, x, **counts)] for x in inputs]
    case = Case(op, as_bytes(fixed), [{"x": x} for x in inputs], expected)
    assert_at_every_size(current, case, "--strategy", strategy)


def test_check_sees_that_another_tool_changed_the_size():
    fixed = fix(pool_model("AveragePool", count_include_pad=1), "--target=openvino,tract")
    fixed.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 7
    assert "stale-size" in codes(check(fixed))


@pytest.mark.parametrize("name", ["torch1.13-max-opset9", "torch1.13-avg-cip0-opset9"])
def test_pads_baked_from_ceil_mode(current, name):
    dynamic = Case.load(CASES / "exporters" / name.replace("opset9", "opset13-dynamic"))
    model = (CASES / "exporters" / name / "model.onnx").read_bytes()
    case = Case(name, model, dynamic.feeds, dynamic.expected)
    assert_at_every_size(current, case, "--guess")


@pytest.mark.parametrize("fused", [False, True])
def test_a_quantized_kernel_that_spans_its_input(onnxruntimes, fused):
    def forward(g, n, h, w):
        quantization = g.constant(0.05), g.constant(np.uint8(128))
        x = g.QuantizeLinear("x", *quantization)
        if fused:
            y = g.QLinearAveragePool(
                x, *quantization * 2, kernel_shape=[h, w], domain="com.microsoft"
            )
        else:
            kernel = [h // 2, w // 2]
            y = g.AveragePool(
                g.DequantizeLinear(x, *quantization), kernel_shape=kernel, strides=kernel
            )
            y = g.QuantizeLinear(y, *quantization)
        return g.DequantizeLinear(y, *quantization)

    case = retraced(forward, [TRACED, (2, 4, 6, 10)])
    for shapes in (case.pinned(1), case.dynamic()):
        results = onnxruntimes[-1].run(reshape(case.model, shapes, "--guess").model, case.feeds[1:])
        np.testing.assert_allclose(results[0][0], case.expected[1][0], atol=0.051)


def two_inputs():
    nodes = [helper.make_node("Concat", ["left:0", "right"], ["y"], axis=1)]
    inputs = [tensor("left:0", [1, 2, 8]), tensor("right", [1, 3, 8])]
    return make_model(nodes, inputs, [tensor("y", [1, 5, 8])])


def test_several_inputs_and_their_declared_shapes():
    done = reshape(two_inputs(), ["left:0:[4,2,T]", "right:4x3xT"])
    graph = onnx.load_from_string(done.model).graph
    values = [*graph.input, *graph.output]
    dims = [[d.dim_value or d.dim_param for d in v.type.tensor_type.shape.dim] for v in values]
    assert dims == [[4, 2, "T"], [4, 3, "T"], [4, 5, "T"]]
    assert not reshape(two_inputs(), "right:1,3,9").model


def test_the_present_shape_changes_nothing():
    assert reshape(two_inputs(), "right:1,3,8").model == as_bytes(two_inputs())


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        (["1,2,8"], "name the input that the shape is for: 'left:0', 'right'"),
        (["left:1,2,8"], "no input 'left'; its inputs are 'left:0', 'right'"),
        (["right:1,3"], "is 1x3x8, with 3 axes and not 2"),
        (["right:1,3,8", "right:1,3,9"], "is given two shapes"),
        (["right:1,3,0"], "the size 0 is not"),
    ],
)
def test_bad_shape(tmp_path, shapes, cause):
    options = [f"--input-shape={shape}" for shape in shapes]
    output = tmp_path / "out.onnx"
    assert cause in refusal("reshape", "-", "-o", output, *options, input=as_bytes(two_inputs()))
    assert not output.exists()


def test_check_gives_the_same_report_and_writes_nothing(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(model := (CASES / "baked" / "fpn" / "model.onnx").read_bytes())
    done = run("check", path, "--input-shape=1,3,40,56", "--format=json", expect=1)
    found = json.loads(done.stdout)["files"][0]["findings"]
    made = reshape(model, "1,3,40,56").findings
    assert [f["fix"] for f in found] == [f["fix"] for f in made]
    assert [f["fix"] for f in found] == ["sizes=[1,4,20,28]", "sizes=[1,4,40,56]"]
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == model


def test_a_constant_in_a_branch_is_repaired(current):
    def forward(g, n, h, w):
        inner = traced.Tracer()
        inner.nodes.append(helper.make_node("Identity", ["x"], ["copy"]))
        result = inner.Add(inner.resize(inner.GlobalMaxPool("copy"), n, 4, h, w), "x")
        branches = {
            "then_branch": helper.make_graph(inner.nodes, "yes", [], [tensor(result, None)]),
            "else_branch": helper.make_graph(
                [helper.make_node("Neg", ["x"], ["no"])], "no", [], [tensor("no", None)]
            ),
        }
        g.constants += inner.constants
        return g.If(g.Less(g.ReduceMean("x", keepdims=0), 0.0), **branches)

    assert_at_every_size(current[:1], retraced(forward))
