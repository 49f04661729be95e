"""`fix --run` as a command: its flags, its files and real runtimes."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from conformance.cases import load_case
from conformance.environments import interpreter, select
from conformance.invented.device import Device
from conformance.runtimes import Runtime
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path, refusal  # noqa: F401
from repairing import ALPHA, assert_runs_right, network, watched
from support import as_bytes, assert_right
from text_models import model_of

# ruff: noqa: F811
pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]


def test_a_missing_folder_is_told_before_any_run(poolfix):
    seen = []
    with pytest.raises(poolfix.FileError, match="no such folder"):
        poolfix.fix(network(), "nowhere/out.onnx", run=watched(Device(), seen))
    assert seen == []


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
