"""What the loop repairs: the user's model, or a small one that was cut from it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from poolfix_runtimes.process import Result
from poolfix_runtimes.worker import Array

from .._compare.device import Device
from .._compare.graph import Graph
from .._compare.inputs import Trial
from .._compare.parts import Probe, Strictness
from .._compare.samples import HALF_TOLERANCE, Samples
from .._sources import Source
from .knowledge import Knowledge
from .workshop import Candidate, Workshop

_FAR = 30  # times the tolerance, which rounding does not reach
_KEPT_FILES = 3  # of a model that may be large


class Task:
    """Makes candidates of one model, and runs each at most once."""

    is_part: bool

    def __init__(self, source: Source, workshop: Workshop, device: Device) -> None:
        self.source = source
        self.workshop = workshop
        self.device = device
        self._made: dict[str, Candidate | None] = {}

    def make(self, knowledge: Knowledge) -> Candidate | None:
        key = repr(knowledge.document)
        known = self._made.pop(key) if key in self._made else self._make(knowledge)
        self._made[key] = known
        if len(self._made) > _KEPT_FILES and (old := self._made.pop(next(iter(self._made)))):
            old.graph.path.unlink()
        return known

    def _make(self, knowledge: Knowledge) -> Candidate | None:
        return self.workshop.make(self.source, knowledge, self.is_part)

    def failure(self, candidate: Candidate, what: str) -> Probe | None:
        """None if it runs right."""
        raise NotImplementedError

    @property
    def tolerance(self) -> float:
        raise NotImplementedError


class Part(Task):
    is_part = True

    def __init__(
        self, path: Path, probe: Probe, strictness: Strictness, ends: list[str], outer: Task
    ) -> None:
        super().__init__(path, outer.workshop, outer.device)
        self.path = path
        self.original = probe
        self._strictness = strictness
        self._ends = ends
        self._outcomes: dict[bytes, Probe] = {}

    @property
    def tolerance(self) -> float:
        return self._strictness.tolerance

    def is_new(self, candidate: Candidate) -> bool:
        return candidate.digest not in self._outcomes

    def note_failure(self, candidate: Candidate) -> None:
        self._outcomes[candidate.digest] = self.original

    def failure(self, candidate: Candidate, what: str) -> Probe | None:
        if self.is_new(candidate):
            self._outcomes[candidate.digest] = self._run(candidate.graph, what)
        probe = self._outcomes[candidate.digest]
        if probe.difference.agrees:
            return None
        return replace(probe, model=candidate.graph.model, feed=self.original.feed)

    def _run(self, graph: Graph, what: str) -> Probe:
        """A mend may leave an input unread, and a converter that drops it refuses to be fed it."""
        read = graph.ancestry(graph.outputs)[1]
        feed = {name: x for name, x in self.original.feed.items() if name in read}
        if not feed or len(feed) == len(self.original.feed):
            return self._strictness.run(self.device, graph.path, self.original, self._ends, what)
        path = graph.write_beside(graph.cut(graph.nodes, feed, graph.outputs, {}))
        probe = replace(self.original, feed=feed)
        return self._strictness.run(self.device, path, probe, self._ends, what)


class Whole(Task):
    is_part = False

    def __init__(self, source: Source, workshop: Workshop, device: Device) -> None:
        super().__init__(source, workshop, device)
        self.samples: Samples
        self.trials: list[Trial] = []
        self.is_half = False
        self.error = 0.0  # the largest of the last candidate that ran right
        self._results: dict[tuple[bytes, Trial], Result] = {}

    @property
    def tolerance(self) -> float:
        return self.samples.tolerance

    def note_precision(self, result: Result) -> None:
        """Only a default tolerance gives way."""
        self.is_half = self.is_half or (isinstance(result, list) and _is_rounded_to_half(result))
        if self.is_half and self.samples.request.tolerance is None:
            self.samples.tolerance = max(self.samples.tolerance, HALF_TOLERANCE)

    def failure(self, candidate: Candidate, what: str) -> Probe | None:
        errors = []
        for trial in list(self.trials):
            result = self._result(candidate, trial, what)
            difference = self.samples.judge(result, trial)
            if difference.outcome == "wrong-values" and not self.is_half:
                if not _is_rounded_to_half(list(trial.wanted.values())):
                    self.note_precision(result)
                difference = self.samples.judge(result, trial)
            if not difference.agrees:
                # It is the likeliest to fail again.
                self.trials.sort(key=lambda each: each is not trial)  # noqa: B023
                return Probe(candidate.graph.model, trial.feed, trial.wanted, difference)
            self.device.note_agreement(trial.feed, list(trial.wanted.values()))
            errors.append(difference.error or 0.0)
        self.error = max(errors)
        return None

    def is_far_off(self, candidate: Candidate, trial: Trial, what: str) -> bool:
        difference = self.samples.judge(self._result(candidate, trial, what), trial)
        return not difference.agrees and (difference.error or np.inf) > _FAR * self.tolerance

    def _result(self, candidate: Candidate, trial: Trial, what: str) -> Result:
        key = candidate.digest, trial
        if key not in self._results:
            graph = candidate.graph
            self._results[key] = self.device.run(
                graph.path, graph.outputs, trial.feed, f"{what} at {trial.size}", is_part=False
            )
        return self._results[key]


def _is_rounded_to_half(arrays: list[Array]) -> bool:
    """Whether many different numbers all fit float16 or bfloat16, which chance does not give."""
    floats = [array.ravel() for array in arrays if array.dtype == np.float32]
    cells = np.concatenate([np.zeros(0, np.float32), *floats])
    cells = cells[np.isfinite(cells)]
    fractions = cells[cells != np.round(cells)]
    return len(np.unique(fractions[:4096])) >= 4 and not (cells.view(np.uint32) & 0x1FFF).any()


def graph_of(candidate: Candidate | None) -> Graph:
    assert candidate is not None
    return candidate.graph
