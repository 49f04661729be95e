"""`verify` on real exports, on fixes made by hand, and on changes outside the pools."""

import json

import numpy as np
import onnx
import pytest
from conformance.adaptive import AdaptiveLayer
from on_disk import BROKEN, CASES, broken_model, in_tmp_path, put, refusal, run  # noqa: F401
from onnx import helper, numpy_helper
from support import codes, fix, make_model, pool_model, pool_node, tensor

node = helper.make_node
WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}
DYNAMIC = (1, 2, "H", "W")


def verify(original, fixed, expect):
    paths = put("original.onnx", original), put("fixed.onnx", fixed)
    done = run("verify", *paths, "--format=json", expect=expect)
    return json.loads(done.stdout)["files"][0]["findings"]


def errors(original, fixed):
    findings = verify(original, fixed, 1)
    return [f"{f['code']}: {f['message']}" for f in findings if f["level"] == "error"]


def by_hand(nodes, shape=(1, 2, 6, 8), **constants):
    initializers = [
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    ]
    return make_model(nodes, [tensor("x", shape)], [tensor("y", [None] * 4)], initializers)


@pytest.mark.parametrize("options", [[], ["--strategy=pad"], ["--guess", "--opset=21"]], ids=str)
@pytest.mark.many_starts
def test_fixed_exports_are_accepted(options):
    proofs = 0
    for path in sorted(CASES.glob("*/*/model.onnx")):
        run("fix", path, "-o", "fixed.onnx", *options, expect=None)
        done = run("verify", path, "fixed.onnx", expect=None)
        assert done.returncode == 0, (path, done.stdout.decode())
        proofs += done.stdout.count(b"note[verified]")
    assert proofs > 100


def test_end_pads_by_hand_are_proved_for_all_sizes():
    fixed = by_hand([node("MaxPool", ["x"], ["y"], pads=[1, 1, 2, 2], **WINDOW)], DYNAMIC)
    (finding,) = verify(pool_model("MaxPool", DYNAMIC), fixed, 0)
    assert (finding["code"], finding["proof"]) == ("verified", "proved for all sizes")


def test_pads_for_one_size_are_right_at_that_size_only():
    nodes = [node("MaxPool", ["x"], ["y"], pads=[1, 1, 1, 1], **WINDOW)]
    (finding,) = verify(pool_model("MaxPool", (1, 2, 7, 9)), by_hand(nodes, (1, 2, 7, 9)), 0)
    assert finding["proof"] == "proved for H=7 and W=9"
    (error,) = errors(pool_model("MaxPool", DYNAMIC), by_hand(nodes, DYNAMIC))
    assert error == (
        "pool-differs: at input size 1x2x9x10, the output is 1x2x5x5, where PyTorch's is 1x2x5x6"
    )


def test_the_usual_wrong_fix_of_an_average_is_named_by_its_cell():
    nodes = [node("AveragePool", ["x"], ["y"], pads=[1, 1, 2, 2], count_include_pad=1, **WINDOW)]
    (finding,) = verify(pool_model("AveragePool", count_include_pad=1), by_hand(nodes), 1)
    assert (finding["node"], finding["message"]) == (
        "y_pool",
        "at input size 1x2x6x8, output cell [0,0,2,4] weighs input cell [0,0,3,7] by 1/9, "
        "where PyTorch has 1/6",
    )


def test_zero_padding_for_a_maximum_is_right_only_after_a_relu():
    pads = np.array([0, 0, 1, 1, 0, 0, 2, 2])
    tail = [node("Pad", ["r", "pads"], ["p"]), node("MaxPool", ["p"], ["y"], **WINDOW)]
    for op, expect in (("Relu", 0), ("Neg", 1)):
        head = node(op, ["x"], ["r"])
        original = by_hand([head, pool_node("MaxPool", "r")])
        (finding,) = verify(original, by_hand([head, *tail], pads=pads), expect)
    assert "is at least 0" in finding["message"]


