"""Declared shapes downstream of a pool. PyTorch pools its 5x5 input to 3x3, ONNX to 4x4."""

import onnx
from onnx import helper
from onnx.helper import make_node
from support import as_bytes, check, codes, fix, make_model, pool_node, tensor

WRONG, RIGHT = [1, 2, 4, 4], [1, 2, 3, 3]


def sizes(info):
    return [dim.dim_value or dim.dim_param or None for dim in info.type.tensor_type.shape.dim]


def after_pool(nodes, declared, inputs=(), **options):
    pool = pool_node("MaxPool", output="p", kernel=2)
    inputs = [tensor("x", [1, 2, 5, 5]), *inputs]
    model = make_model([pool, *nodes], inputs, [tensor("y", declared)], **options)
    model.graph.value_info.append(tensor("p", declared))
    return model


def test_wrong_numbers_are_corrected_and_names_stay():
    model = after_pool([make_node("Relu", ["p"], ["y"])], ["batch", 2, 4, 4])
    assert "declared-shape" in codes(check(model))
    fixed = fix(model)
    onnx.checker.check_model(fixed, full_check=True)
    assert sizes(fixed.graph.output[0]) == sizes(fixed.graph.value_info[0]) == ["batch", 2, 3, 3]
    assert "declared-shape" not in codes(check(fixed))


def test_subgraph_outputs_are_corrected():
    branches = {
        f"{name}_branch": helper.make_graph(
            [make_node("Relu", ["p"], [name])], name, [], [tensor(name, WRONG)]
        )
        for name in ("then", "else")
    }
    flag = tensor("flag", [], onnx.TensorProto.BOOL)
    fixed = fix(after_pool([make_node("If", ["flag"], ["y"], **branches)], WRONG, [flag]))
    onnx.checker.check_model(fixed, full_check=True)
    assert [sizes(a.g.output[0]) for a in fixed.graph.node[-1].attribute] == [RIGHT, RIGHT]


def test_after_an_unknown_operator_only_suspect_numbers_go():
    mystery = [make_node("Mystery", ["p"], ["y"], domain="other")]
    assert sizes(fix(after_pool(mystery, WRONG, domains=["other"])).graph.output[0]) == [None] * 4
    assert sizes(fix(after_pool(mystery, RIGHT, domains=["other"])).graph.output[0]) == RIGHT


def test_a_pool_that_keeps_ceil_mode_gets_axes_that_suit_the_checker_too():
    model = after_pool([make_node("Relu", ["p"], ["y"])], WRONG)
    model.graph.node[0].CopyFrom(pool_node("AveragePool", output="p", kernel=2, pad=1))
    model.graph.node[0].attribute.append(helper.make_attribute("count_include_pad", 1))
    for targets in ("onnxruntime@1.26", "onnxruntime"):
        fixed = fix(model, "--target", targets)
        onnx.checker.check_model(fixed, full_check=True)
        assert sizes(fixed.graph.output[0]) in (RIGHT, [1, 2, None, None])


def test_wrong_declarations_that_no_pool_caused_stay():
    model = make_model(
        [make_node("Relu", ["x"], ["y"])], [tensor("x", RIGHT)], [tensor("y", WRONG)]
    )
    assert as_bytes(fix(model)) == as_bytes(model)
    model.graph.node.append(pool_node("MaxPool", output="p", ceil_mode=0))
    model.graph.output.append(tensor("p", [1, 2, 2, 2]))
    assert as_bytes(fix(model)) == as_bytes(model)
