"""A comparison from start to end: inputs, references, runs, and the search for faults."""

import io
import math
import os
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto
from poolfix_runtimes.difference import Difference, judge
from poolfix_runtimes.process import Refusal, Result
from poolfix_runtimes.worker import Array, Feed, describe

from .. import _native as native
from .. import _sources as sources
from .._comparison import Comparison, Fault, Run, Sample
from .._errors import FileError, UsageError
from .._interrupts import unwinding_on_signals, write_together
from . import TIMEOUT, inputs, require_timeout
from .baseline import Baseline, Baselines
from .chance import Chance
from .graph import Graph
from .inputs import Trial
from .locate import Probe, Search
from .runtimes import Runtime, Selection

TOLERANCE = 1e-4
HALF_TOLERANCE = 2e-2
_TOLERANCES = {"quantized": 1e-1, "bfloat16": HALF_TOLERANCE, "float16": HALF_TOLERANCE}
_FLOATS = {
    TensorProto.BFLOAT16: "bfloat16",
    TensorProto.FLOAT16: "float16",
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
}
_SEEDED_SIZES = 3
_NO_CULPRIT = (
    "no runtime gives the reference from this file, even after `poolfix fix`: "
    "look to the export, the data or the tolerance"
)
Judged = Literal["values", "shapes", "nothing"]


class OutputCountError(UsageError):
    """The reference has more outputs than the model, or fewer."""


def require_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise UsageError(f"the tolerance is a number from 0 up, not {tolerance}")


@dataclass(frozen=True)
class Request:
    runtimes: Selection
    data: Sequence[Any] = ()
    input_shapes: Sequence[Any] = ()
    oracle: Callable[[Feed], list[Array]] | None = None  # runs the PyTorch module
    example: Feed = field(default_factory=dict)  # the inputs that it was traced with
    tolerance: float | None = None
    timeout: float = TIMEOUT
    locate: bool = True
    of_random_outputs: Judged = "values"
    save: sources.Path | None = None
    progress: Callable[[str], object] = lambda _: None

    def __post_init__(self) -> None:
        require_tolerance(self.tolerance)
        require_timeout(self.timeout)
        if self.save is not None and os.path.isfile(self.save):
            raise UsageError(f"{os.fspath(self.save)} is a file, but faults are saved in a folder")


@dataclass(frozen=True)
class _Reference:
    description: str
    run: Callable[[Feed], Result]
    doubt: str | None = None  # why agreeing with it proves nothing


def _precision(graph: Graph) -> str:
    """The coarsest numbers in the model."""
    if any(re.search("Quantize|Dequantize|^QLinear|Integer$", n.op_type) for n in graph.nodes):
        return "quantized"
    elements = {tensor.data_type for tensor in graph.model.graph.initializer}
    elements |= {each.type.tensor_type.elem_type for each in graph.inputs.values()}
    elements |= {each.i for node in graph.nodes for each in node.attribute if each.name == "to"}
    return next((name for element, name in _FLOATS.items() if element in elements), "float32")


def default_tolerance(graph: Graph) -> float:
    """Runtimes round differently, so it follows the model's precision."""
    return _TOLERANCES.get(_precision(graph), TOLERANCE)


