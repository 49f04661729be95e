"""Run cases on a runtime, remembering each result so that a second run pays only for changes."""

import hashlib
import inspect
import itertools
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from poolfix_runtimes import difference

from . import environments, verdicts, worker
from .cases import Case, Outcome
from .runtimes import Runtime


@cache
def _identity(release: environments.Release) -> bytes:
    """An outcome holds only while the release, and how it is run and judged, are the same."""
    rule = inspect.getsource(difference) + inspect.getsource(verdicts)
    return f"{release}{inspect.getsource(worker.FAMILIES[release.family])}{rule}".encode()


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

    def outcome(self, runtime: Runtime, case: Case, model: bytes) -> Outcome:
        digest = hashlib.sha256(_identity(runtime.release) + runtime.adapter.encode() + model)
        digest.update(repr((case.tolerance, case.scale, case.squeezes)).encode())
        for array in itertools.chain(*(feed.values() for feed in case.feeds), *case.expected):
            digest.update(repr(array.shape).encode() + array.tobytes())
        key = digest.hexdigest()
        query = "select marks, complaint from outcomes where key = ?"
        if row := self._database.execute(query, [key]).fetchone():
            return Outcome(*row)
        outcome = case.run(runtime, model)
        row = (key, outcome.marks, outcome.complaint[:500])
        self._database.execute("insert or replace into outcomes values (?, ?, ?)", row)
        return outcome


def open_memory(keep: bool) -> closing[Memory]:
    return closing(Memory(environments.cache_folder() / "outcomes.sqlite" if keep else None))
