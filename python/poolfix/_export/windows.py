"""Pools whose kernel or stride is computed from a dynamic size, as `avg_pool2d(x, x.size(3))` is.

ONNX takes these only as attributes, so such a pool is written out with indices, an axis at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

Number = Any  # an int, or what stands for one in a trace: a SymInt, or a tensor of one cell


def per_axis(numbers: Any, rank: int) -> list[Any]:
    """PyTorch repeats a lone number for every axis."""
    listed = list(numbers) if isinstance(numbers, Sequence) else [numbers]
    return listed * rank if len(listed) == 1 else listed


def _smaller(a: Number, b: Number) -> Number:
    if isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor):
        return torch.minimum(*(n if torch.is_tensor(n) else torch.tensor(n) for n in (a, b)))
    return torch.sym_min(a, b)


@dataclass(frozen=True)
class Axis:
    kernel: Number
    stride: Number
    pad: Number
    dilation: Number
    ceil_mode: bool

    @property
    def span(self) -> Number:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def end_pad(self) -> Number:
        """With this pad at its end, floor mode has the pool's windows at any size."""
        return _smaller(self.pad + self.stride - 1, self.span - 1) if self.ceil_mode else self.pad

    def count(self, size: Number) -> Number:
        return (size + self.pad + self.end_pad - self.span) // self.stride + 1


def _windows(x: Any, axis: Axis, fill: float) -> tuple[Any, Any]:
    """The last dimension as one row for each window, and where each cell of those came from."""
    size = x.shape[-1]
    count = axis.count(size)
    starts = torch.arange(count, device=x.device) * axis.stride - axis.pad
    cells = starts.unsqueeze(1) + torch.arange(axis.kernel, device=x.device) * axis.dilation
    inside = (cells >= 0) & (cells < size)
    taken = x.index_select(-1, (cells * inside.long()).reshape(-1))
    rows = taken.reshape(*x.shape[:-1], count, axis.kernel)
    return rows.masked_fill(~inside, fill), cells


def maximum(x: Any, axes: Sequence[Axis]) -> Any:
    for dimension, axis in enumerate(axes, -len(axes)):
        rows, _ = _windows(x.transpose(dimension, -1), axis, float("-inf"))
        x = rows.amax(-1).transpose(dimension, -1)
    return x


def average(x: Any, axes: Sequence[Axis], count_include_pad: bool, divisor: Number | None) -> Any:
    for dimension, axis in enumerate(axes, -len(axes)):
        size, counted_pad = x.shape[dimension], axis.pad if count_include_pad else 0
        rows, cells = _windows(x.transpose(dimension, -1), axis, 0.0)
        pooled = rows.sum(-1)
        if divisor is None:
            counted = (cells >= -counted_pad) & (cells < size + counted_pad)
            pooled = pooled / counted.to(x.dtype).sum(-1)
        x = pooled.transpose(dimension, -1)
    return x if divisor is None else x / divisor