@pytest.mark.parametrize(
    "ones",
    [
        [node("Clip", ["x", "one", "one"], ["ones"])],
        [node("Pow", ["x", "zero"], ["ones"])],
        [node("Mul", ["x", "zero"], ["zeros"]), node("Add", ["zeros", "one"], ["ones"])],
        [node("Shape", ["x"], ["shape"]), node("Expand", ["one", "shape"], ["ones"])],
        [
            node("Shape", ["x"], ["shape"]),
            node("ConstantOfShape", ["shape"], ["zeros"]),
            node("Add", ["zeros", "one"], ["ones"]),
        ],
    ],
    ids=lambda nodes: nodes[-2 if len(nodes) > 2 else -1].op_type,
)
def test_division_by_pooled_ones_is_proved(ones):
    window = WINDOW | {"pads": [1, 1, 2, 2], "count_include_pad": 1}
    nodes = [
        *ones,
        node("AveragePool", ["x"], ["sum"], **window),
        node("AveragePool", ["ones"], ["share"], **window),
        node("Div", ["sum", "share"], ["y"]),
    ]
    fixed = by_hand(nodes, DYNAMIC, one=np.float32(1), zero=np.float32(0))
    (finding,) = verify(pool_model("AveragePool", DYNAMIC), fixed, 0)
    assert finding["proof"] == "proved for all sizes"
    (error,) = errors(pool_model("AveragePool", DYNAMIC, count_include_pad=1), fixed)
    assert "weighs input cell" in error


def test_one_axis_after_the_other_is_proved():
    along_w = {"kernel_shape": [1, 3], "strides": [1, 2], "pads": [0, 1, 0, 2]}
    nodes = [
        node("AveragePool", ["x"], ["a"], **along_w),
        node("Transpose", ["a"], ["b"], perm=[0, 1, 3, 2]),
        node("AveragePool", ["b"], ["c"], **along_w),
        node("Transpose", ["c"], ["y"], perm=[0, 1, 3, 2]),
    ]
    (finding,) = verify(pool_model("AveragePool", DYNAMIC), by_hand(nodes, DYNAMIC), 0)
    assert finding["proof"] == "proved for all sizes"


def test_a_slice_that_ends_at_some_size_is_not_proved_for_all():
    nodes = [
        node("MaxPool", ["x"], ["p"], pads=[1, 1, 2, 2], **WINDOW),
        node("Slice", ["p", "start", "end", "axis"], ["y"]),
    ]
    fixed = by_hand(nodes, DYNAMIC, start=[0], end=[5000], axis=[2])
    (finding,) = verify(pool_model("MaxPool", DYNAMIC), fixed, 0)
    assert finding["proof"].startswith("checked at H=1..")


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (node("Conv", ["p", "w"], ["y"]), "Conv y is not among the operators"),
        (node("Relu", ["p"], ["y"]), "Relu y is not among the operators"),
        (node("Mul", ["p", "p"], ["y"]), "Mul y gives neither sums nor maxima"),
    ],
    ids=["Conv", "Relu", "Mul"],
)
def test_what_cannot_be_judged_is_not_accepted(last, cause):
    nodes = [node("MaxPool", ["x"], ["p"], pads=[1, 1, 2, 2], **WINDOW), last]
    fixed = by_hand(nodes, w=np.eye(2, dtype=np.float32)[..., None, None])
    (error,) = errors(pool_model("MaxPool"), fixed)
    assert error.startswith("unverifiable: cannot judge") and cause in error


def test_a_pad_that_runtimes_refuse_is_not_accepted():
    fixed = by_hand([node("MaxPool", ["x"], ["y"], pads=[1, 1, 3, 3], **WINDOW)])
    (error,) = errors(pool_model("MaxPool"), fixed)
    assert "a pad as large as its window" in error


def test_nodes_that_are_invalid_at_the_opset_are_not_accepted():
    pad = node("Pad", ["x"], ["p"], pads=[0, 0, 1, 1, 0, 0, 2, 2], value=float("-inf"))
    models = pool_model("MaxPool"), by_hand([pad, node("MaxPool", ["p"], ["y"], **WINDOW)])
    assert "has no attribute pads at opset 17" in errors(*models)[0]
    for model in models:
        model.opset_import[0].version = 10
    verify(*models, 0)


