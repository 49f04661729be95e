"""Catches pooling calls as a model makes them, before the exporter freezes their arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from . import windows
from .aten import adaptive_name
from .windows import Axis, Number, per_axis


@dataclass(frozen=True)
class Tracer:
    """What differs between the exporters."""

    # Whether a number can change with the input's size.
    varies: Callable[[Number], bool]
    # Whether a number is, at every size, that of a tensor's dimension.
    is_size_of: Callable[[Number, Any, int], bool]
    # Takes an input, an output size and whether it is a maximum. Gives values and indices.
    adaptive_pool: Callable[[Any, list[Number], bool], Any]
    # Takes a ceil_mode pool's result, its input and its axes. Gives the result back.
    after_ceil_mode: Callable[[Any, Any, list[Axis]], Any] = lambda result, *_: result


def plain_adaptive_pool(x: Any, size: list[Number], is_max: bool) -> Any:
    # `interpolate` works sizes out as floats.
    size = [n.long() if torch.is_tensor(n) and n.is_floating_point() else n for n in size]
    pool = getattr(functional, adaptive_name(is_max, len(size)))
    return pool(x, size, return_indices=True) if is_max else (pool(x, size), None)


@dataclass(frozen=True)
class _Pools:
    """PyTorch's functions for one rank, with the names that it gives their parameters."""

    tracer: Tracer
    rank: int

    def adaptive(
        self, is_max: bool, input: Any, output_size: Any, return_indices: bool = False
    ) -> Any:
        wanted = zip(per_axis(output_size, self.rank), input.shape[-self.rank :], strict=True)
        size = [whole if count is None else count for count, whole in wanted]
        values, indices = self.tracer.adaptive_pool(input, size, is_max)
        return (values, indices) if return_indices else values

    def adaptive_with_indices(
        self, input: Any, output_size: Any, return_indices: bool = True
    ) -> Any:
        return self.adaptive(True, input, output_size, return_indices=True)

    def average(
        self,
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: Number | None = None,
    ) -> Any:
        axes = self._axes(kernel_size, stride, padding, 1, ceil_mode)
        if divisor_override is None and self._is_global(input, axes):
            return self.adaptive(False, input, 1)
        if self._varies(axes) or self.tracer.varies(divisor_override):
            return windows.average(input, axes, count_include_pad, divisor_override)
        kernels, strides, pads, _ = _frozen(axes)
        divisor = [] if divisor_override is None else [int(divisor_override)]
        pool = getattr(functional, f"avg_pool{self.rank}d")
        # Some exporters forget that ONNX's pool needs a batch.
        is_unbatched = input.dim() == self.rank + 1
        x = input.unsqueeze(0) if is_unbatched else input
        result = pool(x, kernels, strides, pads, ceil_mode, count_include_pad, *divisor)
        result = self._finished(result, x, axes)
        return result.squeeze(0) if is_unbatched else result

    def maximum(
        self,
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        axes = self._axes(kernel_size, stride, padding, dilation, ceil_mode)
        if self._is_global(input, axes):
            return self.adaptive(True, input, 1, return_indices)
        if not self._varies(axes):
            pool = getattr(functional, f"max_pool{self.rank}d")
            result = pool(input, *_frozen(axes), ceil_mode=ceil_mode, return_indices=return_indices)
            return self._finished(result, input, axes)
        if return_indices:
            raise NotImplementedError(
                "poolfix cannot export the indices of a max pool whose kernel or stride depends on "
                "a dynamic size; use an adaptive max pool, or make that size static"
            )
        return windows.maximum(input, axes)

    def maximum_with_indices(self, *args: Any, **kwargs: Any) -> Any:
        return self.maximum(*args[:6], **kwargs | {"return_indices": True})

    def _axes(
        self, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
    ) -> list[Axis]:
        has_stride = stride is not None and per_axis(stride, self.rank)
        numbers = (kernel, stride if has_stride else kernel, padding, dilation)
        columns = zip(*(per_axis(each, self.rank) for each in numbers), strict=True)
        return [Axis(k, s, p, d, ceil_mode) for k, s, p, d in columns]

    def _finished(self, result: Any, x: Any, axes: list[Axis]) -> Any:
        if isinstance(result, tuple):
            return tuple(self._finished(each, x, axes) for each in result)
        return self.tracer.after_ceil_mode(result, x, axes) if axes[0].ceil_mode else result

    def _varies(self, axes: list[Axis]) -> bool:
        return any(self.tracer.varies(number) for axis in axes for number in _numbers(axis))

    def _is_global(self, x: Any, axes: list[Axis]) -> bool:
        return self._varies(axes) and all(
            self.tracer.is_size_of(axis.kernel, x, dimension)
            and not (self.tracer.varies(axis.pad) or self.tracer.varies(axis.dilation))
            and (axis.pad, axis.dilation) == (0, 1)
            for dimension, axis in enumerate(axes, -self.rank)
        )

    def by_name(self) -> dict[str, Callable[..., Any]]:
        suffix = f"_pool{self.rank}d"
        return {
            f"adaptive_avg{suffix}": partial(self.adaptive, False),
            f"adaptive_max{suffix}": partial(self.adaptive, True),
            f"adaptive_max{suffix}_with_indices": self.adaptive_with_indices,
            f"avg{suffix}": self.average,
            f"max{suffix}": self.maximum,
            f"max{suffix}_with_indices": self.maximum_with_indices,
        }


def _numbers(axis: Axis) -> tuple[Number, ...]:
    return axis.kernel, axis.stride, axis.pad, axis.dilation


def _frozen(axes: list[Axis]) -> list[list[int]]:
    """The kernels, strides, pads and dilations, as plain numbers."""
    return [[int(number) for number in row] for row in zip(*map(_numbers, axes), strict=True)]


def _calling(function: Any, replacements: dict[str, Any]) -> Callable[..., Any]:
    """A copy of one of PyTorch's Python functions, in which some names stand for something else."""
    names = function.__globals__ | replacements
    return FunctionType(function.__code__, names, function.__name__, function.__defaults__)


class PoolCatcher(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        pools = [_Pools(tracer, rank) for rank in (1, 2, 3)]
        by_name = {name: call for each in pools for name, call in each.by_name().items()}
        self._calls = {getattr(functional, name): call for name, call in by_name.items()}
        self._calls |= {getattr(torch, f"max_pool{each.rank}d"): each.maximum for each in pools}
        # A mode does not see the calls that these make in turn.
        for name in ("lp_pool1d", "lp_pool2d", "lp_pool3d"):
            self._calls[getattr(functional, name)] = _calling(getattr(functional, name), by_name)
        self._interpolate = _calling(functional.interpolate, by_name)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.interpolate and kwargs.get("mode") == "area":
            return self._interpolate(*args, **kwargs)
        return self._calls.get(func, func)(*args, **kwargs)
