"""Writes the probe kit, and answers it on a device."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _native as native
from ._compare import TIMEOUT, require_timeout
from ._errors import UsageError
from ._extras import require
from ._interrupts import unwinding_on_signals
from ._options import Runner
from ._sources import Path, encode

if TYPE_CHECKING:
    from ._compare.runtimes import Installed


def probe(
    kit: Path,
    *,
    run: str | None = None,
    runner: Runner | None = None,
    timeout: float = TIMEOUT,
    progress: Callable[[str], object] | None = None,
) -> str:
    """Writes the probe kit into this folder, and returns what the command prints.

    With `run`, the name of a runtime, or with a `runner`, it also runs each case that has neither
    an answer nor a `refused.txt`. So a second call goes on where the first was stopped.
    """
    if run is None and runner is None:
        return native.text_from("probe", encode(kit))
    require("running the kit", "numpy", "onnx")
    require_timeout(timeout)
    from ._compare import kits, runtimes

    device = _only(runtimes.select([] if run is None else [run], runner).chosen)
    folder = pathlib.Path(os.fsdecode(kit)).absolute()
    if not any(map(kits.is_done, kits.cases(folder))):
        native.text_from("probe", encode(kit))
    with unwinding_on_signals(), runtimes.Runtime(device, timeout) as runtime:
        return kits.answer(folder, runtime, progress or (lambda _: None))


def _only(chosen: list[Installed]) -> Installed:
    if len(chosen) > 1:
        raise UsageError("a kit holds the answers of one device; name one runtime, or one runner")
    return chosen[0]
