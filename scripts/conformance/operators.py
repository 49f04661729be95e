"""Find which operators a runtime runs, with the single-node tests of the `onnx` package.

Inputs after the first become constants, as they are in exports. Each test runs at about opset 13
and about opset 20, as poolfix lowers it. For each release the output lists the operators that were
`right` in some test, those that it says it has not (`missing`), the `unknown` rest, and with what
it failed at the newer opset where it was right at the older (`older_only`).
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper

from .cases import Case
from .program import Program
from .runtimes import Runtime
from .verdicts import RIGHT

TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
TESTS_PER_OPERATOR = 4
MISSING = re.compile(
    r"No Op registered|No conversion rule found|following ONNX operations"
    r"|Can't create layer|operators are not supported|Unimplemented"
)


def lowered(program: Program, model: onnx.ModelProto, opsets: tuple[int, ...]) -> bytes:
    """At the first of the opsets that keeps the operator, or else as it is."""
    for opset in opsets:
        options = f"--max-opset={opset}", "--target=onnxruntime"
        data = program("fix", [model.SerializeToString()], *options).model
        operators = {node.op_type for node in onnx.load_from_string(data).graph.node}
        if model.graph.node[0].op_type in operators:
            return data
    return bytes(model.SerializeToString())


def read_tensors(folder: Path, kind: str, count: int) -> list[onnx.TensorProto]:
    return [onnx.load_tensor(folder / "test_data_set_0" / f"{kind}_{i}.pb") for i in range(count)]


def make_case(program: Program, folder: Path) -> tuple[Case, bytes]:
    """At the older opset, and its model at the newer."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    inputs = read_tensors(folder, "input", len(graph.input))
    for tensor, declared in zip(inputs, graph.input, strict=True):
        tensor.name = declared.name
    graph.initializer.extend(inputs[1:])
    del graph.input[1:]
    model.ir_version = max(model.ir_version, 4)
    feed = {tensor.name: numpy_helper.to_array(tensor) for tensor in inputs[:1]}
    outputs = [numpy_helper.to_array(y) for y in read_tensors(folder, "output", len(graph.output))]
    older, newer = lowered(program, model, (13, 15, 17, 18, 20)), lowered(program, model, (20,))
    return Case(folder.name, older, [feed], [outputs], squeezes=True), newer


def find_tests(program: Program) -> dict[str, list[tuple[Case, bytes]]]:
    """Tests of float come first, and then those with short names, which are the plain ones."""
    folders = defaultdict(list)
    for folder in TESTS.iterdir():
        graph = onnx.load(folder / "model.onnx").graph
        values = [*graph.input, *graph.output]
        if len(graph.node) > 1 or graph.node[0].domain or "expanded" in folder.name:
            continue
        if all(each.type.tensor_type.elem_type in (1, 2, 3, 6, 7, 9) for each in values):
            is_float = values[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
            folders[graph.node[0].op_type].append((not is_float, len(folder.name), folder))
    return {
        operator: [make_case(program, each[2]) for each in sorted(found)[:TESTS_PER_OPERATOR]]
        for operator, found in sorted(folders.items())
    }


def fault(runtime: Runtime, model: bytes, case: Case) -> str:
    """Empty if it is right."""
    outcome = case.run(runtime, model)
    return outcome.complaint or outcome.marks.strip(RIGHT)


def survey(runtime: Runtime, all_tests: dict[str, list[tuple[Case, bytes]]]) -> dict[str, Any]:
    found: dict[str, Any] = {"right": [], "missing": [], "unknown": {}, "older_only": {}}
    for operator, tests in all_tests.items():
        for case, newer in tests:  # noqa: B007
            problem = fault(runtime, case.model, case)
            if not problem or MISSING.search(problem):
                break
        if problem and MISSING.search(problem):
            found["missing"].append(operator)
        elif problem:
            found["unknown"][operator] = problem[-200:]
        else:
            found["right"].append(operator)
            if newer != case.model and (problem := fault(runtime, newer, case)):
                found["older_only"][operator] = problem[-200:]
    return found


def main(arguments: argparse.Namespace) -> int:
    all_tests = find_tests(arguments.program)
    for release in arguments.runtimes:
        with Runtime(release, timeout=60) as runtime:
            print(json.dumps({release.name: survey(runtime, all_tests)}), flush=True)
    return 0
