"""One call of `fix --run`, with what it cost."""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from poolfix_runtimes.worker import onnxruntime

from ..with_pytorch import assemble_package
from ..worker import Feed

REPAIRED, GAVE_UP, WRONG, ERROR = "repaired", "exit 1", "EXIT 0 BUT WRONG", "exit 2"


@contextmanager
def workshop(program: Path) -> Iterator[tuple[Any, Path]]:
    """The module on the library that was built with the program, and a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="poolfix-") as scratch:
        sys.path.insert(0, str(assemble_package(program.parent, Path(scratch, "site"))))
        yield import_module("poolfix"), Path(scratch)


@dataclass(frozen=True)
class Attempt:
    status: int
    seconds: float
    runs: int = 0
    seconds_in_runtime: float = 0
    seconds_in_reference: float = 0
    account: str = ""  # the cures, or why it failed

    def outcome(self, is_right: bool) -> str:
        return (REPAIRED if is_right else WRONG, GAVE_UP, ERROR)[self.status]


def attempt(poolfix: Any, source: Path, destination: Path, **options: Any) -> Attempt:
    destination.unlink(missing_ok=True)
    start = time.perf_counter()
    try:
        result = poolfix.fix(source, destination, **options)
    except Exception as error:
        status = 1 if isinstance(error, poolfix.RefusedError) else 2
        return Attempt(status, time.perf_counter() - start, account=repr(error))
    seconds, repair = time.perf_counter() - start, result.repair
    account = str(repair.cures if result else repair.failure or result.errors)
    spent = repair.seconds_in_runtime, repair.seconds_in_reference
    return Attempt(int(not result), seconds, repair.runs, *spent, account)


def slowdown(before: bytes, after: bytes, outputs: list[str], feed: Feed) -> float:
    """The ratio of the best CPU times on ONNX Runtime, in turns."""
    sessions = [onnxruntime()(model, outputs) for model in (before, after)]
    best = [float("inf")] * 2
    for _ in range(7):
        for index, session in enumerate(sessions):
            start = time.thread_time()
            session(feed)
            best[index] = min(best[index], time.thread_time() - start)
    return best[1] / best[0]
