"""Makes the TorchScript exporter keep adaptive pools and `divisor_override`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch.onnx import symbolic_helper

from .aten import DOMAIN, adaptive_name
from .windows import Axis, per_axis

_BASE_OPSET = 9  # what is registered for this one serves every other
_Symbolic = Callable[..., Any]


def _items(value: Any, rank: int) -> list[int | None]:
    """The numbers in a list, with None for those that are computed when the model runs."""
    node = value.node()
    if node.kind() == "onnx::Constant":
        return per_axis(node.t("value").tolist(), rank)
    if node.kind() == "prim::ListConstruct":
        return per_axis([_items(item, 1)[0] for item in node.inputs()], rank)
    return [None] * rank


def _write_adaptive(is_max: bool, rank: int, own: _Symbolic, g: Any, x: Any, size: Any) -> Any:
    counts = _items(size, rank)
    # The traced graph knows the rank even where the exporter has lost track of it.
    traced = g.original_node.outputsAt(0).type()
    if not is_max and counts == [1] * rank and traced.dim() == rank + 2:
        return own(g, x, size)
    name = f"{DOMAIN}::{adaptive_name(is_max, rank)}"
    results = g.op(name, x, size, outputs=2) if is_max else [g.op(name, x, size)]
    if sizes := x.type().varyingSizes() or [None] * (traced.dim() or 0):
        kind = traced if traced.dim() else x.type()
        results[0].setType(kind.with_sizes(sizes[:-rank] + counts))
        if is_max:
            results[1].setType(results[0].type().with_dtype(torch.int64))
    return results if is_max else results[0]


def _write_average(rank: int, own: _Symbolic, g: Any, x: Any, *arguments: Any) -> Any:
    """A floor-mode average that counts its pads always divides by the kernel's size."""
    kernel, stride, padding, ceil_mode, _, divisor = arguments
    if divisor.node().mustBeNone():
        return own(g, x, *arguments)
    kernels, pads = _constants(kernel, rank), _constants(padding, rank)
    strides = _constants(stride, rank) or kernels
    is_ceil = bool(_constants(ceil_mode, 1)[0])
    axes = [Axis(*each, 1, is_ceil) for each in zip(kernels, strides, pads, strict=True)]
    is_unbatched = g.original_node.output().type().dim() == rank + 1
    average = g.op(
        "AveragePool",
        symbolic_helper._unsqueeze_helper(g, x, [0]) if is_unbatched else x,
        kernel_shape_i=kernels,
        strides_i=strides,
        pads_i=pads + [axis.end_pad for axis in axes],
        count_include_pad_i=1,
    )
    factor = math.prod(kernels) / _constants(divisor, 1)[0]
    scale = g.op("Constant", value_t=torch.tensor(factor, dtype=x.type().dtype() or torch.float32))
    result = g.op("Mul", average, scale)
    return symbolic_helper._squeeze_helper(g, result, [0]) if is_unbatched else result


def _constants(value: Any, rank: int) -> list[int]:
    items = _items(value, rank)
    if None in items:
        raise torch.onnx.errors.SymbolicValueError("a scripted pool's window is computed", value)
    return [item for item in items if item is not None]


def _registry() -> Any:
    """The public functions can add a symbolic, but cannot tell what it hides or bring that back."""
    folder = "torchscript_exporter." if torch.__version__ >= "2.9" else ""
    return import_module(f"torch.onnx._internal.{folder}registration").registry


def _symbolic(write: _Symbolic, hidden: Any) -> _Symbolic:
    def own(g: Any, *arguments: Any) -> Any:
        return hidden.get(g.opset)(g, *arguments)

    def symbolic(g: Any, *arguments: Any) -> Any:
        return write(own, g, *arguments)

    quantizing: _Symbolic = symbolic_helper.quantized_args(True)(symbolic)
    return quantizing


@contextmanager
def symbolics() -> Iterator[None]:
    writers: dict[str, _Symbolic] = {
        adaptive_name(is_max, rank): partial(_write_adaptive, is_max, rank)
        for is_max in (False, True)
        for rank in (1, 2, 3)
    }
    writers |= {f"avg_pool{rank}d": partial(_write_average, rank) for rank in (2, 3)}
    registry = _registry()
    hidden = {f"aten::{name}": registry._registry.pop(f"aten::{name}") for name in writers}
    try:
        for (name, group), write in zip(hidden.items(), writers.values(), strict=True):
            registry.register(name, _BASE_OPSET, _symbolic(write, group), custom=True)
        yield
    finally:
        registry._registry.update(hidden)


def is_size_of(number: Any, x: Any, dimension: int) -> bool:
    """Whether the trace got `number` by asking `x` for the size of that dimension."""
    if not isinstance(number, torch.Tensor):
        return False
    node = torch._C._get_value_trace(number).node()
    if node.kind() != "prim::NumToTensor" or node.input().node().kind() != "aten::size":
        return False
    tensor, asked = node.input().node().inputs()
    is_same = tensor.unique() == torch._C._get_value_trace(x).unique()
    return bool(is_same and asked.toIValue() in (dimension, dimension + x.dim()))
