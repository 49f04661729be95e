"""PyTorch's pooling rule in NumPy, written for clarity and sharing nothing with poolfix."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .worker import Array


@dataclass(frozen=True)
class Axis:
    kernel: int
    stride: int = 1
    begin: int = 0
    end: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def count(self, size: int, ceil_mode: bool) -> int:
        """The number of windows. Ceil mode drops a last one that starts past the data."""
        room = size + self.begin + self.end - self.span
        if not ceil_mode:
            return room // self.stride + 1
        count = -(-room // self.stride) + 1
        return count - ((count - 1) * self.stride - self.begin >= size)

    def taps(self, window: int) -> range:
        start = window * self.stride - self.begin
        return range(start, start + self.span, self.dilation)

    def cells(self, window: int, size: int) -> list[int]:
        return [tap for tap in self.taps(window) if 0 <= tap < size]


def _windows(
    x: Array, axes: Sequence[Axis], ceil_mode: bool
) -> tuple[tuple[int, ...], Iterator[tuple[tuple[Any, ...], list[list[int]]]]]:
    """The output's shape, and each window's index in it with its cells on every axis."""
    sized = list(zip(axes, x.shape[2:], strict=True))
    counts = [axis.count(size, ceil_mode) for axis, size in sized]
    windows = (
        ((..., *at), [axis.cells(i, size) for i, (axis, size) in zip(at, sized, strict=True)])
        for at in itertools.product(*map(range, counts))
    )
    return (*x.shape[:2], *counts), windows


def _gather(x: Array, cells: list[list[int]]) -> Array:
    """The cells of one window as (batch, channel, cell), in row-major order."""
    for axis, chosen in enumerate(cells, 2):
        x = x.take(chosen, axis)
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def max_pool(x: Array, axes: Sequence[Axis], ceil_mode: bool) -> tuple[Array, Array]:
    """The maxima, and the row-major index of each within its own channel."""
    shape, windows = _windows(x, axes, ceil_mode)
    values, indices = np.empty(shape, x.dtype), np.empty(shape, np.int64)
    numbers = np.arange(math.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:])
    for at, cells in windows:
        window = _gather(x, cells)
        values[at] = window.max(-1)
        indices[at] = _gather(numbers, cells)[0, 0][window.argmax(-1)]
    return values, indices


def average_pool(x: Array, axes: Sequence[Axis], ceil_mode: bool, count_pads: bool) -> Array:
    shape, windows = _windows(x, axes, ceil_mode)
    values = np.empty(shape, x.dtype)
    for at, cells in windows:
        counts = [len(chosen) for chosen in cells]
        if count_pads:
            counts = [
                sum(tap < size + axis.end for tap in axis.taps(i))
                for axis, i, size in zip(axes, at[1:], x.shape[2:], strict=True)
            ]
        values[at] = _gather(x, cells).sum(-1, dtype=float) / math.prod(counts)
    return values


def lp_pool(x: Array, axes: Sequence[Axis], ceil_mode: bool, power: int) -> Array:
    """ONNX's LpPool over PyTorch's windows."""
    shape, windows = _windows(x, axes, ceil_mode)
    values = np.empty(shape, x.dtype)
    for at, cells in windows:
        values[at] = np.linalg.norm(_gather(x, cells).astype(float), power, axis=-1)
    return values


def onnx_indices(indices: Array, input_shape: Sequence[int], column_major: bool = False) -> Array:
    """Renumber PyTorch's indices as ONNX does: through the whole tensor, in either order."""
    batch, channels, *sizes = input_shape
    if column_major:
        indices = np.ravel_multi_index(np.unravel_index(indices, sizes), sizes, order="F")
    planes = np.arange(batch * channels).reshape(batch, channels, *[1] * len(sizes))
    return np.asarray(indices + planes * math.prod(sizes))
