"""`fix`, which with a runtime or a runner repairs the model there, whatever its fault."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypedDict, cast

from .. import _commands
from .._compare import TIMEOUT, Data, several
from .._errors import FileError, UsageError
from .._extras import require
from .._interrupts import unwinding_on_signals
from .._options import Options, Runner
from .._report import Result
from .._sources import Destination, Path, Source, output_path

if TYPE_CHECKING:
    from typing_extensions import Unpack

BUDGET = 400


class RunOptions(TypedDict, total=False):
    """Each is the flag of the same name. `progress` is called with a line before each run."""

    run: str | Runner | None
    runner: Runner | None
    data: Data | Iterable[Data]
    tolerance: float | None
    timeout: float
    budget: int
    learn: Path | None
    save: Path | None
    progress: Callable[[str], object] | None


class FixOptions(Options, RunOptions, total=False):
    pass


def take_run_options(options: dict[str, Any]) -> RunOptions | None:
    """Takes them out, if there is something to run on."""
    if options.get("run") is None and options.get("runner") is None:
        options.pop("run", None)
        options.pop("runner", None)
        return None
    taken = {key: options.pop(key) for key in RunOptions.__annotations__ if key in options}
    return cast(RunOptions, taken)


def fix(
    source: Source,
    destination: Destination = None,
    *,
    tail: Destination = None,
    replace_data: bool = False,
    **options: Unpack[FixOptions],
) -> Result:
    """Rewrites what a target would get wrong. `Options` lists the options.

    The new model goes to `destination`, which may be the source's own path, or else into the
    result. An error that cannot be fixed raises nothing: it makes the result false. An opset that
    cannot be reached raises RefusedError. With `tail`, what the targets cannot run is cut off and
    goes there.

    `run` is the name of a runtime, or a function that takes a model's path and its inputs by name
    and returns the outputs; `runner` is a command. With either, the model is rewritten until it
    runs right there. `RunOptions` lists what goes with them, and the result has a `repair`.
    """
    plain: Any = dict(options)
    if (running := take_run_options(plain)) is not None:
        if tail is not None:
            raise UsageError("cut the tail off first, and then repair the front with run or runner")
        return repair(source, destination, replace_data, plain, running)
    if stray := sorted(plain.keys() & RunOptions.__annotations__.keys()):
        raise TypeError(f"{stray[0]} goes with run or runner")
    return _commands.fix(source, destination, tail=tail, replace_data=replace_data, **plain)


def repair(
    source: Source,
    destination: Destination,
    replace_data: bool,
    options: Options,
    running: RunOptions,
    *,
    flags: int = 0,
    is_in_place: bool = False,
    **reference: Any,
) -> Result:
    """`reference` has the oracle and the example of an export."""
    require("running a model", "numpy", "onnx")
    from .._compare import runtimes, samples
    from . import run

    name, runner = running.get("run"), running.get("runner")
    if name is not None and runner is not None:
        raise UsageError("a model is repaired on one device; give --run or --runner, not both")
    is_name = isinstance(name, str)
    selection = runtimes.select([str(name)] * is_name, runner if is_name else name or runner)
    if len(selection.chosen) > 1:
        raise UsageError("a model is repaired on one device; name one runtime")
    if (budget := running.get("budget", BUDGET)) < 2:
        raise UsageError(f"the budget is a number of runs from 2 up, not {budget}")
    if (output := output_path(destination)) and not os.path.isdir(os.path.dirname(output) or "."):
        raise FileError(f"{os.fsdecode(output)}: there is no such folder")
    request = samples.Request(
        selection,
        data=several(running.get("data", ())),
        tolerance=running.get("tolerance"),
        allows_for_noise=True,
        timeout=running.get("timeout", TIMEOUT),
        save=running.get("save"),
        progress=running.get("progress") or (lambda _: None),
        **reference,
    )
    learn = running.get("learn")
    path = None if learn is None else pathlib.Path(os.fsdecode(learn))
    job = run.Job(
        source, destination, request, options, budget, path, replace_data, flags, is_in_place
    )
    with unwinding_on_signals():
        return run.repair(job)
