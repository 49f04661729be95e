"""Writes the probe kit, answers it on a device, and makes the device's target file."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from . import _native as native
from ._compare import TIMEOUT, require_timeout
from ._errors import FileError, UsageError
from ._extras import require
from ._interrupts import unwinding_on_signals
from ._options import Runner, Targets, build, listed
from ._sources import Path, encode

if TYPE_CHECKING:
    from ._compare.runtimes import Installed


TOLERANCE, HALF_TOLERANCE, LARGEST_TOLERANCE = 1e-3, 1e-2, 0.5


def probe(
    kit: Path,
    destination: Path | None = None,
    *,
    run: str | None = None,
    runner: Runner | None = None,
    operators_of: Targets = (),
    tolerance: float | None = None,
    timeout: float = TIMEOUT,
    progress: Callable[[str], object] | None = None,
) -> str:
    """Writes the probe kit into this folder, and returns what the command prints.

    With `run`, the name of a runtime, or with a `runner`, it also runs each case that has neither
    an answer nor a `refused.txt`. So a second call goes on where the first was stopped.

    With a `destination` it then measures every operator, or the `operators_of` some models, and
    writes the device's target file there. The `tolerance` is that of `learn`.
    """
    models = [_as_path(model) for model in listed(operators_of)]
    if destination is None and (models or tolerance is not None):
        raise UsageError("--operators-of and --tolerance are for a target file; name it with -o")
    if run is None and runner is None:
        if destination is not None:
            raise UsageError("a target file needs a device; name it with --run or --runner")
        return native.text_from("probe", encode(kit))
    require("running the kit", "numpy", "onnx")
    require_timeout(timeout)
    from ._compare import kits, runtimes

    installed = _only(runtimes.select([] if run is None else [run], runner).chosen)
    folder, show = _as_path(kit).absolute(), progress or (lambda _: None)
    if destination is not None:
        _check_destination(_as_path(destination))
        if not 0 <= (tolerance or 0) <= LARGEST_TOLERANCE:
            raise UsageError(f"the tolerance must lie between 0 and {LARGEST_TOLERANCE}")
        require("measuring operators", "onnxruntime")
        from ._kit import device

        operators = device.operators_of(models)
    if not any(map(kits.is_done, kits.cases(folder))):
        native.text_from("probe", encode(kit))
    with unwinding_on_signals(), runtimes.Runtime(installed, timeout) as runtime:
        summary = kits.answer(folder, runtime, show)
        if destination is None:
            return summary
        tolerance = tolerance or (HALF_TOLERANCE if installed.computes_in_half else TOLERANCE)
        return device.measure(folder, runtime, _as_path(destination), operators, tolerance, show)


def _as_path(path: Path) -> pathlib.Path:
    return pathlib.Path(os.fsdecode(path))


def _check_destination(path: pathlib.Path) -> None:
    """Hours of runs must not be in vain, and only a target file is replaced."""
    if path.suffix.lower() != ".json":
        raise UsageError(f"{path}: the name of a target file ends in .json")
    if not path.absolute().parent.is_dir():
        raise FileError(f"{path}: there is no such folder")
    if path.exists() and (path.is_dir() or path.stat().st_size > 0):
        with ExitStack() as stack:
            build(stack, {"targets": path})


def _only(chosen: list[Installed]) -> Installed:
    if len(chosen) > 1:
        raise UsageError("a kit holds the answers of one device; name one runtime, or one runner")
    return chosen[0]
