"""No traced size stays baked in without a word, and its repairs land together or not at all."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import traced
from conformance.cases import Case
from conformance.program import Program
from conformance.verdicts import RIGHT, judge_all
from on_disk import PROGRAM, refusal, run
from support import (
    as_bytes,
    assert_right,
    check,
    codes,
    fix,
    make_model,
    noise,
    pool_model,
    pool_node,
    pooled,
    tensor,
)

SIZES = Path(__file__).parents[1] / "sizes"
FAULTS = Path(__file__).parents[1] / "faults"
SIZE_CODES = {"baked-pool", "baked-size", "leaked-size", "unfit-size"}
TRACED = (1, 4, 18, 22)
COMPUTED = sorted(path.name for kind in ("stale", "negative") for path in SIZES.glob(f"{kind}-*"))


@pytest.fixture(scope="module")
def current(runtimes):
    """The newest ONNX Runtime and OpenVINO."""
    newest = {runtime.release.family: runtime for runtime in runtimes}
    return [newest[family] for family in ("onnxruntime", "openvino") if family in newest]


def load(name):
    return Case.load(SIZES / name)


def reshape(model, shape, *options):
    return Program(PROGRAM).reshape(as_bytes(model), [shape], *options)


def remaining(findings, level):
    return [f for f in findings if f["level"] == level and not f["fixed"]]


def about_sizes(findings):
    return [finding for finding in findings if finding["code"] in SIZE_CODES]


def assert_settled_by(tmp_path, original, *options):
    """Returns the fixed model, with which check, verify and a second fix all agree."""
    fixed = fix(original, *options)
    onnx.checker.check_model(fixed, full_check=True)
    assert as_bytes(fix(fixed, *options)) == as_bytes(fixed)
    assert not about_sizes(remaining(check(fixed, *options, expect=0), "warning"))
    paths = [tmp_path / "original.onnx", tmp_path / "fixed.onnx"]
    for path, model in zip(paths, (original, fixed), strict=True):
        path.write_bytes(as_bytes(model))
    run("verify", *paths, *options)
    return fixed


def overwritten(model, *sizes):
    """As a tool leaves it that changes only the input."""
    copy = onnx.load_from_string(as_bytes(model))
    copy.graph.input[0].CopyFrom(tensor("x", sizes))
    return copy


# A finding's code, and the shape at the export.
BAKED = {
    "global-pool-int-kernel": ("baked-pool", "1,3,32,32"),
    "onnx-3483-edited": ("unfit-size", "1,3,8,8"),
    "onnxruntime-10463": ("baked-size", "1,3,16,16"),
    "ppm-after-onnxslim": ("baked-pool", "1,3,24,24"),
    "ppm-dynamo-exit0": ("baked-pool", "1,3,24,24"),
    "ppm-guess-still-wrong": ("baked-pool", "1,3,12,12"),
}


@pytest.mark.parametrize("name", BAKED)
def test_a_baked_size_is_reported_with_the_option_that_settles_it(name):
    code, _ = BAKED[name]
    model = load(name).model
    found = about_sizes(remaining(check(model, expect=1), "error"))
    assert code in codes(found)
    assert all("--traced-shape" in finding["hint"] for finding in found)
    assert as_bytes(fix(model, expect=1)) == model


@pytest.mark.parametrize("name", BAKED)
def test_one_fix_with_the_traced_shape_repairs_it(current, tmp_path, name):
    case = load(name)
    fixed = assert_settled_by(tmp_path, case.model, f"--traced-shape=x:{BAKED[name][1]}", "--guess")
    assert fixed.graph.input[0].type == onnx.load_from_string(case.model).graph.input[0].type
    first = int(name == "onnx-3483-edited")  # it declares only the batch of the second feed
    assert_right(current, fixed, case.feeds[first:], case.expected[first:])


@pytest.mark.parametrize("name", ["ppm-dynamo-exit0", "ppm-guess-still-wrong"])
def test_siblings_settle_each_others_guesses(current, tmp_path, name):
    case = load(name)
    fixed = assert_settled_by(
        tmp_path, case.model, "--guess", "--target=onnxruntime,openvino@2024.3+"
    )
    assert_right(current, fixed, case.feeds, case.expected)
    names = [node.name for node in fix(case.model, "--guess", expect=None).graph.node]
    assert sum("safeguard" in name for name in names) <= 1


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("onnx-3483", "32,3,8,8", []),
        ("onnx-3483", "N,3,8,8", []),
        ("onnx-3483-edited", "32,3,8,8", ["--traced-shape=1,3,8,8"]),
        ("onnxruntime-10463", "N,3,16,16", ["--traced-shape=1,3,16,16"]),
        ("adaptive-in-helper", "1,3,48,48", []),
    ],
)
def test_reshape_needs_a_guess_and_is_then_right(current, name, shape, options):
    case = load(name)
    refused = reshape(case.model, shape, *options)
    assert not refused.model and remaining(refused.findings, "error")
    assert all(finding["guess"] for finding in remaining(refused.findings, "warning"))
    done = reshape(case.model, shape, "--guess", *options)
    assert_right(current, onnx.load_from_string(done.model), case.feeds[-1:], case.expected[-1:])


@pytest.mark.parametrize(
    ("name", "shape"), [("onnx-3483-edited", "32,3,8,8"), ("onnxruntime-10463", "8,3,16,16")]
)
def test_reshape_asks_for_the_traced_shape(name, shape):
    done = reshape(load(name).model, shape, "--guess")
    assert not done.model
    assert "--traced-shape" in remaining(done.findings, "error")[0]["hint"]


def test_reshape_stops_at_a_kernel_that_may_be_baked():
    model = load("global-pool-int-kernel").model
    assert not reshape(model, "1,3,48,48", "--guess").model
    assert reshape(model, "1,3,48,48", "--keep=/AveragePool").model


def test_a_wrong_traced_shape_changes_nothing():
    model = load("onnxruntime-10463").model
    options = ("--traced-shape=1,3,20,20", "--guess")
    assert "at the traced size" in remaining(check(model, *options), "error")[0]["message"]
    assert as_bytes(fix(model, *options, expect=1)) == model
    assert "with 4 axes and not 2" in refusal("check", "-", "--traced-shape=1,3", input=model)


def test_a_traced_shape_leaves_a_sound_model_as_it_is():
    model = overwritten(traced.trace(traced.literals_stay, TRACED), "N", 4, "H", "W")
    assert as_bytes(fix(model, "--traced-shape=1,4,18,22", "--guess")) == as_bytes(model)


def test_repairs_of_a_traced_shape_wait_for_their_guesses():
    model = load("onnx-3483-edited").model
    assert as_bytes(fix(model, "--traced-shape=1,3,8,8", expect=1)) == model


def extra_window(x):
    return pooled("MaxPool", x, kernel=2)


SILENT = {
    "model": lambda y: y[:, :, :-1],
    "mid": lambda y: y[:, :, y.shape[2] // 2],
    "div": lambda y: y / y.shape[2],
}


@pytest.mark.parametrize("name", SILENT)
def test_a_leak_that_nothing_forces_is_a_guess(current, tmp_path, name):
    model = (SIZES / "silent-baked-sizes" / f"{name}.onnx").read_bytes()
    assert "leaked-size" in codes(remaining(check(model), "error"))
    assert as_bytes(fix(model, expect=1)) == model
    x = noise(1, 4, 13, 13)
    expected = [[SILENT[name](extra_window(x))]]
    assert_right(current, assert_settled_by(tmp_path, model, "--guess"), [{"x": x}], expected)


@pytest.mark.parametrize(
    ("path", "forward"),
    [
        ("silent-baked-sizes/reshape-div.onnx", SILENT["div"]),
        ("zeros-concat-half-repaired/reshape.onnx", lambda y: np.concatenate([y, 0 * y], 2)),
    ],
)
def test_reshape_finds_a_side_in_a_constant(current, path, forward):
    model, x = (SIZES / path).read_bytes(), noise(1, 4, 30, 34)
    assert not reshape(model, "1,4,30,34").model
    done = onnx.load_from_string(reshape(model, "1,4,30,34", "--guess").model)
    expected = forward(pooled("MaxPool", x, kernel=2, pad=0))
    assert_right(current, done, [{"x": x}], [[expected]])


def test_a_divisor_that_is_both_sides_is_refused_where_they_part():
    model = traced.trace(lambda g, n, h, w: g.Div(g.conv("x"), float(h)), (1, 4, 11, 11))
    assert not reshape(model, "1,4,12,14", "--guess").model
    assert reshape(model, "1,4,14,14", "--guess").model


@pytest.mark.parametrize("name", ["unet-pad-broken-by-fix", "zeros-concat-half-repaired"])
def test_a_pool_is_fixed_with_its_repairs_or_not_at_all(six, runtimes, tmp_path, name):
    case = load(name)
    left = fix(case.model, expect=1)
    assert left.graph.node == onnx.load_from_string(case.model).graph.node
    check(left, expect=1)
    for runtime in runtimes:
        if judge_all(runtime.run(case.model, case.feeds), case.expected) == RIGHT:
            assert_right([runtime], left, case.feeds, case.expected)
    assert_right(six, assert_settled_by(tmp_path, case.model, "--guess"), case.feeds, case.expected)


def test_a_forced_repair_waits_for_the_guess_beside_it():
    def forward(g, n, h, w):
        y = g.MaxPool("x", kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
        return g.Div(g.Reshape(y, [1, 4, 64]), 64.0)

    model = traced.trace(forward, (1, 4, 13, 13))
    assert fix(model, expect=1).graph == model.graph


@pytest.mark.parametrize("name", COMPUTED)
def test_sizes_that_a_dynamic_export_computes_wrongly(current, tmp_path, name):
    case = load(name)
    assert judge_all(current[0].run(case.model, case.feeds), case.expected) != RIGHT
    assert "baked-size" in codes(check(case.model, "--guess"))
    fix(case.model, "--guess")
    fixed = assert_settled_by(tmp_path, case.model, "--guess", "--target=onnxruntime")
    assert_right(current, fixed, case.feeds, case.expected)


@pytest.mark.parametrize(
    ("forward", "sizes", "cause"),
    [
        (traced.channel_shuffle, ("N", 4, 18, 22), "axis 0 of 'x' is declared dynamic"),
        (traced.channel_shuffle, (1, 4, 18, "W"), "only at a size of 22"),
        (traced.learned_gate, (1, 4, "H", 22), "only at a size of 18"),
        (traced.linear_after_flatten, (1, 4, "H", "W"), "axis 2 of 'x' and axis 3 of 'x'"),
        (traced.two_resizes_meet, (1, 4, None, 22), "at sizes up to 18"),
        (traced.folded_zeros, ("N", 4, 18, 22), "only at a size of 1"),
    ],
)
def test_an_axis_that_works_at_one_size_is_an_error(forward, sizes, cause):
    model = overwritten(traced.trace(forward, TRACED), *sizes)
    (error,) = about_sizes(remaining(check(model, expect=1), "error"))
    assert error["code"] == "baked-size" and cause in error["message"]


def doubled(g, n, h, w):
    return g.Add("x", g.Resize(g.conv("x", stride=2), "", [1.0, 1.0, 2.0, 2.0]))


def table_of_positions(g, n, h, w):
    width = g.Slice(g.Shape("x"), [3], [4])
    return g.Add("x", g.Slice(traced.weights(1, 1, 1, 40), [0], width, [3]))


def hard_swish(g, n, h, w):
    y = g.conv("x")
    return g.Div(g.Mul(y, g.Clip(g.Add(y, 3.0), 0.0, 6.0)), 6.0)


@pytest.mark.parametrize("forward", [doubled, table_of_positions, hard_swish, traced.literals_stay])
def test_a_dynamic_model_that_is_right_gets_no_finding_about_a_size(forward):
    model = overwritten(traced.trace(forward, TRACED), "N", 4, "H", "W")
    assert not about_sizes(check(model))


def test_two_inputs_may_depend_on_each_other():
    g = traced.Tracer()
    y = g.Add(g.conv("x", stride=2), "half")
    inputs = [tensor("x", ["N", 4, "H", "W"]), tensor("half", ["M", 4, "h", "w"])]
    check(
        make_model(g.nodes, inputs, [tensor(y, [None] * 4)], g.constants),
        "--fail-on=warning",
        expect=0,
    )


@pytest.mark.parametrize(
    ("forward", "node"),
    [
        (traced.lower_half, "Slice0"),
        (traced.last_column, "Gather0"),
        (traced.unbiased_mean_square, "Div0"),
        (traced.same_pad_node, "Pad0"),
        (lambda g, n, h, w: g.resize(g.conv("x"), n, 4, h, w), "Resize0"),
        (lambda g, n, h, w: g.Reshape("x", [-1, 4, h, w]), "Reshape0"),
    ],
)
def test_a_number_that_passes_in_silence_is_an_error(forward, node):
    model = overwritten(traced.trace(forward, TRACED), 1, 4, "H", "W")
    (error,) = [f for f in check(model, expect=1) if f["code"] == "baked-size"]
    assert (error["level"], error["node"]) == ("error", node)
    assert f"--keep {node} " in error["hint"]
    assert as_bytes(fix(model, "--guess", expect=1)) == as_bytes(model)
    assert not reshape(model, "1,4,18,22", "--guess").model
    assert "baked-size" not in codes(check(model, f"--keep={node}", expect=0))
    assert reshape(model, "1,4,18,22", f"--keep={node}").model


@pytest.mark.parametrize(
    ("name", "shape"), [("baked-resize-exit0", "1,3,16,20"), ("pytorch-34743", "1,3,32,32")]
)
def test_the_advice_on_a_likely_baked_size_works(current, tmp_path, name, shape):
    case = Case.load(FAULTS / name)
    (error,) = remaining(check(case.model, expect=1), "error")
    assert "--guess and --traced-shape" in error["hint"]
    fix(case.model, expect=1)
    options = ("--guess", f"--traced-shape={shape}")
    check(case.model, *options, expect=1)
    fixed = assert_settled_by(tmp_path, case.model, *options)
    check(fixed, expect=0)
    assert_right(current, fixed, case.feeds, case.expected)
    (x,) = case.feeds[-1].values()
    pinned = ",".join(map(str, x.shape))
    assert not reshape(case.model, pinned, "--guess").model
    done = onnx.load_from_string(reshape(case.model, pinned, *options).model)
    assert_right(current, done, case.feeds[-1:], case.expected[-1:])


def test_a_literal_that_the_traced_shape_has_cleared_is_not_doubted_again():
    model = traced.trace(lambda g, n, h, w: g.resize(g.conv("x"), 1, 4, 7, 13), TRACED)
    model = overwritten(model, 1, 4, "H", "W")
    fix(model, "--traced-shape=1,4,18,22", expect=1)
    settled = fix(model, "--traced-shape=1,4,18,22", "--guess")
    check(settled, expect=0)
    check(reshape(settled, "1,4,30,W").model, expect=0)


def test_pools_wait_for_a_size_that_is_in_doubt():
    def forward(g, n, h, w):
        y = g.MaxPool("x", kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
        return g.AveragePool(y, kernel_shape=[h // 2 + 1, w // 2 + 1], ceil_mode=0)

    model = overwritten(traced.trace(forward, TRACED), 1, 4, "H", "W")
    assert fix(model, expect=1).graph.node == model.graph.node
    assert fix(model, "--keep=AveragePool0").graph.node != model.graph.node


def size_of(g, x, axis):
    return g.Slice(g.Shape(x), [axis], [axis + 1])


def skewed(g, n, h, w):
    """As VITS turns relative positions into absolute ones."""
    cells = g.Mul(size_of(g, "x", 2), g.Add(size_of(g, "x", 3), [1]))
    return g.Reshape(g.Pad("x", [0] * 7 + [1]), g.Concat([1, 4], cells, axis=0))


def spline_bins(g, n, h, w):
    """A -1 beside sizes that were read from a tensor which inference cannot follow."""
    twin = g.Compress("x", g.Cast(g.ReduceMax("x", axes=[0, 1, 2], keepdims=0), to=9), axis=3)
    target = g.Concat([1, -1], size_of(g, twin, 2), size_of(g, twin, 3), axis=0)
    return g.Slice(g.Reshape("x", target), [0], [2], [1])


LITERALS = {
    "skewed": skewed,
    "spline bins": spline_bins,
    "shifted": lambda g, n, h, w: g.Pad("x", [0, 0, 0, 1, 0, 0, 0, 0]),
    "shifted back": lambda g, n, h, w: g.Pad(g.Slice("x", [2], [2**62], [3]), [0] * 7 + [2]),
    "trimmed": lambda g, n, h, w: g.Slice("x", [5], [-5], [3]),
    "trimmed twice": lambda g, n, h, w: g.Slice(g.Slice("x", [5], [2**62], [3]), [0], [-5], [3]),
    "sampling rate": lambda g, n, h, w: g.Div("x", 24000.0),
}


@pytest.mark.parametrize("name", LITERALS)
def test_the_literals_of_speech_and_text_models_are_not_doubted(name):
    assert not about_sizes(check(overwritten(traced.trace(LITERALS[name], TRACED), 1, 4, "H", "W")))


def test_a_static_input_that_was_overwritten_is_seen_from_its_declarations():
    model = traced.trace(traced.lower_half, TRACED)
    model.graph.output[0].CopyFrom(tensor(model.graph.output[0].name, [1, 4 * 9 * 22]))
    assert "baked-size" not in codes(check(model))
    assert "baked-size" in codes(check(overwritten(model, 1, 4, 30, 22)), "error")


@pytest.mark.parametrize("fixed_first", [False, True])
def test_a_kernel_that_spans_one_axis_by_chance_stays(current, fixed_first):
    node = pool_node("MaxPool", kernel=3, pad=0)
    model = make_model([node], [tensor("x", [1, 2, 3, 8])], [tensor("y", [None] * 4)])
    done = reshape(fix(model, "--strategy=pad") if fixed_first else model, "1,2,9,8")
    x = noise(1, 2, 9, 8)
    expected = [[pooled("MaxPool", x, pad=0)]]
    assert_right(current, onnx.load_from_string(done.model), [{"x": x}], expected)


def test_each_none_is_an_axis_of_its_own(current):
    done = onnx.load_from_string(reshape(pool_model("MaxPool"), "None,2,None,None").model)
    assert not any(dim.dim_param for dim in done.graph.input[0].type.tensor_type.shape.dim)
    x = noise(3, 2, 7, 10)
    assert_right(current, done, [{"x": x}], [[pooled("MaxPool", x)]])


def test_a_refusal_has_one_error_for_what_blocks_it():
    def forward(g, n, h, w):
        y = g.MaxPool(traced.channel_shuffle(g, n, h, w), kernel_shape=[1, 1], ceil_mode=0)
        return g.Gemm(g.Flatten(y), traced.weights(4 * h * w, 2))

    arguments = ("reshape", "-", "-o", "-", "--input-shape=1,4,20,20", "--format=json")
    done = run(*arguments, input=as_bytes(traced.trace(forward, TRACED)), expect=1)
    (file,) = json.loads(done.stderr)["files"]
    assert [finding["node"] for finding in remaining(file["findings"], "error")] == ["Gemm0"]
    assert file["pools"] == 1


def test_empty_strides_are_the_kernel(runtimes, tmp_path):
    case = load("pytorch-32954")
    check(case.model, expect=1)
    assert_right(runtimes, assert_settled_by(tmp_path, case.model), case.feeds, case.expected)
    foreign = onnx.load_from_string(case.model)
    foreign.producer_name = "other"
    assert fix(foreign, expect=1) == foreign


def test_a_stride_of_zero_asks_for_a_new_export():
    message = refusal("check", SIZES / "mmsegmentation-1253-stride0" / "model.onnx")
    assert "adaptive pool" in message and "export the model again" in message


def test_a_crop_that_may_have_been_rounded_wrongly_is_an_error():
    def cropped(*amounts):
        return traced.trace(
            lambda g, n, h, w: g.Pad("x", [0, 0, *amounts[:2], 0, 0, *amounts[2:]]), TRACED
        )

    model = cropped(-1, 0, -2, -1)
    assert codes(about_sizes(check(model, expect=1)), "error") == {"baked-size"}
    assert not reshape(model, "2,4,18,22", "--guess").model
    assert reshape(model, "2,4,18,22", "--keep=Pad0").model
    assert not about_sizes(check(model, "--keep=Pad0"))
    assert not about_sizes(check(cropped(-2, -1, -1, 0)))


def test_formulas_that_are_right_stay_whatever_is_declared():
    model = (SIZES / "exact-formulas" / "model.onnx").read_bytes()
    assert not about_sizes(check(model))
    assert not about_sizes(check(model, "--traced-shape=1,2,13,9"))


def counted_windows(g, n, h, w):
    """Sums of every third column, each divided by a count that is computed from the width."""
    width = g.Gather(g.Shape("x"), 3)
    starts = g.Mul(g.Range(0, g.Div(g.Add(width, 2), 3), 1), 3)
    cells = g.Add(g.Unsqueeze(starts, [1]), [0, 1, 2])
    counts = g.ReduceSum(g.Cast(g.Less(cells, width), to=1), [1], keepdims=0)
    return g.Div(g.Gather("x", starts, axis=3), counts)


def computed_batch(g, n, h, w):
    return g.Reshape("x", g.Concat(g.Slice(g.Shape("x"), [0], [1]), [4, -1], axis=0))


@pytest.mark.parametrize("forward", [counted_windows, computed_batch])
def test_a_traced_shape_raises_no_alarm_over_what_is_computed(current, forward):
    model = overwritten(traced.trace(forward, (1, 4, 5, 3)), "N", 4, "H", "W")
    options = ("--traced-shape=1,4,5,3", "--guess")
    assert {finding["level"] for finding in about_sizes(check(model, *options))} <= {"note"}
    feeds = [{"x": noise(2, 4, 6, 7)}]
    assert_right(current, fix(model, *options), feeds, current[0].run(as_bytes(model), feeds))
