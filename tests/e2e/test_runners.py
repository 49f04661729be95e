"""`--runner`: any device behind a command or a function, for `compare` and `probe`."""

import os
import select
import shlex
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance import environments
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path, put, refusal  # noqa: F401
from onnx import helper, numpy_helper
from support import make_model, noise, tensor

# ruff: noqa: F811
pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
RUN_KIT = shlex.join([sys.executable, str(ROOT / "src/probe/run_kit.py")])
SHAPE = [1, 4, 2, 3]
X = noise(*SHAPE)
RELU = make_model(
    [helper.make_node("Relu", ["x"], ["y"])], [tensor("x", SHAPE)], [tensor("y", SHAPE)], opset=13
)
DATA = {"x": X, "y": np.maximum(X, 0)}


def script(text, name="board.sh"):
    put(name, f"#!/bin/sh\n{text}\n".encode()).chmod(0o755)
    return f"./{name}"


def only_run(poolfix, runner, **options):
    (run,) = poolfix.compare(RELU, DATA, runner=runner, locate=False, **options).runs
    return run


def test_a_command_gets_inputs_in_order_and_its_own_copy_of_the_weights(poolfix):
    names, weight = [f"x{i}" for i in range(12)], noise(1, 300)
    nodes = [
        helper.make_node("Concat", [*names, "w"], ["y"], axis=1),
        helper.make_node("Neg", ["x0"], ["z"]),
    ]
    outputs = [tensor("y", [1, 312]), tensor("z", [1, 1])]
    model = make_model(nodes, [tensor(name, [1, 1]) for name in names], outputs)
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights.bin")
    feed = {name: np.full((1, 1), i + 1, np.float32) for i, name in enumerate(names)}
    data = dict(reversed(feed.items())) | {"y": np.hstack([*feed.values(), weight])}
    spoils = 'for file in "$1"/*; do case $file in */output_*) ;; *) : >"$file";; esac; done'
    runner = script(f'test ! -e "$1/output_0.npy" && {RUN_KIT} "$1" && {spoils}', "my board.sh")
    assert poolfix.compare("m.onnx", [data, data], runner=f"'{runner}'")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seq 9999 >&2; echo no NPU found >&2; exit 3", "9999 no NPU found"),
        ("echo only printed; exit 1", "status 1: only printed"),
        ('cp "$1/input_0.npy" "$1/output_0.npy"; kill -SEGV $$', "signal 11"),
        ("true", "saved no output_0.npy"),
        ('mkfifo "$1/output_0.npy"', "saved no output_0.npy"),
        (': >"$1/output_0.npy"', "damaged output_0.npy"),
        ('head -c 140 "$1/input_0.npy" >"$1/output_0.npy"', "damaged output_0.npy"),
        ('cp words.npy "$1/output_0.npy"', "not numbers"),
        ('cp objects.npy "$1/output_0.npy"', "damaged output_0.npy"),
    ],
)
def test_a_command_that_fails_is_a_refusal_with_its_cause(poolfix, text, cause):
    np.save("words.npy", ["a"])
    np.save("objects.npy", [None])
    run = only_run(poolfix, script(text))
    assert run.outcome == "refused" and cause in run.detail


def test_a_timeout_ends_all_that_the_command_started(poolfix):
    os.mkfifo("held")
    held = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    run = only_run(poolfix, script("exec 3>held; sleep 600 & wait"), timeout=0.5)
    assert "no answer in 0.5 s" in run.detail
    assert select.select([held], [], [], 30)[0] and os.read(held, 1) == b""
    os.close(held)


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ("", "is empty"),
        ("python 'board.py", "no closing quotation"),
        ("no-such-board --fast", "'no-such-board' was not found"),
        ("./plain.py", "is not executable"),
        (["./no-shebang"], "Exec format error"),
    ],
)
def test_a_command_that_cannot_start_is_bad_usage(poolfix, runner, cause):
    put("plain.py", b"")
    put("no-shebang", b"print()").chmod(0o755)
    with pytest.raises(poolfix.UsageError, match=cause):
        only_run(poolfix, runner)


@pytest.mark.parametrize(
    ("function", "outcome", "cause"),
    [
        (lambda _, feed: [feed["x"].clip(0, out=feed["x"])], "agrees", ""),
        (lambda _, feed: {"y": feed["x"].clip(0)}, "agrees", ""),
        (lambda _, feed: feed["x"], "wrong-values", "'y' differs"),
        (lambda _, feed: feed, "refused", "returned no 'y'"),
        (lambda *_: [], "refused", "0 of 1 outputs"),
        (lambda *_: None, "refused", "not numbers"),
        (lambda *_: 1 / 0, "refused", "ZeroDivisionError"),
        (lambda *_: time.sleep(600), "refused", "no answer in 0.3 s"),
    ],
)
def test_a_function(poolfix, function, outcome, cause):
    run = only_run(poolfix, function, timeout=0.3)
    assert run.outcome == outcome and cause in (run.detail or "")
    assert X.min() < 0


