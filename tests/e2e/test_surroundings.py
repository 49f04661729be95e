"""A fix holds wherever the pool stands: in subgraphs and functions, and beside other nodes."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from support import (
    as_bytes,
    assert_right,
    assert_settled,
    check,
    codes,
    fix,
    make_model,
    noise,
    pool_model,
    pool_node,
    pooled,
    tensor,
)

strategies = pytest.mark.parametrize("strategy", ["auto", "pad"])
ANY = [None] * 4
X = noise(1, 2, 5, 6)
DROP = {"kernel": 2, "stride": 2, "pad": 1}  # on 5 rows the last window starts in the padding
AVERAGE = {"count_include_pad": 1}


def constant(name, values, dtype=np.float32):
    return numpy_helper.from_array(np.array(values, dtype), name)


def fixed(model, strategy):
    model = fix(model, "--strategy", strategy)
    assert_settled(model, "--strategy", strategy)
    return model


@strategies
def test_both_branches_of_an_if(six, strategy):
    def branch(node):
        return helper.make_graph([node], node.name, [], [tensor(node.output[0], [1, 2, 4, 4])])

    choice = helper.make_node(
        "If",
        ["flag"],
        ["y"],
        then_branch=branch(pool_node("MaxPool", output="a", **DROP)),
        else_branch=branch(pool_node("AveragePool", output="b", **DROP, **AVERAGE)),
    )
    inputs = [tensor("x", X.shape), tensor("flag", [], TensorProto.BOOL)]
    model = fixed(make_model([choice], inputs, [tensor("y", [1, 2, 4, 4])]), strategy)
    feeds = [{"x": X, "flag": np.array(flag)} for flag in (True, False)]
    expected = [[pooled("MaxPool", X, **DROP)], [pooled("AveragePool", X, **DROP, **AVERAGE)]]
    assert_right(six, model, feeds, expected)


@strategies
def test_a_loop_whose_state_shrinks(onnxruntimes, strategy):
    flags = [tensor(name, [], TensorProto.BOOL) for name in ("go", "again")]
    body = helper.make_graph(
        [
            pool_node("AveragePool", "state", "next", **AVERAGE),
            helper.make_node("Identity", ["go"], ["again"]),
        ],
        "body",
        [tensor("i", [], TensorProto.INT64), flags[0], tensor("state", ANY)],
        [flags[1], tensor("next", ANY)],
    )
    loop = helper.make_node("Loop", ["turns", "", "x"], ["y"], body=body)
    x = noise(1, 2, 14, 12)
    turns = [constant("turns", 3, np.int64)]
    model = fixed(make_model([loop], [tensor("x", x.shape)], [tensor("y", ANY)], turns), strategy)
    expected = x
    for _ in range(3):
        expected = pooled("AveragePool", expected, **AVERAGE)
    assert_right(onnxruntimes, model, [{"x": x}], [[expected]])


@strategies
def test_a_scan(onnxruntimes, strategy):
    pool = pool_node("AveragePool", "frame", "out", **DROP, **AVERAGE)
    body = helper.make_graph(
        [pool], "body", [tensor("frame", X.shape)], [tensor("out", [1, 2, 4, 4])]
    )
    scan = helper.make_node("Scan", ["x"], ["y"], body=body, num_scan_inputs=1)
    x = noise(3, *X.shape)
    model = make_model([scan], [tensor("x", x.shape)], [tensor("y", [3, 1, 2, 4, 4])])
    expected = np.stack([pooled("AveragePool", frame, **DROP, **AVERAGE) for frame in x])
    assert_right(onnxruntimes, fixed(model, strategy), [{"x": x}], [[expected]])


def referring(node, **references):
    kinds = {"ceil_mode": AttributeProto.INT}
    for name, outer in references.items():
        kind = kinds.get(name, AttributeProto.INTS)
        node.attribute.append(AttributeProto(name=name, ref_attr_name=outer, type=kind))
    return node


def function(name, nodes, attributes=()):
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, ["in"], ["out"], nodes, imports, attributes)


def call(name, source, output, **arguments):
    return helper.make_node(name, [source], [output], domain="local", **arguments)


def model_with_references(ceil_mode):
    """Two calls with different kernels, through a second function."""
    pool = helper.make_node("AveragePool", ["in"], ["out"], strides=[2, 2], **AVERAGE)
    referring(pool, kernel_shape="k", pads="p", ceil_mode="c")
    inner = referring(call("Pool", "in", "out", p=[1] * 4, c=ceil_mode), k="size")
    return make_model(
        [call("Block", "x", "y", size=[2, 2]), call("Block", "x", "z", size=[3, 3])],
        [tensor("x", X.shape)],
        [tensor("y", ANY), tensor("z", ANY)],
        functions=[function("Pool", [pool], ["k", "p", "c"]), function("Block", [inner], ["size"])],
        domains=["local"],
    )


@strategies
def test_attributes_that_are_references(onnxruntimes, strategy):
    expected = [pooled("AveragePool", X, kernel=kernel, **AVERAGE) for kernel in (2, 3)]
    model = fixed(model_with_references(1), strategy)
    assert_right(onnxruntimes, model, [{"x": X}], [expected])


def test_functions_that_need_no_fix_keep_their_references():
    model = model_with_references(0)
    assert as_bytes(fix(model)) == as_bytes(model)
    model.graph.node.append(pool_node("MaxPool", output="w", **DROP))
    model.graph.output.append(tensor("w", ANY))
    result = fix(model)
    assert result.functions == model.functions
    assert result.graph.node[:2] == model.graph.node[:2]
    assert result.graph.node[2] != model.graph.node[2]


@strategies
def test_one_function_at_two_sizes_and_types(onnxruntimes, strategy):
    half = noise(1, 2, 8, 4).astype(np.float16)
    inputs = [tensor("x", X.shape), tensor("h", half.shape, TensorProto.FLOAT16)]
    model = make_model(
        [call("Pool", "x", "y"), call("Pool", "y", "z"), call("Pool", "h", "g")],
        inputs,
        [tensor("z", ANY), tensor("g", ANY, TensorProto.FLOAT16)],
        functions=[function("Pool", [pool_node("AveragePool", "in", "out", **AVERAGE)])],
        domains=["local"],
    )
    twice = pooled("AveragePool", pooled("AveragePool", X, **AVERAGE), **AVERAGE)
    expected = [[twice, pooled("AveragePool", half, **AVERAGE)]]
    assert_right(onnxruntimes, fixed(model, strategy), [{"x": X, "h": half}], expected, 1e-2)


@strategies
@pytest.mark.parametrize("size", [4, 10])
def test_a_rescale_is_not_folded_into_the_next_convolution(runtimes, strategy, size):
    weights = np.zeros((2, 2, 3, 3), np.float32)
    weights[0, 0, 1, 1] = weights[1, 1, 1, 1] = 1
    x = noise(1, 2, size, size)
    nodes = [
        pool_node("AveragePool", output="p", **AVERAGE),
        helper.make_node("Conv", ["p", "w"], ["y"], kernel_shape=[3, 3], pads=[1] * 4),
    ]
    model = make_model(nodes, [tensor("x", x.shape)], [tensor("y", ANY)], [constant("w", weights)])
    assert_right(
        runtimes, fixed(model, strategy), [{"x": x}], [[pooled("AveragePool", x, **AVERAGE)]]
    )


@pytest.mark.parametrize("count_include_pad", [0, 1])
def test_a_dynamic_residual_block_still_loads_everywhere(runtimes, count_include_pad):
    nodes = [
        pool_node("AveragePool", output="a", count_include_pad=count_include_pad),
        pool_node("MaxPool", output="b"),
        helper.make_node("Conv", ["x", "w"], ["c"], kernel_shape=[1, 1]),
        pool_node("MaxPool", "c", "d"),
        helper.make_node("Add", ["a", "b"], ["e"]),
        helper.make_node("Add", ["e", "d"], ["y"]),
    ]
    identity = constant("w", np.eye(2).reshape(2, 2, 1, 1))
    model = make_model(nodes, [tensor("x", [1, 2, "H", "W"])], [tensor("y", ANY)], [identity])
    inputs = [noise(1, 2, 8, 9), noise(1, 2, 7, 10)]
    expected = [
        [pooled("AveragePool", x, count_include_pad=count_include_pad) + 2 * pooled("MaxPool", x)]
        for x in inputs
    ]
    assert_right(runtimes, fixed(model, "auto"), [{"x": x} for x in inputs], expected)


def test_an_initializer_that_the_caller_can_override_is_no_constant(onnxruntimes):
    nodes = [
        helper.make_node("Pad", ["x", "pads"], ["padded"], mode="edge"),
        pool_node("AveragePool", "padded", **AVERAGE),
    ]
    inputs = [tensor("x", X.shape), tensor("pads", [8], TensorProto.INT64)]
    model = make_model(nodes, inputs, [tensor("y", ANY)], [constant("pads", [0] * 8, np.int64)])
    feed = {"x": X, "pads": np.array([0, 0, 0, 0, 0, 0, 1, 1])}
    padded = np.pad(X, [(0, 0), (0, 0), (0, 1), (0, 1)], "edge")
    expected = [[pooled("AveragePool", padded, **AVERAGE)]]
    assert_right(onnxruntimes, fixed(model, "auto"), [feed], expected)


def test_new_names_follow_the_pools_and_avoid_those_in_use(onnxruntimes):
    model = pool_model("MaxPool", X.shape, name="stem/pool")
    assert [node.name for node in fixed(model, "pad").graph.node] == ["stem/pool/Pad", "stem/pool"]

    model.graph.node.append(
        helper.make_node("Neg", ["x"], ["stem/pool/Pad_output"], "stem/pool/Pad")
    )
    model.graph.output.append(tensor("stem/pool/Pad_output", X.shape))
    assert_right(onnxruntimes, fixed(model, "pad"), [{"x": X}], [[pooled("MaxPool", X), -X]])


def test_a_pool_after_an_unknown_operator_is_fixed_for_every_size(onnxruntimes):
    nodes = [
        helper.make_node("Mystery", ["x"], ["m"], domain="custom"),
        pool_node("AveragePool", "m", "p", **AVERAGE),
        helper.make_node("Neg", ["p"], ["y"]),
    ]
    model = make_model(nodes, [tensor("x", X.shape)], [tensor("y", ANY)], domains=["custom"])
    result = fix(model, "--strategy", "pad")
    result.graph.node[0].CopyFrom(helper.make_node("Concat", ["x", "x"], ["m"], axis=2))
    expected = -pooled("AveragePool", np.concatenate([X, X], 2), **AVERAGE)
    assert_right(onnxruntimes, result, [{"x": X}], [[expected]])


def test_initializers_are_inputs_too_below_ir_version_4(onnxruntimes):
    model = pool_model("AveragePool", X.shape, opset=7, pad=1)
    model.graph.node[0].attribute.remove(model.graph.node[0].attribute[0])  # ceil_mode
    model.ir_version = 3
    result = fixed(model, "auto")
    assert result.graph.initializer
    (expected,) = onnxruntimes[-1].run(as_bytes(model), [{"x": X}])
    assert_right(onnxruntimes, result, [{"x": X}], [expected])


@pytest.mark.parametrize(
    "node",
    [
        helper.make_node("FancyPool", ["x"], ["y"], domain="custom"),
        helper.make_node("ATen", ["x"], ["y"], operator="fractional_max_pool2d", domain="custom"),
        helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[2] * 4, ceil_mode=1),
    ],
)
def test_a_pool_that_cannot_be_read_is_reported(node):
    model = make_model([node], [tensor("x", None)], [tensor("y", None)], domains=["custom"])
    assert "unreadable-pool" in codes(check(model, expect=0))
    assert as_bytes(fix(model)) == as_bytes(model)


def test_max_unpool_gets_the_indices_that_it_expects(onnxruntimes):
    pool = pool_node("MaxPool", output="p", **DROP)
    pool.output.append("indices")
    unpool = helper.make_node(
        "MaxUnpool", ["p", "indices"], ["y"], kernel_shape=[1, 3], strides=[2, 1]
    )
    model = make_model([pool, unpool], [tensor("x", X.shape)], [tensor("y", ANY)])
    maxima = np.where(np.isin(X, pooled("MaxPool", X, **DROP)), X, 0)
    for strategy in ("auto", "pad"):
        assert_right(onnxruntimes, fixed(model, strategy), [{"x": X}], [[maxima]])


def test_metadata_and_the_pools_own_doc_string_survive():
    model = pool_model("MaxPool", X.shape, doc_string="from layer 3", **DROP)
    onnx.helper.set_model_props(model, {"author": "a team"})
    model.graph.node[0].metadata_props.add(key="scope", value="stem")
    result = fix(model)
    assert (result.metadata_props, result.producer_name) == (model.metadata_props, "pytorch")
    assert result.graph.node[0].metadata_props == model.graph.node[0].metadata_props
    assert result.graph.node[0].doc_string.startswith("from layer 3\npoolfix/1 ")
