"""Runs one of PyTorch's exporters, with the pools caught."""

import inspect
import tempfile
from pathlib import Path
from typing import Any

import torch

from .._compare.graph import Graph
from .._extras import require
from .._torch import modes_kept, state_kept
from .calls import PoolCatcher, Tracer, plain_adaptive_pool
from .example import Example, dynamo_example, torchscript_example


def uses_dynamo(module: Any, settings: dict[str, Any]) -> bool:
    by_default = inspect.signature(torch.onnx.export).parameters["dynamo"].default
    only_dynamos = (torch.export.ExportedProgram, getattr(torch.onnx, "ExportableModule", ()))
    return bool(settings.get("dynamo", by_default)) or isinstance(module, only_dynamos)


def _trace_with_dynamo(module: Any, args: Any, path: Path, settings: dict[str, Any]) -> Any:
    """Returns the ExportedProgram."""
    require("the dynamo exporter", "onnxscript")
    from torch.fx.experimental.symbolic_shapes import is_concrete_int, statically_known_true

    from . import dynamo

    tracer = Tracer(
        varies=lambda number: isinstance(number, torch.SymInt) and not is_concrete_int(number),
        is_size_of=lambda number, x, axis: statically_known_true(number == x.shape[axis]),
        adaptive_pool=dynamo.adaptive_pool,
        after_ceil_mode=dynamo.after_ceil_mode,
    )
    table = (settings.get("custom_translation_table") or {}) | dynamo.translations()
    with PoolCatcher(tracer):
        settings = settings | {"custom_translation_table": table}
        return torch.onnx.export(module, args, str(path), **settings).exported_program


def _trace_with_torchscript(module: Any, args: Any, path: Path, settings: dict[str, Any]) -> None:
    from . import torchscript

    has_dynamic_axes = bool(settings.get("dynamic_axes"))
    tracer = Tracer(
        varies=lambda number: has_dynamic_axes and isinstance(number, torch.Tensor),
        is_size_of=torchscript.is_size_of,
        adaptive_pool=plain_adaptive_pool,
    )
    with torchscript.symbolics(), PoolCatcher(tracer):
        torch.onnx.export(module, args, str(path), **settings)


def trace(module: Any, args: Any, path: Path, settings: dict[str, Any]) -> tuple[Graph, Example]:
    def inputs_when_named(names: list[str]) -> list[str]:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, state_kept(module):
            again, named = Path(folder, path.name), {"input_names": names, "verbose": False}
            try:
                _trace_with_torchscript(module, args, again, settings | named)
            except RuntimeError:
                return []
            return list(Graph(again).inputs)

    with modes_kept(module):
        if uses_dynamo(module, settings):
            program = _trace_with_dynamo(module, args, path, settings)
            graph = Graph(path)
            return graph, dynamo_example(module, program, list(graph.inputs.values()))
        _trace_with_torchscript(module, args, path, settings)
        graph = Graph(path)
        inputs = list(graph.inputs.values())
        return graph, torchscript_example(module, args, settings, inputs, inputs_when_named)