def test_a_worker_that_hangs_is_asked_once(poolfix, monkeypatch):
    runtimes = import_module("poolfix._compare.runtimes")
    put(
        "fake/onnxruntime.py",
        b"import os, time, types\n"
        b"disable_telemetry_events = SessionOptions = types.SimpleNamespace\n"
        b"def InferenceSession(path, *_, **__):\n"
        b"    print(path, file=open(os.environ['LOADED'], 'a'), flush=True)\n"
        b"    time.sleep(600 * (path == 'hangs'))\n"
        b"    return types.SimpleNamespace(run=lambda *_: [])\n",
    )
    monkeypatch.syspath_prepend(os.path.abspath("fake"))
    monkeypatch.setenv("LOADED", os.path.abspath("loaded"))
    with runtimes.Runtime(runtimes.Installed("onnxruntime", "0"), 300) as runtime:
        assert runtime.run("sound", [], {}) == []
        runtime.timeout = 1
        assert runtime.run("hangs", [], {}).is_hang
    assert Path("loaded").read_text().split() == ["sound", "hangs"]


@pytest.mark.parametrize("name", ["ncnn", "qnn"])
def test_a_toolchain_runs_under_its_targets_name(poolfix, name):
    (release,) = environments.select(name)
    runtime = f"{release.family}={environments.interpreter(release)}"
    weight = noise(4, 4, 1, 1)
    model = make_model(
        [helper.make_node("Conv", ["x", "w"], ["y"])], RELU.graph.input, RELU.graph.output
    )
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, size_threshold=0)
    data = {"x": X, "y": np.einsum("oi,nihw->nohw", weight.squeeze(), X)}
    comparison = poolfix.compare("m.onnx", data, runtimes=runtime)
    assert comparison and comparison.runs[0].runtime.startswith(release.name)


@pytest.mark.parametrize("way", ["ssh", "adb"])
def test_the_example_for_a_remote_board(poolfix, way, monkeypatch):
    """The program on PATH is a stand-in, which runs its last argument in another folder."""
    Path("board/tmp").mkdir(parents=True)
    script('for last; do :; done; cd board && TMPDIR=$PWD/tmp exec sh -c "$last"', f"bin/{way}")
    monkeypatch.setenv("PATH", f"{os.path.abspath('bin')}{os.pathsep}{os.environ['PATH']}")
    example = [ROOT / "examples/remote_runner.sh", way, "board.invalid"]
    assert only_run(poolfix, [*example, f"echo starting; {RUN_KIT}"]).outcome == "agrees"
    assert "status 1: no NPU" in only_run(poolfix, [*example, "echo no NPU; false"]).detail
    assert not os.listdir("board/tmp")


class Board:
    """It gives its first input as every output, and refuses the models of some folders."""

    def __init__(self, refuses):
        self.refuses, self.asked = refuses, []

    def __call__(self, path, feed):
        self.asked.append(Path(path).parent.name)
        if self.refuses(self):
            raise RuntimeError("no carrier")
        return [next(iter(feed.values()))] * len(onnx.load(path).graph.output)


def marked(pattern):
    return sorted(path.parent.name for path in Path("kit").glob(f"*/{pattern}"))


def test_probe_learns_no_refusal_from_a_board_that_is_gone_and_goes_on_later(poolfix):
    with pytest.raises(poolfix.UsageError, match="none of the simplest cases: .*no carrier"):
        poolfix.probe("kit", runner=Board(lambda _: True))
    with pytest.raises(poolfix.UsageError, match="no longer runs"):
        poolfix.probe("kit", runner=Board(lambda board: len(board.asked) > 5))
    cases = marked("model.onnx")
    assert (marked("output_0.npy"), marked("refused.txt")) == (cases[:5], [])

    board = Board(lambda board: board.asked[-1] in (cases[7], cases[-1]))
    assert "2 refused" in poolfix.probe("kit", runner=board)
    assert board.asked == [*cases[5:], cases[0]]
    assert marked("refused.txt") == [cases[7], cases[-1]]
    assert "no carrier" in Path("kit", cases[7], "refused.txt").read_text()
    assert "Ran 0 cases" in poolfix.probe("kit", runner=board)


def test_the_commands(site):
    def status(*words):
        command = [sys.executable, "-m", "poolfix", *words]
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, env=environment, capture_output=True).returncode

    np.savez("data.npz", **DATA)
    compare = ["compare", put("m.onnx", RELU), "--data=data.npz"]
    assert status(*compare, "--runner", RUN_KIT) == 0
    assert status("probe", "kit", "--runner", "false", "--timeout=9") == 2
    assert marked("model.onnx")
    assert "--runner needs Python" in refusal("probe", "kit", "--runner", "false")
    assert "goes with" in refusal("probe", "kit", "--timeout=9")
