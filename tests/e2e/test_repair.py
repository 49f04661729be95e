"""`fix --run`, on real runtimes and on ONNX Runtime behind faults. They judge what it writes."""

import gzip
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import catalogue
import numpy as np
import onnx
import pytest
from conformance.cases import load_case
from conformance.environments import interpreter, select
from conformance.invented.device import Device
from conformance.invented.sites import compute
from conformance.runtimes import Runtime
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path, refusal  # noqa: F401
from support import as_bytes, assert_right, operators
from text_models import feed_for, model_of

# ruff: noqa: F811
pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
BLOCK = """c{n} = Conv <pads = [1,1,1,1], group = 2> (r{m}, w{n}) s{n} = Tanh (c{n})
           r{n} = LeakyRelu <alpha = 0.3> (s{n})"""
ALPHA = "attribute-ignored:LeakyRelu.alpha"


def network(blocks=2, size=6, tail="y = Flatten (r{n})"):
    weights = "".join(f", float[4,2,3,3] w{n}" for n in range(1, blocks + 1))
    body = " ".join(BLOCK.format(n=n, m=n - 1) for n in range(1, blocks + 1))
    return model_of(
        f"17 (float[1,4,{size},8] r0{weights}) => (y) {{ {body} {tail.format(n=blocks)} }}"
    )


def assert_runs_right(device, fixed, original):
    """On other inputs than poolfix drew, and on a sound runtime too."""
    feed = feed_for(original)
    for each in (device, Device()):
        assert each.error(fixed, feed, compute(original, feed)) <= each.tolerance


def watched(device, seen):
    def run(path, feed):
        seen.append((Path(path).read_bytes(), feed))
        return device(path, feed)

    return run


def refusing(test):
    def run(path, feed):
        model = onnx.load(path)
        if test(model):
            raise RuntimeError("no")
        return compute(model, feed)

    return run


def changing(op_type, change):
    def run(path, feed):
        model = onnx.load(path)
        for node in model.graph.node:
            if node.op_type == op_type:
                change(node)
        return compute(model, feed)

    return run


def assert_gives(run, result, model, feed):
    Path("given.onnx").write_bytes(result.data)
    assert result
    np.testing.assert_allclose(run("given.onnx", feed)[0], compute(model, feed)[0], atol=1e-4)


@pytest.mark.parametrize(
    "faults",
    [
        [ALPHA],
        ["operator-refused:Conv", "outputs-above:1", "output-rank-above:2"],
        ["fusion-wrong:Conv.Tanh"],
        ["operator-hangs:LeakyRelu"],
        ["opset-above:12"],
        ["attribute-ignored:Conv.group", "computes-in:float16"],
        [
            ALPHA,
            "attribute-refused:Conv.pads",
            "operator-refused:Flatten",
            "operator-refused:PRelu",
        ],
    ],
    ids=" ".join,
)
def test_a_device_gets_a_model_that_it_runs_right(poolfix, faults):
    device, model, seen = Device(tuple(faults)), network(), []
    result = poolfix.fix(model, run=watched(device, seen))
    assert result and result.verdicts == {"runner": "ran right"} and "ran right" in result.text
    assert_runs_right(device, result.to_proto(), model)
    assert result.repair.runs == len(seen) <= 25 * len(faults)
    # The last run had the very bytes, and inputs that no other has had.
    assert seen[-1][0] == result.data
    last = seen[-1][1]["r0"]
    assert not any(np.array_equal(feed.get("r0"), last) for _, feed in seen[:-1])


def test_an_opset_that_is_newer_than_the_onnx_package_is_lowered(poolfix):
    model, feed = network(), feed_for(network())
    data = [each | {"y": compute(model, each)[0]} for each in (feed, {"r0": -feed["r0"]})]
    model.opset_import[0].version = 29
    device = refusing(lambda model: model.opset_import[0].version > 21)
    result = poolfix.fix(model, run=device, data=data)
    assert result and result.to_proto().opset_import[0].version == 21


def test_a_model_that_runs_right_stays_as_it_is(poolfix):
    result = poolfix.fix(network(), run=Device())
    assert result and result.data == as_bytes(network()) and result.repair.runs == 3


