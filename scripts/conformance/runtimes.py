"""Run models on a pinned runtime, in its own environment and process."""

import os
from collections.abc import Sequence
from pathlib import Path

import onnx
from poolfix_runtimes.process import Refusal, Result, Worker

from . import environments
from .environments import Release
from .worker import Feed

__all__ = ["Refusal", "Result", "Runtime"]


class Runtime(Worker):
    def __init__(self, release: Release | str, timeout: float = 300) -> None:
        if isinstance(release, str):
            (release,) = environments.select(release)
        super().__init__(release.name, timeout)
        self.release = release

    def command(self) -> tuple[list[str], dict[str, str]]:
        family = self.release.family
        python = environments.interpreter(self.release)
        variables = {key: text for key, text in os.environ.items() if not key.startswith("PYTHON")}
        variables["PYTHONPATH"] = str(Path(__file__).parents[1])
        if family in environments.TOOLCHAINS:
            variables |= environments.TOOLCHAINS[family].prepare()
        return [str(python), "-m", "conformance.worker", family], variables

    def run(self, model: bytes, feeds: Sequence[Feed]) -> list[Result]:
        """Load the model once and run each feed. A feed lists the inputs in the graph's order."""
        outputs = [output.name for output in onnx.load_from_string(model).graph.output]
        return self.compute(model, outputs, feeds)
