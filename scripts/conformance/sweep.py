"""Random layers on real runtimes, before and after `fix`, beside what `check` predicted."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tqdm import tqdm

from . import verdicts
from .cases import Outcome
from .environments import Release
from .layers import Layer, random_layers, static_layers
from .measure import Memory, open_memory
from .packing import SLOW_TO_START, PackingRuntime
from .program import Program
from .runtimes import Runtime
from .verdicts import RIGHT

MOST_FALSE_ALARMS = 0.05
# These compile for one size, so they get static 2-D layers only.
DEVICES = {"rknn", "qnn", "litert", "webgpu", "nncase", "k230"}
# `fix` with their own target makes every such layer right, and leaves none to the CPU.
CURED = {"rknn", "qnn", "litert", "webgpu", "ncnn"}
# Their faults depend on sizes in no known way, so `check` names every node that may have one.
ERRATIC = {"qnn"}


@dataclass(frozen=True)
class Run:
    """One model on one runtime."""

    verdict: str
    predicted: str
    complaint: str
    # The worst at dynamic sizes below the window's span, which `check` does not count as errors.
    when_small: str


@dataclass(frozen=True)
class Row:
    index: int
    layer: Layer
    before: Run
    after: Run

    @property
    def runs(self) -> tuple[Run, Run]:
        return self.before, self.after


@dataclass(frozen=True)
class Results:
    """One runtime's rows. Layers of an opset that it does not load are left out."""

    release: Release
    rows: list[Row]
    is_static: bool = False

    @property
    def unfixed(self) -> list[Row]:
        """Plain layers that are wrong after `fix`. Others may have no form that it can load."""
        promised = (row for row in self.rows if row.layer.plain or self.is_static)
        return [row for row in promised if row.after.verdict != RIGHT]

    @property
    def worse(self) -> list[Row]:
        return [r for r in self.rows if verdicts.got_worse(r.before.verdict, r.after.verdict)]

    @property
    def missed(self) -> list[Row]:
        """Failures, before or after `fix`, of which `check` said nothing."""
        return [
            row
            for row in self.rows
            if any(run.verdict != RIGHT and run.predicted == RIGHT for run in row.runs)
        ]

    @property
    def false_alarms(self) -> list[Row]:
        return [r for r in self.rows if r.before.verdict == RIGHT and r.before.predicted != RIGHT]

    @property
    def false_alarm_rate(self) -> float:
        return len(self.false_alarms) / max(1, sum(r.before.verdict == RIGHT for r in self.rows))

    def faults(self) -> list[str]:
        """What poolfix promises and did not keep."""
        groups = {"check missed": self.missed, "made worse": self.worse}
        if self.release.by_default or (self.is_static and self.release.family in CURED):
            groups["not fixed"] = self.unfixed
        if self.false_alarm_rate >= MOST_FALSE_ALARMS and self.release.family not in ERRATIC:
            groups["false alarm"] = self.false_alarms
        return [
            f"{self.release.name}: {kind}: layer {row.index}, {row.layer}: "
            f"{row.before.verdict} -> {row.after.verdict}, "
            f"predicted {row.before.predicted} -> {row.after.predicted} "
            f"{row.after.complaint or row.before.complaint}".rstrip()
            for kind, rows in groups.items()
            for row in rows
        ]


def _run(layer: Layer, outcome: Outcome, predicted: str) -> Run:
    marks: dict[bool, list[str]] = {False: [RIGHT], True: [RIGHT]}
    for sizes, mark in zip(layer.run_sizes(), outcome.marks, strict=True):
        marks[layer.dynamic and layer.is_small(sizes)].append(mark)
    verdict = verdicts.worst(marks[False])
    complaint = outcome.complaint[:500] if verdict in (verdicts.REFUSED, verdicts.ON_CPU) else ""
    return Run(verdict, predicted, complaint, verdicts.worst(marks[True]))