def test_a_fault_in_fifty_layers_costs_no_more_than_in_one(poolfix):
    device = Device(("operator-refused:LeakyRelu",))
    one, fifty = (poolfix.fix(network(blocks), run=device) for blocks in (2, 50))
    assert one and fifty and fifty.repair.runs <= one.repair.runs + 1


def test_a_learnt_file_repairs_another_model_without_the_device(poolfix):
    first, second = Device((ALPHA,)), Device((ALPHA, "operator-refused:Flatten"))
    assert poolfix.fix(network(), run=first, learn="board.json")
    stored = json.loads(Path("board.json").read_text()) | {"comment": "mine"}
    Path("board.json").write_text("\ufeff" + json.dumps(stored))
    extended = poolfix.fix(network(), run=second, learn="board.json")
    assert extended and len(extended.repair.cures) == 1
    assert json.loads(Path("board.json").read_text())["comment"] == "mine"
    other = network(3, size=9)
    result = poolfix.fix(other, targets="board.json", fail_on="warning")
    assert result and not poolfix.check(other, targets="board.json")
    assert_runs_right(second, result.to_proto(), other)
    assert poolfix.check(result.data, targets="board.json")


def test_nodes_like_those_that_ran_right_are_spared(poolfix):
    model = model_of(
        """17 (float[2,8] x) => (y) <int64[3] s = {2,2,4}> {
            a = Softsign (x) b = Tanh (a) c = Reshape (b, s) y = Softsign (c) }"""
    )
    device = Device(("rank-refused:Softsign.3",))
    fixed = poolfix.fix(model, run=device).to_proto()
    assert operators(fixed).count("Softsign") == 1
    assert_runs_right(device, fixed, model)


def test_a_fault_that_stays_is_named_with_a_small_model(poolfix):
    model = network(tail="t = Det (r{n}) y = Flatten (t)", size=8)
    device = refusing(lambda model: "Det" in operators(model))
    result = poolfix.fix(model, "out.onnx", run=device)
    (error,) = result.errors
    assert (error.code, error.op_type) == ("unrepaired", "Det") and "tried" in error.hint
    assert not result and result.verdicts == {"runner": "fails"}
    assert result.repair.saved in error.hint
    assert operators(onnx.load(result.repair.saved)) == ["Det"]
    assert poolfix.compare(result.repair.saved, "out-runner-fault.npz", runner=Device())


@pytest.mark.parametrize("limit", ["outputs-above:1", "output-rank-above:2"])
def test_a_limit_on_outputs_gets_no_innocent_node_blamed(poolfix, limit):
    model = network(tail="k = Add (r{n}, r1) h = Softsign (k) y = Flatten (h)")
    (fault,) = poolfix.compare(model, runner=Device(("operator-refused:Softsign", limit))).faults
    assert fault.op_type == "Softsign"


def test_a_fault_of_the_control_is_no_limit_on_outputs(poolfix):
    model = model_of("17 (float[1,4,8] x) => (y) { a = Add (x, x) t = Tanh (a) y = Flatten (t) }")
    (fault,) = poolfix.compare(model, runner=Device(("rank-refused:Add.3",)), save=".").faults
    assert [operators(onnx.load(path)) for path in Path().glob("*.onnx")] == [["Add"]]
    assert fault.op_type == "Add"


def test_a_device_that_cannot_give_the_outputs_blames_no_node(poolfix):
    model = model_of("17 (float[1,8] x) => (y, z) { y = Relu (x) z = Tanh (y) }")
    (error,) = poolfix.fix(model, run=Device(("outputs-above:1",))).errors
    assert error.node is None and "outputs" in error.hint


NORM = """17 (float[1,4,32] x) => (y) <float k = {%s}, float two = {2}, float eps = {1e-6}> {
    b = Mul (x, k) %s }"""
ROOT_OF_MEAN = """p = Pow (b, two) m = ReduceMean <axes = [-1]> (p) e = Add (m, eps)
    r = Sqrt (e) y = Div (b, r)"""


