"""Run the exports in a folder on old runtimes after `fix --target`, beside their twins.

    PYTHONPATH=scripts:python python -m lowering.targets build/poolfix DIR [--runtimes NAMES]

Prints a Markdown table. Exits 1 if `fix` exits 0 on a model that its target refuses, or without a
warning on one that it gets wrong, or if a model is not right where its twin is.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from conformance import environments
from conformance.runtimes import Refusal, Runtime

TOLERANCE = 1e-3  # of the largest output
RELEASES = "onnxruntime@1.15,openvino@2023.1,opencv@4.7,opencv@4.13"


@dataclass(frozen=True)
class Outcome:
    status: int  # of `fix`
    fault: str  # empty if the fixed model is right
    has_warning: bool
    twin_is_right: bool | None  # None without a twin

    @property
    def is_shortfall(self) -> bool:
        is_told = self.status != 0 or (self.has_warning and self.fault.startswith("wrong"))
        return bool(self.fault) and (not is_told or bool(self.twin_is_right))

    def __str__(self) -> str:
        text = "right" if not self.fault else self.fault.partition(":")[0]
        text += f", exit {self.status}" if self.fault or self.status else ""
        text += ", warned" if self.fault and self.has_warning and not self.status else ""
        text += " (twin fails)" if self.twin_is_right is False else ""
        return f"**{text}**" if self.is_shortfall else text


def fault_of(runtime: Runtime, model: Path, stored: Path) -> str:
    """Empty if it gives PyTorch's outputs. OpenCV 4 adds and drops axes of size 1."""
    if not model.exists():
        return "not written"
    arrays = np.load(stored)
    feed = {key: arrays[key] for key in arrays if key.startswith("in_")}
    (result,) = runtime.run(onnx.load(model).SerializeToString(), [feed])
    if isinstance(result, Refusal):
        return f"refused: {result.message}"
    for index, got in enumerate(map(np.squeeze, result)):
        wanted = np.squeeze(arrays[f"out_{index}"])
        if got.shape != wanted.shape:
            return f"wrong shape: {got.shape} for {wanted.shape}"
        error = np.abs(got - wanted).max() / np.abs(wanted).max()
        if not error <= TOLERANCE:
            return f"wrong values: off by {error:.1e}"
    return ""


def measure(program: Path, runtime: Runtime, stored: Path) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        fixed = Path(scratch) / "fixed.onnx"
        model, target = stored.with_suffix(".onnx"), f"--target={runtime.release.name}"
        command = [str(program), "fix", str(model), "-o", str(fixed), target, "--format=json"]
        done = subprocess.run(command, capture_output=True)
        fault = fault_of(runtime, fixed, stored)
    twin = stored.with_suffix(".ts13.onnx")
    twin_is_right = not fault_of(runtime, twin, stored) if twin.exists() else None
    has_warning = json.loads(done.stdout)["summary"]["warnings"] > 0
    return Outcome(done.returncode, fault, has_warning, twin_is_right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runtimes", default=RELEASES)
    arguments = parser.parse_args()

    paths = sorted(arguments.folder.glob("*.npz"))
    columns = {}
    for release in environments.select(arguments.runtimes):
        with Runtime(release, timeout=120) as runtime:
            columns[release.name] = [measure(arguments.program, runtime, path) for path in paths]

    rows = [["Network", *columns], ["---"] * (len(columns) + 1)]
    for index, path in enumerate(paths):
        rows.append([path.stem, *(str(each[index]) for each in columns.values())])
    rows.append(["Right", *(str(sum(not x.fault for x in each)) for each in columns.values())])
    twins = (sum(bool(x.twin_is_right) for x in each) for each in columns.values())
    rows.append(["Twins", *map(str, twins)])
    print(*("| " + " | ".join(row) + " |" for row in rows), sep="\n")
    return int(any(outcome.is_shortfall for each in columns.values() for outcome in each))


if __name__ == "__main__":
    sys.exit(main())
