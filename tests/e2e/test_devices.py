"""Targets for accelerators, on their toolchains or on a model of their rule, and their forms.

POOLFIX_DEVICES names the toolchains to install and run: by default, two quick ones.
"""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance import environments, oracle, verdicts
from conformance.cases import load_case
from conformance.layers import Axis, Layer, static_layers
from conformance.measure import open_memory
from conformance.program import Program
from conformance.runtimes import Runtime
from conformance.sweep import sweep_static
from on_disk import PROGRAM
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

CASES = Path(__file__).parents[1] / "devices"
TARGETS = Path(__file__).parents[2] / "targets"
RELEASES = environments.select(os.environ.get("POOLFIX_DEVICES", "qnn,ncnn"))
INFERRED = ["cuda", "tensorrt", "coreml", "directml", "nnapi", "xnnpack"]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def fix(model, *options):
    return Program(PROGRAM, options).fix(model)


@each_release
def test_random_layers_are_right_with_the_target(release):
    with open_memory(keep=False) as memory:
        results = sweep_static(static_layers(2, 20), release, Program(PROGRAM), memory)
    assert any(row.before.verdict != verdicts.RIGHT for row in results.rows)
    assert results.faults() == []


@each_release
def test_what_the_default_fix_gets_wrong_is_right_with_the_target(release):
    with Runtime(release) as runtime:
        for folder in sorted(CASES.glob(f"{release.family}*")):
            case = load_case(folder)
            fixed, status = fix(case.model, "--target", release.family)
            assert (case.judge(runtime, fixed, explain=True), status) == (".", 0), case.name


def test_a_pool_left_to_the_cpu_is_told_from_one_that_is_not():
    case = Layer("MaxPool", (Axis(2, 1, dilation=2),) * 2, (6, 7), slack=0.01).case()
    fixed, _ = fix(case.model, "--target", "qnn")
    predicted = Program(PROGRAM).predict_all([case.model, fixed], ["qnn"])["qnn"]
    with Runtime("qnn") as runtime:
        measured = [case.run(runtime, model).marks for model in (case.model, fixed)]
    assert predicted == measured == [verdicts.ON_CPU, verdicts.RIGHT]


class AveragePool(OpRun):
    """The CUDA provider's up to 1.28: cuDNN gets the begin pads only, and counts no further."""

    op_domain = ""

    def _run(self, x, kernel_shape, strides, pads, ceil_mode, count_include_pad, **_):
        rank = len(kernel_shape)
        pads, strides = pads or [0] * 2 * rank, strides or [1] * rank
        for index, (kernel, stride) in enumerate(zip(kernel_shape, strides, strict=True)):
            axis = Axis(kernel, stride, pads[index], pads[rank + index])
            x, size, means = np.moveaxis(x, 2 + index, 0), x.shape[2 + index], []
            for window in range(axis.count(size, bool(ceil_mode))):
                start = window * stride - axis.begin
                cells = x[max(start, 0) : start + kernel]
                counted = min(start + kernel, size + axis.begin) - start
                means.append(cells.sum(0) / (counted if count_include_pad else len(cells)))
            x = np.moveaxis(np.stack(means), 0, 2 + index)
        return (x,)


class MaxPool(OpRun):
    """The evaluator's own misplaces the pads where all strides are 1."""

    op_domain = ""

    def _run(self, x, kernel_shape, strides, pads, **_):
        rank = len(kernel_shape)
        axes = [*map(Axis, kernel_shape, strides, pads[:rank], pads[rank:])]
        return oracle.max_pool(x, axes, False)[:1]


def on_cuda(model, feed):
    evaluator = ReferenceEvaluator(onnx.load_from_string(model), new_ops=[AveragePool, MaxPool])
    return evaluator.run(None, feed)


@pytest.mark.parametrize("options", [[], ["--target", "onnxruntime"], ["--target", "cuda"]])
def test_a_fix_keeps_averages_right_on_the_rule_of_cuda(options):
    case = load_case(CASES / "cuda-counted-rescaled-twice")
    averages = [layer.case() for layer in static_layers(3, 60) if layer.op == "AveragePool"]
    jobs = [(case.model, case.feeds[0], case.expected[0])]
    jobs += [(case.model, case.feeds[0], case.expected[0]) for case in averages]
    for model, feed, expected in jobs:
        assert verdicts.judge(on_cuda(model, feed), expected) == verdicts.RIGHT
        assert verdicts.judge(on_cuda(fix(model, *options)[0], feed), expected) == verdicts.RIGHT