@pytest.mark.parametrize(
    ("layer", "claim"),
    [
        (AdaptiveLayer((1, 2, 4000, 6000), (7, 7)), "proved for H=4000 and W=6000"),
        (
            AdaptiveLayer((1, 2, 9, 9), (3, 2), dynamic=(2, 3)),
            "checked at H=1..8,21 and W=1..6,17",
        ),
        (
            AdaptiveLayer((1, 2, 3000, 3000), (7, 7), is_max=True, indices=True),
            "on a sample of the windows",
        ),
    ],
    ids=["static", "dynamic", "too costly"],
)
def test_an_adaptive_pool_names_its_sizes(layer, claim):
    done = run("fix", put("m.onnx", layer.model()), "--dry-run")
    assert claim in done.stdout.decode()


def test_each_index_of_an_adaptive_fix_counts():
    original = AdaptiveLayer((1, 2, 11, 13), (4, 5)).model()
    fixed = fix(original)
    indices = {each.input[1] for each in fixed.graph.node if each.op_type == "Gather"}
    assert indices
    for constant in (each for each in fixed.graph.initializer if each.name in indices):
        cells = numpy_helper.to_array(constant)
        for place in range(0, cells.size, 3):
            changed = cells.copy()
            changed.flat[place] += 1
            constant.CopyFrom(numpy_helper.from_array(changed, constant.name))
            assert errors(original, fixed)[0].startswith("pool-differs")
        constant.CopyFrom(numpy_helper.from_array(cells, constant.name))


def test_a_record_is_not_believed():
    """The copy is a flawless fix, record and all, of another pool."""
    other = fix(pool_model("AveragePool", count_include_pad=0), "--strategy=pad")
    (error,) = errors(pool_model("AveragePool", count_include_pad=1), other)
    assert error.startswith("pool-differs")


def test_renamed_values_and_reordered_nodes_are_followed():
    fixed = fix(BROKEN, "--strategy=pad")
    kept = {value.name for value in [*fixed.graph.input, *fixed.graph.output]}
    for each in fixed.graph.node:
        for names in (each.input, each.output):
            names[:] = [name if name in kept else f"new_{name}" for name in names]
    for initializer in fixed.graph.initializer:
        initializer.name = f"new_{initializer.name}"
    fixed.graph.node.reverse()
    assert codes(verify(BROKEN, fixed, 0)) == {"verified"}


def test_an_unfixed_pool_gets_a_warning():
    assert "unchanged-pool" in codes(verify(BROKEN, BROKEN, 0), "warning")


def flip_weight_bit(model):
    weights = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    weights.raw_data = (
        weights.raw_data[:-4] + bytes([weights.raw_data[-4] ^ 1]) + weights.raw_data[-3:]
    )


def insert_relu(model):
    conv = model.graph.node[0]
    model.graph.node.append(node("Relu", ["before"], [conv.output[0]]))
    conv.output[0] = "before"


def set_size(value, size):
    value.type.tensor_type.shape.dim[2].dim_value = size


CHANGES = {
    "the tensor": flip_weight_bit,
    "has become ConvTranspose": lambda m: setattr(m.graph.node[0], "op_type", "ConvTranspose"),
    "extra was absent, and is now 2": lambda m: m.graph.node[0].attribute.append(
        helper.make_attribute("extra", 2)
    ),
    "Relu c": insert_relu,
    "producer_name": lambda m: setattr(m, "producer_name", "other"),
    "metadata entry classes is gone": lambda m: m.ClearField("metadata_props"),
    "another type or shape": lambda m: set_size(m.graph.input[0], 9),
    "declared with 9 cells": lambda m: set_size(m.graph.output[0], 9),
    "list of inputs": lambda m: m.graph.input.append(tensor("more", [1])),
    "list of outputs": lambda m: m.graph.output.append(tensor("c", None)),
    "the opset was": lambda m: setattr(m.opset_import[0], "version", 10),
}


