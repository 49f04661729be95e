"""Run stored cases, before and after `poolfix fix`.

A case is a folder with `model.onnx` and one `io_N.npz` per input, whose keys are `in:<name>` and
`out:<index>`. A `cases.json` two folders up may give it a `tol`, and options that it `needs`.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from . import verdicts
from .program import Program
from .runtimes import Refusal, Runtime
from .worker import Array, Feed


@dataclass(frozen=True)
class Case:
    name: str
    model: bytes
    feeds: list[Feed]
    expected: list[list[Array]]
    tolerance: float
    needs: list[str]

    def judge(self, runtime: Runtime, model: bytes, explain: bool = False) -> str:
        results = runtime.run(model, self.feeds)
        refusal = next((result for result in results if isinstance(result, Refusal)), None)
        if explain and refusal:
            print(f"  {runtime.name}: {refusal.message[:400]}")
        tolerance = max(self.tolerance, runtime.release.tolerance)
        return verdicts.judge_all(results, self.expected, tolerance)


def _fits(feed: Feed, graph: onnx.GraphProto) -> bool:
    return all(
        dim.dim_value in (0, size)
        for value in graph.input
        if value.name in feed
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=False)
    )


def load_case(folder: Path) -> Case:
    """Read a case, with those of its inputs that the model's declared shapes admit."""
    name = f"{folder.parent.name}/{folder.name}"
    index = folder.parent.parent / "cases.json"
    notes = json.loads(index.read_text()).get(name, {}) if index.exists() else {}
    model = (folder / "model.onnx").read_bytes()
    graph = onnx.load_from_string(model).graph
    feeds, expected = [], []
    for path in sorted(folder.glob("io_*.npz")):
        with np.load(path) as io:
            feed = {v.name: io[f"in:{v.name}"] for v in graph.input if f"in:{v.name}" in io}
            if _fits(feed, graph):
                feeds.append(feed)
                expected.append([io[f"out:{i}"] for i in range(len(graph.output))])
    if not feeds:
        raise ValueError(f"{folder}: no io_N.npz fits the model's inputs")
    tolerance = notes.get("tol", verdicts.TOLERANCE)
    return Case(name, model, feeds, expected, tolerance, notes.get("needs", "").split())


def find_cases(roots: Sequence[Path]) -> list[Path]:
    folders = [path.parent for root in roots for path in sorted(root.resolve().rglob("model.onnx"))]
    if not folders:
        raise ValueError("no case found: a case is a folder with model.onnx and io_N.npz")
    return folders


def _run_case(case: Case, runtimes: list[Runtime], arguments: argparse.Namespace) -> bool:
    """Print the case's line, and return whether it is no worse for the fix."""
    explain = arguments.verbose and not arguments.poolfix
    before = after = "".join(case.judge(runtime, case.model, explain) for runtime in runtimes)
    if not arguments.poolfix:
        print(f"{before}  {case.name}", flush=True)
        return True
    try:
        fixed, status = Program(arguments.poolfix, arguments.fix_options).fix(
            case.model, case.needs
        )
    except RuntimeError as error:
        print(f"{before} -> FAILED  {case.name}: {error}", flush=True)
        return False
    if fixed != case.model:
        after = "".join(case.judge(runtime, fixed, arguments.verbose) for runtime in runtimes)
    worse = [
        runtime.name
        for runtime, old, new in zip(runtimes, before, after, strict=True)
        if verdicts.got_worse(old, new)
    ]
    remarks = ["unchanged"] * (fixed == case.model) + ["exit 1"] * status
    remarks += [f"WORSE on {', '.join(worse)}"] * bool(worse)
    print(f"{before} -> {after}  {case.name}  {'; '.join(remarks)}".rstrip(), flush=True)
    return not worse


def main(arguments: argparse.Namespace) -> int:
    folders = find_cases(arguments.folders)
    with ExitStack() as stack:
        runtimes = [stack.enter_context(Runtime(release)) for release in arguments.runtimes]
        print("columns:", " ".join(runtime.name for runtime in runtimes))
        print(". right   C left to the CPU   V wrong values   S wrong shape   R refused")
        failures = sum(not _run_case(load_case(f), runtimes, arguments) for f in folders)
    if failures:
        print(f"{failures} of {len(folders)} cases got worse or failed", file=sys.stderr)
    return int(failures > 0)
