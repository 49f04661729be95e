"""What `fix` costs a network on ONNX Runtime: its time over the export's, and over its twin's."""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from .cases import find_cases, load_case
from .environments import Release
from .markdown import print_head, print_row
from .runtimes import Refusal, Runtime, started
from .worker import Feed

LIMIT = 1.05
LOADS, TURNS = 6, 15


def _seconds(stopwatch: Runtime, path: Path, feed: Feed) -> float:
    (result,) = stopwatch.compute(str(path), [], [feed])
    if isinstance(result, Refusal):
        raise RuntimeError(result.message)
    return float(result[0])


def time_ratios(release: Release, models: Sequence[bytes], feed: Feed) -> list[float]:
    """The median of the first model's time over each other's.

    The models take turns, so that each ratio is of two runs under the same load. They are loaded
    several times, since a session keeps the luck of where its buffers lie.
    """
    times = np.zeros((LOADS, TURNS, len(models)))
    with (
        tempfile.TemporaryDirectory(prefix="poolfix-") as scratch,
        started([release] * len(models), adapter="onnxruntime-timed") as stopwatches,
    ):
        for load, turn, place in np.ndindex(times.shape):
            index = (place + turn) % len(models)
            path = Path(scratch, f"{load}-{index}.onnx")  # a worker keeps its last path loaded
            if turn == 0:
                path.write_bytes(models[index])
            times[load, turn, index] = _seconds(stopwatches[index], path, feed)
    return list(np.median(times[..., :1] / times[..., 1:], axis=(0, 1)))


def main(arguments: argparse.Namespace) -> int:
    """Fails if a model takes over 5% longer than its twin, or without one than its export."""
    release = arguments.runtimes[0]
    print_head(f"{release.name}, one thread", "Time / export's", "Time / twin's")
    ratios = []
    for folder in find_cases(arguments.folders):
        case, twins = load_case(folder), [path.read_bytes() for path in folder.glob("twin.onnx")]
        fixed, status = arguments.program.fix(case.model, case.needs)
        if not fixed:
            raise RuntimeError(f"{case.name}: fix wrote nothing, and exited with {status}")
        if fixed == case.model and not twins:
            print_row(case.name, "unchanged")
            continue
        onnx.checker.check_model(fixed, full_check=True)
        found = time_ratios(release, [fixed, case.model, *twins], case.feeds[0])
        print_row(case.name, *(f"{ratio:.3f}" for ratio in found))
        ratios.append(found[-1])
    median, worst = statistics.median(ratios or [1]), max(ratios, default=1)
    print(f"\nThe median is {median:.3f}, the worst {worst:.3f} and the limit {LIMIT}.")
    return int(worst > LIMIT)
