"""The options that the commands share."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from ctypes import c_int, c_void_p
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from . import _native as native
from ._errors import UsageError
from ._report import Level
from ._sources import Path, encode

Names: TypeAlias = str | Iterable[str]
Targets: TypeAlias = Path | Iterable[Path]
InputShapes: TypeAlias = Names | Mapping[str, Sequence[int | str | None]]
# A command, or a function of a model's path and its inputs by name.
Runner: TypeAlias = Path | Sequence[Path] | Callable[[str, dict[str, Any]], Any]
# These and Level list their values in the order of poolfix.h.
Strategy: TypeAlias = Literal["auto", "pad", "opset19"]
Resampling: TypeAlias = Literal["bicubic", "antialias", "bilinear", "continue", "auto"]


class Options(TypedDict, total=False):
    """Each is the command's flag of the same name."""

    targets: Targets
    rules: Targets
    strategy: Strategy
    opset: int | None
    max_opset: int | None
    any_size: bool
    guess: bool
    traced_shapes: InputShapes
    resample: Resampling
    keep: Names
    fail_on: Level


def listed(names: Targets) -> list[Path]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def is_target_file(target: Path) -> bool:
    return not isinstance(target, str) or target.lower().endswith(".json")


def targets_in(options: Options) -> Iterator[Path]:
    """Each name or file alone. As for the library, a file's path may have commas of its own."""
    for target in listed(options.get("targets", ())):
        if isinstance(target, str) and not (is_target_file(target) and os.path.exists(target)):
            yield from (part.strip(" ") for part in target.split(","))
        else:
            yield target


def family_of(target: str) -> str:
    """A target's name without its versions."""
    return target.partition("@")[0]


def spell_shapes(shapes: InputShapes) -> list[Path]:
    if not isinstance(shapes, Mapping):
        return listed(shapes)
    return [
        name + ":" + ",".join("?" if size is None else str(size) for size in sizes)
        for name, sizes in shapes.items()
    ]


def _set_choice(handle: c_void_p, setter: str, name: str, value: str, kind: object) -> None:
    choices = get_args(kind)
    if value not in choices:
        raise UsageError(f"{name} is one of {', '.join(choices)}, not {value!r}")
    native.call(setter, handle, choices.index(value))


def _set_opset(handle: c_void_p, setter: str, opset: int | None) -> None:
    if opset is None:
        return
    if c_int(opset).value != opset:
        raise UsageError(f"there is no opset {opset}")
    native.call(setter, handle, opset)


def build(stack: ExitStack, options: Options, input_shapes: InputShapes = ()) -> c_void_p:
    """The library's options, which `stack` then owns."""
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"there is no option {unknown[0]!r}; there are {known}")
    handle = native.new(stack, "options")
    for setter, name, value, kind in (
        ("options_set_strategy", "the strategy", options.get("strategy", "auto"), Strategy),
        ("options_set_resampling", "resample", options.get("resample", "auto"), Resampling),
        ("options_set_fail_on", "fail_on", options.get("fail_on", "error"), Level),
    ):
        _set_choice(handle, setter, name, value, kind)
    _set_opset(handle, "options_set_opset", options.get("opset"))
    _set_opset(handle, "options_set_max_opset", options.get("max_opset"))
    native.functions["options_set_guess"](handle, options.get("guess", False))
    native.functions["options_set_any_size"](handle, options.get("any_size", False))
    for path in listed(options.get("rules", ())):
        native.call("options_add_rules", handle, encode(path))
    for target in listed(options.get("targets", ())):
        adder = "options_add_targets" if isinstance(target, str) else "options_add_target_file"
        native.call(adder, handle, encode(target))
    for adder, items in (
        ("options_add_input_shape", spell_shapes(input_shapes)),
        ("options_add_traced_shape", spell_shapes(options.get("traced_shapes", ()))),
        ("options_add_keep", listed(options.get("keep", ()))),
    ):
        for item in items:
            native.call(adder, handle, encode(item))
    return handle


def runtimes_for(options: Options) -> list[dict[str, Any]]:
    """The built-in runtimes, and after them those of the options' target files."""
    with ExitStack() as stack:
        handle = build(stack, options)
        document = native.text_from("options_describe_targets", handle, native.FORMATS["json"])
    return list(json.loads(document)["runtimes"])
