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
LOADS, TURNS, RUNS = 4, 4, 6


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


def latencies(paths: list[Path], feed: dict[str, Any]) -> list[float]:
    """The models take turns, and the best run of each counts. They are loaded several times, since
    a session keeps the luck of where its buffers lie."""
    best = [float("inf")] * len(paths)
    for _ in range(LOADS):
        for index, session in [*enumerate(map(load, paths))] * TURNS:
            for _ in range(RUNS):
                start = time.perf_counter()
                session.run(None, feed)
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--opset", default="11")
    arguments = parser.parse_args()

    print("| Network | Largest error | Time / twin | Time / export |\n|---|---|---|---|")
    all_right, ratios = True, []
    for path in sorted(arguments.folder.glob("*.npz")):
        stored, twin = np.load(path), path.with_suffix(".ts13.onnx")
        feed = {key: stored[key] for key in stored if key.startswith("in_")}
        with tempfile.TemporaryDirectory() as scratch:
            lowered = Path(scratch) / "lowered.onnx"
            command = [arguments.program, "fix", path.with_suffix(".onnx"), "-o", lowered]
            done = subprocess.run([*command, "--max-opset", arguments.opset], capture_output=True)
            if done.returncode != 0:
                print(f"| {path.stem} | exit {done.returncode} | | |", flush=True)
                all_right = False
                continue
            onnx.checker.check_model(lowered, full_check=True)
            error, timing = largest_error(load(lowered), feed, stored), " | "
            if twin.exists():
                ours, *others = latencies([lowered, twin, path.with_suffix(".onnx")], feed)
                ratios.append([ours / other for other in others])
                timing = " | ".join(f"{ratio:.2f}" for ratio in ratios[-1])
        print(f"| {path.stem} | {error:.1e} | {timing} |", flush=True)
        all_right &= error <= TOLERANCE
    medians = " | ".join(f"{statistics.median(each):.2f}" for each in zip(*ratios, strict=True))
    print(f"| Median | | {medians} |")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
