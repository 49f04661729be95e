"""Finds the first node that a runtime gets wrong, and a small model that shows it.

Making a tensor an output can undo the fusion that causes a fault. So no tensor is ever read from
the middle of a model. The model is cut short instead, and a search by halves finds the node that
turns a right model into a wrong one. Every model that is called wrong was seen to be wrong.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from onnx import ModelProto, NodeProto, helper
from poolfix_runtimes.difference import Difference, judge
from poolfix_runtimes.worker import Array, Feed

from .baseline import Baseline
from .graph import Graph, reads
from .runtimes import Runtime

_MAKE_SEQUENCES = ("SplitToSequence", "SequenceConstruct", "SequenceInsert", "SequenceErase")
_DEPTHS = (1, 2, 3, 4, 6, 8, 16, 32)  # of the small models that are tried
_NEIGHBOURS = 8  # how many cuts are tried in place of one that tells nothing


@dataclass(frozen=True)
class Probe:
    """A part of the model, and how the runtime did on it."""

    model: ModelProto
    feed: Feed
    wanted: dict[str, Array]
    difference: Difference


@dataclass(frozen=True)
class Search:
    graph: Graph
    runtime: Runtime
    feed: Feed
    baseline: Baseline | None  # without one, only refusals can be traced
    tolerance: float
    is_refusal: bool  # whether the whole model was refused
    progress: Callable[[str], object]

    def refuses_any_model(self) -> bool:
        """Whether the cause is the file's IR version, opsets or input types."""
        if not (self.is_refusal and self.feed):
            return False
        name = next(iter(self.feed))
        node = helper.make_node("Identity", [name], [f"{name}/copy"])
        wanted = {node.output[0]: self.feed[name]}
        probe = self._run([node], {name: self.feed[name]}, node.output, wanted)
        return probe.difference.outcome == "refused"

    def first_wrong(self) -> tuple[NodeProto, Probe] | None:
        """The node, and the smallest model found that is still wrong."""
        steps = self._steps()
        right, wrong = -1, len(steps) - 1
        failure = None
        while wrong - right > 1:
            self.progress(f"{self.runtime.name}: {wrong - right} nodes are left to search")
            told = self._probe_between(steps, right, wrong)
            if told is None:
                return None
            step, probe = told
            if probe.difference.agrees:
                right = step
            else:
                wrong, failure = step, probe
        failure = failure or self._probe(self.graph.outputs)
        if not steps or not self._shows_fault(failure):
            return None
        node = self.graph.nodes[steps[wrong]]
        return node, self._shrink(node, failure)

    def _steps(self) -> list[int]:
        """The nodes after which the model can be cut."""
        needed, _ = self.graph.ancestry(self.graph.outputs)
        return [index for index in needed if self._exposable(self.graph.nodes[index])]

    def _exposable(self, node: NodeProto) -> list[str]:
        if node.op_type in _MAKE_SEQUENCES:
            return []
        return [name for name in node.output if name in self.graph.activations]

    def _crossing(self, last: int) -> list[str]:
        """What the nodes up to `last` hand to the rest of the model."""
        nodes = self.graph.nodes
        needed = {name for node in nodes[last + 1 :] for name in reads(node)}
        needed.update(self.graph.outputs)
        made = (name for node in nodes[: last + 1] for name in self._exposable(node))
        return [name for name in made if name in needed]

    def _probe_between(self, steps: list[int], right: int, wrong: int) -> tuple[int, Probe] | None:
        """A runtime that runs the whole model may still refuse a cut, which tells nothing."""
        middle = (right + wrong) // 2
        nearest = sorted(range(right + 1, wrong), key=lambda step: abs(step - middle))
        for step in nearest[:_NEIGHBOURS]:
            probe = self._probe(self._crossing(steps[step]))
            if probe.difference.agrees or self._shows_fault(probe):
                return step, probe
        # Where every cut in the range is refused, the range acts as one node.
        return (wrong - 1, _AS_IF_RIGHT) if len(nearest) <= _NEIGHBOURS else None

    def _shows_fault(self, probe: Probe) -> bool:
        return not probe.difference.agrees and (
            self.is_refusal or probe.difference.outcome != "refused"
        )

    def _shrink(self, node: NodeProto, failure: Probe) -> Probe:
        """Starts from the node alone, and adds what comes before it until the fault is back."""
        self.progress(f"{self.runtime.name}: looking for a small model that shows the fault")
        tensor = failure.difference.tensor
        outputs = [tensor] if tensor else self._exposable(node)
        for probe in self._growing(outputs):
            if probe.difference.outcome == failure.difference.outcome:
                return probe
        return failure

    def _growing(self, outputs: Sequence[str]) -> Iterator[Probe]:
        tried = []
        for depth in _DEPTHS:
            part = self.graph.ancestry(outputs, self._stopping_at(depth))
            if part not in tried:
                tried.append(part)
                yield self._probe(outputs, depth)

    def _stopping_at(self, depth: int | None) -> Callable[[str, int], bool]:
        """Only a tensor that the baseline has can become an input."""
        if depth is None or self.baseline is None:
            return lambda *_: False
        known = self.graph.activations & self.baseline.graph.producers.keys()
        return lambda name, distance: distance >= depth and name in known

    def _probe(self, outputs: Sequence[str], depth: int | None = None) -> Probe:
        indices, inputs = self.graph.ancestry(outputs, self._stopping_at(depth))
        values = self.baseline.values([*inputs, *outputs], self.feed) if self.baseline else {}
        values |= self.feed
        if any(name not in values for name in inputs):
            return _AS_IF_RIGHT
        nodes = [self.graph.nodes[index] for index in indices]
        wanted = {name: values[name] for name in outputs if name in values}
        return self._run(nodes, {name: values[name] for name in inputs}, outputs, wanted)

    def _run(
        self,
        nodes: Sequence[NodeProto],
        feed: Feed,
        outputs: Sequence[str],
        wanted: dict[str, Array],
    ) -> Probe:
        model = self.graph.cut(nodes, feed, outputs, wanted)
        path = self.graph.write_beside(model)
        result = self.runtime.run(str(path), outputs, feed)
        path.unlink()
        if isinstance(result, list) and len(result) == len(outputs):
            result = [
                got if name in self.graph.outputs else _as_inner(got, wanted.get(name))
                for name, got in zip(outputs, result, strict=True)
            ]
        return Probe(model, feed, wanted, judge(result, outputs, wanted, self.tolerance))


def _as_inner(got: Array, wanted: Array | None) -> Array:
    """OpenCV 4 hands out a vector as a matrix, which harms nothing inside a model."""
    is_vector = wanted is not None and wanted.ndim < 2 and got.size == wanted.size
    return got.reshape(wanted.shape) if wanted is not None and is_vector else got


_AS_IF_RIGHT = Probe(ModelProto(), {}, {}, Difference("agrees"))
