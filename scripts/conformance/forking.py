"""Runs an adapter in a child process, so that a crash does not cost a new import of its runtime.

A hang is left to the worker's watchdog, which also ends any converter that the child has started.
"""

import multiprocessing
from multiprocessing.connection import Connection

from poolfix_runtimes.toolchains import LeftToCpuError
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session, describe

TIMEOUT = 40.0  # for the small models that are run so


def _serve(load: Loader, pipe: Connection) -> None:
    while True:
        model, outputs, feed = pipe.recv()
        try:
            pipe.send(list(load(model, outputs)(feed)))
        except Exception as error:
            pipe.send(describe(error))


class _Child:
    def __init__(self, load: Loader) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, other = context.Pipe()
        self.process = context.Process(target=_serve, args=(load, other))
        self.process.start()
        other.close()

    def ask(self, *request: object) -> list[Array] | str | None:
        """None, and the child is gone, if it crashes."""
        try:
            self.pipe.send(request)
            reply: list[Array] | str = self.pipe.recv()
        except (EOFError, OSError):
            self.process.kill()
            self.process.join()
            return None
        return reply


def forking(load: Loader) -> Loader:
    children: list[_Child] = []

    def run(model: Model, outputs: list[str], feed: Feed) -> list[Array]:
        # A child may die of what earlier models left behind, so only a fresh one is believed.
        reply = children[0].ask(model, outputs, feed) if children else None
        if reply is None:
            children[:] = [_Child(load)]
            reply = children[0].ask(model, outputs, feed)
        if reply is None:
            children.clear()
            raise RuntimeError("crashed")
        if isinstance(reply, str):
            raise (LeftToCpuError if LeftToCpuError.__name__ in reply else RuntimeError)(reply)
        return reply

    def deferred(model: Model, outputs: list[str]) -> Session:
        return lambda feed: run(model, outputs, feed)

    return deferred
