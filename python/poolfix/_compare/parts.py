"""Runs parts of a model on a device, and says when a failure is the part's own.

Making a tensor an output can undo the fusion that causes a fault. So no tensor is ever read from
the middle of a model: the model is cut short instead. A device may not take the cut's inputs or
output, and so a failure counts only where a control with the same ones has run right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper
from poolfix_runtimes.difference import Difference, judge
from poolfix_runtimes.worker import Array, Feed

from .baseline import Baseline
from .device import Device, Port, as_inner, port_of
from .graph import Graph

HALF_LIMIT = 65504.0
_FLAT = "poolfix/flat"


@dataclass(frozen=True)
class Probe:
    """A part of the model, and how the device did on it."""

    model: ModelProto
    feed: Feed
    wanted: dict[str, Array]
    difference: Difference

    @property
    def is_flattened(self) -> bool:
        return _FLAT in self.wanted


def inner_tolerance(whole: Difference, tolerance: float) -> float:
    """Rounding inside the model must not be taken for the cause of a far larger error."""
    return float(
        np.clip((whole.error or 1) / 10, tolerance, max(tolerance, min(10 * tolerance, 0.1)))
    )


@dataclass(frozen=True)
class Strictness:
    tolerance: float
    is_half: bool = False  # the device computes in float16

    def _saturated(self, array: Array) -> Array:
        """A mask's lowest number becomes minus infinity in float16, and does its job as well."""
        is_clipped = self.is_half and array.dtype.kind == "f"
        return np.clip(array, -HALF_LIMIT, HALF_LIMIT) if is_clipped else array

    def run(self, device: Device, path: Path, part: Probe, ends: Sequence[str], what: str) -> Probe:
        """Runs a file that has the part's inputs and outputs. `ends` are the whole model's."""
        outputs = [each.name for each in part.model.graph.output]
        result = device.run(path, outputs, part.feed, what)
        wanted = {name: self._saturated(array) for name, array in part.wanted.items()}
        if isinstance(result, list) and len(result) == len(outputs):
            result = [
                self._saturated(got if name in ends else as_inner(got, wanted.get(name)))
                for name, got in zip(outputs, result, strict=True)
            ]
        difference = judge(result, outputs, wanted, self.tolerance)
        if difference.agrees:
            device.note_agreement(part.feed, list(wanted.values()))
        return Probe(part.model, part.feed, part.wanted, difference)