def test_a_norm_that_overflows_float16_is_scaled(poolfix):
    model, device = model_of(NORM % (400, ROOT_OF_MEAN)), Device(("computes-in:float16",))
    result = poolfix.fix(model, run=device)
    assert result and "scaled" in result.repair.cures[0] and result.repair.runs <= 15
    assert_runs_right(device, result.to_proto(), model)


def test_without_data_a_norm_is_also_tried_on_large_inputs(poolfix):
    model, device = model_of(NORM % (2, ROOT_OF_MEAN)), Device(("computes-in:float16",))
    loud = {"x": feed_for(model)["x"] * 200}
    assert device.error(model, loud, compute(model, loud)) > device.tolerance
    fixed = poolfix.fix(model, run=device).to_proto()
    assert device.error(fixed, loud, compute(model, loud)) < device.tolerance


def test_overflow_and_rounding_are_told_from_a_wrong_node(poolfix):
    device = Device(("computes-in:float16",))
    overflowing = model_of(NORM % (60000, "c = Add (b, b) y = Div (c, k)"))
    assert [error.code for error in poolfix.fix(overflowing, run=device).errors] == ["overflow"]
    deep = network(12)
    assert poolfix.fix(deep, run=device).data == as_bytes(deep)
    (error,) = poolfix.fix(deep, run=device, tolerance=5e-3).errors
    assert error.code == "rounding" and "--tolerance" in error.hint


def test_a_mend_that_can_lose_precision_stays_only_after_a_run_that_agrees(poolfix):
    model = model_of("17 (double[4,4] x) => (double y) { y = Det (x) }")
    data = [{"x": np.eye(4) * k, "y": np.float64(k**4)} for k in (1.1, 2.3)]
    device = refusing(lambda model: operators(model) == ["Det"])
    result = poolfix.fix(model, run=device, data=data)
    assert result and operators(result.to_proto()) == ["Cast", "Det", "Cast"]
    assert any("can lose" in (finding.proof or "") for finding in result.findings)
    data[1]["y"] += 1
    result = poolfix.fix(model, run=device, data=data)
    assert not result and "Cast" not in operators(result.to_proto())


def test_wrong_data_is_no_fault_of_the_device(poolfix):
    feed = feed_for(network())
    data = feed | {"y": compute(network(), feed)[0] + 1}
    result = poolfix.fix(network(), run=Device(), data=data)
    assert [error.code for error in result.errors] == ["no-reference"] and result.repair.runs <= 2


@pytest.mark.parametrize("node", ["RandomNormalLike (x)", "com.microsoft.Unheard (x)"])
def test_without_a_reference_it_asks_for_data(poolfix, node):
    model = model_of(f"17 (float[2,8] x) => (float[2,8] y) {{ y = {node} }}")
    result = poolfix.fix(model, run=Device())
    assert not result and "--data" in result.errors[-1].hint and result.repair.runs == 0


def test_a_fault_that_only_the_unseen_sample_shows_is_repaired(poolfix):
    model = model_of("17 (float[2,8] x) => (y) { y = LeakyRelu <alpha = 0.3> (x) }")
    x = np.linspace(1, 2, 16, dtype=np.float32).reshape(2, 8)
    device = Device((ALPHA,))
    result = poolfix.fix(model, run=device, data=[{"x": x}, {"x": -x}])
    assert result and result.repair.cures
    assert_runs_right(device, result.to_proto(), model)


def test_a_fault_that_only_larger_numbers_show_is_repaired(poolfix):
    model = model_of(
        "17 (float[4,8] x) => (y) <float a = {0}, float b = {5}> { y = Clip (x, a, b) }"
    )
    device = changing("Clip", lambda node: node.input.__delitem__(slice(2, None)))
    feed = {"x": np.full((4, 8), 9, np.float32)}
    assert_gives(device, poolfix.fix(model, run=device), model, feed)


def test_seeded_tokens_cover_their_table(poolfix):
    model, seen = model_of("17 (int64[1,16] i, float[90,4] w) => (y) { y = Gather (w, i) }"), []
    assert poolfix.fix(model, run=watched(Device(), seen))
    assert seen[0][1]["i"].max() > 45


MASKED = """17 (float[8,8] x) => (y) <float fill = {%s}, bool[8,%d] m = {1, 0, 0, 1, 0, 0, 0, 1}> {
    s = LeakyRelu <alpha = 0.3> (x) w = Where (m, fill, s) %s }"""


