"""The commands that the C library carries out."""

from __future__ import annotations

import json
from contextlib import ExitStack
from ctypes import c_void_p
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native as native
from ._errors import RefusedError
from ._options import InputShapes, Options, Targets, build
from ._report import Report, Result, parse_report
from ._sources import Destination, Path, Source, check_tail, encode, load, output_path, save

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Kind = TypeVar("_Kind", bound=Report)


def _read(kind: type[_Kind], report: c_void_p, path: bytes | None = None, **more: object) -> _Kind:
    ok = native.functions["report_ok"](report)
    return parse_report(kind, native.render(report, path), ok=ok, **more)


def _rewrite(
    command: str,
    source: Source,
    destination: Destination,
    replace_data: bool,
    options: Options,
    input_shapes: InputShapes = (),
    tail: Destination = None,
) -> Result:
    with ExitStack() as stack:
        handle = build(stack, options, input_shapes)
        native.functions["options_set_tail"](handle, tail is not None)
        path = output_path(destination)
        check_tail(destination, tail)
        model = load(stack, source)
        report = native.create(stack, "report", command, model, handle)
        if native.functions["report_refused"](report):
            raise RefusedError(_read(Report, report))
        native.functions["model_set_replace_data"](model, replace_data)
        return _read(Result, report, path, data=save(model, destination, tail), comparison=None)


def fix(
    source: Source,
    destination: Destination = None,
    *,
    tail: Destination = None,
    replace_data: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Rewrites what a target would get wrong. `Options` lists the options.

    The new model goes to `destination`, which may be the source's own path, or else into the
    result. An error that cannot be fixed raises nothing: it makes the result false. An opset that
    cannot be reached raises RefusedError. With `tail`, what the targets cannot run is cut off and
    goes there.
    """
    return _rewrite("fix", source, destination, replace_data, options, tail=tail)


def reshape(
    source: Source,
    destination: Destination = None,
    *,
    input_shapes: InputShapes,
    tail: Destination = None,
    replace_data: bool = False,
    **options: Unpack[Options],
) -> Result:
    """As `fix`, at new input shapes such as `{"image": [1, 3, "H", "W"]}` or `"image:1,3,H,W"`.

    Raises RefusedError if a size that is baked into the model cannot be repaired. `keep` names
    nodes whose constants are meant literally.
    """
    return _rewrite("reshape", source, destination, replace_data, options, input_shapes, tail)


def check(source: Source, *, input_shapes: InputShapes = (), **options: Unpack[Options]) -> Report:
    """Predicts which targets misread the model. With `input_shapes` it tries `reshape` too."""
    with ExitStack() as stack:
        handle = build(stack, options, input_shapes)
        return _read(Report, native.create(stack, "report", "check", load(stack, source), handle))


def verify(
    original: Source, fixed: Source, *, input_shapes: InputShapes = (), **options: Unpack[Options]
) -> Report:
    """The report is true if `fixed` computes what `original` meant, and all else is unchanged.

    Give it the options that `fixed` was made with.
    """
    with ExitStack() as stack:
        handle = build(stack, options, input_shapes)
        models = load(stack, original), load(stack, fixed)
        return _read(Report, native.create(stack, "report", "verify", *models, handle))


def describe_targets(targets: Targets = ()) -> list[dict[str, Any]]:
    """The known runtimes and those of any target files, as `poolfix targets` gives them in JSON."""
    with ExitStack() as stack:
        options = build(stack, {"targets": targets})
        document = native.text_from("options_describe_targets", options, native.FORMATS["json"])
    return list(json.loads(document)["runtimes"])


def learn(kit: Path, destination: Path, *, tolerance: float | None = None) -> str:
    """Writes a target file from a device's answers to the kit, and returns what was found.

    The tolerance is 0.001 by default. Take 0.01 for a device in float16, and 0.1 for 8 bits.
    """
    return native.text_from("learn", encode(kit), encode(destination), tolerance or 0)