@dataclass(frozen=True)
class Parts:
    graph: Graph
    device: Device
    feed: Feed
    baseline: Baseline | None  # without one, only refusals can be traced
    strictness: Strictness
    is_refusal: bool  # whether the whole model was refused

    def port(self, name: str) -> Port | None:
        if (known := self.graph.described["types"].get(name)) is None:
            return None
        first = next(iter(known["shape"]), 1)
        if isinstance(first, str):  # most likely the batch
            first = max((array.shape[0] for array in self.feed.values() if array.ndim), default=1)
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(known["element"]))
        return dtype, len(known["shape"]), first > 1

    def may_be_output(self, name: str) -> bool:
        return (port := self.port(name)) is None or self.device.may_give(port)

    def nodes(self, output: str, depth: int | None) -> tuple[list[int], list[str]]:
        """Those at up to this distance from the output, and the inputs that they need."""
        if depth is None or self.baseline is None:
            return self.graph.ancestry([output])
        known = self.graph.activations & self.baseline.graph.producers.keys()

        def stops(name: str, distance: int) -> bool:
            if distance < depth or name not in known:
                return False
            return (port := self.port(name)) is None or self.device.may_take(port)

        return self.graph.ancestry([output], stops)

    def probe(self, output: str, what: str, depth: int | None = None) -> Probe | None:
        """None if it tells nothing."""
        if (part := self._cut(output, depth)) is None:
            return None
        like = part.wanted.get(output, self._stand_in(output))
        if self.device.may_give(port_of(like)):
            probe = self._run(part, what)
            if probe.difference.agrees:
                return probe
            if not self._takes_inputs(part):
                return None
            if self._counts(probe) and self._gives(like):
                return probe
        flat = self._flattened(part, output, like)
        if flat is None or not self._takes_inputs(part):
            return None
        probe = self._run(flat, what)
        is_told = probe.difference.agrees or (self._counts(probe) and self._gives(self._flat(like)))
        return probe if is_told else None

    def gives(self, output: str) -> bool:
        return self._gives(self._stand_in(output))

    def refuses_inputs(self, failure: Probe) -> bool:
        """Whether the model's own inputs explain a refusal, since no control with them runs."""
        is_own = failure.difference.outcome == "refused" and failure.feed.keys() <= self.feed.keys()
        return is_own and not self.device.takes(failure.feed, self.graph)

    def _counts(self, probe: Probe) -> bool:
        """A device that runs the whole model may still refuse a cut, which tells nothing."""
        return self.is_refusal or probe.difference.outcome != "refused"

    def _gives(self, like: Array) -> bool:
        return self.device.gives(like, self.graph)

    def _takes_inputs(self, part: Probe) -> bool:
        is_prefix = part.feed.keys() <= self.feed.keys()
        return is_prefix or self.device.takes(part.feed, self.graph)

    def _stand_in(self, name: str) -> Array:
        dtype, rank, is_batch = self.port(name) or (np.dtype(np.float32), 4, False)
        return np.zeros([1 + is_batch, *[2] * (rank - 1)][:rank], dtype)

    def _cut(self, output: str, depth: int | None) -> Probe | None:
        indices, inputs = self.nodes(output, depth)
        values = self.baseline.values([*inputs, output], self.feed) if self.baseline else {}
        values |= self.feed
        if any(name not in values for name in inputs):
            return None
        feed = {name: values[name] for name in inputs}
        wanted = {name: values[name] for name in [output] if name in values}
        nodes = [self.graph.nodes[index] for index in indices]
        model = self.graph.cut(nodes, feed, [output], wanted)
        return Probe(model, feed, wanted, Difference("no-reference"))

    def _flat(self, array: Array) -> Array:
        """As floats in one row, at the rank of the model's own output, which the device takes."""
        rank = (self.port(self.graph.outputs[0]) or (None, 2))[1]
        return array.astype(np.float32).reshape([1] * (min(max(rank, 1), 4) - 1) + [-1])

    def _flattened(self, part: Probe, output: str, like: Array) -> Probe | None:
        """None where that would be the same kind of output, or there is no need."""
        flat = self._flat(like)
        if port_of(flat) == port_of(like) or not self.device.may_give(port_of(flat)):
            return None
        model = ModelProto()
        model.CopyFrom(part.model)
        graph, source = model.graph, output
        if like.dtype != np.float32:
            cast = helper.make_node("Cast", [output], [f"{_FLAT}/cast"], to=TensorProto.FLOAT)
            graph.node.append(cast)
            source = cast.output[0]
        shape = np.array([*flat.shape[:-1], -1], np.int64)
        graph.initializer.append(numpy_helper.from_array(shape, f"{_FLAT}/shape"))
        graph.node.append(helper.make_node("Reshape", [source, f"{_FLAT}/shape"], [_FLAT]))
        dims = graph.output[0].type.tensor_type.shape.dim
        is_static = output in part.wanted and all(dim.HasField("dim_value") for dim in dims)
        sizes = [*flat.shape[:-1], flat.size if is_static else None]
        graph.output[0].CopyFrom(helper.make_tensor_value_info(_FLAT, TensorProto.FLOAT, sizes))
        return Probe(model, part.feed, {_FLAT: flat} if part.wanted else {}, part.difference)

    def _run(self, part: Probe, what: str) -> Probe:
        path = self.graph.write_beside(part.model)
        try:
            return self.strictness.run(self.device, path, part, self.graph.outputs, what)
        finally:
            path.unlink()
