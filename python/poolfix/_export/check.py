"""Holds an exported model against the module that it came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from .._commands import fix
from .._compare import run as comparing
from .._compare import runtimes, samples
from .._compare.chance import Chance
from .._compare.graph import Graph
from .._compare.inputs import require_plain_tensors
from .._compare.runtimes import Installed, Selection
from .._comparison import Comparison, Run
from .._errors import LimitError, RefusedError, UsageError
from .._options import Names, Options, family_of, listed, targets_in
from .example import Example

# A check that nobody asked for must not fail on the rounding of a deep network, or on TF32.
_UNASKED_TOLERANCE = 1e-3
_LARGEST_TO_SEARCH = 2**29  # bytes; a search for the wrong node loads the model many times
_DRAWS = 4
# ONNX Runtime's words for a model that it lacks the means for.
_LACKS = re.compile("NOT_IMPLEMENTED|not a registered|Unsupported model IR|official support")
_TRAINS = "the module was exported in training mode, and checked in evaluation mode: call .eval()"


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison | None = None
    note: str | None = None
    is_unchecked: bool = False
    # It agrees in every value, as closely as `compare` asks, while each dynamic axis varies.
    holds_at_other_sizes: bool = False

    @property
    def ok(self) -> bool:
        return self.is_unchecked or bool(self.comparison)


def _unchecked(reason: str) -> Outcome:
    return Outcome(note=f"the model was not checked: {reason}", is_unchecked=True)


def select_runtimes(check: bool | Names, options: Options) -> Selection:
    """For a check that was asked for. True is the targets, where those can be run here."""
    if not isinstance(check, bool):
        return runtimes.select(list(map(str, listed(check))))
    families = {family_of(str(target).lower()) for target in targets_in(options)}
    named = [family for family in runtimes.PACKAGES if family in families]
    return runtimes.select([], families=named or list(runtimes.PACKAGES))


def _covers(target: str, installed: Installed) -> bool:
    """Whether a target such as opencv@4.11-4.12 or onnxruntime@1.33+ has this release."""

    def release(text: str) -> list[int]:
        return list(map(int, re.findall(r"\d+", text)[:2]))

    family, _, versions = target.partition("@")
    least, most = release(versions.partition("-")[0]), release(versions.rpartition("-")[2])
    found = release(installed.version)
    is_below_end = versions.endswith("+") or found[: len(most)] <= most
    return family == installed.family and least <= found and is_below_end


def _installed_targets(targets: Sequence[str]) -> Selection:
    chosen, notes = [], []
    for family in dict.fromkeys(map(family_of, targets)):
        installed = runtimes.find(family) if family in runtimes.PACKAGES else None
        if installed and any(_covers(target, installed) for target in targets):
            chosen.append(installed)
        elif installed:
            notes.append(f"{family} was not run: {installed.name} is installed, and is no target")
        else:
            notes.append(f"{family} was not run: it is not installed, or poolfix cannot drive it")
    return Selection(chosen, notes)


def _tells_nothing(run: Run, is_target: bool) -> bool:
    detail = run.detail or ""
    if run.outcome != "refused":
        return run.outcome == "no-reference"
    is_beyond_it = bool(_LACKS.search(detail)) or detail.startswith("no answer in")
    return detail.startswith("it does not start") or (is_beyond_it and not is_target)


def _what_chance_leaves(example: Example) -> samples.Judged:
    """What can be compared of the outputs that random nodes reach."""
    draws = []
    with torch.random.fork_rng(devices=[]):
        for seed in range(_DRAWS):
            torch.default_generator.manual_seed(seed)
            try:
                draws.append(example.run(example.feed))
            except Exception:
                return "values"  # the comparison reports that the module fails
    pairs = [pair for draw in draws[1:] for pair in zip(draws[0], draw, strict=False)]
    if any(one.shape != other.shape for one, other in pairs):
        return "nothing"
    is_steady = all(np.allclose(one, other, equal_nan=True) for one, other in pairs)
    return "values" if is_steady else "shapes"


def _varies_every_axis(graph: Graph, comparison: Comparison) -> bool:
    tried = [[each.split("x") for each in sample.size.split("+")] for sample in comparison.samples]
    return len(tried) > 1 and all(
        dim.dim_value > 0 or len({shapes[index][axis] for shapes in tried}) > 1
        for index, declared in enumerate(graph.inputs.values())
        for axis, dim in enumerate(declared.type.tensor_type.shape.dim)
    )


@dataclass(frozen=True)
class Check:
    example: Example
    name: str
    asked: Selection | None  # None for the default check, which raises nothing
    tolerance: float | None
    has_named_targets: bool
    was_training: bool

    def run(self, path: Path, targets: Sequence[str], keep: Sequence[str]) -> Outcome:
        """`targets` are those that the model at `path` was fixed for."""
        if self.asked:
            return self._compare(path, self.asked, keep)
        try:
            return self._run_unasked(path, targets, keep)
        except (UsageError, LimitError, RefusedError) as error:
            if self.was_training and isinstance(error, samples.OutputCountError):
                return Outcome(note=f"{error}; {_TRAINS}")
            return _unchecked(str(error))

    def _run_unasked(self, path: Path, targets: Sequence[str], keep: Sequence[str]) -> Outcome:
        wanted = [t for t in targets if self.has_named_targets or family_of(t) == "onnxruntime"]
        selection = _installed_targets(wanted)
        is_target = self.has_named_targets and bool(selection.chosen)
        if not selection.chosen:
            installed = runtimes.find("onnxruntime")
            if installed is None:
                return _unchecked("there is no runtime to run it on: pip install onnxruntime")
            # Its own faults say nothing about the export, and a file for others may meet them.
            path = Path(
                fix(path, path.with_stem(f"{path.stem}-stand-in"), targets="onnxruntime").output
                or path
            )
            note = f"{installed.name} stands in for the targets, on a copy that is fixed for it"
            selection = Selection([installed], [*selection.notes, note])
        outcome = self._compare(path, selection, keep)
        assert outcome.comparison is not None
        failed = [run for run in outcome.comparison.runs if run.outcome != "agrees"]
        if failed and all(_tells_nothing(run, is_target) for run in failed):
            return _unchecked(f"{failed[0].runtime}: {failed[0].detail}")
        return outcome

    def _default_tolerance(self, strict: float) -> float:
        if self.asked:
            return strict
        on_cpu = all(leaf.is_cpu for leaf in self.example.leaves if torch.is_tensor(leaf))
        return max(strict, _UNASKED_TOLERANCE if on_cpu else samples.HALF_TOLERANCE)

    def _compare(self, path: Path, selection: Selection, keep: Sequence[str]) -> Outcome:
        graph, example = Graph(path.absolute()), self.example
        require_plain_tensors(graph)
        if unknown := [name for name in graph.inputs if name not in example.places]:
            raise UsageError(f"the input '{unknown[0]}' is none of the module's arguments")
        chance = Chance(graph.model)
        norms = (node for node in graph.nodes if node.op_type == "BatchNormalization")
        if any((node.name or node.output[0]) in keep for node in (*chance.nodes, *norms)):
            example = replace(example, evaluates=False)
        strict = samples.default_tolerance(graph)
        request = samples.Request(
            selection,
            oracle=example.run,
            example=example.feed,
            tolerance=self._default_tolerance(strict) if self.tolerance is None else self.tolerance,
            locate=sum(file.stat().st_size for file in path.parent.iterdir()) < _LARGEST_TO_SEARCH,
            of_random_outputs=_what_chance_leaves(example) if chance.outputs else "values",
        )
        comparison = comparing.compare_in_place(graph, self.name, request)
        if not comparison:
            return Outcome(comparison, _TRAINS if self.was_training and example.evaluates else None)
        is_close = all((run.error or 0) <= (self.tolerance or strict) for run in comparison.runs)
        is_whole = request.of_random_outputs == "values" and _varies_every_axis(graph, comparison)
        return Outcome(comparison, holds_at_other_sizes=is_close and is_whole)
