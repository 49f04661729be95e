"""The commands that the C library carries out."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from . import _native as native
from ._options import InputShapes, Options, Targets, build, runtimes_for
from ._report import Report, Result
from ._rewriting import read_report, rewritten
from ._sources import Destination, Path, Source, check_tail, encode, load, output_path

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _rewrite(
    command: str,
    source: Source,
    destination: Destination,
    replace_data: bool,
    options: Options,
    input_shapes: InputShapes = (),
    tail: Destination = None,
) -> Result:
    output_path(destination)  # one that is none should not wait for the work
    check_tail(destination, tail)
    with ExitStack() as stack:
        made = rewritten(stack, command, source, options, input_shapes, has_tail=tail is not None)
        return made.deliver(destination, replace_data, tail=tail)


def fix(
    source: Source,
    destination: Destination = None,
    *,
    tail: Destination = None,
    replace_data: bool = False,
    **options: Unpack[Options],
) -> Result:
    """The public `fix`, where nothing is run."""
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
        return read_report(
            Report, native.create(stack, "report", "check", load(stack, source), handle)
        )


def verify(
    original: Source, fixed: Source, *, input_shapes: InputShapes = (), **options: Unpack[Options]
) -> Report:
    """The report is true if `fixed` computes what `original` meant, and all else is unchanged.

    Give it the options that `fixed` was made with.
    """
    with ExitStack() as stack:
        handle = build(stack, options, input_shapes)
        models = load(stack, original), load(stack, fixed)
        return read_report(Report, native.create(stack, "report", "verify", *models, handle))


def describe_targets(targets: Targets = ()) -> list[dict[str, Any]]:
    """The known runtimes and those of any target files, as `poolfix targets` gives them in JSON."""
    return runtimes_for({"targets": targets})


def learn(kit: Path, destination: Path, *, tolerance: float | None = None) -> str:
    """Writes a target file from a device's answers to the kit, and returns what was found.

    The tolerance is 0.001 by default. Take 0.01 for a device in float16, and 0.1 for 8 bits.
    """
    return native.text_from("learn", encode(kit), encode(destination), tolerance or 0)
