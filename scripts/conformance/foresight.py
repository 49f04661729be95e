"""Count how often the exit code of `fix --target X --fail-on warning` tells the truth."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import onnx
from onnx import numpy_helper

from .cases import Case, find_cases, load_case
from .markdown import print_head, print_row
from .program import Program
from .runtimes import Runtime
from .verdicts import RIGHT

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NUMPYS_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}
RANDOM = ("bernoulli", "training_dropout", "random")


def node_tests() -> Iterator[Case]:
    """Those of ONNX's own tests that have one node, and whose tensors NumPy can hold."""
    for folder in sorted(NODE_TESTS.iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph, data = model.graph, folder / "test_data_set_0"
        types = {each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
        if len(graph.node) > 1 or types - NUMPYS_TYPES or any(n in folder.name for n in RANDOM):
            continue
        inputs, outputs = (
            [numpy_helper.to_array(onnx.load_tensor(data / f"{kind}_{i}.pb")) for i in range(count)]
            for kind, count in (("input", len(graph.input)), ("output", len(graph.output)))
        )
        feed = dict(zip((each.name for each in graph.input), inputs, strict=True))
        yield Case(folder.name, model.SerializeToString(), [feed], [outputs], 5e-3)


def _count(program: Program, runtime: Runtime, cases: Sequence[Case]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {
        title: [] for title in ("Right before", "Right after", "Missed", "False alarms", "Worse")
    }
    replies = program.batch("fix", [c.model for c in cases], f"--target={runtime.name}")
    for case, reply in zip(cases, replies, strict=True):
        before = after = case.judge(runtime, case.model) == RIGHT
        if reply.model and reply.model != case.model:
            after = case.judge(runtime, reply.model) == RIGHT
        facts = before, after, reply.is_clean > after, after > reply.is_clean, before > after
        for listed, holds in zip(names.values(), facts, strict=True):
            listed += [case.name] * holds
    return names


def main(arguments: argparse.Namespace) -> int:
    """Without a folder it takes ONNX's node tests. Fails if a case gets worse."""
    found = map(load_case, find_cases(arguments.folders)) if arguments.folders else node_tests()
    cases = [replace(case, squeezes=True) for case in found][:: arguments.every]
    counted = {}
    for release in arguments.runtimes:
        with Runtime(release, adapter=f"forking:{release.family}") as runtime:
            counted[release.name] = names = _count(arguments.program, runtime, cases)
        for title in list(names)[2:]:
            print(f"{release.name}, {title.lower()}:", *names[title], flush=True)
    print_head(f"Of {len(cases)}", *next(iter(counted.values())))
    for name, names in counted.items():
        print_row(name, *map(len, names.values()))
    return int(any(names["Worse"] for names in counted.values()))
