"""The models in tests/cured, each of which fails on the release that its file is named for.

The default runtimes run them, and the toolchains that POOLFIX_DEVICES names: else two quick ones.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from conformance.environments import DEFAULT
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, TOLERANCE, judge_all
from support import as_bytes, assert_right, assert_settled, check, fix
from text_models import feed_for, model_of, texts_in

DEVICES = os.environ.get("POOLFIX_DEVICES", "qnn,ncnn").split(",")
RUN = {*DEVICES, *(release.family for release in DEFAULT)}
CURED = {path.stem: texts_in(path) for path in (Path(__file__).parents[1] / "cured").glob("*.txt")}


def named_model(text):
    model = model_of(text)
    for node in model.graph.node:  # QNN fuses some nodes only if they have names
        node.name = node.output[-1]
    return model


@pytest.mark.parametrize(
    ("target", "line"), sorted((target, line) for target in CURED for line in CURED[target])
)
def test_the_fault_is_foreseen_and_its_cure_keeps_the_results(reference, target, line):
    model, named = named_model(CURED[target][line]), f"--target={target}"
    feeds = [feed_for(model)]
    assert {"error", "warning"} & {finding["level"] for finding in check(model, named)}
    fixed = fix(model, named, "--fail-on=warning")
    assert_right([reference], fixed, feeds, reference.run(as_bytes(model), feeds))
    assert_settled(fixed, named)


@pytest.mark.parametrize("line", CURED["rknn"])
def test_a_cure_for_rknn_keeps_each_cell_and_its_type(reference, line):
    model = named_model(CURED["rknn"][line])
    feeds = [feed_for(model)]
    (expected,), (got,) = (
        reference.run(as_bytes(each), feeds) for each in (model, fix(model, "--target=rknn"))
    )
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


@pytest.mark.parametrize("target", sorted(t for t in CURED if t.partition("@")[0] in RUN))
def test_the_release_fails_before_a_fix_and_is_right_after_it(reference, target):
    adapter = "rknn-anywhere" if target == "rknn" else target.partition("@")[0]
    with Runtime(target, adapter=f"forking:{adapter}") as runtime:
        tolerance = max(TOLERANCE, runtime.release.tolerance)
        for line, text in CURED[target].items():
            model = named_model(text)
            feeds = [feed_for(model)]
            expected = reference.run(as_bytes(model), feeds)
            before, after = (
                judge_all(runtime.run(as_bytes(each), feeds), expected, tolerance)
                for each in (model, fix(model, f"--target={target}"))
            )
            assert (before != RIGHT, after) == (True, RIGHT), f"{target}.txt:{line}"


@pytest.mark.parametrize(
    "graph",
    [
        "(float[1,3,8,8] x, float[4,3,3,3] w) => (y) { y = Conv (x, w) }",
        "(float[1,12,8,8] x, float[4,12,3,3] w) => (y) { y = Conv (x, w) }",
        "(float[1,9,8,8] x, float[6,9,3,3] w) => (y) { y = Conv (x, w) }",
        "(float[1,24,8,8] x, float[16,6,3,3] w) => (y) { y = Conv <group = 4> (x, w) }",
    ],
)
def test_webgpu_keeps_a_conv_whose_channels_suit_it(graph):
    assert check(model_of(f"17 {graph}"), "--target=webgpu@1.32") == []


def test_onnxruntime_gets_an_index_add_of_float16_that_it_runs(reference):
    model = model_of("""18 (float16[4,3] x, float16[2,3] z) => (y) <int64[2,1] at = {1, 3}> {
        y = ScatterND <reduction = "add"> (x, at, z) }""")
    feed = feed_for(model)
    expected = feed["x"].copy()
    expected[[1, 3]] += feed["z"]
    assert judge_all(reference.run(as_bytes(model), [feed]), [[expected]]) != RIGHT
    assert_right([reference], fix(model, f"--target={reference.name}"), [feed], [[expected]])
