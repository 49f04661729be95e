"""Runs cases on a release, several in one model, and keeps the answers so that a run resumes."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from poolfix_runtimes.packing import pack
from poolfix_runtimes.process import Refusal, Result
from poolfix_runtimes.toolchains import LeftToCpuError
from poolfix_runtimes.worker import Array, Feed

from .cases import Built

RIGHT, FALLBACK, UNKNOWN = "right", "fallback", "unknown"
WRONG_VALUES, WRONG_SHAPE, REFUSED = "wrong-values", "wrong-shape", "refused"
OUTCOMES = (RIGHT, FALLBACK, UNKNOWN, WRONG_VALUES, WRONG_SHAPE, REFUSED)
PARTS = 3  # of a pack that is refused
LONGEST_STREAK = 25  # of refusals, before the device must show that it still works


@dataclass(frozen=True)
class Job:
    built: Built
    tolerance: float
    steps: int = 0  # by which a quantized result may be off


def _agreement(got: Array, wanted: Array, job: Job) -> str:
    # Some runtimes have no tensors of fewer than two axes.
    if got.shape != wanted.shape and (wanted.ndim > 1 or got.size != wanted.size):
        return WRONG_SHAPE
    ours, theirs = (each.astype(np.float64).ravel() for each in (got, wanted))
    is_close = np.allclose(ours, theirs, job.tolerance, job.tolerance + job.steps, equal_nan=True)
    return RIGHT if is_close else WRONG_VALUES


def outcome_of(result: Result, job: Job) -> str:
    if isinstance(result, Refusal):
        return FALLBACK if result.message.startswith(LeftToCpuError.__name__) else REFUSED
    if len(result) != len(job.built.expected):
        return WRONG_SHAPE
    pairs = zip(result, job.built.expected, strict=True)
    return max((_agreement(got, wanted, job) for got, wanted in pairs), key=OUTCOMES.index)


class Answers:
    """Of one device. Its file has a line for each: the case's digest, the outcome, the cause.
    Several processes may add to it at once.

    A refusal is written once a later run succeeds, or `require_working` returns, so that a loose
    cable is not learnt.
    """

    def __init__(
        self,
        device: Callable[[bytes, Feed], Result],
        path: Path,
        require_working: Callable[[], None] = lambda: None,
    ) -> None:
        self.runs = 0
        self.known: dict[str, str] = {}
        self._device, self._path, self._require_working = device, path, require_working
        self._held: list[str] = []
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError, TypeError):  # a line that was cut short is asked again
                digest, outcome, _ = json.loads(line)
                if outcome in OUTCOMES:
                    self.known[digest] = outcome

    def _write(self) -> None:
        with self._path.open("a") as file:
            file.write("".join(self._held))
        self._held.clear()

    def confirm(self) -> None:
        """Writes the refusals that are held back."""
        if self._held:
            self._require_working()
            self._write()

    def _keep(self, job: Job, outcome: str, cause: str = "") -> None:
        self.known[job.built.digest] = outcome
        self._held.append(json.dumps([job.built.digest, outcome, cause[-200:]]) + "\n")
        if outcome not in (REFUSED, FALLBACK):
            self._write()
        elif len(self._held) >= LONGEST_STREAK:
            self.confirm()

    def run(self, jobs: Sequence[Job]) -> None:
        """They must share an opset. A failure counts only where the case has run alone."""
        self.runs += 1
        parts = [(job.built.model, job.built.feed) for job in jobs]
        model, feed = pack(parts) if len(jobs) > 1 else parts[0]
        result = self._device(model, feed)
        if len(jobs) == 1:
            cause = result.message if isinstance(result, Refusal) else ""
            self._keep(jobs[0], outcome_of(result, jobs[0]), cause)
        elif isinstance(result, Refusal):
            size = -(-len(jobs) // PARTS)
            for start in range(0, len(jobs), size):
                self.run(jobs[start : start + size])
        else:
            for job in jobs:
                count = len(job.built.expected)
                own, result = result[:count], result[count:]
                if outcome_of(own, job) == RIGHT:
                    self._keep(job, RIGHT)
                else:
                    self.run([job])
