"""`poolfix reshape` rebuilds the tables that have an entry for each place."""

import numpy as np
import onnx
import onnxruntime
import pytest
import tables
import traced
from conformance.cases import Case
from conformance.program import Program
from on_disk import CASES, PROGRAM, run
from onnx import numpy_helper
from support import as_bytes, assert_right, noise, operators

FAULTS = CASES.parent / "faults"
TRACED = (1, 4, 16, 24)
OTHERS = [(1, 4, 32, 40), (1, 4, 8, 16), (1, 4, 24, 16), (2, 4, 16, 24)]
DYNAMIC = "N,4,H,W"


@pytest.fixture(scope="module")
def current(runtimes):
    """The newest ONNX Runtime and OpenVINO."""
    newest = {runtime.release.family: runtime for runtime in runtimes}
    return [newest[family] for family in ("onnxruntime", "openvino") if family in newest]


def reshape(model, shape, *options):
    written = shape if isinstance(shape, str) else ",".join(map(str, shape))
    return Program(PROGRAM).reshape(as_bytes(model), [written], *options)


def written(done):
    assert done.status == 0, done.findings
    onnx.checker.check_model(done.model, full_check=True)
    return onnx.load_from_string(done.model)


def outputs(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(as_bytes(model), options).run(None, feed)


def assert_as_retraced(runtimes, forward, *options, shapes=OTHERS, like=None, traced_at=TRACED):
    """Pinned on the first runtime, and dynamic on all."""
    model = traced.trace(forward, traced_at, 18)
    feeds = [{"x": noise(*shape)} for shape in shapes]
    expected = [outputs(traced.trace(like or forward, f["x"].shape, 18), f) for f in feeds]
    for shape, feed, wanted in zip(shapes, feeds, expected, strict=True):
        pinned = written(reshape(model, shape, *options))
        assert "Range" not in operators(pinned)
        assert_right(runtimes[:1], pinned, [feed], [wanted], 1e-3)
    dynamic = written(reshape(model, DYNAMIC, "--guess", *options))
    assert_right(runtimes, dynamic, feeds, expected, 1e-3)


def about_tables(done):
    return [f for f in done.findings if "the table" in f["message"]]


def blockers(done):
    assert (done.status, done.model) == (1, b"")
    return [f for f in done.findings if f["level"] == "error"]


@pytest.mark.parametrize("name", sorted(path.name for path in (CASES / "tables").iterdir()))
def test_real_export(current, name):
    case = Case.load(CASES / "tables" / name)
    for feed, expected in zip(case.feeds, case.expected, strict=True):
        pinned = written(reshape(case.model, feed["x"].shape, "--guess"))
        assert_right(current[:1], pinned, [feed], [expected], 1e-3)
    dynamic = written(reshape(case.model, "N,3,H,W", "--guess"))
    assert_right(current, dynamic, case.feeds, case.expected, 1e-3)


def mask_picked_by_sample(g, n, h, w):
    """As transformers builds an attention mask: indices for each sample into one baked list."""
    shape = g.Shape("x")
    batch, width = g.Gather(shape, 0), g.Gather(shape, 3)
    starts = g.Unsqueeze(g.Mul(g.Range(0, batch, 1), width), [1, 2, 3])
    places = g.Add(starts, g.Unsqueeze(g.Range(0, width, 1), [0, 1, 2]))
    return g.Add("x", g.Gather(np.ones(n * w, np.float32), places))


def test_a_uniform_mask_is_rebuilt_where_its_indices_would_overrun(current):
    assert_as_retraced(current, mask_picked_by_sample, "--guess")


def test_a_named_target_that_cannot_compute_the_table_gets_no_model():
    model = Case.load(CASES / "tables" / "yolo-portrait").model
    options = ["--guess", "--target=opencv@4.13"]
    assert all(
        "fixed size" in f["hint"]
        for f in blockers(reshape(model, "1,3,H,W", *options))
        if f["deviations"] and not f["fix"]
    )
    assert written(reshape(model, "1,3,64,96", *options))


@pytest.mark.parametrize("forward", tables.FORCED)
def test_a_single_rule_needs_no_guess(current, forward):
    assert_as_retraced(current, forward)


@pytest.mark.parametrize(
    "forward",
    [tables.joined_levels, tables.coordinate_channels, tables.sinusoids, tables.window_mask],
)
def test_a_square_trace_with_a_batch(current, forward):
    assert_as_retraced(current[:1], forward, "--guess", traced_at=(2, 4, 16, 16))


def test_a_level_of_one_place_follows_the_level_before(current):
    assert_as_retraced(current[:1], tables.pixel_centres, "--guess", traced_at=(1, 4, 8, 16))


@pytest.mark.parametrize("forward", tables.GUESSED)
def test_a_doubtful_rule_is_a_guess(current, forward):
    assert_as_retraced(current, forward, "--guess")
    done = reshape(traced.trace(forward, TRACED, 18), DYNAMIC)
    assert (done.status, done.model) == (1, b"")


def test_rules_that_differ_only_at_some_sizes_are_a_guess_only_there(current):
    model = traced.trace(tables.pixel_centres, TRACED)
    assert reshape(model, (1, 4, 32, 40)).status == 0
    (finding,) = about_tables(reshape(model, (1, 4, 21, 35)))
    assert finding["level"] == "warning" and "could also be counted" in finding["message"]
    assert_as_retraced(current, tables.box_anchors, "--guess", shapes=[(1, 4, 21, 35)])


def reported(name, *options):
    """The reshaping of a model in tests/faults to its stored input, and the stored data."""
    stored = np.load(FAULTS / name / "io_0.npz")
    done = reshape(onnx.load(FAULTS / name / "model.onnx"), stored["in:x"].shape, *options)
    return done, stored


@pytest.mark.parametrize(
    ("name", "options", "readings", "tolerance"),
    [
        ("ssd-anchor-sizes", [], ["fractions of the image", "fixed in pixels"], 1e-4),
        ("sincos-vit-continued", ["--resample=antialias"], ["resampled", "continued"], 1e-4),
        ("fp16-sincos-drift", [], ["continued", "interpolate"], 2e-3),
    ],
)
def test_a_reported_table_names_both_readings_and_is_guessed_right(
    name, options, readings, tolerance
):
    done, _ = reported(name)
    assert (done.status, done.model) == (1, b"")
    assert any(all(word in f["message"] for word in readings) for f in about_tables(done))
    done, stored = reported(name, "--guess", *options)
    (got,), wanted = outputs(written(done), {"x": stored["in:x"]}), stored["out:0"]
    np.testing.assert_allclose(got, wanted, atol=tolerance * abs(wanted).max())


@pytest.mark.parametrize("forward", [tables.sinusoids, tables.ssd_sizes, tables.box_anchors])
def test_another_batch_leaves_no_doubt_about_a_table(forward):
    assert reshape(traced.trace(forward, TRACED, 18), (2, *TRACED[1:])).status == 0


@pytest.mark.parametrize(
    ("reference", "options"),
    [
        (None, []),
        ((24, 16), ["--resample=bicubic"]),
        ((12, 8), []),
    ],
)
def test_a_rotary_table_is_continued_or_stretched(current, reference, options):
    assert_as_retraced(current[:1], tables.rotary(reference), "--guess", *options)


def test_sinusoids_behind_a_class_token_are_continued_on_request():
    done, _ = reported("sincos-vit-continued", "--guess", "--resample=continue")
    (table,) = [t for t in written(done).graph.initializer if t.dims == [1, 145, 32]]
    np.testing.assert_allclose(
        numpy_helper.to_array(table)[0, 1:13, 0], np.sin(range(12)), atol=1e-6
    )


def test_fractions_of_a_square_could_be_those_of_the_longer_side():
    model = traced.trace(tables.sinusoids_over_the_side, (1, 4, 16, 16))
    (finding,) = about_tables(reshape(model, (1, 4, 16, 32), "--guess"))
    assert "the longer one" in finding["guess"]


RATES = 10000 ** -(np.arange(16) / 16)
WAVES = {
    "halves": lambda at: np.concatenate([np.sin(at * RATES), np.cos(at * RATES)], 1),
    "pairs": lambda at: np.sin(at * np.repeat(RATES, 2) + np.tile([0, np.pi / 2], 16)),
    "cosines": lambda at: np.cos(at * np.tile(500000 ** -(np.arange(16) / 16), 2)),
    "repeated": lambda at: np.cos(at * np.repeat(RATES, 2)),
    "to-the-end": lambda at: np.sin(at * 10000 ** -(np.arange(16) / 15)),
}


@pytest.mark.parametrize("name", WAVES)
def test_waves_in_half_precision_do_not_drift(name):
    model, shape = traced.trace(tables.half_table(WAVES[name]), (1, 4, 2, 10)), (1, 4, 2, 2000)
    (got,) = outputs(written(reshape(model, shape, "--guess")), {"x": noise(*shape)})
    wanted = WAVES[name](np.arange(2000)[:, None])
    np.testing.assert_allclose(got.reshape(2, *wanted.shape)[1], wanted, atol=1e-3)


def test_coarse_waves_without_a_series_are_not_continued_far():
    forward = tables.half_table(lambda at: np.cos(at * [1, 0.3, 0.02, 0.001]))
    model = traced.trace(forward, (1, 4, 2, 10))
    assert reshape(model, (1, 4, 2, 20), "--guess").status == 0
    for shape in ((1, 4, 2, 2000), "1,4,2,W"):
        assert "too coarse" in blockers(reshape(model, shape, "--guess"))[0]["message"]


def test_proposals_keep_their_margin(current):
    shapes = [(1, 4, 104, 8), (1, 4, 8, 16), (2, 4, 56, 112)]
    model = traced.trace(tables.proposals, (1, 4, 64, 16))
    feeds = [{"x": noise(*shape)} for shape in shapes]
    expected = [outputs(traced.trace(tables.proposals, f["x"].shape), f) for f in feeds]
    assert_right(current, written(reshape(model, DYNAMIC, "--guess")), feeds, expected)
    unseen = reshape(traced.trace(tables.proposals, TRACED), shapes[0], "--guess")
    assert "shows none" in blockers(unseen)[0]["message"]


@pytest.mark.parametrize("method", tables.METHODS)
def test_learned_positions_are_resampled_around_their_tokens(current, method):
    assert_as_retraced(
        current,
        tables.learned(None),
        "--guess",
        f"--resample={method}",
        like=tables.learned(method),
    )


def test_learned_positions_stay_without_a_guess():
    done = reshape(traced.trace(tables.learned(None), TRACED), OTHERS[0])
    assert (done.status, done.model) == (1, b"")
    (finding,) = about_tables(done)
    assert finding["level"] == "warning" and "PyTorch's own bicubic" in finding["message"]


def test_a_table_that_the_graph_resizes_is_followed(current):
    forward = tables.learned("bicubic", source=(5, 5))
    assert_as_retraced(current, forward, "--guess")
    assert not about_tables(reshape(traced.trace(forward, TRACED, 18), OTHERS[0], "--guess"))


@pytest.mark.parametrize("shape", [(1, 4, 32, 40), (1, 4, 24, 16)])
@pytest.mark.parametrize(("forward", "node"), tables.REFUSED)
def test_what_follows_no_rule_is_refused_at_one_node(forward, node, shape):
    done = reshape(traced.trace(forward, TRACED), shape, "--guess")
    assert [finding["node"] for finding in blockers(done)] == [node]


def test_a_stage_of_one_window_is_refused():
    done = reshape(traced.trace(tables.window_mask, TRACED), (1, 4, 4, 16), "--guess")
    assert "no larger than its window" in blockers(done)[0]["message"]


def test_a_side_of_one_place_shows_no_rule():
    done = reshape(traced.trace(tables.grid_by_rows, (1, 4, 1, 24)), (1, 4, 8, 24), "--guess")
    assert "a single place" in blockers(done)[0]["message"]


def test_an_absurd_table_is_refused():
    done = reshape(traced.trace(tables.grid_by_rows, TRACED), (1, 4, 100000, 100000))
    assert "more than 33554432 cells" in blockers(done)[0]["message"]


def test_an_old_opset_takes_a_pinned_table_but_no_dynamic_one():
    model = traced.trace(tables.grid_by_rows, TRACED, 10)
    assert reshape(model, OTHERS[0]).status == 0
    assert "--opset" in blockers(reshape(model, DYNAMIC))[0]["hint"]
    assert reshape(model, DYNAMIC, "--opset=19").status == 0


@pytest.mark.parametrize(
    "forward", [tables.sinusoids, tables.pixel_centres, tables.grid_of_fractions]
)
def test_a_table_in_half_precision(forward):
    def halved(g, n, h, w):
        result = forward(g, n, h, w)
        table = max(g.constants, key=lambda constant: np.prod(constant.dims))
        name = table.name
        table.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(table).astype("f2"), "half"))
        g.nodes.insert(0, onnx.helper.make_node("Cast", ["half"], [name], to=1))
        return result

    feed = {"x": noise(*OTHERS[0])}
    (got,) = outputs(written(reshape(traced.trace(halved, TRACED), OTHERS[0], "--guess")), feed)
    (wanted,) = outputs(traced.trace(forward, OTHERS[0]), feed)
    np.testing.assert_allclose(got, wanted, atol=1e-2)


