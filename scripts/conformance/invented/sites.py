"""A model as an invented device's compiler sees it, and the ways to spoil a node."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, inliner, numpy_helper
from poolfix_runtimes.worker import onnxruntime

from ..worker import Array, Feed

# Attributes that are lists have their defaults only in the standard's prose.
_USUAL_CELL = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_STRUCTURAL = {"kernel_shape", "hidden_size", "num_outputs", "value", "num_heads", "axes", "split"}


def compute(model: onnx.ModelProto, feed: Feed) -> list[Array]:
    """Without the optimiser, which would undo some faults and add its own."""
    outputs = [each.name for each in model.graph.output]
    return onnxruntime(optimise=False)(model.SerializeToString(), outputs)(feed)


class View:
    """All that it tells is of the model as it was given, whatever faults have done since."""

    def __init__(self, model: onnx.ModelProto, feed: Feed) -> None:
        self.model = inliner.inline_local_functions(model) if model.functions else model
        self.feed = feed
        graph = self.model.graph
        self.opset = next(e.version for e in model.opset_import if e.domain in ("", "ai.onnx"))
        self.outputs = [each.name for each in graph.output]
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        self.origins: dict[str, str] = {}  # every compiler sees through Identity
        self.stored = set(self.weights)
        self.sites: list[Site] = []
        for node in graph.node:
            if node.op_type == "Identity":
                self.origins[node.output[0]] = self.origin(node.input[0])
            elif node.op_type == "Constant":
                self.stored.add(node.output[0])
            else:
                self.sites.append(Site(self, node))
        self.producers = {name: site for site in self.sites for name in site.node.output}
        self.readers = Counter(name for site in self.sites for name in site.inputs if name)
        self.readers.update(map(self.origin, self.outputs))

    def origin(self, name: str) -> str:
        return self.origins.get(name, name)

    @cached_property
    def values(self) -> dict[str, Any]:
        """Every tensor, from a sound run."""
        names = [name for node in self.model.graph.node for name in node.output if name]
        traced = onnx.ModelProto()
        traced.CopyFrom(self.model)
        del traced.graph.output[:]
        traced.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        computed = dict(zip(names, compute(traced, self.feed) if names else [], strict=True))
        weights = {name: numpy_helper.to_array(each) for name, each in self.weights.items()}
        return weights | self.feed | computed

    def spoilt(self) -> onnx.ModelProto:
        """A copy with the faults' edits. It declares no shapes, since they may have changed."""
        edits = {site.node.output[0]: site.written() for site in self.sites}
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        del model.graph.node[:], model.graph.value_info[:]
        for node in self.model.graph.node:
            model.graph.node.extend(edits.get(node.output[0], [node]))
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        return model


class Site:
    """A node. Faults read `node`, and edit `edited`."""

    def __init__(self, view: View, node: onnx.NodeProto) -> None:
        self.view, self.node, self.op = view, node, node.op_type
        self.inputs = list(map(view.origin, node.input))
        self.edited = onnx.NodeProto()
        self.edited.CopyFrom(node)
        self._before: list[onnx.NodeProto] = []
        self._after: list[onnx.NodeProto] = []

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return {each.name: helper.get_attribute_value(each) for each in self.node.attribute}

    @cached_property
    def schema(self) -> Any:
        is_known = onnx.defs.has(self.op, self.view.opset)
        return onnx.defs.get_schema(self.op, self.view.opset) if is_known else None

    @cached_property
    def unusual(self) -> list[str]:
        """The optional attributes that are not at their default."""
        found = []
        for name, value in self.attributes.items():
            declared = self.schema.attributes.get(name) if self.schema else None
            if declared is None or declared.required or name in _STRUCTURAL:
                continue
            if name in _USUAL_CELL:
                is_usual = set(value) <= {_USUAL_CELL[name]}
            else:
                default = declared.default_value
                is_usual = bool(default.type) and value == helper.get_attribute_value(default)
            found += [] if is_usual else [name]
        return found

    def position(self, formal: str) -> int | None:
        """Of the input that the standard calls so, if the node has it."""
        names = [each.name for each in self.schema.inputs] if self.schema else []
        index = names.index(formal) if formal in names else len(self.inputs)
        return index if index < len(self.inputs) and self.inputs[index] else None

    def is_stored(self, index: int) -> bool:
        return self.inputs[index] in self.view.stored

    def value(self, index: int) -> Array:
        return self._array(self.inputs[index] if index < len(self.inputs) else "")

    def setting(self, name: str) -> Array:
        """An attribute, or the input that has taken its place. Empty if the node has neither."""
        if name in self.attributes:
            return np.array(self.attributes[name])
        index = self.position(name)
        return np.zeros(0, np.int64) if index is None else self.value(index)

    @property
    def result(self) -> Array:
        return self._array(self.node.output[0])

    def _array(self, name: str) -> Array:
        value = self.view.values.get(name)
        return value if isinstance(value, np.ndarray) else np.zeros(0, np.float32)

    # ---- Edits ----

    def set(self, name: str, value: Any) -> None:
        """Replaces a setting, or with None takes it away."""
        if (index := self.position(name)) is not None and name not in self.attributes:
            self.set_input(index, value)
            return
        kept = [each for each in self.edited.attribute if each.name != name]
        if value is not None:
            kept.append(helper.make_attribute(name, np.array(value).tolist()))
        del self.edited.attribute[:]
        self.edited.attribute.extend(kept)

    def set_input(self, index: int, value: Array | None) -> None:
        self.edited.input[index] = "" if value is None else self._constant(value)

    def pass_through(self, op: str, *operands: Array, **attributes: Any) -> None:
        """Puts one more node behind the first output."""
        last = self._after[-1] if self._after else self.edited
        name, last.output[0] = last.output[0], f"{self.node.output[0]}/spoilt{len(self._after)}"
        inputs = [last.output[0], *map(self._constant, operands)]
        self._after.append(helper.make_node(op, inputs, [name], **attributes))

    def written(self) -> Sequence[onnx.NodeProto]:
        return [*self._before, self.edited, *self._after]

    def _constant(self, value: Array) -> str:
        name = f"{self.node.output[0]}/given{len(self._before)}"
        tensor = numpy_helper.from_array(np.asarray(value))
        self._before.append(helper.make_node("Constant", [], [name], value=tensor))
        return name
