"""Runs the cases of a probe kit, and stores the answers where `learn` reads them."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from poolfix_runtimes.process import Refusal, Result

from .._errors import ModelError, UsageError
from .._interrupts import write_together
from .graph import Graph
from .runtimes import Runtime

_LONGEST_STREAK = 25  # of refusals, before the device must show that it still works


def cases(kit: Path) -> list[Path]:
    return sorted(path.parent for path in kit.glob("*/model.onnx"))


def _is_answered(case: Path) -> bool:
    return (case / "output_0.npy").exists()


def is_done(case: Path) -> bool:
    return _is_answered(case) or (case / "refused.txt").exists()


def _run(case: Path, runtime: Runtime) -> Result:
    try:
        graph = Graph(case / "model.onnx")
        feed = {name: np.load(case / f"input_{i}.npy") for i, name in enumerate(graph.inputs)}
    except (DecodeError, ValueError, EOFError) as error:
        raise ModelError(f"{case}: the case is damaged ({error}); write a new kit") from None
    return runtime.run(str(graph.path), graph.outputs, feed)


def _store(case: Path, result: Result) -> None:
    """The first output appears last, because it marks the case as answered."""
    files = {}
    if isinstance(result, Refusal):
        files["refused.txt"] = f"{result.message}\n".encode(errors="replace")
    else:
        for index, array in reversed(list(enumerate(result))):
            np.save(content := io.BytesIO(), array)
            files[f"output_{index}.npy"] = content.getvalue()
    write_together(case, files)


def require_working(kit: Path, runtime: Runtime) -> None:
    control = next(filter(_is_answered, cases(kit)))
    if isinstance(result := _run(control, runtime), Refusal):
        raise UsageError(
            f"{runtime.name} no longer runs {control.name}: {result.message}; "
            "once it works again, the same command goes on from here"
        )


def answer(kit: Path, runtime: Runtime, progress: Callable[[str], object]) -> str:
    """A refusal is stored once a later run succeeds, so that a loose cable is not learnt."""
    every = cases(kit)
    left = [case for case in every if not is_done(case)]
    held: dict[Path, Result] = {}
    for number, case in enumerate(left, len(every) - len(left) + 1):
        progress(f"case {number} of {len(every)}: {case.name}")
        held[case] = result = _run(case, runtime)
        if isinstance(result, Refusal):
            if len(held) < _LONGEST_STREAK and case != left[-1]:
                continue
            if not any(map(_is_answered, every)):
                why = result.message
                raise UsageError(f"{runtime.name} runs none of the simplest cases: {why}")
            require_working(kit, runtime)
        while held:
            _store(*held.popitem())
    answered = sum(map(_is_answered, every))
    return (
        f"Ran {len(left)} cases. Of all {len(every)}, {answered} are answered and "
        f"{len(every) - answered} refused. `poolfix learn` makes the target file.\n"
    )
