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
LOADS, TURNS = 6, 15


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


def cpu_time(session: Any, feed: dict[str, Any]) -> float:
    """Of the second of two runs, which finds the caches warm."""
    session.run(None, feed)
    start = time.thread_time()
    session.run(None, feed)
    return time.thread_time() - start


def time_ratios(ours: Path, others: list[Path], feed: dict[str, Any]) -> list[float]:
    """The models take turns, so that each ratio is of two runs under the same load. They are loaded
    several times, since a session keeps the luck of where its buffers lie."""
    paths, ratios = [ours, *others], []
    for turn in range(LOADS):
        order = np.roll(range(len(paths)), turn).tolist()
        sessions = {index: load(paths[index]) for index in order}
        for _ in range(TURNS):
            times = {index: cpu_time(session, feed) for index, session in sessions.items()}
            ratios.append([times[0] / times[index] for index in range(1, len(paths))])
    return list(np.median(ratios, axis=0))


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
                ratios.append(time_ratios(lowered, [twin, path.with_suffix(".onnx")], feed))
                timing = " | ".join(f"{ratio:.2f}" for ratio in ratios[-1])
        print(f"| {path.stem} | {error:.1e} | {timing} |", flush=True)
        all_right &= error <= TOLERANCE
    medians = " | ".join(f"{statistics.median(each):.2f}" for each in zip(*ratios, strict=True))
    print(f"| Median | | {medians} |")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
