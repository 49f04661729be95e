"""Repairs on invented devices. What the loop reports is never taken for the result."""

import argparse
import contextlib
import random
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .. import environments, networks
from ..cases import find_cases, load_case
from ..invented.device import Device, Subject, draw
from ..invented.sites import compute
from ..markdown import print_head, print_row
from ..worker import Array, Feed
from .attempts import ERROR, REPAIRED, WRONG, Attempt, attempt, slowdown, workshop


def _like(array: Array, rng: np.random.Generator) -> Array:
    """Tokens change places, and a mask stays."""
    if array.dtype.kind == "f":
        return rng.standard_normal(array.shape).astype(array.dtype)
    return rng.permuted(array, axis=-1) if array.max() > 1 else array


class Network:
    def __init__(self, folder: Path) -> None:
        self.name, self.path, self.case = folder.name, folder / "model.onnx", load_case(folder)
        self.model = onnx.load_from_string(self.case.model)
        self.outputs = [each.name for each in self.model.graph.output]
        self.subject = Subject(self.model, self.case.feeds[0], self.case.expected[0])

    @cached_property
    def samples(self) -> list[tuple[Feed, Sequence[Array]]]:
        """PyTorch's, a fresh one, and a fresh one with each dynamic axis twice as long."""
        rng = np.random.default_rng(20)
        fresh = {name: _like(array, rng) for name, array in self.subject.feed.items()}
        larger = {}
        for each in (each for each in self.model.graph.input if each.name in fresh):
            repeats = [1 if dim.dim_value else 2 for dim in each.type.tensor_type.shape.dim]
            larger[each.name] = _like(np.tile(fresh[each.name], repeats), rng)
        found = [(self.subject.feed, self.subject.expected), (fresh, compute(self.model, fresh))]
        with contextlib.suppress(Exception):  # an export need not take every size
            found.append((larger, compute(self.model, larger)))
        return found

    def is_right(self, path: Path, device: Device) -> bool:
        """On the device, and on a sound runtime too."""
        model = onnx.load(path)
        return all(
            each.error(model, feed, expected) <= each.tolerance
            for each in (device, Device())
            for feed, expected in self.samples
        )


@dataclass(frozen=True)
class Trial:
    attempt: Attempt
    outcome: str
    slowdown: float | None = None
    transfers: bool | None = None  # None where no other network has the fault


@dataclass(frozen=True)
class Bench:
    poolfix: Any
    scratch: Path
    networks: Sequence[Network]
    arguments: argparse.Namespace

    def trial(self, seed: int, count: int) -> Trial:
        network = self.networks[seed % len(self.networks)]
        device = draw(network.subject, f"{network.name} {seed} {count}", count)
        if self.arguments.fault:
            device = Device(tuple(self.arguments.fault))
        fixed, learnt = self.scratch / "fixed.onnx", self.scratch / "learnt.json"
        learnt.unlink(missing_ok=True)
        options = self._options(network, device, seed)
        made = attempt(self.poolfix, network.path, fixed, learn=learnt, **options)
        outcome = made.outcome(made.status == 0 and network.is_right(fixed, device))
        ratio = other = transfers = None
        if outcome == REPAIRED:
            feed = network.subject.feed
            ratio = slowdown(network.case.model, fixed.read_bytes(), network.outputs, feed)
            other = self._another(network, device, seed) if count == 1 else None
            transfers = self._transfers(other, device, learnt) if other else None
        if outcome != REPAIRED or transfers is False or self.arguments.verbose:
            but = f", but not {other.name} by its file" if other and not transfers else ""
            what = f"{outcome} in {made.runs} runs{but}\n    {made.account[:600]}"
            print(f"seed {seed}, {network.name}, {' '.join(device.words)}: {what}", flush=True)
        if self.arguments.trace and learnt.exists():
            print(learnt.read_text())
        return Trial(made, outcome, ratio, transfers)

    def _options(self, network: Network, device: Device, seed: int) -> dict[str, Any]:
        """Half of the trials have PyTorch's outputs as data."""
        options: dict[str, Any] = {"run": device}
        if self.arguments.command:
            python = ["env", f"PYTHONPATH={environments.variables()['PYTHONPATH']}", sys.executable]
            runner = [*python, "-m", "conformance.invented", *device.words]
            options = {"runner": runner, "timeout": 20}
        if self.arguments.trace:
            options["progress"] = print
        if (seed + seed // len(self.networks)) % 2:
            options["data"] = network.path.with_name("io_0.npz")
        return options

    def _another(self, first: Network, device: Device, seed: int) -> Network | None:
        """One that the same fault spoils."""
        others = [each for each in self.networks if each is not first]
        random.Random(seed).shuffle(others)
        (fault,), limits = device.faults[:1], device.hindrances
        spoilt = (each for each in others if each.subject.suffers(fault, limits))
        return next((each for each in spoilt if each.subject.bears(limits)), None)

    def _transfers(self, other: Network, device: Device, learnt: Path) -> bool:
        fixed = self.scratch / "other.onnx"
        try:
            self.poolfix.fix(other.path, fixed, targets=learnt)
        except self.poolfix.PoolfixError:
            return False
        return other.is_right(fixed, device)


def _share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.0%})" if hits else "-"


def _spread(values: Sequence[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({max(values):{form}})" if values else "-"


def _print_summary(groups: dict[int, list[Trial]]) -> None:
    print_head(
        *("Faults", "Repaired", "Exit 0 but wrong", "Exit 2", "Runs for a fault: median (most)"),
        *("Seconds", "Latency, after to before", "The learnt file repairs another network"),
    )
    for count, trials in groups.items():
        outcomes = Counter(each.outcome for each in trials)
        print_row(
            count,
            _share([each.outcome == REPAIRED for each in trials]),
            outcomes[WRONG],
            outcomes[ERROR],
            _spread([each.attempt.runs / count for each in trials], ".0f"),
            _spread([each.attempt.seconds for each in trials], ".1f"),
            _spread([each.slowdown for each in trials if each.slowdown], ".2f"),
            _share([each.transfers for each in trials if each.transfers is not None]),
        )


def _exported(chosen: str) -> Path:
    root = environments.cache_folder() / "networks" / chosen
    if not (root / "ready").exists():
        if networks.start("export", chosen, root) != 0:
            raise RuntimeError("the export failed")
        (root / "ready").touch()
    return root


def main(arguments: argparse.Namespace) -> int:
    """Seed N draws faults for network N, counted round the set. Exits 1 if a wrong model got
    exit 0. Leave --held-out for the figures that are published."""
    chosen = "held_out" if arguments.held_out else "development"
    found = list(map(Network, find_cases(arguments.folders or [_exported(chosen)])))
    counts = {1: arguments.singles, 5: arguments.fives}
    with workshop(arguments.poolfix) as (poolfix, scratch):
        bench = Bench(poolfix, scratch, found, arguments)
        groups = {
            count: [bench.trial(arguments.first + index, count) for index in range(trials)]
            for count, trials in counts.items()
            if trials
        }
    _print_summary(groups)
    return int(any(each.outcome == WRONG for trials in groups.values() for each in trials))
