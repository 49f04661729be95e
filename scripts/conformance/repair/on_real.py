"""Repairs on real runtimes, with no help from their built-in targets."""

import argparse
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .. import environments, networks
from ..cases import Case, find_cases, load_case
from ..markdown import print_head, print_row
from ..runtimes import Refusal, Runtime
from .attempts import REPAIRED, WRONG, attempt, slowdown, workshop

# The runtime of each network of the set `goals`, and the tolerance that it is judged with.
GOALS = {
    "gpt2": ("opencv@4.13", 1e-3),
    "llama": ("opencv@4.13", 1e-3),
    "glpn": ("opencv@5.1", 1e-3),
    "piper": ("openvino@2023.1", 1e-3),
    "t5": ("rknn", 1e-2),
}
_NO_KNOWLEDGE = {"format": "poolfix-target/1", "name": "unknown"}


@dataclass(frozen=True)
class Job:
    folder: Path
    runtime: str
    tolerance: float
    has_data: bool


def _is_right(case: Case, model: bytes, release: environments.Release, tolerance: float) -> bool:
    """On the runtime in a new process, within `tolerance * (1 + |expected|)`."""
    adapter = "rknn-anywhere" if release.family == "rknn" else ""
    with Runtime(release, adapter=adapter) as runtime:
        results = runtime.run(model, case.feeds)
    return all(
        not isinstance(result, Refusal)
        and [y.shape for y in result] == [y.shape for y in expected]
        and all(map(lambda a, b: np.allclose(a, b, tolerance, tolerance, True), result, expected))
        for result, expected in zip(results, case.expected, strict=True)
    )


def _latency(case: Case, model: bytes) -> str:
    outputs = [each.name for each in onnx.load_from_string(model).graph.output]
    try:
        return f"{slowdown(case.model, model, outputs, case.feeds[0]):.2f}"
    except Exception:  # the fault may be ONNX Runtime's own
        return "-"


def _run(poolfix: Any, scratch: Path, job: Job, options: dict[str, Any], verbose: bool) -> str:
    (release,) = environments.select(job.runtime)
    case, fixed = load_case(job.folder), scratch / "fixed.onnx"
    options = options | {"run": f"{release.family}={environments.interpreter(release)}"}
    options |= {"data": job.folder / "io_0.npz"} if job.has_data else {}
    made = attempt(poolfix, job.folder / "model.onnx", fixed, **options)
    model = onnx.load(fixed).SerializeToString() if made.status == 0 else b""
    outcome = made.outcome(bool(model) and _is_right(case, model, release, job.tolerance))
    latency = _latency(case, model) if outcome == REPAIRED else "-"
    print_row(job.folder.name, release.name, outcome, made.runs, f"{made.seconds:.1f}", latency)
    if outcome != REPAIRED or verbose:
        print(f"    {made.account[:600]}", flush=True)
    return outcome


def _run_all(arguments: argparse.Namespace, jobs: Iterable[Job]) -> int:
    """A case counts as repaired if it is on each of its runtimes."""
    outcomes: dict[Path, set[str]] = {}
    print_head("Model", "Runtime", "Outcome", "Runs", "Seconds", "Latency on ONNX Runtime")
    with workshop(arguments.poolfix) as (poolfix, scratch):
        empty = scratch / "unknown.json"
        empty.write_text(json.dumps(_NO_KNOWLEDGE))
        options = {"timeout": arguments.timeout} | ({} if arguments.known else {"targets": empty})
        options |= {"progress": partial(print, flush=True)} if arguments.trace else {}
        for job in jobs:
            outcome = _run(poolfix, scratch, job, options, arguments.verbose)
            outcomes.setdefault(job.folder, set()).add(outcome)
    print(f"\n{sum(each == {REPAIRED} for each in outcomes.values())} of {len(outcomes)} repaired")
    return int(any(WRONG in each for each in outcomes.values()))


def cases(arguments: argparse.Namespace) -> int:
    """A case's case.json has `on`, its runtimes as in ort-1.20 or rknn, and a `tolerance`. Those
    with `may_refuse` are left out."""
    jobs = []
    for folder in find_cases(arguments.folders):
        path = folder / "case.json"
        notes = json.loads(path.read_text()) if path.exists() else {}
        for name in [] if notes.get("may_refuse") else notes.get("on", []):
            runtime = name.replace("ort-", "onnxruntime-").replace("-", "@")
            if runtime.partition("@")[0] not in arguments.without:
                jobs.append(Job(folder, runtime, notes["tolerance"], arguments.data))
    return _run_all(arguments, jobs)


def goals(arguments: argparse.Namespace) -> int:
    """The first run downloads t5-small and a piper voice."""
    names, root = arguments.names or list(GOALS), environments.cache_folder() / "networks" / "goals"
    if unknown := [name for name in names if name not in GOALS]:
        raise ValueError(f"there is no goal '{unknown[0]}', but: {' '.join(GOALS)}")
    missing = [name for name in names if not (root / name / "model.onnx").exists()]
    if missing and networks.start("export", "goals", root, *missing) != 0:
        raise RuntimeError("the export failed")
    return _run_all(arguments, [Job(root / name, *GOALS[name], has_data=True) for name in names])
