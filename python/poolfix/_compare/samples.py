"""The samples that a model is tried on, their reference, and whether a result agrees with it."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from onnx import TensorProto
from poolfix_runtimes.difference import Difference, judge
from poolfix_runtimes.process import Refusal, Result
from poolfix_runtimes.worker import Array, Feed, describe

from .. import _sources as sources
from .._errors import UsageError
from . import TIMEOUT, inputs, require_timeout
from .baseline import Baselines
from .chance import Chance
from .graph import Graph
from .inputs import Trial
from .runtimes import Selection

TOLERANCE = 1e-4
NOISY_TOLERANCE = 1e-3
HALF_TOLERANCE = 2e-2
_TOLERANCES = {"quantized": 1e-1, "bfloat16": HALF_TOLERANCE, "float16": HALF_TOLERANCE}
_FLOATS = {
    TensorProto.BFLOAT16: "bfloat16",
    TensorProto.FLOAT16: "float16",
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
}
_SEEDED_SIZES = 3
_NOISE_SPREAD = 5  # between the errors of two sound runtimes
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
    allows_for_noise: bool = False  # the default tolerance gives way to the model's own rounding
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


def precision(graph: Graph) -> str:
    """The coarsest numbers in the model."""
    if any(re.search("Quantize|Dequantize|^QLinear|Integer$", n.op_type) for n in graph.nodes):
        return "quantized"
    elements = {tensor.data_type for tensor in graph.model.graph.initializer}
    elements |= {each.type.tensor_type.elem_type for each in graph.inputs.values()}
    elements |= {each.i for node in graph.nodes for each in node.attribute if each.name == "to"}
    return next((name for element, name in _FLOATS.items() if element in elements), "float32")


def default_tolerance(graph: Graph) -> float:
    """Runtimes round differently, so it follows the model's precision."""
    return _TOLERANCES.get(precision(graph), TOLERANCE)


class Samples:
    def __init__(self, graph: Graph, baselines: Baselines, request: Request) -> None:
        self.graph = graph
        self.request = request
        self.baselines = baselines
        self.has_reference = False  # one was needed, and has run
        self._reference = _Reference("none", lambda _: Refusal("`poolfix fix` refuses the model"))
        self._noise: dict[Trial, float] = {}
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

    def trials(self) -> list[Trial]:
        """Those without outputs get them from the first reference that runs any."""
        given = [inputs.from_data(self.graph, data) for data in self.request.data]
        lacking = len(self.request.input_shapes) + sum(not each.wanted for each in given)
        notes, first = self.notes, None
        for reference in self._references() if lacking or not given else ():
            self._reference, self.notes = reference, list(notes)
            trials = self._complete([replace(each) for each in given])
            if any(trial.reference == reference.description for trial in trials):
                self.has_reference = True
                return trials
            first = first or (trials, self.notes)
        trials, self.notes = first or (self._complete(given), self.notes)
        return trials

    def _references(self) -> Iterator[_Reference]:
        if self.request.oracle:
            yield _Reference("the PyTorch module", self._ask_oracle)
            return
        for baseline in self.baselines.neutral():
            yield _Reference(baseline.description, baseline.run, baseline.doubt)

    def _complete(self, trials: list[Trial]) -> list[Trial]:
        graph, request = self.graph, self.request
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

    def ask_reference(self, feed: Feed) -> Result:
        return self._reference.run(feed)

    def _ask_oracle(self, feed: Feed) -> Result:
        assert self.request.oracle
        try:
            return self.request.oracle(feed)
        except Exception as error:
            return Refusal(describe(error))

    def _add_reference(self, trial: Trial) -> Refusal | None:
        self.request.progress(f"the reference at {trial.size}")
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

    def _is_noise(self, difference: Difference, trial: Trial) -> bool:
        """Whether the error is slight, and ONNX Runtime with its optimiser has one like it."""
        if not self.request.allows_for_noise or self.request.tolerance is not None:
            return False
        if not (difference.error and self.tolerance < difference.error <= NOISY_TOLERANCE):
            return False
        if trial not in self._noise:
            self.request.progress(f"the model's own rounding at {trial.size}")
            result = self.baselines.optimised(trial.feed)
            self._noise[trial] = judge(result, self.graph.outputs, trial.wanted, 0).error or 0
        return difference.error / _NOISE_SPREAD <= self._noise[trial] <= NOISY_TOLERANCE

    def judge(self, result: Result, trial: Trial) -> Difference:
        result = self._without_chance(result, trial)
        difference = judge(result, self.graph.outputs, trial.wanted, self.tolerance)
        if not difference.agrees and self._is_noise(difference, trial):
            self.tolerance = NOISY_TOLERANCE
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
