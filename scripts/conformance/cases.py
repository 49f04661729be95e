"""A model, inputs for it, and PyTorch's outputs.

Stored, a case is a folder with `model.onnx` and one `io_N.npz` for each input, whose keys are
`in:NAME` and `out:INDEX`. The first has the traced size. Its `case.json`, or its entry in a
`cases.json` two folders up, may give a tolerance `tol` and the options that it `needs`.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from onnx.external_data_helper import uses_external_data
from poolfix_runtimes.difference import Scale

from . import verdicts
from .runtimes import Refusal, Runtime
from .worker import Array, Feed


@dataclass(frozen=True)
class Outcome:
    marks: str  # one verdict for each feed
    complaint: str


@dataclass(frozen=True)
class Case:
    name: str
    model: bytes
    feeds: list[Feed]
    expected: list[list[Array]]
    tolerance: float = verdicts.TOLERANCE
    notes: dict[str, Any] = field(default_factory=dict)
    scale: Scale | None = None
    squeezes: bool = False  # axes of size 1 do not count, since OpenCV 4 adds and drops them

    @classmethod
    def load(cls, folder: Path) -> Self:
        name = f"{folder.parent.name}/{folder.name}"
        notes = _read_json(folder.parent.parent / "cases.json").get(name, {})
        notes |= _read_json(folder / "case.json")
        model = (folder / "model.onnx").read_bytes()
        graph = onnx.load_from_string(model).graph
        if any(map(uses_external_data, graph.initializer)):
            model = onnx.load(folder / "model.onnx").SerializeToString()
        feeds, expected = [], []
        for path in sorted(folder.glob("io_*.npz")):
            with np.load(path) as io:
                names = [each.name for each in graph.input if f"in:{each.name}" in io]
                feeds.append({each: io[f"in:{each}"] for each in names})
                expected.append([io[f"out:{i}"] for i in range(len(graph.output))])
        return cls(name, model, feeds, expected, notes.get("tol", verdicts.TOLERANCE), notes)

    def save(self, folder: Path) -> None:
        """The model comes last, since it marks the folder as complete."""
        folder.mkdir(parents=True, exist_ok=True)
        for index, (feed, outputs) in enumerate(zip(self.feeds, self.expected, strict=True)):
            io = {f"in:{name}": x for name, x in feed.items()}
            io |= {f"out:{i}": y for i, y in enumerate(outputs)}
            np.savez_compressed(folder / f"io_{index}.npz", allow_pickle=False, **io)
        is_usual = self.tolerance == verdicts.TOLERANCE
        if notes := self.notes | ({} if is_usual else {"tol": self.tolerance}):
            (folder / "case.json").write_text(json.dumps(notes) + "\n")
        (folder / "model.onnx").write_bytes(without_paths(self.model))

    @property
    def needs(self) -> list[str]:
        return str(self.notes.get("needs", "")).split()

    def only(self, indices: Sequence[int]) -> Self:
        feeds, expected = [self.feeds[i] for i in indices], [self.expected[i] for i in indices]
        return replace(self, feeds=feeds, expected=expected)

    def admitted(self, model: bytes) -> list[int]:
        """The feeds that fit a model's declared shapes."""
        graph = onnx.load_from_string(model).graph
        return [index for index, feed in enumerate(self.feeds) if _fits(feed, graph)]

    def declared_by(self, model: bytes) -> Self:
        return self.only(self.admitted(model))

    def pinned(self, index: int) -> list[str]:
        """The shapes of one feed, as `--input-shape` takes them."""
        return [f"{name}:{','.join(map(str, x.shape))}" for name, x in self.feeds[index].items()]

    def dynamic(self) -> list[str]:
        """Shapes with a name on each axis that differs between the feeds."""
        shapes = []
        for name in self.feeds[0]:
            axes = enumerate(zip(*(feed[name].shape for feed in self.feeds), strict=True))
            sizes = (f"axis{i}" if len(set(each)) > 1 else str(each[0]) for i, each in axes)
            shapes.append(f"{name}:{','.join(sizes)}")
        return shapes

    def run(self, runtime: Runtime, model: bytes) -> Outcome:
        """Try the case's own model, or a rewritten one."""
        results = runtime.run(model, self.feeds)
        tolerance = max(self.tolerance, runtime.release.tolerance)
        marks = ""
        for result, wanted in zip(results, self.expected, strict=True):
            if self.squeezes and not isinstance(result, Refusal):
                result, wanted = [y.squeeze() for y in result], [y.squeeze() for y in wanted]
            marks += verdicts.judge(result, wanted, tolerance, self.scale)
        complaints = (result.message for result in results if isinstance(result, Refusal))
        return Outcome(marks, next(complaints, ""))

    def judge(self, runtime: Runtime, model: bytes, explain: bool = False) -> str:
        """The worst verdict."""
        outcome = self.run(runtime, model)
        if explain and outcome.complaint:
            print(f"  {runtime.name}: {outcome.complaint[:400]}")
        return verdicts.worst(outcome.marks)


def _read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def _fits(feed: Feed, graph: onnx.GraphProto) -> bool:
    return all(
        dim.dim_value in (0, size)
        for value in graph.input
        if value.name in feed
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=False)
    )


def without_paths(model: bytes) -> bytes:
    """Dynamo's stack traces name the folders of the machine. Files, lines and source stay."""

    def strip(nodes: Iterable[onnx.NodeProto]) -> None:
        for node in nodes:
            for entry in node.metadata_props:
                entry.value = re.sub(r'File "([^"]*/site-packages|[^"]*)/', 'File "', entry.value)
            for attribute in node.attribute:
                strip(attribute.g.node)

    parsed = onnx.load_from_string(model)
    for body in (parsed.graph, *parsed.functions):
        strip(body.node)
    return bytes(parsed.SerializeToString())


def load_case(folder: Path) -> Case:
    """With only the feeds that its model admits."""
    case = Case.load(folder)
    case = case.declared_by(case.model)
    if not case.feeds:
        raise ValueError(f"{folder}: no io_N.npz fits the model's inputs")
    return case


def find_cases(roots: Sequence[Path]) -> list[Path]:
    folders = [path.parent for root in roots for path in sorted(root.resolve().rglob("model.onnx"))]
    if not folders:
        raise ValueError("no case found: a case is a folder with model.onnx and io_N.npz")
    return folders
