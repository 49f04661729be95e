"""Where a model imports a domain twice, the highest version binds."""

import onnx
import pytest
from onnx import helper
from support import assert_right, fix, noise, pool_model, pooled


@pytest.mark.parametrize(
    "imports", [[("", 10), ("", 17)], [("", 17), ("", 10)], [("ai.onnx", 10), ("", 17)]]
)
def test_a_pad_is_written_for_the_highest(onnxruntimes, imports):
    model = pool_model("MaxPool")
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*one) for one in imports)
    fixed = fix(model, "--strategy", "pad")
    (pad,) = (node for node in fixed.graph.node if node.op_type == "Pad")
    assert len(pad.input) == 3
    if imports[-1] == ("", 17):  # ONNX's checker and ONNX Runtime go by the last
        onnx.checker.check_model(fixed, full_check=True)
        x = noise(1, 2, 6, 8)
        assert_right(onnxruntimes, fixed, [{"x": x}], [[pooled("MaxPool", x)]])
