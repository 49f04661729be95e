"""`fix --run`'s samples and reference: unseen and large inputs, float16, and the tolerance."""

import numpy as np
import pytest
from conformance.invented.device import Device
from conformance.invented.sites import compute
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path  # noqa: F401
from repairing import ALPHA, assert_gives, assert_runs_right, changing, network, refusing, watched
from support import as_bytes, operators
from text_models import feed_for, model_of

# ruff: noqa: F811
pytestmark = pytest.mark.install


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


def test_a_row_that_is_all_masked_gives_no_nan_in_float16(poolfix):
    model = model_of(MASKED % ("-1e30", 1, "h = Mul (x, x) a = Add (w, h) y = Softmax (a)"))
    result = poolfix.fix(model, run=Device(("computes-in:float16",)))
    assert result and result.repair.cures == ("Where by scaled-fill",)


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