@pytest.mark.parametrize("message", CHANGES)
def test_a_change_outside_the_pools_is_an_error(message):
    original = broken_model()
    helper.set_model_props(original, {"classes": "cat,dog"})
    fixed = fix(original)
    verify(original, fixed, 0)
    CHANGES[message](fixed)
    assert message in " ".join(errors(original, fixed))


def test_weights_may_be_stored_in_another_way_but_must_be_there(tmp_path):
    put("original.onnx")
    onnx.save(fix(BROKEN), "fixed.onnx", save_as_external_data=True, size_threshold=0, location="w")
    run("verify", "original.onnx", "fixed.onnx")
    weights = tmp_path / "w"
    weights.write_bytes(weights.read_bytes()[::-1])
    assert b"has changed" in run("verify", "original.onnx", "fixed.onnx", expect=1).stdout
    weights.unlink()
    assert b"cannot be read" in run("verify", "original.onnx", "fixed.onnx", expect=1).stdout


def test_a_quantized_pool_must_keep_its_scales():
    for name in ("avg1-qop", "avg1-qdq"):
        original = (CASES / "quantized" / name / "model.onnx").read_bytes()
        for index in range(len(fix(original, expect=None).graph.initializer)):
            fixed = fix(original, expect=None)
            constant = fixed.graph.initializer[index]
            changed = numpy_helper.to_array(constant) + 1
            constant.CopyFrom(numpy_helper.from_array(np.asarray(changed), constant.name))
            assert errors(original, fixed)


def nested_model():
    """A pool in a branch, and one in a function whose calls give it different strides."""
    inner = pool_node("MaxPool", "a", "b", kernel=2)
    (strides,) = (each for each in inner.attribute if each.name == "strides")
    strides.CopyFrom(onnx.AttributeProto(name="strides", type=strides.type, ref_attr_name="by"))
    opsets = [helper.make_opsetid("", 17)]
    function = helper.make_function("local", "Pool", ["a"], ["b"], [inner], opsets, ["by"])
    branches = {
        f"{name}_branch": helper.make_graph([body], name, [], [tensor(name, None)])
        for name, body in [
            ("then", pool_node("AveragePool", "second", "then", kernel=2)),
            ("else", node("Neg", ["second"], ["else"])),
        ]
    }
    nodes = [
        node("Pool", ["x"], ["first"], domain="local", by=[2, 2]),
        node("Pool", ["first"], ["second"], domain="local", by=[3, 3]),
        node("If", ["flag"], ["y"], **branches),
    ]
    inputs = [tensor("x", DYNAMIC), tensor("flag", [], onnx.TensorProto.BOOL)]
    return make_model(nodes, inputs, [tensor("y", None)], functions=[function], domains=["local"])


def test_subgraphs_and_specialised_functions_are_followed():
    original = nested_model()
    fixed = fix(original, "--strategy=pad")
    assert [finding["code"] for finding in verify(original, fixed, 0)] == ["verified"] * 3

    first, second = fixed.graph.node[:2]
    first.op_type, second.op_type = second.op_type, first.op_type
    assert [error[:12] for error in errors(original, fixed)] == ["pool-differs"] * 2

    fixed = fix(original, "--strategy=pad")
    (branch,) = (each.g for each in fixed.graph.node[2].attribute if each.name == "else_branch")
    branch.node[0].op_type = "Abs"
    assert errors(original, fixed) == ["other-change: Neg has become Abs"]


def test_unreadable_input_is_not_a_verdict():
    assert "cut.onnx" in refusal("verify", put("a.onnx"), put("cut.onnx", BROKEN[:100]))
    cycle = by_hand([node("Neg", ["y"], ["a"]), node("Neg", ["a"], ["y"])])
    assert "cycle" in refusal("verify", "a.onnx", put("cycle.onnx", cycle))
