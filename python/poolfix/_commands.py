"""The four commands."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from ctypes import c_int, c_void_p
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from . import _native as native
from ._errors import RefusedError, UsageError
from ._report import Report, Result, parse_report


@runtime_checkable
class _Message(Protocol):
    """An `onnx.ModelProto`, described so that onnx need not be installed."""

    ir_version: int

    def SerializeToString(self) -> bytes: ...


_Path: TypeAlias = str | os.PathLike[str]
_Names: TypeAlias = str | Iterable[str]
Source: TypeAlias = _Path | bytes | bytearray | memoryview | _Message
Strategy: TypeAlias = Literal["auto", "pad", "opset19"]
InputShapes: TypeAlias = _Names | Mapping[str, Sequence[int | str | None]]


def _encode(text: _Path) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError(f"{text!r} holds a NUL character")
    return encoded


def _listed(names: _Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _spell_shapes(shapes: InputShapes) -> list[str]:
    if not isinstance(shapes, Mapping):
        return _listed(shapes)
    return [
        name + ":" + ",".join("?" if size is None else str(size) for size in sizes)
        for name, sizes in shapes.items()
    ]


def _load(stack: ExitStack, source: Source) -> c_void_p:
    if isinstance(source, str | os.PathLike):
        return native.create(stack, "model", "model_load", _encode(source))
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    elif isinstance(source, _Message):
        data = source.SerializeToString()
    else:
        kind = type(source).__name__
        raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {kind}")
    # The library borrows the bytes, so they must outlive the model.
    stack.callback(len, data)
    return native.create(stack, "model", "model_load_bytes", data, len(data), None)


def _options(
    stack: ExitStack,
    *,
    targets: _Names = (),
    strategy: Strategy = "auto",
    opset: int | None = None,
    guess: bool = False,
    input_shapes: InputShapes = (),
    keep: _Names = (),
) -> c_void_p:
    if strategy not in native.STRATEGIES:
        raise UsageError(f"the strategy is one of {', '.join(native.STRATEGIES)}, not {strategy!r}")
    if opset is not None and c_int(opset).value != opset:
        raise UsageError(f"there is no opset {opset}")
    options = native.new(stack, "options")
    native.call("options_set_strategy", options, native.STRATEGIES[strategy])
    native.functions["options_set_guess"](options, guess)
    if opset is not None:
        native.call("options_set_opset", options, opset)
    for target in _listed(targets):
        native.call("options_add_targets", options, _encode(target))
    for shape in _spell_shapes(input_shapes):
        native.call("options_add_input_shape", options, _encode(shape))
    for node in _listed(keep):
        native.call("options_add_keep", options, _encode(node))
    return options


def _rewrite(
    stack: ExitStack, command: str, source: Source, destination: _Path | None, options: c_void_p
) -> Result:
    output = None if destination is None else _encode(destination)
    model = _load(stack, source)
    report = native.create(stack, "report", command, model, options)
    if native.functions["report_refused"](report):
        raise RefusedError(parse_report(Report, native.render(report, None)))
    data = None
    if output is None:
        data = native.save_bytes(model)
    else:
        native.call("model_save", model, output)
    return parse_report(Result, native.render(report, output), data=data)


def fix(
    source: Source,
    destination: _Path | None = None,
    *,
    strategy: Strategy = "auto",
    targets: _Names = (),
    opset: int | None = None,
    guess: bool = False,
) -> Result:
    """Rewrites the pools that a target would get wrong.

    The new model goes to `destination`, which may be the source's own path, or else into the
    result. An error that cannot be fixed raises nothing: it makes the result false. An opset that
    cannot be reached raises RefusedError.
    """
    with ExitStack() as stack:
        options = _options(stack, targets=targets, strategy=strategy, opset=opset, guess=guess)
        return _rewrite(stack, "fix", source, destination, options)


def reshape(
    source: Source,
    destination: _Path | None = None,
    *,
    input_shapes: InputShapes,
    keep: _Names = (),
    strategy: Strategy = "auto",
    targets: _Names = (),
    opset: int | None = None,
    guess: bool = False,
) -> Result:
    """As `fix`, at new input shapes such as `{"image": [1, 3, "H", "W"]}` or `"image:1,3,H,W"`.

    Raises RefusedError if a size that is baked into the model cannot be repaired. `keep` names
    nodes whose constants are meant literally.
    """
    with ExitStack() as stack:
        options = _options(
            stack,
            targets=targets,
            strategy=strategy,
            opset=opset,
            guess=guess,
            input_shapes=input_shapes,
            keep=keep,
        )
        return _rewrite(stack, "reshape", source, destination, options)


def check(
    source: Source,
    *,
    targets: _Names = (),
    guess: bool = False,
    input_shapes: InputShapes = (),
    keep: _Names = (),
) -> Report:
    """Predicts which targets misread the model. With `input_shapes` it tries `reshape` too."""
    with ExitStack() as stack:
        options = _options(
            stack, targets=targets, guess=guess, input_shapes=input_shapes, keep=keep
        )
        report = native.create(stack, "report", "check", _load(stack, source), options)
        return parse_report(Report, native.render(report, None))


def verify(original: Source, fixed: Source, *, guess: bool = False) -> Report:
    """The report is true if `fixed` computes what `original` meant, and all else is unchanged."""
    with ExitStack() as stack:
        options = _options(stack, guess=guess)
        models = _load(stack, original), _load(stack, fixed)
        report = native.create(stack, "report", "verify", *models, options)
        return parse_report(Report, native.render(report, None))