def test_the_fill_of_a_mask_hides_no_fault(poolfix):
    model, device = model_of(MASKED % ("-1e9", 1, "y = Transpose (w)")), Device((ALPHA,))
    assert poolfix.fix(model, run=device).repair.cures[0].startswith("LeakyRelu")


def test_a_fault_that_a_norm_hides_from_a_cut_is_found(poolfix):
    model = model_of(
        """17 (float[4,8] x, float[8] w) => (y) { h = HardSigmoid <alpha = 0.1, beta = 0.45> (x)
            n = LayerNormalization (h, w) s = Sin (n) c = Cos (s) y = Add (h, c) }"""
    )
    device = changing("HardSigmoid", lambda node: setattr(node.attribute[1], "f", 0.5))
    assert [fault.op_type for fault in poolfix.compare(model, runner=device).faults] == [
        "HardSigmoid"
    ]


def test_a_row_that_is_all_masked_gives_no_nan_in_float16(poolfix):
    model = model_of(MASKED % ("-1e30", 1, "h = Mul (x, x) a = Add (w, h) y = Softmax (a)"))
    result = poolfix.fix(model, run=Device(("computes-in:float16",)))
    assert result and result.repair.cures == ("Where by scaled-fill",)


@pytest.mark.parametrize(
    ("element", "body"),
    [
        ("BOOL", "g = Greater (i, k) n = Not (g) t = Transpose (n) y = Where (t, x, f)"),
        ("INT64", "t = Transpose (i) s = Mul (t, k) c = Cast <to = 1> (s) y = Mul (x, c)"),
    ],
)
def test_a_type_that_no_node_may_give_is_avoided_everywhere(poolfix, element, body):
    def has_it(model):
        graph = onnx.shape_inference.infer_shapes(model).graph
        made = {name for node in graph.node for name in node.output}
        types = (e.type.tensor_type for e in (*graph.value_info, *graph.output) if e.name in made)
        return any(each.elem_type == getattr(onnx.TensorProto, element) for each in types)

    head = "17 (int64[4,4] i, float[4,4] x) => (y) <int64 k = {%d}, float f = {-9}>"
    model, device = model_of(f"{head % (3 * (element != 'BOOL'))} {{ {body} }}"), refusing(has_it)
    result = poolfix.fix(model, run=device, budget=25)
    assert_gives(device, result, model, feed_for(model))


def test_several_faults_around_one_computed_size_are_repaired(poolfix):
    model = model_of(
        """18 (float[1,2,H,W] x) => (y) <int64[2] i = {2, 3}, int64[2] n = {1, 2}, int64 k = {2}> {
            s = Shape (x) g = Gather (s, i) m = Mul (g, k) c = Concat <axis = 0> (n, m)
            y = Resize <mode = "linear"> (x, , , c) }"""
    )
    faults = ("operator-refused:Gather", "operator-refused:Concat", "attribute-ignored:Resize.mode")
    result = poolfix.fix(model, run=Device(faults))
    assert_runs_right(Device(faults), result.to_proto(), model)


def test_a_device_of_new_opsets_only_gets_one(poolfix):
    device = refusing(lambda model: model.opset_import[0].version < 18)
    assert poolfix.fix(network(), run=device).to_proto().opset_import[0].version == 19


@pytest.mark.parametrize(
    ("is_refused", "first", "other"),
    [
        # The mend that helps needs a constant, so the clause must bring in another.
        (lambda node: node.op_type == "Sub", "y = Sub (x, k)", "t = Tanh (x) y = Sub (x, t)"),
        (
            lambda node: node.op_type == "Concat",
            "s = Shape <end = 1> (x) m = Constant <value_ints = [-1]> () l = Neg (m) "
            "n = Mul (s, l) r = Concat <axis = 0> (n, l, m) y = Reshape (x, r)",
            "t = Tanh (x) y = Concat <axis = 1> (x, t)",
        ),
        (
            lambda node: any(each.name == "keepdims" and not each.i for each in node.attribute),
            "y = ReduceMax <axes = [1], keepdims = 0> (x)",
            "y = ReduceMean <axes = [1], keepdims = 0> (x)",
        ),
    ],
    ids=["another mend", "no longer foldable", "a kindred operator"],
)
def test_a_learnt_file_reaches_nodes_unlike_the_cured_one(poolfix, is_refused, first, other):
    first, other = (
        model_of(f"17 (float[2,4,8] x) => (y) <float k = {{2}}> {{ {body} }}")
        for body in (first, other)
    )
    device = refusing(lambda model: any(map(is_refused, model.graph.node)))
    assert poolfix.fix(first, run=device, learn="board.json")
    assert_gives(device, poolfix.fix(other, targets="board.json"), other, feed_for(other))


