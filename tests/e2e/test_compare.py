"""`poolfix compare` and `poolfix.compare`, on real runtimes."""

import gzip
import json
import os
import pickle
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance.environments import interpreter, select
from module import poolfix, site  # noqa: F401
from onnx import TensorProto, helper, numpy_helper
from support import make_model, noise, pool_model, pool_node, tensor

# ruff: noqa: F811
pytestmark = pytest.mark.install

CASES = Path(__file__).parents[1] / "cases"
FAULTS = Path(__file__).parents[1] / "faults"
SQUEEZE_EXCITE = CASES / "compare/squeeze-excite"
RELU = make_model(
    [helper.make_node("Relu", ["x"], ["y"])], [tensor("x", [1, 4])], [tensor("y", [1, 4])]
)
ONES = np.ones((1, 4), np.float32)


def pinned(name):
    (release,) = select(name)
    return f"{name}={interpreter(release)}"


@pytest.fixture
def command(site, tmp_path):
    def run(*arguments, status, **more):
        done = subprocess.run(
            [sys.executable, "-m", "poolfix", "compare", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{tmp_path}"},
            cwd=tmp_path,
            capture_output=True,
            **more,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout.decode(), done.stderr.decode()

    return run


def test_a_fault_of_a_fusion_is_traced_and_saved(command, tmp_path):
    """The Mul is right alone, so a reproducer must keep what it is fused with."""
    case = [SQUEEZE_EXCITE / "model.onnx", "--data", SQUEEZE_EXCITE / "io_0.npz"]
    both = ["--runtime", "onnxruntime", "--runtime", pinned("opencv@5.1")]
    text, progress = command(*case, *both, "--save", "faults", status=1)
    assert "first wrong node: node_mul (Mul)" in text and "opencv@5.1" in progress
    (saved,) = (tmp_path / "faults").glob("*.onnx")
    onnx.checker.check_model(saved)
    assert [node.op_type for node in onnx.load(saved).graph.node] == ["Relu", "HardSigmoid", "Mul"]
    text, _ = command(saved, "--data", saved.with_suffix(".npz"), *both, "--format=json", status=1)
    assert [run["outcome"] for run in json.loads(text)["runs"]] == ["agrees", "wrong-shape"]
    assert command(*case, "--runtime=onnxruntime", "--quiet", status=0) == ("", "")


@pytest.mark.parametrize(
    ("case", "runtime", "outcome", "op_type"),
    [
        ("core/extra-row", "onnxruntime@1.20", "wrong-shape", "AveragePool"),
        ("core/last-divisor", "onnxruntime@1.20", "wrong-values", "AveragePool"),
        ("core/zero-pad-before-max", "onnxruntime@1.20", "wrong-values", "MaxPool"),
        ("core/window-in-padding", "openvino@2026.4", "wrong-shape", "MaxPool"),
    ],
)
def test_an_unfixed_pool_is_named(poolfix, case, runtime, outcome, op_type):
    model, data = CASES / case / "model.onnx", CASES / case / "io_0.npz"
    comparison = poolfix.compare(model, data, runtimes=pinned(runtime))
    assert not comparison and comparison.runs[0].outcome == outcome
    assert [fault.op_type for fault in comparison.faults] == [op_type]
    assert pickle.loads(pickle.dumps(comparison)) == comparison
    assert poolfix.compare(poolfix.fix(model).data, data, runtimes=pinned(runtime))


def long_model(shape, **pool):
    """A pool in the middle, whose fault only an Add near the end turns into a refusal."""
    nodes = [helper.make_node("Neg", [f"t{i}"], [f"t{i + 1}"]) for i in range(11) if i != 4]
    nodes.insert(4, pool_node("MaxPool", "t4", "t5", kernel=2, name="the\x1bpool", **pool))
    nodes.append(helper.make_node("Add", ["t11", "w"], ["y"]))
    weight = numpy_helper.from_array(noise(1, 2, 4, 400), "w")
    return make_model(nodes, [tensor("t0", shape)], [tensor("y", [1, 2, 4, 400])], [weight])


def test_a_refusal_is_traced_to_its_cause_through_external_data(poolfix, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(long_model([1, 2, "H", "W"]), path, save_as_external_data=True)
    both = ["onnxruntime", pinned("onnxruntime@1.20")]
    comparison = poolfix.compare(path, runtimes=both, input_shapes="1,2,7,799")
    assert [run.outcome for run in comparison.runs] == ["agrees", "refused"]
    assert [fault.node for fault in comparison.faults] == ["the\x1bpool"]
    assert "the\\x1bpool (MaxPool)" in comparison.text and "\x1b" not in comparison.text


def test_seeded_sizes_and_every_installed_runtime_are_the_default(command):
    model = (CASES / "core/window-in-padding-dynamic/model.onnx").read_bytes()
    report = json.loads(command("-", "--format=json", input=gzip.compress(model), status=1)[0])
    assert len({sample["size"] for sample in report["samples"]}) == 3
    assert "after `poolfix fix`, on onnxruntime@1.26.0" in report["samples"][0]["reference"]
    wrong = {run["runtime"] for run in report["runs"] if run["outcome"] != "agrees"}
    assert wrong == {"openvino@2026.4.0"} and len(report["runs"]) == 6
    assert "tvm is not installed: pip install apache-tvm" in report["notes"]


def test_without_onnxruntime_the_reference_is_the_evaluator(poolfix, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    comparison = poolfix.compare(CASES / "core/window-in-padding/model.onnx")
    assert "on onnx@" in comparison.samples[0].reference
    assert [(f.runtime, f.op_type) for f in comparison.faults] == [("openvino@2026.4.0", "MaxPool")]
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(poolfix.UsageError, match="pip install onnx$"):
        poolfix.compare(RELU)


def test_a_fault_in_a_subgraph_is_laid_at_the_node_that_holds_it(poolfix):
    def branch(name):
        pool = pool_node("MaxPool", "outer", name, kernel=2)
        return helper.make_graph([pool], name, [], [tensor(name, [None] * 4)])

    nodes = [
        helper.make_node("Neg", ["x"], ["outer"]),
        helper.make_node("If", ["flag"], ["t"], then_branch=branch("a"), else_branch=branch("b")),
        helper.make_node("Abs", ["t"], ["y"]),
    ]
    inputs = [tensor("x", [1, 2, "H", "W"]), tensor("flag", [], TensorProto.BOOL)]
    model = make_model(nodes, inputs, [tensor("y", [None] * 4)])
    (fault,) = poolfix.compare(model, runtimes=pinned("onnxruntime@1.20")).faults
    assert fault.op_type == "If" and "Abs" not in fault.shown_by


def test_a_baked_size_is_a_failure(poolfix):
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"], name="baked")]
    shape = numpy_helper.from_array(np.array([1, 224 * 224]), "shape")
    model = make_model(nodes, [tensor("x", [1, 1, "H", "W"])], [tensor("y", [1, "N"])], [shape])
    comparison = poolfix.compare(model, runtimes="onnxruntime")
    assert [run.outcome for run in comparison.runs] == ["agrees", "refused"]
    assert comparison.faults[0].node == "baked"
    assert poolfix.compare(model, runtimes="onnxruntime", input_shapes="1,1,112,448")


@pytest.mark.parametrize("case", ["baked-resize-exit0", "export-training-mode"])
def test_a_file_that_the_export_spoilt_is_no_reference_for_itself(command, case):
    text, _ = command(FAULTS / case / "model.onnx", "--runtime=onnxruntime", status=1)
    assert "no reference for itself" in text


def test_the_precision_is_stated(poolfix):
    case = FAULTS / "compare-openvino-bf16"
    comparison = poolfix.compare(case / "model.onnx", case / "io_0.npz", runtimes="openvino")
    assert comparison and f"precision: {comparison.precision}" in comparison.text
    assert "float32 (f32) was forced on openvino" in json.loads(comparison.json)["precision"]
    copy = [helper.make_node("Identity", ["x"], ["y"])]
    half = make_model(copy, *([tensor(name, [2], TensorProto.FLOAT16)] for name in "xy"))
    assert poolfix.compare(half, runtimes="onnxruntime").precision == "float16, as in the model"


def test_random_nodes_are_named_with_the_outputs_that_they_reach(poolfix):
    nodes = [
        helper.make_node("RandomNormalLike", ["x"], ["noise"], name="draw"),
        helper.make_node("Add", ["x", "noise"], ["y"]),
        helper.make_node("Dropout", ["x", "", "no"], ["z"]),
    ]
    x, y, z = (tensor(name, [1, 4]) for name in "xyz")
    model = make_model(nodes, [x], [y, z], [numpy_helper.from_array(np.array(False), "no")])
    comparison = poolfix.compare(model, {"x": ONES, "y": ONES, "z": ONES}, runtimes="onnxruntime")
    assert "random nodes, draw (RandomNormalLike), so the values of ['y']" in comparison.text
    assert not comparison and comparison.faults[0].detail == "'y' depends on random nodes"


def test_a_runtime_that_pip_did_not_install_tells_its_own_version(command, tmp_path):
    (tmp_path / "cv2.py").write_text("print('loading', end='')\n__version__ = '4.10.0-dev'\n")
    onnx.save(RELU, tmp_path / "relu.onnx")
    assert "opencv@4.10.0 " in command("relu.onnx", "--runtime=opencv@4.10", status=1)[0]


def test_a_save_without_room_leaves_the_earlier_files(poolfix, tmp_path):
    from poolfix._interrupts import write_together

    earlier = {tmp_path / "fault.npz": b"earlier data", tmp_path / "fault.onnx": b"earlier model"}
    for path, content in earlier.items():
        path.write_bytes(content)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            contents = {"fault.npz": b"new data", "fault.onnx": bytes(2000)}
            write_together(tmp_path, contents)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_a_model_that_a_runtime_cannot_load_at_all_blames_no_node(poolfix):
    model = pool_model("MaxPool", opset=22)
    (fault,) = poolfix.compare(model, runtimes=pinned("onnxruntime@1.20")).faults
    assert fault.node is None and "IR version, opset" in fault.detail


def test_each_way_to_differ(poolfix):
    nan = np.array([[1, 1, np.nan, 1]], np.float32)
    samples = [
        (ONES, ONES + 1e-6, "agrees"),
        (ONES, ONES + 1e-3, "wrong-values"),
        (ONES * 1e-9, ONES * 2e-9, "wrong-values"),
        (ONES, ONES[0], "wrong-shape"),
        (ONES, ONES[:, :1], "wrong-shape"),
        (nan, ONES, "wrong-values"),
        (ONES, nan, "wrong-values"),
        (nan, nan, "agrees"),
        (ONES * np.nan, ONES * np.nan, "no-reference"),
        (ONES, ONES * np.inf, "wrong-values"),
        (ONES * np.inf, ONES * np.inf, "agrees"),
        (ONES.astype(np.int64), ONES.astype(np.float64), "agrees"),
    ]
    data = [{"x": x, "y": y} for x, y, _ in samples]
    comparison = poolfix.compare(RELU, data, runtimes="onnxruntime")
    assert [run.outcome for run in comparison.runs] == [outcome for _, _, outcome in samples]
    assert comparison.faults[0].node is None and "no runtime gives" in comparison.faults[0].detail
    assert json.loads(comparison.json)["ok"] is False
    assert poolfix.compare(RELU, data[1], runtimes="onnxruntime", tolerance=1e-2)


@pytest.mark.parametrize(
    ("behaviour", "words"),
    [
        ("def setNumThreads(n): pass\ndef __getattr__(name): os.abort()", "crashed with signal"),
        ("def setNumThreads(n): pass\ndef __getattr__(name): time.sleep(99)", "no answer in 3 s"),
        ("raise ImportError('libGL.so.1 is missing')", "does not start: ImportError: libGL"),
    ],
    ids=["crash", "hang", "broken"],
)
def test_a_lost_runtime_is_a_result(command, tmp_path, behaviour, words):
    (tmp_path / "cv2.py").write_text(f"import os, time\n__path__ = []\n{behaviour}\n")
    onnx.save(RELU, tmp_path / "relu.onnx")
    np.savez(tmp_path / "io.npz", x=ONES, y=ONES)
    options = ["--runtime=opencv,onnxruntime", "--timeout=3", "--no-locate"]
    text, _ = command("relu.onnx", "--data=io.npz", *options, status=1)
    assert words in text and "1 of 2 runs agree" in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"runtimes": "tvm"}, "tvm is not installed: pip install apache-tvm"),
        ({"runtimes": "onnxruntime@1.2"}, "installed in version 1.26.0"),
        ({"runtimes": "tensorrt"}, "unknown runtime"),
        ({"runtimes": "opencv=/absent/python"}, "no program /absent/python"),
        ({"data": {"x": ONES, "z": ONES}}, r"no 'z'; the inputs are \['x'\]"),
        ({"data": {"y": ONES}}, "no array for the input 'x'"),
        ({"data": {"x": ONES.T}}, "has shape 4x1, but the model takes 1x4"),
        ({"data": {"x": ["a"]}}, "not an array of numbers"),
        ({"data": "absent.npz"}, "absent.npz: No such file"),
        ({"data": __file__}, "not a whole .npz file"),
        ({"input_shapes": "x:1,W"}, "write it in numbers"),
        ({"input_shapes": "image:1,4"}, "no input 'image'"),
        ({"tolerance": float("nan")}, "from 0 up"),
        ({"timeout": 0}, "above 0"),
        ({"source": b"<html></html>"}, "HTML"),
    ],
)
def test_bad_usage_says_what_is_wrong(poolfix, arguments, words):
    with pytest.raises(poolfix.PoolfixError, match=words):
        poolfix.compare(**{"source": RELU, "runtimes": "onnxruntime"} | arguments)


def test_inputs_that_cannot_be_made_are_refused(poolfix):
    copy = [helper.make_node("Identity", ["x"], ["y"])]
    model = make_model(copy, *([tensor(name, ["N"], TensorProto.INT8)] for name in "xy"))
    with pytest.raises(poolfix.UsageError, match="do not fit int8"):
        poolfix.compare(model, {"x": np.array([300])}, runtimes="onnxruntime")
    with pytest.raises(poolfix.LimitError, match="cells"):
        poolfix.compare(model, input_shapes={"x": [2**40]}, runtimes="onnxruntime")


def test_the_command_exits_with_2_for_bad_usage(command):
    assert "absent.onnx" in command("absent.onnx", status=2)[1]
    assert "--dta" in command("model.onnx", "--dta", status=2)[1]
    assert "Exit status" in command("--help", status=0)[0]
