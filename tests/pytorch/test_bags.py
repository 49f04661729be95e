"""dynamo's Loop for an EmbeddingBag, which OpenVINO refuses."""

import numpy as np
import onnx
import poolfix
import pytest
import torch
from exporting import TARGETS
from torch import nn

ROWS = (torch.tensor([[1, 4, 4], [0, 9, 2]]),)
OFFSETS = (torch.tensor([3, 1, 1, 8, 0, 5, 2]), torch.tensor([0, 2, 2, 6]))


def fixed_export(bag, inputs):
    exported = torch.onnx.export(bag.eval(), inputs, verbose=False).model_proto
    return onnx.load_from_string(poolfix.fix(exported, targets=TARGETS).data)


@pytest.mark.parametrize(
    ("settings", "inputs"),
    [
        ({"mode": "max"}, ROWS),
        ({"mode": "mean"}, OFFSETS),
        ({"mode": "sum", "include_last_offset": True}, (OFFSETS[0], torch.tensor([0, 2, 7]))),
    ],
    ids=["maxima of rows", "means with an empty bag", "sums with the last offset"],
)
def test_a_bag_runs_without_its_loop(runtimes, settings, inputs):
    bag = nn.EmbeddingBag(10, 4, **settings)
    model = fixed_export(bag, inputs)
    assert "Loop" not in {node.op_type for node in model.graph.node}
    feed = {each.name: x.numpy() for each, x in zip(model.graph.input, inputs, strict=True)}
    for runtime in runtimes:
        ((got,),) = runtime.run(model.SerializeToString(), [feed])
        np.testing.assert_allclose(got, bag(*inputs).detach(), atol=1e-5)


def test_a_loop_that_skips_padding_stays():
    model = fixed_export(nn.EmbeddingBag(10, 4, padding_idx=4), ROWS)
    assert "Loop" in {node.op_type for node in model.graph.node}
