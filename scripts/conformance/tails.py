"""Detectors under `fix --tail`: the front on a device's toolchain, and the tail on a CPU."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from poolfix_runtimes.worker import Array, Feed

from .cases import Case, find_cases, load_case
from .markdown import print_head, print_row
from .runtimes import Refusal, Runtime, started

CPU = "onnxruntime@1.32"
PIXELS = 1.0


class FailedError(Exception):
    pass


def cut(program: Path, model: bytes, target: str) -> list[onnx.ModelProto]:
    with tempfile.TemporaryDirectory() as folder:
        front, tail = Path(folder, "front.onnx"), Path(folder, "tail.onnx")
        options = ["-q", "-o", str(front), f"--tail={tail}", f"--target={target}"]
        done = subprocess.run([program, "fix", "-", *options], input=model, capture_output=True)
        if done.returncode != 0:
            raise FailedError(f"exit {done.returncode}")
        return [onnx.load(front), onnx.load(tail)]


def run(runtime: Runtime, model: onnx.ModelProto, given: Feed) -> dict[str, Array]:
    feed = {each.name: given[each.name] for each in model.graph.input}
    (result,) = runtime.run(model.SerializeToString(), [feed])
    if isinstance(result, Refusal):
        raise FailedError(" ".join(result.message.split())[-100:])
    return dict(zip((each.name for each in model.graph.output), result, strict=True))


def detections(outputs: list[Array]) -> Array:
    """Rows of four corners, a score and a class, from three outputs or from one of such rows."""
    return np.column_stack(outputs) if len(outputs) > 1 else outputs[0].reshape(-1, 6)


def compare(found: Array, expected: Array) -> tuple[str, str]:
    """Only the better half must be there: further down, rounding swaps boxes of equal scores."""
    wanted = expected[: len(expected) // 2]
    distances = abs(wanted[:, None, :4] - found[None, :, :4]).max(2)
    nearest = np.where(wanted[:, None, 5] == found[None, :, 5], distances, np.inf).min(1)
    return f"{(nearest < PIXELS).sum()} of {len(wanted)}", f"{nearest.max():.2g}"


def measure(program: Path, case: Case, device: Runtime, cpu: Runtime) -> list[object]:
    parts = cut(program, case.model, device.release.family)
    convs = [sum(node.op_type == "Conv" for node in part.graph.node) for part in parts]
    given = {**case.feeds[0], **run(device, parts[0], case.feeds[0])}
    found = detections(list(run(cpu, parts[1], given).values()))
    return [*convs, *compare(found, detections(case.expected[0]))]


def main(arguments: argparse.Namespace) -> int:
    titles = "Convs in the front", "In the tail", "Boxes found", "Largest error, in pixels"
    print_head("Detector", "Toolchain", *titles)
    failures = 0
    with started(arguments.runtimes) as devices, Runtime(CPU) as cpu:
        for folder in find_cases(arguments.folders):
            case = load_case(folder)
            for device in devices:
                try:
                    cells = measure(arguments.poolfix, case, device, cpu)
                    failures += cells[1] != 0 or float(str(cells[3])) >= PIXELS
                except FailedError as error:
                    cells = [error, "", "", ""]
                    failures += 1
                print_row(folder.name, device.name, *cells)
    return int(failures > 0)