def test_a_table_in_external_data(tmp_path):
    model, result = tmp_path / "model.onnx", tmp_path / "out" / "model.onnx"
    result.parent.mkdir()
    traced_model = traced.trace(tables.joined_levels, TRACED)
    onnx.save(traced_model, model, save_as_external_data=True, size_threshold=256)
    run("reshape", model, "--input-shape=1,4,32,40", "-o", result)
    feed = {"x": noise(*OTHERS[0])}
    wanted = outputs(traced.trace(tables.joined_levels, OTHERS[0]), feed)
    np.testing.assert_allclose(outputs(onnx.load(result), feed), wanted, rtol=1e-5)


def test_a_table_that_is_an_output():
    def exported(shape):
        model = traced.trace(lambda g, n, h, w: g.Reshape("x", [n, 4, h * w]), shape)
        points = tables.cells(*shape[2:]).reshape(-1, 2).astype("f4")
        model.graph.initializer.append(numpy_helper.from_array(points, "points"))
        model.graph.output.append(onnx.helper.make_tensor_value_info("points", 1, points.shape))
        return model

    assert reshape(exported(TRACED), OTHERS[2]).status == 1
    feed = {"x": noise(*OTHERS[2])}
    for shape in (OTHERS[2], DYNAMIC):
        got = outputs(written(reshape(exported(TRACED), shape, "--guess")), feed)
        np.testing.assert_array_equal(got[1], outputs(exported(OTHERS[2]), feed)[1])


def test_a_kept_node_keeps_its_table():
    model = traced.trace(tables.joined_levels, TRACED)
    kept = reshape(model, OTHERS[2], "--keep=Add0", "--keep=Mul0")
    assert kept.status == 0 and not about_tables(kept)


def test_a_dynamic_batch_needs_no_arithmetic(runtimes):
    def forward(g, n, h, w):
        return g.Reshape(g.Reshape("x", [n, 2, 2, h * w]), [n * 2, 2 * h * w])

    model = written(reshape(traced.trace(forward, TRACED), "N,4,16,24"))
    assert operators(model) == ["Reshape", "Reshape", "Flatten"]
    x = noise(3, 4, 16, 24)
    assert_right(runtimes[:1], model, [{"x": x}], [[x.reshape(6, -1)]])