def test_a_refused_model_is_not_left_half_repaired_and_wrong(poolfix):
    model = network(tail="t = Det (r{n}) y = Flatten (t)", size=8)

    def run(path, feed):
        outputs = Device(("operator-refused:Tanh",))(path, feed)
        return [y + 1 for y in outputs] if "Det" in operators(onnx.load(path)) else outputs

    result = poolfix.fix(model, run=run, learn="board.json", budget=40)
    assert not result and result.data == as_bytes(model)
    assert "Tanh" in json.loads(Path("board.json").read_text())["cures"][0]["operators"]


def test_a_missing_folder_is_told_before_any_run(poolfix):
    seen = []
    with pytest.raises(poolfix.FileError, match="no such folder"):
        poolfix.fix(network(), "nowhere/out.onnx", run=watched(Device(), seen))
    assert seen == []


def test_each_mend_that_the_loop_names_exists():
    source = (ROOT / "python/poolfix/_repair/moves.py").read_text()
    named = set(re.findall(r'"([a-z0-9]+(?:-[a-z0-9]+)+)"', source)) - {"wrong-values"}
    assert len(named) > 20 and named <= {mend.name for mend in catalogue.mends()}


def test_the_budget_is_kept(poolfix):
    result = poolfix.fix(network(), run=Device((ALPHA,)), budget=4)
    assert not result and result.repair.runs == 4 and "--budget" in result.errors[0].hint


def test_an_interrupt_keeps_what_was_learnt(poolfix):
    device = Device((ALPHA, "operator-refused:Flatten"))

    def run(path, feed):
        if {"Flatten", "Conv"} <= set(names := operators(onnx.load(path))) and not (
            "LeakyRelu" in names and b"/by-" not in Path(path).read_bytes()
        ):
            raise KeyboardInterrupt
        return device(path, feed)

    with pytest.raises(KeyboardInterrupt):
        poolfix.fix(network(), "out.onnx", run=run, learn="board.json")
    assert os.listdir() == ["board.json"]
    cures = json.loads(Path("board.json").read_text())["cures"]
    assert [cure["operators"] for cure in cures] == ["LeakyRelu"]


def test_an_input_that_changes_during_the_runs_is_not_called_right(poolfix):
    onnx.save(network(), "m.onnx")

    def run(path, feed):
        onnx.save(network(1), "new.onnx")
        os.replace("new.onnx", "m.onnx")
        return Device()(path, feed)

    with pytest.raises(poolfix.FileError, match="changed during the runs"):
        poolfix.fix("m.onnx", "m.onnx", run=run)
    assert Path("m.onnx").read_bytes() == as_bytes(network(1))


def test_a_compressed_model_is_repaired(poolfix):
    Path("m.onnx.gz").write_bytes(gzip.compress(as_bytes(network())))
    result = poolfix.fix("m.onnx.gz", "out.onnx.gz", run=(device := Device((ALPHA,))))
    assert_runs_right(device, result.to_proto(), network())


@pytest.mark.parametrize("contents", ['{"name": "settings"}', "[1, 2"])
def test_a_file_that_is_no_target_is_not_replaced(poolfix, contents):
    Path("mine.json").write_text(contents)
    with pytest.raises(poolfix.UsageError, match="mine.json"):
        poolfix.fix(network(), run=Device((ALPHA,)), learn="mine.json")
    assert Path("mine.json").read_text() == contents