def _stage(stack: ExitStack, source: sources.Source) -> Graph:
    """Copies the model, with its external data, to where its parts can be written."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="poolfix-"))
    path = Path(folder, "poolfix-compare.onnx").absolute()
    with ExitStack() as loaded:
        sources.save(sources.load(loaded, source), path)
    return Graph(path)


class _Comparer:
    def __init__(self, stack: ExitStack, graph: Graph, name: str, request: Request) -> None:
        self.graph = graph
        self.name = name
        self.request = request
        self.progress = request.progress
        self.baselines = Baselines(stack, graph, request.runtimes.chosen, request.timeout)
        given = request.tolerance
        self.tolerance = default_tolerance(graph) if given is None else given
        if given is None and all(each.computes_in_half for each in request.runtimes.chosen):
            self.tolerance = max(self.tolerance, HALF_TOLERANCE)
        self.chance = Chance(graph.model)
        self.notes = [self.chance.note] if self.chance.outputs else []
        if request.of_random_outputs != "values":
            what = (
                "only their shapes are" if request.of_random_outputs == "shapes" else "they are not"
            )
            self.notes.append(f"the module is random too, so {what} compared")

    def compare(self) -> Comparison:
        trials = self._trials()
        runs, faults, forced = [], [], []
        for installed in self.request.runtimes.chosen:
            with Runtime(installed, self.request.timeout) as runtime:
                results = [self._run(runtime, trial) for trial in trials]
                differences = list(map(self._judge, results, trials))
                runs += [
                    Run(runtime.name, index, each.outcome, each.error, each.detail)
                    for index, each in enumerate(differences)
                ]
                if runtime.default_precision:
                    forced.append(_forcing(runtime))
                index = next(_worth_a_search(results, differences), None)
                if index is not None and self.request.locate and not runtime.failed_start:
                    faults.append(self._locate(runtime, index, trials[index], differences[index]))
        return Comparison(
            self.name,
            self.tolerance,
            tuple(Sample(trial.size, trial.data, trial.reference) for trial in trials),
            tuple(runs),
            tuple(faults),
            (*dict.fromkeys(self.notes), *self.request.runtimes.notes),
            native.version(),
            "; ".join([f"{_precision(self.graph)}, as in the model", *forced]),
        )

    def _trials(self) -> list[Trial]:
        graph, request = self.graph, self.request
        trials = [inputs.from_data(graph, data) for data in request.data]
        shapes = [inputs.given_shapes(graph, given) for given in request.input_shapes]
        trials += [inputs.seeded(graph, each, request.example) for each in shapes]
        if not trials:
            return self._seeded_trials()
        for trial in trials:
            if trial.wanted and (left := [n for n in graph.outputs if n not in trial.wanted]):
                self.notes.append(f"{trial.data or 'the data'} has nothing to hold {left} against")
            if not trial.wanted and (refusal := self._add_reference(trial)):
                self._do_without_reference(trial, refusal)
        return trials

    def _seeded_trials(self) -> list[Trial]:
        """A model need not take every size, so those that the reference refuses are passed over."""
        example = self.request.example
        kept, passed_over = [], []
        for shapes in inputs.candidate_shapes(self.graph, example):
            trial = inputs.seeded(self.graph, shapes, example)
            if refusal := self._add_reference(trial):
                passed_over.append((trial, refusal))
            else:
                kept.append(trial)
            if len(kept) == _SEEDED_SIZES + bool(example):
                break
        # But a file that is declared dynamic and takes one size only has that size baked in.
        if passed_over and len(kept) < (1 if self.request.oracle else 2):
            self._do_without_reference(*passed_over[0])
            kept.append(passed_over.pop(0)[0])
        if passed_over:
            sizes = ", ".join(trial.size for trial, _ in passed_over)
            self.notes.append(f"not tried at {sizes}, which the reference refuses")
        return kept

    @cached_property
    def _reference(self) -> _Reference:
        if self.request.oracle:
            return _Reference("the PyTorch module", self._ask_oracle)
        if baseline := self.baselines.neutral():
            return _Reference(baseline.description, baseline.run, baseline.doubt)
        return _Reference("none", lambda _: Refusal("`poolfix fix` refuses the model"))

    def _ask_oracle(self, feed: Feed) -> Result:
        assert self.request.oracle
        try:
            return self.request.oracle(feed)
        except Exception as error:
            return Refusal(describe(error))

    def _add_reference(self, trial: Trial) -> Refusal | None:
        self.progress(f"the reference at {trial.size}")
        reference = self._reference
        result = reference.run(trial.feed)
        if isinstance(result, Refusal):
            return result
        if len(result) != len(self.graph.outputs):
            counts = f"{len(result)} outputs, but the model has {len(self.graph.outputs)}"
            raise OutputCountError(f"{reference.description} gives {counts}")
        trial.wanted = dict(zip(self.graph.outputs, result, strict=True))
        trial.reference, trial.doubt = reference.description, reference.doubt
        if reference.doubt:
            self.notes.append(f"the file is no reference for itself: {reference.doubt}")
        elif not self.request.oracle:
            self.notes.append(
                "this reference cannot show what the export lost; PyTorch's outputs, as data, can"
            )
        return None

    def _do_without_reference(self, trial: Trial, refusal: Refusal) -> None:
        why = judge(refusal, (), {}, self.tolerance).detail
        if self.request.oracle:
            raise UsageError(f"the PyTorch module fails at {trial.size}: {why}")
        self.notes.append(f"the reference refuses {trial.size}: {why}")

    def _run(self, runtime: Runtime, trial: Trial) -> Result:
        self.progress(f"{runtime.name} at {trial.size}")
        return runtime.run(str(self.graph.path), self.graph.outputs, trial.feed)

    def _without_chance(self, result: Result, trial: Trial) -> Result:
        """Gives the random outputs the reference's values, as far as they are not judged."""
        judged, names = self.request.of_random_outputs, self.graph.outputs
        if judged == "values" or isinstance(result, Refusal) or len(result) != len(names):
            return result
        return [
            trial.wanted[name]
            if name in self.chance.outputs
            and (judged == "nothing" or got.shape == trial.wanted[name].shape)
            else got
            for name, got in zip(names, result, strict=True)
        ]

    def _judge(self, result: Result, trial: Trial) -> Difference:
        result = self._without_chance(result, trial)
        difference = judge(result, self.graph.outputs, trial.wanted, self.tolerance)
        if not difference.agrees:
            return difference
        if not trial.wanted:
            return Difference("no-reference")
        if trial.doubt:
            return Difference("no-reference")
        # Agreeing on NaN proves nothing.
        for name, wanted in trial.wanted.items():
            if wanted.size and np.isnan(wanted).all():
                return Difference(
                    "no-reference", None, f"'{name}' is all NaN, in the reference too"
                )
            if np.isnan(wanted).any():
                self.notes.append(f"the reference has NaN in '{name}' at {trial.size}")
        return difference

    def _baseline(self, trial: Trial) -> Baseline | None:
        """One that gives the reference's outputs, and so can be believed about other tensors."""
        for baseline in self.baselines.all() if trial.wanted else ():
            self.progress(f"trying as a baseline {baseline.description}")
            result = baseline.run(trial.feed)
            if judge(result, baseline.graph.outputs, trial.wanted, self.tolerance).agrees:
                return baseline
        return None

    def _locate(self, runtime: Runtime, index: int, trial: Trial, whole: Difference) -> Fault:
        def unplaced(detail: str) -> Fault:
            return Fault(runtime.name, index, None, None, detail)

        if whole.outcome == "wrong-values" and whole.tensor in self.chance.outputs:
            return unplaced(f"'{whole.tensor}' depends on random nodes")
        baseline = self._baseline(trial)
        is_refusal = whole.outcome == "refused"
        if baseline is None and not is_refusal:
            return unplaced(_NO_CULPRIT)
        # Rounding inside the model must not be taken for the cause of a far larger error.
        tolerance = float(np.clip((whole.error or 1) / 10, self.tolerance, 10 * self.tolerance))
        search = Search(
            self.graph, runtime, trial.feed, baseline, tolerance, is_refusal, self.progress
        )
        if search.refuses_any_model():
            return unplaced("it refuses even one Identity with this IR version, opset and input")
        found = search.first_wrong()
        if found is None:
            return unplaced("no part of the model was found that shows the fault")
        node, probe = found
        # Constants and sizes are seldom to blame for wrong numbers.
        shown_by = tuple(
            each.op_type
            for each in probe.model.graph.node
            if (each.input if is_refusal else self.graph.activations.intersection(each.output))
        )
        name = node.name or node.output[0]
        detail = "refused" if probe.difference.outcome == "refused" else probe.difference.detail
        saved = self._save(runtime, probe)
        return Fault(runtime.name, index, name, node.op_type, detail or "", shown_by, saved)

    def _save(self, runtime: Runtime, probe: Probe) -> str | None:
        if self.request.save is None:
            return None
        stem = re.sub(r"(\.onnx)?(\.gz)?$", "", os.path.basename(self.name), count=1).strip("<>")
        name = f"{stem}-{runtime.name.replace('@', '-')}"
        path = os.path.join(self.request.save, f"{name}.onnx")
        onnx.load_external_data_for_model(probe.model, str(self.graph.path.parent))
        data, model = _archive(probe.feed | probe.wanted), probe.model.SerializeToString()
        try:
            write_together(self.request.save, {f"{name}.npz": data, f"{name}.onnx": model})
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


def _worth_a_search(results: Sequence[Result], differences: Sequence[Difference]) -> Iterator[int]:
    """A search for a hang would wait out the timeout at every step."""
    for index, (result, difference) in enumerate(zip(results, differences, strict=True)):
        is_hang = isinstance(result, Refusal) and result.is_hang
        if difference.outcome not in ("agrees", "no-reference") and not is_hang:
            yield index


def compare_in_place(graph: Graph, name: str, request: Request) -> Comparison:
    """The model lies in a scratch folder, where its parts may be written."""
    inputs.require_plain_tensors(graph)
    with ExitStack() as stack:
        return _Comparer(stack, graph, name, request).compare()


def compare(source: sources.Source, request: Request) -> Comparison:
    name = sources.path_of(source) or "<model>"
    with unwinding_on_signals(), ExitStack() as stack:
        return compare_in_place(_stage(stack, source), name, request)
