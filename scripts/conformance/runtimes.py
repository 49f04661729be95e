"""Run models on a runtime that lives in another process, and may crash or hang there."""

import contextlib
import os
import pickle
import select
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import onnx

from . import environments, worker
from .environments import Release
from .worker import Array, Feed

WORKER_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TVM_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass(frozen=True)
class Refusal:
    """The runtime raised an error, crashed or hung."""

    message: str


Result = list[Array] | Refusal


class _WorkerLostError(Exception):
    pass


class Runtime:
    """One single-threaded worker, started on first use and again after a crash."""

    def __init__(self, release: Release | str, timeout: float = 300) -> None:
        if isinstance(release, str):
            (release,) = environments.select(release)
        self.release = release
        self.name = release.name
        self.timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def run(self, model: bytes, feeds: Sequence[Feed]) -> list[Result]:
        """Load the model once and run each feed. A feed lists the inputs in the graph's order."""
        outputs = [output.name for output in onnx.load_from_string(model).graph.output]
        packed = [{name: worker.pack(array) for name, array in feed.items()} for feed in feeds]
        is_fresh = self._process is None
        if is_fresh:
            self._start()
        try:
            replies = self._exchange((model, outputs, packed))
        except _WorkerLostError as lost:
            self.close()
            # A worker may die of what earlier models left behind, so only a fresh one is believed.
            if len(feeds) == 1 and is_fresh:
                return [Refusal(str(lost))]
            return [self.run(model, [feed])[0] for feed in feeds]
        return [
            Refusal(reply) if isinstance(reply, str) else [worker.unpack(one) for one in reply]
            for reply in replies
        ]

    def close(self) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process = None
        with contextlib.suppress(BrokenPipeError):
            self._resources.close()

    def _start(self) -> None:
        python = environments.interpreter(self.release)
        # Converters leave files in their working folder.
        scratch = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="poolfix-"))
        log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = subprocess.Popen(
            [python, "-I", worker.__file__, self.release.family],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=scratch,
            env=os.environ | WORKER_SETTINGS,
            process_group=0,
        )
        self._process = self._resources.enter_context(process)
        try:
            self._exchange(None)
        except _WorkerLostError as lost:
            log.seek(0)
            complaint = log.read().decode(errors="replace")
            self.close()
            raise RuntimeError(f"{self.name} does not start: {lost}\n{complaint}") from None

    def _exchange(self, request: object) -> Any:
        """Send a request, unless it is None, and wait for the next reply."""
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            if request is not None:
                pickle.dump(request, process.stdin)
                process.stdin.flush()
            if not select.select([process.stdout], [], [], self.timeout)[0]:
                raise _WorkerLostError(f"no answer in {self.timeout:g} s")
            return pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise _WorkerLostError(f"crashed with status {process.wait()}") from None
