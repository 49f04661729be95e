"""A static export beside PyTorch's outputs at several sizes, and `poolfix reshape` run on it."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from conformance.worker import Array, Feed


@dataclass(frozen=True)
class Trial:
    """The first feed has the traced size."""

    name: str
    model: bytes
    feeds: list[Feed]
    expected: list[list[Array]]

    def pinned(self, index: int) -> list[str]:
        """The shapes of one feed, as `--input-shape` takes them."""
        return [f"{name}:{','.join(map(str, x.shape))}" for name, x in self.feeds[index].items()]

    def dynamic(self) -> list[str]:
        """Shapes with a name on each axis that differs between the feeds."""
        shapes = []
        for name, traced in self.feeds[0].items():
            sizes = [
                str(size) if all(f[name].shape[i] == size for f in self.feeds) else f"axis{i}"
                for i, size in enumerate(traced.shape)
            ]
            shapes.append(f"{name}:{','.join(sizes)}")
        return shapes


@dataclass(frozen=True)
class Reshaped:
    """`model` is empty if nothing was written."""

    model: bytes
    findings: list[dict[str, Any]]
    status: int


def load_trial(folder: Path) -> Trial:
    model = (folder / "model.onnx").read_bytes()
    graph = onnx.load_from_string(model).graph
    feeds, expected = [], []
    for path in sorted(folder.glob("io_*.npz")):
        with np.load(path) as io:
            feeds.append({v.name: io[f"in:{v.name}"] for v in graph.input if f"in:{v.name}" in io})
            expected.append([io[f"out:{i}"] for i in range(len(graph.output))])
    return Trial(folder.name, model, feeds, expected)


def reshape(program: str, model: bytes, shapes: Sequence[str], *options: str) -> Reshaped:
    command = [program, "reshape", "-", "-o", "-", "--format=json", *options]
    command += [f"--input-shape={shape}" for shape in shapes]
    done = subprocess.run(command, input=model, capture_output=True, check=False)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"exit {done.returncode}: {done.stderr.decode(errors='replace')}")
    return Reshaped(done.stdout, json.loads(done.stderr)["files"][0]["findings"], done.returncode)
