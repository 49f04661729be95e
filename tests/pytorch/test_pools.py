"""Every kind of pooling call holds at sizes that the export never saw."""

from functools import partial

import poolfix
import pytest
import torch
from exporting import TARGETS, Calls, assert_holds, assert_right, dynamic
from torch import nn
from torch.nn import functional as F

# By rank: the traced size, unseen ones, and output sizes that divide it, do not, equal it, are
# larger, are 1, and hold None.
ADAPTIVE = {
    1: ((12,), [(7,), (18,), (25,)], [3, 5, 12, 17, 1]),
    2: (
        (12, 8),
        [(7, 11), (18, 16), (25, 3)],
        [(3, 4), 5, (12, 8), (14, 9), 1, (None, 3), (4, None), (None, None)],
    ),
    3: (
        (4, 6, 8),
        [(7, 5, 9), (8, 12, 3)],
        [2, (3, 4, 5), (4, 6, 8), 1, (None, 4, 2), (2, None, None)],
    ),
}
IMAGE, UNSEEN = (1, 2, 12, 8), [(1, 2, 7, 11), (1, 2, 18, 16), (1, 2, 25, 9)]


@pytest.mark.parametrize("rank", ADAPTIVE)
def test_adaptive_layers(rank, dynamo, runtimes):
    traced, unseen, sizes = ADAPTIVE[rank]
    kinds = [getattr(nn, f"Adaptive{kind}Pool{rank}d") for kind in ("Avg", "Max")]
    layers = [kind(size) for kind in kinds for size in sizes]
    layers.append(kinds[1](sizes[1], return_indices=True))
    shapes = [(2, 3, *size) for size in unseen]
    assert_holds(Calls(*layers), dynamo, (2, 3, *traced), shapes, runtimes)


def in_a_helper(x):
    return F.adaptive_avg_pool2d(x, output_size=(2, 4))


def test_adaptive_functions(dynamo, runtimes):
    module = Calls(
        in_a_helper,
        lambda x: F.adaptive_max_pool2d(input=x, output_size=[3, 2]),
        lambda x: F.adaptive_max_pool2d_with_indices(x, 3),
        lambda x: F.adaptive_max_pool2d(x, (x.shape[2] // 2, 3)),
        lambda x: F.adaptive_avg_pool1d(x.flatten(2), x.shape[3] // 2),
        lambda x: F.adaptive_avg_pool2d(x[0], (5, 2)),
        lambda x: F.adaptive_avg_pool2d(x[0], 1),
        lambda x: F.adaptive_avg_pool2d(x.flatten(2).reshape(1, -1, *x.shape[2:]), 2),
        lambda x: F.interpolate(x, size=(4, 3), mode="area"),
        lambda x: F.interpolate(x, scale_factor=0.5, mode="area"),
        lambda x: torch.ops.aten.adaptive_avg_pool2d(x, [6, 2]),
    )
    assert_holds(module, dynamo, IMAGE, UNSEEN, runtimes)


def test_divisor_override(dynamo, runtimes):
    module = Calls(
        nn.AvgPool2d(2, divisor_override=1),
        nn.AvgPool2d(3, 2, 1, divisor_override=5),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, divisor_override=9),
        nn.AvgPool2d((2, 3), 2, (1, 0), True, count_include_pad=False, divisor_override=-2),
        lambda x: F.avg_pool2d(x[0], 3, divisor_override=2),
        lambda x: F.avg_pool3d(x[:, None], 2, 2, 1, ceil_mode=True, divisor_override=3),
    )
    assert_holds(module, dynamo, IMAGE, UNSEEN, runtimes)


def like_its_pool(pool, x):
    pooled = pool(x)
    return F.interpolate(x, size=pooled.shape[2:], mode="bilinear") + pooled


@pytest.mark.parametrize("traced", [IMAGE, (1, 2, 13, 9)], ids=["even", "odd"])
def test_ceil_mode(traced, dynamo, runtimes):
    """Whether the last window is dropped depends on the size, and so does what follows."""
    pools = [
        nn.MaxPool2d(2, 2, 1, ceil_mode=True),
        nn.MaxPool2d(2, 3, ceil_mode=True),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.AvgPool2d(3, 3, 1, ceil_mode=True, count_include_pad=False),
    ]
    module = Calls(
        *pools,
        *(partial(like_its_pool, pool) for pool in pools),
        nn.MaxPool2d(3, 3, 1, ceil_mode=True, return_indices=True),
        nn.LPPool2d(2, 3, 2, ceil_mode=True),
        lambda x: torch.max_pool1d(x.flatten(2), 3, 2, 1, 2, True),
    )
    assert_holds(module, dynamo, traced, UNSEEN, runtimes)


WINDOWS_FROM_SIZES = Calls(
    lambda x: F.avg_pool2d(x, x.shape[2:]),
    lambda x: F.max_pool2d(x, (x.size(-2), x.size(-1)), return_indices=True),
    lambda x: F.avg_pool2d(x.abs().pow(3), (x.size(-2), x.size(-1))),
    lambda x: F.lp_pool2d(x, 2, (x.size(2), x.size(3))),
    lambda x: F.avg_pool2d(x, (1, x.size(3))),
    lambda x: F.max_pool1d(x.flatten(2), x.size(3)),
    lambda x: F.avg_pool2d(x, (x.size(2) // 3, x.size(3) // 2), 2, 1, ceil_mode=True),
    lambda x: F.avg_pool2d(x, 3, x.size(2) // 3, 1, True, count_include_pad=False),
    lambda x: F.avg_pool2d(x, 2, divisor_override=x.size(2)),
    lambda x: F.max_pool2d(x, x.size(3) // 3, 3, 1, 2, ceil_mode=True),
)


def test_windows_that_are_computed_from_sizes(dynamo, runtimes):
    assert_holds(WINDOWS_FROM_SIZES, dynamo, IMAGE, UNSEEN, runtimes)


def test_such_windows_are_plain_pools_at_a_static_size(dynamo, runtimes):
    x = torch.randn(IMAGE)
    settings = {"dynamo": dynamo, "input_names": ["x"], "targets": TARGETS}
    result = poolfix.export(WINDOWS_FROM_SIZES, x, **settings)
    assert result.pools >= len(WINDOWS_FROM_SIZES.functions)
    assert_right(result.data, WINDOWS_FROM_SIZES, [IMAGE], runtimes)


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.sum = nn.AvgPool2d(3, 2, 1, ceil_mode=True, divisor_override=1)

    def forward(self, x):
        return F.adaptive_avg_pool2d(x, [3, 4]), F.adaptive_max_pool2d(x, [5, 2]), self.sum(x)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no scripting")
def test_a_scripted_module(runtimes):
    assert_holds(torch.jit.script(Pyramid().eval()), False, IMAGE, UNSEEN, runtimes)


def test_an_exported_program(runtimes):
    module, shapes = Pyramid().eval(), dynamic(True, [2, 3])["dynamic_shapes"]
    program = torch.export.export(module, (torch.randn(IMAGE),), dynamic_shapes=shapes)
    result = poolfix.export(program, targets=TARGETS)
    assert result.ok, result.text
    assert_right(result.data, module, UNSEEN, runtimes)


@pytest.mark.parametrize("opset", [11, 13, 17])
def test_older_opsets(opset, runtimes):
    assert_holds(Pyramid().eval(), False, IMAGE, UNSEEN, runtimes, opset_version=opset)