def test_the_rule_of_cuda_ignores_end_pads():
    layer = Layer("AveragePool", (Axis(3, 2, 1, 2),) * 2, (6, 6), False, count_pads=True)
    x = np.ones((1, 2, 6, 6), np.float32)
    (got,) = on_cuda(layer.model().SerializeToString(), {"x": x})
    assert (got / oracle.average_pool(x, layer.axes, False, True))[0, 0, -1, -1] == pytest.approx(
        2.25
    )


@pytest.mark.parametrize("name", INFERRED)
def test_each_clause_of_an_inferred_target_cites_its_evidence(name):
    target = json.loads((TARGETS / f"{name}.json").read_text())
    assert (target | target["releases"][0])["inferred"]
    assert all(clause["evidence"] for each in target["operators"].values() for clause in each)


def refuses(**when):
    return [{"when": when, "is": "refused"}]


MAXIMUM = Layer("MaxPool", (Axis(3, 2, 0, 0), Axis(3, 2, 0, 0)), (8, 10))
AVERAGE = Layer("AveragePool", (Axis(4, 2, 1, 1), Axis(5, 2, 1, 1)), (9, 10), count_pads=True)
DILATED = replace(MAXIMUM, axes=(Axis(2, 2, 1, 1, 2),) * 2)
FLOOR_ONLY = refuses(ceil_mode=True)
UNPADDED = {"pools": FLOOR_ONLY + refuses(padded=True) + refuses(dilated=True)}
EVEN_ONLY = {"pools": FLOOR_ONLY + refuses(uneven_pads=True), "Pad": refuses()}
FINITE_ONLY = {"Pad": refuses(infinite_fill=True) + refuses(fill="edge")}


@pytest.mark.parametrize(
    ("form", "layer", "operators"),
    [
        ("reweighed", AVERAGE, {"pools": refuses(count_include_pad=True), "Pad": refuses()}),
        ("cropped", MAXIMUM, EVEN_ONLY),
        ("cropped", AVERAGE, EVEN_ONLY),
        ("replicated", MAXIMUM, UNPADDED | {"Pad": refuses(fill="lowest")}),
        ("finite", replace(MAXIMUM, dynamic=True), UNPADDED | FINITE_ONLY),
        ("finite-shifted", DILATED, UNPADDED | FINITE_ONLY),
        (
            "framed",
            replace(AVERAGE, dynamic=True),
            UNPADDED | {"Pad": refuses(uneven_pads=True, pads_channels=False)},
        ),
        ("taps", DILATED, {"pools": refuses()}),
        ("taps", AVERAGE, {"pools": refuses()}),
        (
            "masked",
            replace(AVERAGE, dynamic=True),
            UNPADDED | {"Pad": refuses(fill="positive"), "Slice": refuses()},
        ),
        ("subsampled", MAXIMUM, {"pools": refuses(stride_width=2), "Max": refuses()}),
        ("sliced", replace(DILATED, dynamic=True), {"pools": refuses()}),
        ("sliced", replace(AVERAGE, dynamic=True), {"pools": refuses()}),
        (
            "sliced-framed",
            replace(MAXIMUM, dynamic=True),
            {"pools": refuses(), "Pad": refuses(uneven_pads=True)},
        ),
        ("gathered", DILATED, {"pools Pad Slice": refuses()}),
        ("gathered", AVERAGE, {"pools Pad Slice": refuses()}),
    ],
)
def test_a_limit_of_a_device_is_met_by_its_form(tmp_path, form, layer, operators):
    path = tmp_path / "device.json"
    limits = {"format": "poolfix-target/1", "name": "device", "unlisted": "right"}
    path.write_text(json.dumps(limits | {"operators": operators}))
    case = layer.case()
    fixed, status = fix(case.model, "--target", str(path))
    assert status == 0
    assert re.search(rf"form={form}(?![\w-])".encode(), fixed)
    assert fix(fixed, "--target", str(path)) == (fixed, 0)
    with Runtime("onnxruntime@1.32") as runtime:
        assert set(case.run(runtime, fixed).marks) == {verdicts.RIGHT}