def _runtime(
    release: Release,
    layers: Sequence[Layer],
    stages: Sequence[Sequence[bytes]],
    predictions: Sequence[Sequence[str]],
) -> Runtime:
    """For a slow converter, one that packs the static 2-D layers which are likely to load."""
    if release.family not in SLOW_TO_START:
        return Runtime(release)
    waiting = {
        models[index]: {"x": layer.inputs()[0]}
        for index, layer in enumerate(layers)
        for models, predicted in zip(stages, predictions, strict=True)
        if layer.packable and predicted[index] != verdicts.REFUSED
    }
    return PackingRuntime(release, waiting)


def sweep(
    layers: Sequence[Layer], releases: Sequence[Release], program: Program, memory: Memory
) -> list[Results]:
    cases = [layer.case() for layer in layers]
    originals = [case.model for case in cases]
    stages = originals, program.fix_all(originals)
    names = [release.name for release in releases]
    predictions = [program.predict_all(models, names) for models in stages]
    results = []
    with tqdm(total=len(layers) * len(releases), unit="layer", disable=None) as progress:
        for release in releases:
            progress.set_description(release.name)
            rows = []
            with _runtime(
                release, layers, stages, [each[release.name] for each in predictions]
            ) as runtime:
                for index, layer in enumerate(layers):
                    progress.update()
                    if not release.loads(layer.opset):
                        continue
                    runs = [
                        _run(
                            layer,
                            memory.outcome(runtime, cases[index], models[index]),
                            predicted[release.name][index],
                        )
                        for models, predicted in zip(stages, predictions, strict=True)
                    ]
                    rows.append(Row(index, layer, *runs))
            results.append(Results(release, rows))
    return results


def sweep_static(
    layers: Sequence[Layer], release: Release, program: Program, memory: Memory
) -> Results:
    """Static layers on one runtime, fixed for it, and judged at the precision that it has."""
    coarse = [replace(layer, slack=release.tolerance) for layer in layers]
    (results,) = sweep(coarse, [release], program.aimed(release.name), memory)
    return replace(results, is_static=True)


def _predict(layers: Sequence[Layer], target: str, program: Program) -> list[Row]:
    """Rows for a target that cannot be run here: each verdict is what `check` says."""
    originals = [layer.model().SerializeToString() for layer in layers]
    stages = originals, program.aimed(target).fix_all(originals)
    marks = [program.predict_all(models, [target])[target] for models in stages]
    return [
        Row(index, layer, *(Run(stage[index], stage[index], "", RIGHT) for stage in marks))
        for index, layer in enumerate(layers)
    ]


def predict_inferred(arguments: argparse.Namespace) -> dict[str, list[Row]]:
    layers = static_layers(arguments.seed, arguments.static_layers)
    program = arguments.program
    return {name: _predict(layers, name, program) for name in program.unmeasured_runtimes()}


def run(arguments: argparse.Namespace) -> list[Results]:
    """Sweep as the command line says. Slow converters outside the default set get fewer layers."""
    layers = list(random_layers(arguments.seed, arguments.layers, arguments.unusual))
    statics = static_layers(arguments.seed, arguments.static_layers)
    if arguments.embedded:
        layers = [replace(layer, embedded=layer.dtype == "float32") for layer in layers]
        statics = [replace(layer, embedded=True) for layer in statics]
    static = [r for r in arguments.runtimes if arguments.static or r.family in DEVICES | CURED]
    general = [r for r in arguments.runtimes if not (arguments.static or r.family in DEVICES)]
    default = [release for release in general if release.by_default]
    extra = [release for release in general if not release.by_default]
    program = arguments.program
    with open_memory(keep=not arguments.fresh) as memory:
        results = sweep(layers, default, program, memory) if default else []
        for release in extra:
            # `fix` does not aim at these unless it is told to.
            aimed = program.aimed(release.name)
            results += sweep(layers[: arguments.extra_layers], [release], aimed, memory)
        results += [sweep_static(statics, release, program, memory) for release in static]
    return results


def print_faults(results: Sequence[Results], limit: int) -> int:
    total = 0
    for one in results:
        faults = one.faults()
        total += len(faults)
        for fault in faults[:limit]:
            print(fault, file=sys.stderr)
        if len(faults) > limit:
            print(f"{one.release.name}: and {len(faults) - limit} more", file=sys.stderr)
    return total
