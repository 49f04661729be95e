"""Run layers on a runtime, remembering each result so that a second sweep pays only for changes."""

import hashlib
import inspect
import itertools
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

from . import environments, verdicts, worker
from .layers import Layer
from .runtimes import Refusal, Runtime
from .worker import Array


@dataclass(frozen=True)
class Trial:
    """A layer with the inputs that it is tried on, and PyTorch's outputs for them."""

    layer: Layer

    @cached_property
    def model(self) -> bytes:
        return bytes(self.layer.model().SerializeToString())

    @cached_property
    def inputs(self) -> list[Array]:
        return self.layer.inputs()

    @cached_property
    def expected(self) -> list[list[Array]]:
        return [self.layer.expected(x) for x in self.inputs]

    def run(self, runtime: Runtime, model: bytes) -> "Outcome":
        """Try the layer's own model, or a rewritten one."""
        results = runtime.run(model, [{"x": x} for x in self.inputs])
        marks = (
            verdicts.judge(result, wanted, self.layer.tolerance)
            for result, wanted in zip(results, self.expected, strict=True)
        )
        complaints = (result.message for result in results if isinstance(result, Refusal))
        return Outcome("".join(marks), next(complaints, "")[:500])


@dataclass(frozen=True)
class Outcome:
    marks: str  # one verdict for each input
    complaint: str


class Measurable(Protocol):
    """Inputs, PyTorch's outputs for them, and a way to judge a model by those."""

    @property
    def inputs(self) -> list[Array]: ...

    @property
    def expected(self) -> list[list[Array]]: ...

    def run(self, runtime: Runtime, model: bytes) -> Outcome: ...


@cache
def _identity(release: environments.Release) -> bytes:
    """A stored outcome holds only while the release, and the way that it is run, are the same."""
    return f"{release}{inspect.getsource(worker.FAMILIES[release.family])}".encode()


class Memory:
    """Outcomes by release, model, inputs and expected outputs. With a path, they are kept."""

    def __init__(self, path: Path | None) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
        self._database.executescript(
            "pragma journal_mode = wal; pragma synchronous = off;"
            "create table if not exists outcomes (key primary key, marks, complaint)"
        )

    def close(self) -> None:
        self._database.close()

    def outcome(self, runtime: Runtime, trial: Measurable, model: bytes) -> Outcome:
        digest = hashlib.sha256(_identity(runtime.release) + model)
        for array in itertools.chain(trial.inputs, *trial.expected):
            digest.update(repr(array.shape).encode() + array.tobytes())
        key = digest.hexdigest()
        query = "select marks, complaint from outcomes where key = ?"
        if row := self._database.execute(query, [key]).fetchone():
            return Outcome(*row)
        outcome = trial.run(runtime, model)
        row = (key, outcome.marks, outcome.complaint)
        self._database.execute("insert or replace into outcomes values (?, ?, ?)", row)
        return outcome


def open_memory(keep: bool) -> closing[Memory]:
    return closing(Memory(environments.cache_folder() / "outcomes.sqlite" if keep else None))
