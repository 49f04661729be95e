"""Made-up devices for the probe kit: ONNX Runtime with its own few faults, and limits on top."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .runtimes import Refusal, Result
from .worker import Array, Feed

POOLS = ("MaxPool", "AveragePool")


@dataclass
class Node:
    """A node as a limit sees it. A limit that misreads the node edits `settings`."""

    op: str
    settings: dict[str, Any]  # its attributes, and the constant inputs of a Pad or a Slice
    opset: int
    ir_version: int
    shape: list[int]  # of the model's first input; 0 where it is dynamic
    outputs: int

    def of_pool(self, name: str) -> list[int]:
        """An attribute as a list, which is [0] for any node but a pool."""
        return list(np.ravel(self.settings.get(name, 0))) if self.op in POOLS else [0]

    def is_uneven(self) -> bool:
        begins, ends = np.reshape(self.settings.get("pads", [0, 0]), (2, -1))
        return bool((begins != ends).any())


# True for a node that the device refuses.
Limit = Callable[[Node], bool | np.bool_]


def _misreads(op: str, name: str, change: Callable[[Any], Any]) -> Limit:
    def limit(node: Node) -> bool:
        if node.op in op.split() and name in node.settings:
            node.settings[name] = change(node.settings[name])
        return False

    return limit


def _lacks(op: str) -> Limit:
    return lambda node: node.op == op


LIMITS: dict[str, Limit] = {
    "opset-11": lambda node: node.opset > 11,
    "opset-13": lambda node: node.opset > 13,
    "ir-7": lambda node: node.ir_version > 7,
    "static": lambda node: 0 in node.shape,
    "2d": lambda node: node.op in POOLS and len(node.of_pool("kernel_shape")) != 2,
    "no-indices": lambda node: node.op == "MaxPool" and node.outputs > 1,
    "no-ceil": lambda node: any(node.of_pool("ceil_mode")),
    "no-dilations": lambda node: max(node.of_pool("dilations")) > 1,
    "no-pads": lambda node: any(node.of_pool("pads")),
    "no-counted-pads": lambda node: any(node.of_pool("count_include_pad")),
    "even-pads": lambda node: node.op in POOLS and node.is_uneven(),
    "even-pad-nodes": lambda node: node.op == "Pad" and node.is_uneven(),
    "pads-1": lambda node: max(node.of_pool("pads")) > 1,
    "half-pads": lambda n: max(n.of_pool("pads")) > max(n.of_pool("kernel_shape")) // 2,
    "finite-fills": lambda node: node.op == "Pad" and np.isinf(node.settings.get("value", 0)),
    "zero-fills": lambda node: node.op == "Pad" and node.settings.get("value", 0) != 0,
    "spatial-pads": lambda n: (
        n.op == "Pad" and np.reshape(n.settings["pads"], (2, -1))[:, :2].any()
    ),
    "no-edge": lambda node: node.op == "Pad" and node.settings.get("mode") == b"edge",
    "no-steps": lambda node: bool(np.any(node.settings.get("steps", 1) != 1)),
    "kernel-3": lambda node: max(node.of_pool("kernel_shape")) > 3,
    "stride-2": lambda node: max(node.of_pool("strides")) > 2,
    "kernel-2-up": lambda node: 1 in node.of_pool("kernel_shape"),
    "odd-kernels": lambda node: any(k and k % 2 == 0 for k in node.of_pool("kernel_shape")),
    "kernel-area-9": lambda node: bool(np.prod(node.of_pool("kernel_shape")) > 9),
    "no-gaps": lambda n: any(np.greater(n.of_pool("strides"), n.of_pool("kernel_shape"))),
    "end-pads": lambda node: any(node.of_pool("pads")[: len(node.of_pool("pads")) // 2]),
    "pad-nodes-1": lambda node: node.op == "Pad" and max(node.settings["pads"]) > 1,
    "old-averages": lambda node: node.op == "AveragePool" and node.opset > 18,
    "opset-13-up": lambda node: node.opset < 13,
    "square": lambda node: len(set(node.of_pool("kernel_shape"))) > 1,
    "equal-strides": lambda node: len(set(node.of_pool("strides"))) > 1,
    "ignores-ceil": _misreads("MaxPool AveragePool", "ceil_mode", lambda _: 0),
    "ignores-dilations": _misreads("MaxPool", "dilations", lambda old: [1] * len(old)),
    "always-counts": _misreads("AveragePool", "count_include_pad", lambda _: 1),
    "never-counts": _misreads("AveragePool", "count_include_pad", lambda _: 0),
    "mirrors-pads": _misreads("MaxPool AveragePool", "pads", lambda p: p[: len(p) // 2] * 2),
    "swaps-pads": _misreads("MaxPool AveragePool", "pads", lambda p: p[::-1]),
    "fills-zeros": _misreads("Pad", "value", lambda _: 0.0),
    **{
        f"no-{op}": _lacks(op)
        for op in ("Pad", "Slice", "Mul", "Div", "Max", "Add", "AveragePool", "MaxPool")
    },
}
INPUTS = {"Pad": {1: "pads", 2: "value"}, "Slice": {4: "steps"}}


class MadeUp:
    """Its name joins those of its limits with "+"."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._limits = [LIMITS[part] for part in name.split("+")]

    def run(self, model: bytes, feeds: Sequence[Feed]) -> list[Result]:
        proto = onnx.load_from_string(model)
        if not all(self._admit(proto, node) for node in list(proto.graph.node)):
            return [Refusal("beyond the limits of the device")] * len(feeds)
        return [_compute(proto, feed) for feed in feeds]

    def _admit(self, model: onnx.ModelProto, node: onnx.NodeProto) -> bool:
        graph = model.graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        for slot, name in INPUTS.get(node.op_type, {}).items():
            if slot < len(node.input) and node.input[slot] in constants:
                settings[name] = numpy_helper.to_array(constants[node.input[slot]])
        shape = [dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim]
        opset = model.opset_import[0].version
        seen = Node(node.op_type, settings, opset, model.ir_version, shape, len(node.output))
        if any(limit(seen) for limit in self._limits):
            return False
        for each in node.attribute if node.op_type in POOLS else []:
            each.CopyFrom(helper.make_attribute(each.name, settings[each.name]))
        if node.op_type == "Pad" and isinstance(settings.get("value"), float):
            del node.input[2:]
        return True


def _compute(model: onnx.ModelProto, feed: Feed) -> Result:
    ort = import_module("onnxruntime")
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    try:
        outputs: list[Array] = ort.InferenceSession(model.SerializeToString(), options).run(
            None, feed
        )
    except Exception as error:
        return Refusal(str(error))
    return outputs
