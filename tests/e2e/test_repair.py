"""`fix --run` on ONNX Runtime behind faults: finding them, and curing them."""

import re
from pathlib import Path

import catalogue
import numpy as np
import onnx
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

ROOT = Path(__file__).parents[2]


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


def test_a_fault_that_a_norm_hides_from_a_cut_is_found(poolfix):
    model = model_of(
        """17 (float[4,8] x, float[8] w) => (y) { h = HardSigmoid <alpha = 0.1, beta = 0.45> (x)
            n = LayerNormalization (h, w) s = Sin (n) c = Cos (s) y = Add (h, c) }"""
    )
    device = changing("HardSigmoid", lambda node: setattr(node.attribute[1], "f", 0.5))
    assert [fault.op_type for fault in poolfix.compare(model, runner=device).faults] == [
        "HardSigmoid"
    ]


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


def test_each_mend_that_the_loop_names_exists():
    source = (ROOT / "python/poolfix/_repair/moves.py").read_text()
    named = set(re.findall(r'"([a-z0-9]+(?:-[a-z0-9]+)+)"', source)) - {"wrong-values"}
    assert named and named <= {mend.name for mend in catalogue.mends()}


def test_the_budget_is_kept(poolfix):
    result = poolfix.fix(network(), run=Device((ALPHA,)), budget=4)
    assert not result and result.repair.runs == 4 and "--budget" in result.errors[0].hint
