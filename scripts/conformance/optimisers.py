"""Whether fixed layers stay right after the usual graph optimisers, each with its defaults."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module

import onnx
from tqdm import tqdm

from . import verdicts
from .environments import Release
from .layers import Layer, random_layers
from .measure import Memory, open_memory
from .program import Program
from .runtimes import started

OPTIMISERS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "onnxsim": lambda model: import_module("onnxsim").simplify(model)[0],
    "onnxslim": lambda model: import_module("onnxslim").slim(model),
    "onnxoptimizer": lambda model: import_module("onnxoptimizer").optimize(model),
}


def breakages(
    layers: Sequence[Layer], releases: Sequence[Release], program: Program, memory: Memory
) -> Iterator[tuple[str, Release, Layer]]:
    """Each fixed layer that a runtime gets right before an optimiser, and wrong after it."""
    cases = [layer.case() for layer in layers]
    fixed = program.fix_all([case.model for case in cases])
    with started(releases) as runtimes:
        for layer, case, model in zip(
            tqdm(layers, unit="layer", disable=None), cases, fixed, strict=True
        ):
            for name, optimise in OPTIMISERS.items():
                optimised = optimise(onnx.load_from_string(model)).SerializeToString()
                for runtime in runtimes:
                    before = memory.outcome(runtime, case, model).marks
                    after = memory.outcome(runtime, case, optimised).marks
                    if any(map(verdicts.got_worse, before, after)):
                        yield name, runtime.release, layer


def main(arguments: argparse.Namespace) -> int:
    layers = list(random_layers(arguments.seed, arguments.layers))
    with open_memory(keep=not arguments.fresh) as memory:
        broken = list(breakages(layers, arguments.runtimes, arguments.program, memory))
    for name, release, layer in broken:
        print(f"{release.name} after {name}: {layer}", file=sys.stderr)
    print(f"layers of {len(layers)} that an optimiser broke:\n{'':18}", *OPTIMISERS, sep="  ")
    for release in arguments.runtimes:
        counts = (
            str(sum(fault[:2] == (name, release) for fault in broken)).rjust(len(name))
            for name in OPTIMISERS
        )
        print(f"{release.name:18}", *counts, sep="  ")
    return int(bool(broken))
