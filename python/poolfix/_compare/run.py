"""A comparison from start to end: the runs, and the search for faults."""

import io
import os
import re
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx
from poolfix_runtimes.difference import Difference
from poolfix_runtimes.process import Result
from poolfix_runtimes.worker import Feed

from .. import _native as native
from .. import _sources as sources
from .._comparison import Comparison, Fault, Run, Sample
from .._errors import FileError
from .._interrupts import unwinding_on_signals, write_together
from . import inputs
from .baseline import Baselines, Hosts
from .device import Device
from .graph import Graph
from .inputs import Trial
from .locate import Experience, Search
from .parts import Parts, Probe, Strictness, inner_tolerance
from .runtimes import Runtime
from .samples import Request, Samples, precision

_TAKES_NOTHING = "it refuses even the simplest model with this IR version, opset and input"
_NO_CULPRIT = (
    "no runtime gives the reference from this file, even after `poolfix fix`: "
    "look to the export, the data or the tolerance"
)


def scratch_folder(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="poolfix-"))).absolute()


def _stage(stack: ExitStack, source: sources.Source) -> Graph:
    """Copies the model, with its external data, to where its parts can be written."""
    path = scratch_folder(stack) / "poolfix-compare.onnx"
    with ExitStack() as loaded:
        sources.save(sources.load(loaded, source), path)
    return Graph(path)


class _Comparer:
    def __init__(self, stack: ExitStack, graph: Graph, name: str, request: Request) -> None:
        self.graph = graph
        self.name = name
        self.request = request
        self.hosts = Hosts(stack, request.runtimes.chosen, request.timeout)
        self.samples = Samples(graph, Baselines(self.hosts, graph, graph.path.parent), request)

    def compare(self) -> Comparison:
        trials = self.samples.trials()
        runs, faults, forced = [], [], []
        for installed in self.request.runtimes.chosen:
            with Runtime(installed, self.request.timeout) as runtime:
                device = Device(runtime, self.request.progress)
                results = [self._run(device, trial) for trial in trials]
                differences = list(map(self.samples.judge, results, trials))
                runs += [
                    Run(runtime.name, index, each.outcome, each.error, each.detail)
                    for index, each in enumerate(differences)
                ]
                if runtime.default_precision:
                    forced.append(_forcing(runtime))
                index = _first_failure(differences)
                if index is not None and self.request.locate and not runtime.failed_start:
                    faults.append(self._locate(device, index, trials[index], differences[index]))
        return Comparison(
            self.name,
            self.samples.tolerance,
            tuple(Sample(trial.size, trial.data, trial.reference) for trial in trials),
            tuple(runs),
            tuple(faults),
            (*dict.fromkeys(self.samples.notes), *self.request.runtimes.notes),
            native.version(),
            "; ".join([f"{precision(self.graph)}, as in the model", *forced]),
        )

    def _run(self, device: Device, trial: Trial) -> Result:
        graph = self.graph
        return device.run(graph.path, graph.outputs, trial.feed, trial.size, is_part=False)

    def _locate(self, device: Device, index: int, trial: Trial, whole: Difference) -> Fault:
        def unplaced(detail: str) -> Fault:
            return Fault(device.name, index, None, None, detail)

        graph, tolerance = self.graph, self.samples.tolerance
        if whole.outcome == "wrong-values" and whole.tensor in self.samples.chance.outputs:
            return unplaced(f"'{whole.tensor}' depends on random nodes")
        baseline = self.samples.baselines.agreeing(trial.feed, trial.wanted, tolerance)
        is_refusal = whole.outcome == "refused"
        if baseline is None and not is_refusal:
            return unplaced(_NO_CULPRIT)
        if is_refusal and device.find_simplest(graph.level, graph.path.parent) is None:
            return unplaced(_TAKES_NOTHING)
        is_half = device.runtime.installed.computes_in_half
        strictness = Strictness(inner_tolerance(whole, tolerance), is_half)
        parts = Parts(graph, device, trial.feed, baseline, strictness, is_refusal)
        failure = Probe(graph.model, trial.feed, trial.wanted, whole)
        found = Search(parts, failure, Experience()).first_wrong()
        if found is None or not found.is_sure:
            return unplaced("no part of the model was found that shows the fault")
        if parts.refuses_inputs(found.probe):
            return unplaced(_TAKES_NOTHING)
        node, probe = found.node, found.probe
        # Constants and sizes are seldom to blame for wrong numbers.
        shown_by = tuple(
            each.op_type
            for each in probe.model.graph.node
            if (each.input if is_refusal else graph.activations.intersection(each.output))
        )
        name = node.name or node.output[0]
        detail = "refused" if probe.difference.outcome == "refused" else probe.difference.detail
        saved = None
        if self.request.save is not None:
            saved = save_part(graph, probe, self.request.save, fault_name(self.name, device.name))
        return Fault(device.name, index, name, node.op_type, detail or "", shown_by, saved)


def fault_name(model: str, runtime: str) -> str:
    stem = re.sub(r"(\.onnx)?(\.gz)?$", "", os.path.basename(model), count=1).strip("<>")
    return f"{stem}-{runtime.replace('@', '-')}"


def save_part(graph: Graph, probe: Probe, folder: sources.Path, name: str) -> str:
    """Writes NAME.onnx with its weights inside, and NAME.npz."""
    path = os.path.join(folder, f"{name}.onnx")
    model = onnx.load(graph.write_beside(probe.model)).SerializeToString()
    contents = {f"{name}.npz": _archive(probe.feed | probe.wanted), f"{name}.onnx": model}
    try:
        write_together(folder, contents)
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None
    return path


def _forcing(runtime: Runtime) -> str:
    forced = f"float32 (f32) was forced on {runtime.name}"
    if runtime.default_precision == "float32":
        return f"{forced}, as is its default on this CPU, though not on all"
    return f"{forced}, whose default on this CPU is {runtime.default_precision}"


def _archive(arrays: Feed) -> bytes:
    """As numpy.savez, which cannot take an array named 'file'."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return content.getvalue()


def _first_failure(differences: Sequence[Difference]) -> int | None:
    passing = ("agrees", "no-reference")
    return next((i for i, each in enumerate(differences) if each.outcome not in passing), None)


def compare_in_place(graph: Graph, name: str, request: Request) -> Comparison:
    """The model lies in a scratch folder, where its parts may be written."""
    inputs.require_plain_tensors(graph)
    with ExitStack() as stack:
        return _Comparer(stack, graph, name, request).compare()


def compare(source: sources.Source, request: Request) -> Comparison:
    name = sources.path_of(source) or "<model>"
    with unwinding_on_signals(), ExitStack() as stack:
        return compare_in_place(_stage(stack, source), name, request)
