"""Exports with dynamic sizes, and holds the file against PyTorch at sizes that it never saw."""

import numpy as np
import poolfix
import torch
from conformance.runtimes import Refusal
from conformance.with_pytorch import NEWEST_RUNTIMES
from torch.utils._pytree import tree_leaves

TARGETS = ",".join(NEWEST_RUNTIMES)


class Calls(torch.nn.Module):
    """Gives the results of several functions of one input, so that one export tries them all."""

    def __init__(self, *functions):
        super().__init__()
        self.functions = functions
        self.parts = torch.nn.ModuleList(f for f in functions if isinstance(f, torch.nn.Module))
        self.eval()

    def forward(self, x):
        return tuple(tree_leaves([function(x) for function in self.functions]))


def dynamic(dynamo, axes):
    """The arguments that make these axes of the input `x` dynamic."""
    if dynamo:
        shapes = {"dynamic_shapes": ({axis: torch.export.Dim.DYNAMIC for axis in axes},)}
    else:
        shapes = {"dynamic_axes": {"x": {axis: f"size{axis}" for axis in axes}}}
    return {"dynamo": dynamo, "input_names": ["x"], "verbose": False, **shapes}


def assert_right(model, module, shapes, runtimes, tolerance=1e-4):
    for shape in shapes:
        x = torch.randn(shape)
        with torch.no_grad():
            wanted = [each.numpy() for each in tree_leaves(module(x))]
        for runtime in runtimes:
            (result,) = runtime.run(model, [{"x": x.numpy()}])
            assert not isinstance(result, Refusal), f"{runtime.name} at {shape}: {result}"
            for index, (got, want) in enumerate(zip(result, wanted, strict=True)):
                where = f"output {index} on {runtime.name} at {shape}"
                assert got.shape == want.shape, where
                scale = tolerance * np.abs(want).max() * (want.dtype.kind == "f")
                np.testing.assert_allclose(got, want, rtol=0, atol=scale, err_msg=where)


def assert_holds(module, dynamo, traced, unseen, runtimes, **settings):
    """The axes on which the shapes differ are made dynamic."""
    axes = [axis for axis, size in enumerate(traced) if any(each[axis] != size for each in unseen)]
    settings = dynamic(dynamo, axes) | settings
    result = poolfix.export(module, (torch.randn(traced),), targets=TARGETS, **settings)
    assert result.ok, result.text
    assert_right(result.data, module, [traced, *unseen], runtimes)
    return result
