"""Files whose meaning hangs on how an opset or a function is bound."""

import numpy as np
import onnx
import pytest
from on_disk import run
from support import as_bytes, check, fix, make_model, operators, pool_model, tensor

GEMM = """<ir_version: 13, opset_import: ["" : 29]>
    gemm (float[1,2,6,5] x, float[5,7] w) => (float[1,2,?,?] y, float[1,2,6,7] product) {
        product = Gemm (x, w)
        y = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (product)
    }"""


def test_gemm_keeps_its_leading_axes_from_opset_29():
    model = onnx.parser.parse_model(GEMM)
    arguments = ["reshape", "-", "-o", "-", "--input-shape", "x:1,2,9,5"]
    result = onnx.load_from_string(run(*arguments, input=as_bytes(model), expect=None).stdout)
    sizes = [[d.dim_value for d in out.type.tensor_type.shape.dim] for out in result.graph.output]
    assert sizes[1] == [1, 2, 9, 7]


@pytest.mark.parametrize("versions", [(10, 17), (17, 10)])
def test_the_highest_of_two_imports_binds(versions):
    model = pool_model("MaxPool", opset=versions[0])
    model.opset_import.add(domain="", version=versions[1])
    (pad,) = (node for node in fix(model, "--strategy=pad").graph.node if node.op_type == "Pad")
    assert len(pad.input) == 3


def test_a_function_with_an_aten_pool_is_copied_for_each_element_type():
    make, types = onnx.helper.make_node, onnx.TensorProto
    size = make("Constant", [], ["n"], value=onnx.numpy_helper.from_array(np.array([3, 3])))
    pool = make(
        "ATen", ["v", "n"], ["w"], domain="org.pytorch.aten", operator="adaptive_avg_pool2d"
    )
    imports = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("org.pytorch.aten", 1)]
    model = make_model(
        [make("F", ["a"], ["c"], domain="local"), make("F", ["b"], ["d"], domain="local")],
        [tensor("a", [1, 2, 7, 7]), tensor("b", [1, 2, 7, 7], types.DOUBLE)],
        [tensor("c", [1, 2, 3, 3]), tensor("d", [1, 2, 3, 3], types.DOUBLE)],
        functions=[onnx.helper.make_function("local", "F", ["v"], ["w"], [size, pool], imports)],
        domains=["local", "org.pytorch.aten"],
    )
    result = fix(model, "--target=onnxruntime@1.26")
    assert len(set(operators(result))) == 2
    assert all(node.op_type != "ATen" for each in result.functions for node in each.node)
    onnx.checker.check_model(result, full_check=True)


def test_a_literal_kernel_stays_one_when_lowering_drops_its_source():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 20], producer_name: "pytorch">
        g (float[1,2,H,W] x) => (float[1,2,?,?] y) {
            [node_avg_pool2d] y = AveragePool <kernel_shape = [2, 2], strides = [2, 2],
                pads = [0, 0, 0, 0], ceil_mode = 0, count_include_pad = 1> (x) }"""
    )
    check(model, expect=1)
    call = "call_function[target=torch.ops.aten.avg_pool2d.default](args = (%x, [2, 2], [2, 2]))"
    line = 'File "net.py", line 9, in forward\n    y = F.avg_pool2d(x, 2, 2)'
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.fx_node", value=call)
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=line)
    lowered = fix(model, "--max-opset=17")
    assert operators(lowered) == ["AveragePool"]
    assert not lowered.graph.node[0].metadata_props
    check(lowered, expect=0)
