"""Find which operators a runtime runs, with the single-node tests of the `onnx` package.

    PYTHONPATH=scripts python -m lowering.operators build/poolfix RELEASE... > found.json

Inputs after the first become constants, as they are in exports. Each test runs at about opset 13
and about opset 20, as poolfix lowers it. For each release the output lists the operators that were
`right` in some test, those that it says it has not (`missing`), the `unknown` rest, and with what
it failed at the newer opset where it was right at the older (`older_only`).
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from conformance.runtimes import Refusal, Runtime
from onnx import numpy_helper

TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
TESTS_PER_OPERATOR = 4
MISSING = re.compile(
    r"No Op registered|No conversion rule found|following ONNX operations"
    r"|Can't create layer|operators are not supported|Unimplemented"
)


@dataclass(frozen=True)
class Trial:
    older: bytes
    newer: bytes
    feed: dict[str, Any]
    expected: list[Any]


def lowered(program: str, model: onnx.ModelProto, opsets: tuple[int, ...]) -> bytes:
    """At the first of the opsets that keeps the operator, or else as it is."""
    for opset in opsets:
        command = [program, "fix", "-", "-o", "-", f"--max-opset={opset}", "--target=onnxruntime"]
        data = subprocess.run(command, input=model.SerializeToString(), capture_output=True).stdout
        operators = {node.op_type for node in onnx.load_from_string(data).graph.node}
        if model.graph.node[0].op_type in operators:
            return bytes(data)
    return bytes(model.SerializeToString())


def read_tensors(folder: Path, kind: str, count: int) -> list[onnx.TensorProto]:
    return [onnx.load_tensor(folder / "test_data_set_0" / f"{kind}_{i}.pb") for i in range(count)]


def make_trial(program: str, folder: Path) -> Trial:
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    inputs = read_tensors(folder, "input", len(graph.input))
    for tensor, declared in zip(inputs, graph.input, strict=True):
        tensor.name = declared.name
    graph.initializer.extend(inputs[1:])
    del graph.input[1:]
    model.ir_version = max(model.ir_version, 4)
    return Trial(
        lowered(program, model, (13, 15, 17, 18, 20)),
        lowered(program, model, (20,)),
        {tensor.name: numpy_helper.to_array(tensor) for tensor in inputs[:1]},
        [numpy_helper.to_array(y) for y in read_tensors(folder, "output", len(graph.output))],
    )


def find_trials(program: str) -> dict[str, list[Trial]]:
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
        operator: [make_trial(program, each[2]) for each in sorted(found)[:TESTS_PER_OPERATOR]]
        for operator, found in sorted(folders.items())
    }


def fault(runtime: Runtime, model: bytes, trial: Trial) -> str:
    """Empty if it is right. Some runtimes add or drop axes of size 1."""
    (result,) = runtime.run(model, [trial.feed])
    if isinstance(result, Refusal):
        return result.message or "refused"
    for got, wanted in zip(result, trial.expected, strict=False):
        if np.squeeze(got).shape != np.squeeze(wanted).shape:
            return "wrong shape"
        if not np.allclose(np.squeeze(got), np.squeeze(wanted), 2e-3, 1e-4, equal_nan=True):
            return "wrong values"
    return ""


def survey(runtime: Runtime, trials: dict[str, list[Trial]]) -> dict[str, Any]:
    found: dict[str, Any] = {"right": [], "missing": [], "unknown": {}, "older_only": {}}
    for operator, tests in trials.items():
        for trial in tests:
            problem = fault(runtime, trial.older, trial)
            if not problem or MISSING.search(problem):
                break
        if problem and MISSING.search(problem):
            found["missing"].append(operator)
        elif problem:
            found["unknown"][operator] = problem[-200:]
        else:
            found["right"].append(operator)
            if trial.newer != trial.older and (problem := fault(runtime, trial.newer, trial)):
                found["older_only"][operator] = problem[-200:]
    return found


if __name__ == "__main__":
    all_trials = find_trials(sys.argv[1])
    for release in sys.argv[2:]:
        with Runtime(release, timeout=60) as each_runtime:
            print(json.dumps({release: survey(each_runtime, all_trials)}), flush=True)
