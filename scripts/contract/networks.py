"""Exported networks from the cache, and what real runtimes make of them."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import onnx
from conformance import environments, verdicts
from conformance.measure import Outcome
from conformance.runtimes import Refusal, Runtime
from conformance.worker import Array

from .generate import source

# Of an output's largest value.
RELATIVE_TOLERANCE = 2e-4


@dataclass(frozen=True)
class Network:
    """An export, with inputs and PyTorch's outputs for them. The first is of the traced size."""

    name: str
    model: bytes
    inputs: list[Array]
    expected: list[list[Array]]
    tolerance: float = RELATIVE_TOLERANCE

    @classmethod
    def load(cls, folder: Path) -> Self:
        inputs, expected = [], []
        for path in sorted(folder.glob("io_*.npz")):
            with np.load(path) as io:
                inputs.append(io["in:x"])
                expected.append([io[f"out:{index}"] for index in range(len(io) - 1)])
        return cls(folder.name, (folder / "model.onnx").read_bytes(), inputs, expected)

    def declared_by(self, model: bytes) -> Self:
        """With only the inputs whose shapes a model accepts."""
        axes = onnx.load_from_string(model).graph.input[0].type.tensor_type.shape.dim
        kept = [
            index
            for index, x in enumerate(self.inputs)
            if all(axis.dim_value in (0, size) for axis, size in zip(axes, x.shape, strict=True))
        ]
        inputs, expected = [self.inputs[i] for i in kept], [self.expected[i] for i in kept]
        return replace(self, inputs=inputs, expected=expected)

    def run(self, runtime: Runtime, model: bytes) -> Outcome:
        results = runtime.run(model, [{"x": x} for x in self.inputs])
        marks = (
            verdicts.REFUSED if isinstance(result, Refusal) else self._judge(result, wanted)
            for result, wanted in zip(results, self.expected, strict=True)
        )
        complaints = (result.message for result in results if isinstance(result, Refusal))
        return Outcome("".join(marks), next(complaints, "")[-500:])

    def _judge(self, outputs: Sequence[Array], expected: Sequence[Array]) -> str:
        """Against the scale of each output, since random weights can make one tiny."""
        if [output.shape for output in outputs] != [output.shape for output in expected]:
            return verdicts.WRONG_SHAPE
        close = (
            np.abs(got.astype(float) - want).max() <= self.tolerance * np.abs(want).max()
            for got, want in zip(outputs, expected, strict=True)
        )
        return verdicts.RIGHT if all(close) else verdicts.WRONG_VALUES


def _is_current(folder: Path, seed: int) -> bool:
    """Whether the folder is complete, and holds what the generator now draws."""
    path = folder / "network.py"
    text = path.read_text() if path.exists() else ""
    attempt = re.search(r"attempt (\d+)", text)
    return attempt is not None and text == source(seed, int(attempt[1]))


def exported(seeds: Iterable[int]) -> list[Path]:
    """The folder of each seed. PyTorch is installed and started only for those that are missing."""
    root = environments.cache_folder() / "networks" / f"torch-{environments.NEWEST_PYTORCH}"
    folders = {seed: root / str(seed) for seed in seeds}
    if missing := [str(seed) for seed, folder in folders.items() if not _is_current(folder, seed)]:
        print(f"exporting {len(missing)} networks into {root}", file=sys.stderr)
        variables = {key: text for key, text in os.environ.items() if not key.startswith("PYTHON")}
        variables["PYTHONPATH"] = str(Path(__file__).parents[1])
        command = [str(environments.pytorch()), "-m", "contract.export", str(root), *missing]
        # TorchScript prints the graph of each attempt that it cannot export.
        subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True)
    return list(folders.values())
