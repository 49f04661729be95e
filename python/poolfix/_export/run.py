"""An export from start to end: trace into a scratch folder, fix, and compare."""

import inspect
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .._commands import fix
from .._compare import run as comparing
from .._compare import runtimes
from .._compare.graph import Graph
from .._compare.inputs import is_dynamic
from .._errors import FileError, LimitError, PoolfixError, RefusedError, UsageError
from .._extras import require
from .._options import Names, Options, build, listed
from .._report import Report, Result
from .._sources import Destination, output_path
from .._torch import modes_kept
from .calls import PoolCatcher, Tracer, plain_adaptive_pool
from .example import Example, find_example, in_signature_order

OLDEST_PYTORCH = "2.6"


def _uses_dynamo(module: Any, settings: dict[str, Any]) -> bool:
    by_default = inspect.signature(torch.onnx.export).parameters["dynamo"].default
    is_program = isinstance(module, torch.export.ExportedProgram)
    return bool(settings.get("dynamo", by_default)) or is_program


def _trace_with_dynamo(module: Any, args: Any, path: Path, settings: dict[str, Any]) -> None:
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
        torch.onnx.export(module, args, str(path), **settings | {"custom_translation_table": table})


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


def _split_arguments(
    module: Any, args: Any, settings: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """PyTorch takes a lone argument for a tuple, and a dictionary at the end for keywords."""
    args = args if isinstance(args, tuple) else (args,)
    kwargs = settings.get("kwargs") or {}
    if args and isinstance(args[-1], dict) and not kwargs:
        args, kwargs = args[:-1], args[-1]
    return args, kwargs if _uses_dynamo(module, settings) else in_signature_order(module, kwargs)


def _select_runtimes(check: bool | Names, options: Options) -> runtimes.Selection:
    """By default the targets, where those are runtimes that can be run here."""
    if not isinstance(check, bool):
        return runtimes.select(list(map(str, listed(check))))
    targets = ",".join(map(str, listed(options.get("targets", ())))).lower().split(",")
    families = {target.strip().partition("@")[0] for target in targets}
    named = [family for family in runtimes.PACKAGES if family in families]
    return runtimes.select([], named or list(runtimes.PACKAGES))


def _scratch_path(stack: ExitStack, destination: bytes | None) -> Path:
    """On the destination's disk and under its name, which external data is named after."""
    path = Path(os.fsdecode(destination or b"model.onnx"))
    if destination and path.is_dir():
        raise FileError(f"{path}: this is a folder")
    try:
        beside = os.path.dirname(path) or os.curdir if destination else None
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".poolfix-", dir=beside))
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None
    # PyTorch picks a format by the suffix.
    is_plain = path.suffix == ".onnx"
    return Path(folder, path.name if is_plain else path.name.removesuffix(".onnx.gz") + ".onnx")


def _renamed(report: Report, scratch: Path) -> dict[str, Any]:
    fields = ("file", "text", "json", "sarif")
    return {name: _without_folder(getattr(report, name), scratch) for name in fields}


def _without_folder(text: str, scratch: Path) -> str:
    """The scratch folder means nothing to the reader."""
    return re.sub(re.escape(scratch.parent.name) + r"[\\/]+", "", text)


def _in_memory(scratch: Path) -> bytes:
    if list(scratch.parent.iterdir()) != [scratch]:
        raise LimitError("a model above 2 GB needs external data, so export it to a path")
    return scratch.read_bytes()


def _fix(scratch: Path, destination: Destination, replace_data: bool, options: Options) -> Result:
    source = scratch if output_path(destination) else _in_memory(scratch)
    try:
        result = fix(source, destination, replace_data=replace_data, **options)
    except RefusedError as error:
        raise RefusedError(replace(error.report, **_renamed(error.report, scratch))) from None
    except PoolfixError as error:
        raise type(error)(_without_folder(str(error), scratch)) from None
    # No runtime knows the operators that stood in for adaptive pools, so none may be left.
    is_whole = not any(
        finding.code == "unreadable-pool" and (finding.op_type or "").startswith("adaptive_")
        for finding in result.findings
    )
    return replace(result, ok=result.ok and is_whole, **_renamed(result, scratch))


def _compared(result: Result, example: Example, request: comparing.Request) -> Result:
    request = replace(request, oracle=example.run, example=example.feed)
    comparison = comparing.compare(result.output or result.data or b"", request)
    text = f"{result.text}\n{comparison.text}"
    return replace(result, comparison=comparison, ok=result.ok and comparison.ok, text=text)


def _traced_shapes(graph: Graph, example: Example) -> dict[str, Sequence[int]]:
    return {
        name: tuple(leaf.shape)
        for name, place in example.places.items()
        if torch.is_tensor(leaf := example.leaves[place]) and is_dynamic(graph.inputs[name])
    }


def export(
    module: Any, args: Any, destination: Destination, check: bool | Names, settings: dict[str, Any]
) -> Result:
    if torch.__version__ < OLDEST_PYTORCH:
        raise UsageError(f"export needs PyTorch {OLDEST_PYTORCH} or later, not {torch.__version__}")
    options: Any = {key: settings.pop(key) for key in Options.__annotations__ if key in settings}
    # An export replaces the last one, and with it that one's weights.
    replace_data = settings.pop("replace_data", True)
    # PyTorch's own check would run the model before it is fixed.
    check = settings.pop("verify", False) and not check or check
    tolerance = settings.pop("tolerance", None)
    request = (
        comparing.Request(_select_runtimes(check, options), tolerance=tolerance) if check else None
    )
    path = output_path(destination)
    if path is None:
        settings["external_data"] = False
    trace = _trace_with_dynamo if _uses_dynamo(module, settings) else _trace_with_torchscript
    with ExitStack() as stack:
        build(stack, options)  # a mistake in them should not wait for the trace
        scratch = _scratch_path(stack, path)
        with modes_kept(module):
            trace(module, args, scratch, settings)
        graph = Graph(scratch)
        arguments = _split_arguments(module, args, settings)
        names = settings.get("input_names") or ()
        example = find_example(module, *arguments, list(graph.inputs.values()), names)
        options.setdefault("traced_shapes", _traced_shapes(graph, example))
        result = _fix(scratch, destination, replace_data, options)
    return _compared(result, example, request) if request else result
