"""Learn a target from the probe kit alone, and try it on new random layers."""

import argparse
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx

from . import verdicts
from .layers import Layer, random_layers, static_layers
from .made_up import LIMITS, MadeUp
from .program import Program
from .runtimes import Refusal, Result, Runtime
from .sweep import DEVICES
from .worker import Feed


class Device(Protocol):
    def run(self, model: bytes, feeds: Sequence[Feed]) -> list[Result]: ...


def answer(kit: Path, device: Device) -> None:
    """Do with the kit what its user does."""
    for path in sorted(kit.glob("*/model.onnx")):
        names = [each.name for each in onnx.load(path).graph.input]
        feed = {name: np.load(path.parent / f"input_{i}.npy") for i, name in enumerate(names)}
        (result,) = device.run(path.read_bytes(), [feed])
        for index, array in enumerate([] if isinstance(result, Refusal) else result):
            np.save(path.parent / f"output_{index}.npy", array)


def learn(program: Path, device: Device, target: Path, tolerance: float = 0) -> str:
    """Write the device's target file, with its kit beside it, and return what was found."""
    kit = target.with_suffix(".kit")
    subprocess.run([program, "probe", kit], check=True, capture_output=True)
    answer(kit, device)
    options = ["--tolerance", str(tolerance)] if tolerance else []
    command = [str(program), "learn", str(kit), "-o", str(target), *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass(frozen=True)
class Attempt:
    layer: Layer
    before: str
    after: str
    is_named: bool  # `check` finds an error in the fixed model

    @property
    def is_silent(self) -> bool:
        return self.after != verdicts.RIGHT and not self.is_named


def _verdict(device: Device, layer: Layer, model: bytes) -> str:
    """Dynamic sizes below the window's span are left out, as in the sweep."""
    kept = [i for i, s in enumerate(layer.run_sizes()) if not (layer.dynamic and layer.is_small(s))]
    case = layer.case().only(kept)
    return verdicts.judge_all(device.run(model, case.feeds), case.expected, case.tolerance)


def attempt(program: Path, device: Device, target: Path, layers: Sequence[Layer]) -> list[Attempt]:
    originals = [layer.model().SerializeToString() for layer in layers]
    aimed = Program(program).aimed(str(target))
    fixed = aimed.fix_all(originals)
    predicted = aimed.predict_all(fixed, [str(target)])[str(target)]
    return [
        Attempt(
            layer,
            _verdict(device, layer, old),
            _verdict(device, layer, new),
            mark != verdicts.RIGHT,
        )
        for layer, old, new, mark in zip(layers, originals, fixed, predicted, strict=True)
    ]


def _report(kind: str, attempts: Sequence[Attempt], show: int) -> None:
    wrong = [each for each in attempts if each.after != verdicts.RIGHT]
    print(
        f"{len(attempts)} {kind} layers:",
        f"{sum(each.before == verdicts.RIGHT for each in attempts)} right as exported,",
        f"{len(attempts) - len(wrong)} after fix;",
        f"{sum(each.layer.indices for each in wrong)} of the rest have Indices,",
        f"{sum(each.before == verdicts.RIGHT for each in wrong)} were made worse,",
        f"and check missed {sum(each.is_silent for each in wrong)}",
        flush=True,
    )
    for each in sorted(wrong, key=lambda each: (not each.is_silent, each.layer.indices))[:show]:
        print(f"  {each.before} -> {each.after}: {each.layer}")


def _measure(name: str, arguments: argparse.Namespace) -> bool:
    """Returns whether some layer is wrong without a word from `check`."""
    kinds = {"static 2-D": static_layers(arguments.seed, arguments.layers)}
    if name not in DEVICES:
        kinds["mixed"] = list(random_layers(arguments.seed, arguments.layers))
    with ExitStack() as stack:
        target = Path(stack.enter_context(tempfile.TemporaryDirectory()), "device.json")
        is_made_up = all(part in LIMITS for part in name.split("+"))
        runtime = None if is_made_up else stack.enter_context(Runtime(name))
        device, slack = (runtime, runtime.release.tolerance) if runtime else (MadeUp(name), 0)
        print(f"== {name}\n{learn(arguments.poolfix, device, target, slack)}", end="")
        is_silent = False
        for kind, layers in kinds.items():
            adapted = [replace(each, slack=slack, embedded=arguments.embedded) for each in layers]
            attempts = attempt(arguments.poolfix, device, target, adapted)
            _report(kind, attempts, arguments.show)
            is_silent |= any(each.is_silent for each in attempts)
    return is_silent


def main(arguments: argparse.Namespace) -> int:
    return int(sum(_measure(name, arguments) for name in arguments.devices) > 0)