def test_large_and_external_weights_reach_the_device(poolfix):
    model = model_of(
        """17 (float[2,200] x, float[200,200] w1, float[200,200] w2) => (y) {
            a = MatMul (x, w1) b = Tanh (a) c = LeakyRelu <alpha = 0.3> (b) y = MatMul (c, w2) }"""
    )
    device = Device((ALPHA,))
    os.mkdir("out")
    onnx.save(model, "inside.onnx")
    onnx.save(onnx.load("inside.onnx"), "apart.onnx", save_as_external_data=True, location="w.bin")
    for name in ("inside", "apart"):
        assert poolfix.fix(f"{name}.onnx", f"out/{name}.onnx", run=device)
        assert_runs_right(device, onnx.load(f"out/{name}.onnx"), model)


# ---- The command ----


@pytest.fixture
def command(site):
    def run(*arguments, status):
        done = subprocess.run(
            [sys.executable, "-m", "poolfix", "fix", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout, done.stderr.decode()

    return run


@pytest.mark.parametrize(
    ("name", "runtime"),
    [
        ("faults/onnxruntime-32228", "onnxruntime@1.20"),
        ("cases/compare/squeeze-excite", "opencv@5.1"),
    ],
)
def test_a_real_runtime_is_repaired_without_its_target(command, name, runtime):
    (release,) = select(runtime)
    folder = ROOT / "tests" / name
    Path("none.json").write_text('{"format": "poolfix-target/1", "name": "none"}')
    run = f"--run={release.family}={interpreter(release)}"
    options = [run, "--target=none.json", "--format=json"]
    report, progress = command(folder / "model.onnx", "-o", "out.onnx", *options, status=0)
    assert "run 3: " in progress
    assert [each["verdict"] for each in json.loads(report)["files"][0]["verdicts"]] == ["ran right"]
    case = load_case(folder)
    with Runtime(release) as real:
        assert_right([real], onnx.load("out.onnx"), case.feeds, case.expected)


def test_a_dry_run_writes_nothing_and_a_pipe_gets_the_model(command):
    onnx.save(network(), "m.onnx")
    assert command("m.onnx", "--dry-run", "--run=onnxruntime", "-q", status=0) == (b"", "")
    assert os.listdir() == ["m.onnx"]
    model, text = command("m.onnx", "-o", "-", "--run=onnxruntime", status=0)
    assert model == as_bytes(network()) and "ran right" in text


def test_a_runner_that_fails_on_the_simplest_model_is_bad_usage(command):
    onnx.save(network(), "m.onnx")
    runner = f"--runner={sys.executable} -c \"raise SystemExit('the board is not plugged in')\""
    _, errors = command("m.onnx", "-o", "out.onnx", runner, "-q", status=2)
    assert "simplest model" in errors and "the board is not plugged in" in errors
    assert os.listdir() == ["m.onnx"]


def test_a_signal_leaves_no_output(command):
    onnx.save(network(), "m.onnx")
    runner = "--runner=sh -c 'kill -TERM $PPID; sleep 30'"
    command("m.onnx", "-o", "out.onnx", runner, status=128 + signal.SIGTERM)
    assert os.listdir() == ["m.onnx"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.onnx", "-o", "b.onnx", "--learn=c.json"], "--learn goes with --run or --runner"),
        (["a.onnx", "b.onnx", "--in-place", "--run=opencv"], "one model at a time"),
        (["a.onnx", "-o", "b.onnx", "--run=opencv", "--budget=0"], "a positive number"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(arguments, message):
    assert message in refusal("fix", *arguments)


def test_the_default_tolerance_allows_for_the_models_own_rounding(poolfix):
    """Data that a sound runtime misses slightly stands for a model that is so sensitive."""
    model = network()
    feed = feed_for(model)
    (exact,) = compute(model, feed)
    data = feed | {"y": exact * np.float32(1.0005)}
    assert poolfix.fix(model, run=Device(), data=data)
    assert not poolfix.fix(model, run=Device(), data=data, tolerance=1e-4, budget=4)

    def slightly_wrong(path, inputs):
        return [y * np.float32(1.0005) for y in Device()(path, inputs)]

    assert not poolfix.fix(model, run=slightly_wrong, data=feed | {"y": exact}, budget=4)
