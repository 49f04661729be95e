"""Lower the exports in a folder, run them on ONNX Runtime, and time them beside their twins.

    PYTHONPATH=scripts python -m lowering build/poolfix DIR [--opset N]

Prints a Markdown table. Exits 1 if a model is refused, or differs from PyTorch.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

TOLERANCE = 1e-4  # of the largest output
ROUNDS = 200


def load(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


def largest_error(session: Any, feed: dict[str, Any], stored: Any) -> float:
    errors = []
    for index, got in enumerate(session.run(None, feed)):
        wanted = stored[f"out_{index}"]
        if got.shape != wanted.shape:
            return float("inf")
        errors.append(np.abs(got - wanted).max() / np.abs(wanted).max())
    return float(np.max(errors))


def latency_ratio(session: Any, twin: Any, feed: dict[str, Any]) -> float:
    """The two take turns, and the best round of each counts."""
    best = [float("inf")] * 2
    for _ in range(ROUNDS):
        for index, each in enumerate((session, twin)):
            start = time.perf_counter()
            each.run(None, feed)
            best[index] = min(best[index], time.perf_counter() - start)
    return best[0] / best[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--opset", default="11")
    arguments = parser.parse_args()

    print("| Network | Largest error | Time, against the twin |\n|---|---|---|")
    all_right, ratios = True, []
    for path in sorted(arguments.folder.glob("*.npz")):
        stored, twin = np.load(path), path.with_suffix(".ts13.onnx")
        feed = {key: stored[key] for key in stored if key.startswith("in_")}
        with tempfile.TemporaryDirectory() as scratch:
            lowered = Path(scratch) / "lowered.onnx"
            command = [arguments.program, "fix", path.with_suffix(".onnx"), "-o", lowered]
            done = subprocess.run([*command, "--max-opset", arguments.opset], capture_output=True)
            if done.returncode != 0:
                print(f"| {path.stem} | exit {done.returncode} | |", flush=True)
                all_right = False
                continue
            onnx.checker.check_model(lowered, full_check=True)
            session = load(lowered)
        error, timing = largest_error(session, feed, stored), ""
        if twin.exists():
            ratios.append(latency_ratio(session, load(twin), feed))
            timing = f"{ratios[-1]:.2f} x"
        print(f"| {path.stem} | {error:.1e} | {timing} |", flush=True)
        all_right &= error <= TOLERANCE
    if ratios:
        print(f"\nMedian {statistics.median(ratios):.2f} x, worst {max(ratios):.2f} x")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
