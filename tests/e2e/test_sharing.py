"""The loader shares equal attributes and types, and leaves node metadata in the file."""

import onnx
import pytest
from on_disk import field, refusal
from support import as_bytes, attributes, fix, make_model, pool_model, pool_node, tensor

CALL = "%y = call_function[target=torch.ops.aten.avg_pool2d.default]"
CALL += "(args = (%x, [3, 3], [2, 2], [1, 1], True, True, 5), kwargs = {})"


def sizes(info):
    return [dim.dim_value for dim in info.type.tensor_type.shape.dim]


def twins():
    """Two equal pools with equal declarations, which are right only for the larger input."""
    nodes = [pool_node("MaxPool", x, f"{x}_pooled", kernel=2) for x in ("odd", "even")]
    nodes += [onnx.helper.make_node("Relu", [f"{x}_pooled"], [f"{x}_y"]) for x in ("odd", "even")]
    inputs = [tensor("odd", [1, 1, 5, 5]), tensor("even", [1, 1, 6, 6])]
    model = make_model(nodes, inputs, [tensor(f"{x}_y", [None] * 4) for x in ("odd", "even")])
    model.graph.value_info.extend(tensor(f"{x}_pooled", [1, 1, 4, 4]) for x in ("odd", "even"))
    return model


def test_correcting_a_declaration_leaves_an_equal_one():
    assert [sizes(info) for info in fix(twins()).graph.value_info] == [[1, 1, 3, 3], [1, 1, 4, 4]]


def test_rewriting_a_node_leaves_an_equal_attribute():
    model = twins()
    model.graph.node.append(pool_node("Unknown", "odd", "other", kernel=2, domain="custom"))
    model.graph.output.append(tensor("other", None))
    model.opset_import.add(domain="custom", version=1)
    first, *_, last = fix(model, expect=None).graph.node
    assert "ceil_mode" not in attributes(first)
    assert last == model.graph.node[-1]


@pytest.mark.parametrize("filler", [0, 300, 200_000])
def test_metadata_of_any_size_is_read_and_kept(filler):
    model = pool_model("AveragePool", count_include_pad=1)
    (pool,) = model.graph.node
    pool.metadata_props.add(key="before", value="b" * filler)
    pool.metadata_props.add(key="pkg.torch.onnx.fx_node", value=CALL)
    pool.metadata_props.add(key="empty")
    pool.device_configurations.add(configuration_id="two")
    fixed = fix(model, "--target", "onnxruntime")
    (after,) = (node for node in fixed.graph.node if node.name == pool.name)
    assert "divisor=5" in after.doc_string
    assert after.metadata_props == pool.metadata_props
    assert after.device_configurations == pool.device_configurations


def test_damaged_metadata_is_refused():
    entry = field(9, b"\x0a\x7fshort")
    damaged = as_bytes(pool_model("MaxPool")) + field(7, field(1, entry))
    assert "graph.node[1]: a field runs past" in refusal(
        "check", "-", input=damaged + field(2, b"")
    )
