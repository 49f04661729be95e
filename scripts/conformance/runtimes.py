"""Run models on a pinned runtime, in its own environment and process."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import onnx
from poolfix_runtimes.process import Refusal, Result, Worker

from . import environments
from .environments import Release
from .worker import Feed

__all__ = ["Refusal", "Result", "Runtime", "started"]


class Runtime(Worker):
    def __init__(self, release: Release | str, timeout: float = 300, adapter: str = "") -> None:
        if isinstance(release, str):
            (release,) = environments.select(release)
        super().__init__(release.name, timeout)
        self.release = release
        self.adapter = adapter or release.family

    def command(self) -> tuple[list[str], dict[str, str]]:
        family = self.release.family
        python = environments.interpreter(self.release)
        variables = environments.variables()
        if family in environments.TOOLCHAINS:
            variables |= environments.TOOLCHAINS[family].prepare()
        return [str(python), "-m", "conformance.worker", self.adapter], variables

    def run(self, model: bytes, feeds: Sequence[Feed]) -> list[Result]:
        """Load the model once and run each feed. A feed lists the inputs in the graph's order."""
        outputs = [output.name for output in onnx.load_from_string(model).graph.output]
        return self.compute(model, outputs, feeds)


@contextmanager
def started(releases: Iterable[Release | str], **options: Any) -> Iterator[list[Runtime]]:
    with ExitStack() as stack:
        yield [stack.enter_context(Runtime(release, **options)) for release in releases]
