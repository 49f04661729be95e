"""Makes the dynamo exporter write an adaptive pool as PyTorch's own operator, which `fix` reads.

Left alone it would work out the windows for the traced size. It keeps `divisor_override` in a
node's metadata, so that needs nothing here.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import onnxscript
import torch
from onnx import TensorProto
from onnx.defs import OpSchema
from onnxscript import opset18

from .aten import DOMAIN, adaptive_name
from .windows import Axis

_OPSET = onnxscript.values.Opset(DOMAIN, 1)
_FLOATS = ["tensor(float16)", "tensor(bfloat16)", "tensor(float)", "tensor(double)"]


def _compute(
    x: torch.Tensor, size: Sequence[int], is_max: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    result = getattr(torch.ops.aten, adaptive_name(is_max, len(size)))(x, size)
    return result if is_max else (result, torch.zeros_like(result, dtype=torch.int64))


def _shapes(x: Any, size: Sequence[int], is_max: bool) -> tuple[Any, Any]:
    shape = (*x.shape[: -len(size)], *size)
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


# PyTorch's own operators freeze an output size that is computed from a dynamic one, and tracing
# them makes the exporter assume that a size which divides always will.
adaptive_pool = torch.library.custom_op("poolfix::adaptive_pool", _compute, mutates_args=())
adaptive_pool.register_fake(_shapes)


def _copy(x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    return x.clone()


_declare = torch.library.custom_op("poolfix::declare_shape", _copy, mutates_args=())
_declare.register_fake(lambda x, shape: x.new_empty(shape))


def _write_declaration(x: Any, shape: Sequence[Any]) -> Any:
    x.shape = None  # or the file would still declare the wrong formula
    return opset18.Identity(x)


def after_ceil_mode(result: Any, x: Any, axes: list[Axis]) -> Any:
    """Restates the result's size in a formula that holds everywhere.

    PyTorch's own assumes that the last window is dropped, or kept, as at the traced size. The
    exporter writes that formula into the file wherever the model asks for the size.
    """
    sizes = x.shape[-len(axes) :]
    if all(isinstance(size, int) for size in sizes):
        return result
    counts = [axis.count(size) for axis, size in zip(axes, sizes, strict=True)]
    return _declare(result, [*x.shape[: -len(axes)], *counts])


def _operator(name: str, is_max: bool) -> Any:
    parameter = OpSchema.FormalParameter
    schema = OpSchema(
        name,
        DOMAIN,
        1,
        inputs=[parameter("self", "T"), parameter("output_size", "I")],
        outputs=[parameter("values", "T"), parameter("indices", "I")][: 1 + is_max],
        type_constraints=[("T", _FLOATS, ""), ("I", ["tensor(int64)"], "")],
    )
    return onnxscript.values.Op(_OPSET, name, schema)


def _write(x: Any, size: Sequence[Any], is_max: bool) -> Any:
    is_global = all(isinstance(count, int) and count == 1 for count in size)
    if is_global and not is_max and len(x.shape) == len(size) + 2:
        return opset18.GlobalAveragePool(x)
    return _operator(adaptive_name(is_max, len(size)), is_max)(x, list(size))


def _write_both(x: Any, size: Sequence[Any], is_max: bool) -> Any:
    result = _write(x, size, is_max)
    return result if is_max else (result, opset18.Constant(value_int=0))


def _write_truncation(self: Any) -> Any:
    return opset18.Cast(self, to=TensorProto.INT64)


def _translation(is_max: bool, rank: int) -> Callable[..., Any]:
    def translate(self: Any, output_size: Sequence[Any]) -> Any:
        return _write(self, list(output_size) * (rank // len(output_size)), is_max)

    return translate


def translations() -> dict[Any, Callable[..., Any]]:
    """PyTorch's operators are here for calls that Python never sees, as in an ExportedProgram."""
    table: dict[Any, Callable[..., Any]] = {
        torch.ops.poolfix.adaptive_pool.default: _write_both,
        torch.ops.poolfix.declare_shape.default: _write_declaration,
        # `interpolate` needs it for an area's size, and older exporters lack it.
        math.trunc: _write_truncation,
    }
    for is_max in (False, True):
        for rank in (1, 2, 3):
            for prefix in ("", "_"):
                if packet := getattr(torch.ops.aten, prefix + adaptive_name(is_max, rank), None):
                    table[packet.default] = _translation(is_max, rank)
    return table
