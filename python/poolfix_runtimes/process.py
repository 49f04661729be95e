"""Runs models on a runtime that lives in another process, and may crash or hang there."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from . import worker
from .worker import Array, Feed, Model

SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TVM_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
START_TIMEOUT = 300.0
_Self = TypeVar("_Self", bound="Worker")


@dataclass(frozen=True)
class Refusal:
    """The runtime raised an error, crashed or hung."""

    message: str
    is_hang: bool = False


Result = list[Array] | Refusal


def hang(timeout: float) -> Refusal:
    return Refusal(f"no answer in {timeout:g} s", True)


class StartError(RuntimeError):
    """The runtime cannot be imported."""


class _WorkerLostError(Exception):
    def __init__(self, refusal: Refusal, status: int) -> None:
        self.refusal = refusal
        self.status = status


def kill(process: subprocess.Popen[bytes]) -> None:
    """Ends a process that leads its own session, and any converter that it has started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def ending(status: int) -> str:
    return f"status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"


class Worker:
    """One single-threaded worker, started on first use and again after a crash."""

    def __init__(self, name: str, timeout: float) -> None:
        self.name = name
        self.timeout = timeout
        self.default_precision: str | None = None  # of a runtime whose adapter overrides that
        self._process: subprocess.Popen[bytes] | None = None
        self._has_refused = False  # this process
        self._resources = contextlib.ExitStack()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def command(self) -> tuple[list[str], dict[str, str]]:
        """The arguments and environment of a process that calls `worker.serve`."""
        raise NotImplementedError

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def compute(self, model: Model, outputs: list[str], feeds: Sequence[Feed]) -> list[Result]:
        """Loads the model once and runs each feed. A feed lists the inputs in the graph's order."""
        packed = [{name: worker.pack(array) for name, array in feed.items()} for feed in feeds]
        is_fresh = self._process is None
        if is_fresh:
            self._start()
        try:
            replies = self._exchange((model, outputs, packed), self.timeout)
        except _WorkerLostError as lost:
            self.close()
            if len(feeds) == 1 and (is_fresh or self._blames_the_model(lost)):
                return [lost.refusal]
            return [self.compute(model, outputs, [feed])[0] for feed in feeds]
        self._has_refused |= any(isinstance(reply, str) for reply in replies)
        return [
            Refusal(reply) if isinstance(reply, str) else [worker.unpack(one) for one in reply]
            for reply in replies
        ]

    def close(self) -> None:
        if self._process is not None:
            kill(self._process)
            self._process = None
        with contextlib.suppress(BrokenPipeError):
            self._resources.close()

    def _blames_the_model(self, lost: _WorkerLostError) -> bool:
        """A worker may die of what earlier models left behind: damaged memory, or a lock that was
        held when an error was raised. Then the model gets a second run, in a fresh one."""
        return not self._has_refused if lost.refusal.is_hang else lost.status == -signal.SIGFPE

    def _start(self) -> None:
        self._has_refused = False
        arguments, environment = self.command()
        # Converters leave files in their working folder.
        scratch = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="poolfix-"))
        log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=scratch,
            env=environment | SETTINGS,
            start_new_session=True,
        )
        self._process = self._resources.enter_context(process)
        try:
            self.default_precision = self._exchange(None, START_TIMEOUT)
        except _WorkerLostError as lost:
            log.seek(0)
            complaint = log.read().decode(errors="replace").strip()
            self.close()
            message = f"{self.name} does not start: {lost.refusal.message}\n{complaint}"
            raise StartError(message.strip()) from None

    def _exchange(self, request: object, timeout: float) -> Any:
        """Sends a request, unless it is None, and waits for the next reply."""
        process = self._process
        assert process and process.stdin and process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            kill(process)

        watchdog = threading.Timer(timeout, expire)
        watchdog.start()
        try:
            if request is not None:
                pickle.dump(request, process.stdin)
                process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = process.wait()
            if expired.is_set():
                raise _WorkerLostError(hang(timeout), status) from None
            raise _WorkerLostError(Refusal(f"crashed with {ending(status)}"), status) from None
        finally:
            watchdog.cancel()
