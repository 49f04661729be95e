"""A short sweep on the pinned runtimes, and the harness that runs it."""

import json
import os
import signal
import xml.etree.ElementTree as ElementTree
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from conformance import environments, optimisers, publish
from conformance.layers import Axis, Layer, random_layers
from conformance.measure import open_memory
from conformance.program import Program
from conformance.runtimes import Refusal, Runtime
from conformance.sweep import sweep
from on_disk import PROGRAM, refusal, run

PINNED = os.environ.get("POOLFIX_RUNTIMES", "default")
# Loading a model costs these two far more than it costs the others.
LAYERS = {"openvino": 25, "tvm": 6}

# The ways in which a form once broke a runtime that had been right.
ONCE_BROKEN = [
    Layer("AveragePool", (Axis(4, 2, 1, 1),), (9,), batch=2, channels=3, dynamic=True),
    Layer("AveragePool", (Axis(2, 3),), (4,), count_pads=True),
    Layer("MaxPool", (Axis(3, 3, dilation=2), Axis(2, 2)), (8, 7), dynamic=True),
    Layer("MaxPool", (Axis(2, 2), Axis(3, 1, dilation=2)), (9, 5)),
    Layer("AveragePool", (Axis(3, 2, 1, 1),) * 2, (6, 6), count_pads=True, embedded=True),
]


@pytest.fixture
def memory():
    with open_memory(keep=False) as fresh:
        yield fresh


@pytest.mark.parametrize("release", environments.select(PINNED), ids=lambda release: release.name)
def test_fix_mends_what_check_predicts(release, memory):
    count = LAYERS.get(release.family, 80)
    layers = [*ONCE_BROKEN, *random_layers(2, count), *random_layers(2, count // 2, unusual=True)]
    (results,) = sweep(layers, [release], Program(PROGRAM), memory)
    assert len(results.rows) > count // 2
    assert results.faults() == []


def test_optimisers_leave_fixed_layers_right(memory):
    # Each needs a Pad on some runtime, which an optimiser would like to fuse.
    uneven = Layer(
        "AveragePool", (Axis(5, 2), Axis(2, 1, 1, 1)), (8, 11), count_pads=True, opset=20
    )
    layers = [
        uneven,
        replace(uneven, dynamic=True),
        replace(uneven, axes=uneven.axes[:1], sizes=(8,)),
    ]
    releases = environments.select(
        os.environ.get("POOLFIX_RUNTIMES", "onnxruntime@1.22,opencv@4.13")
    )
    assert not list(optimisers.breakages(layers, releases, Program(PROGRAM), memory))


def test_indices_of_a_small_input_are_mended_where_they_can_be():
    case = Layer("MaxPool", (Axis(2, 2), Axis(4, 3)), (6, 2), indices=True).case()
    fixed, _ = Program(PROGRAM).fix(case.model)
    with Runtime("openvino@2026.4") as runtime:
        assert case.run(runtime, case.model).marks == "R"
        assert case.run(runtime, fixed).marks == "."


def test_a_sweep_reports_layers_that_were_not_fixed(memory):
    old = environments.select("onnxruntime@1.20")
    layer = Layer("AveragePool", (Axis(2, 2),) * 2, (5, 5), count_pads=True, opset=20)

    class Idle(Program):
        def fix_all(self, models):
            return list(models)

    results = sweep([layer], old, Idle(Path(PROGRAM)), memory)
    assert "not fixed: layer 0" in results[0].faults()[0]
    assert "| onnxruntime 1.20.1 | 1 → 1 of 1 |" in publish.table(results)
    words = [element.text for element in ElementTree.fromstring(publish.heat_map(results))]
    assert words.count("100%") == 2


@pytest.mark.parametrize(
    ("blow", "complaint"), [(signal.SIGKILL, "crashed"), (signal.SIGSTOP, "no answer")]
)
def test_a_runtime_that_is_lost_twice_is_a_refusal(monkeypatch, blow, complaint):
    case = Layer("MaxPool", (Axis(2, 2),), (5,)).case()
    with Runtime("onnxruntime@1.26") as runtime:
        start = runtime._start

        def strike():
            runtime.timeout = 0.5 if blow == signal.SIGSTOP else 60
            os.kill(runtime.pid, blow)

        def restart():
            runtime.timeout = 300
            start()

        monkeypatch.setattr(runtime, "_start", restart)
        assert case.run(runtime, case.model).marks == "."
        # Only after a refusal may a hang come from an earlier model.
        assert isinstance(runtime.compute(b"no model", ["y"], [{}])[0], Refusal)
        strike()
        assert case.run(runtime, case.model).marks == "."
        monkeypatch.setattr(runtime, "_start", lambda: (restart(), strike()))
        strike()
        assert complaint in case.run(runtime, case.model).complaint


def test_targets_lists_every_pinned_release_as_measured():
    listed = json.loads(run("targets", "--format", "json").stdout)["runtimes"]
    by_name = {runtime["name"]: runtime for runtime in listed}
    measured = {name for name, runtime in by_name.items() if runtime["measured"]}
    assert measured == {release.family for release in environments.PINNED}
    for release in environments.PINNED:
        runtime = by_name[release.family]
        assert release.name.partition("@")[2] in runtime["measured"]
        assert runtime["default"] == release.by_default
        assert not set(runtime["measured"]) & set(runtime["inferred"])
    text = run("targets").stdout.decode()
    assert all(quirk["description"] in text for runtime in listed for quirk in runtime["quirks"])
    assert "2025.1" in by_name["openvino"]["inferred"]


def test_a_mistyped_target_gets_a_suggestion():
    assert "did you mean 'openvino'?" in refusal("check", "-", "--target", "openvno")


@pytest.mark.parametrize("dynamic", [False, True])
def test_resnet_d_shortcut_costs_onnxruntime_no_node(dynamic):
    layer = Layer("AveragePool", (Axis(2, 2),) * 2, (7, 9), channels=16, dynamic=dynamic)
    case = layer.case()
    assert Program(PROGRAM).fix(case.model) == (case.model, 0)
    fixed, _ = Program(PROGRAM, ["--target", "onnxruntime"]).fix(case.model)
    (pool,) = onnx.load_from_string(fixed).graph.node
    assert not any(attribute.name == "ceil_mode" and attribute.i for attribute in pool.attribute)
    with Runtime("onnxruntime@1.26") as runtime:
        assert set(case.run(runtime, fixed).marks) == {"."}
