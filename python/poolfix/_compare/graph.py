"""A model in the scratch folder, and the smaller models that can be cut from it."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper
from poolfix_runtimes.worker import Array

from .. import _native as native
from .._options import Options, build
from .._sources import load
from .outline import Outline

READS_ONLY_SHAPES = ("Shape", "Size")
_CUT_NUMBERS = itertools.count()


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def reads(node: NodeProto) -> Iterator[str]:
    """Every name that the node reads, from inside its subgraphs too."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        yield from (output.name for output in graph.output)
        for inner in graph.node:
            yield from reads(inner)


def _fits(declared: ValueInfoProto, array: Array) -> bool:
    dims = declared.type.tensor_type.shape.dim
    sizes = zip(dims, array.shape, strict=False)
    return len(dims) == array.ndim and all(dim.dim_value in (0, size) for dim, size in sizes)


def describe_nodes(path: Path, options: Options, with_mends: bool) -> dict[str, Any]:
    with ExitStack() as stack:
        arguments = load(stack, path), build(stack, options), with_mends
        return dict(json.loads(native.text_from("describe_nodes", *arguments)))


class Graph:
    """Weights stay in their files, so every cut is written into the same folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._outline = Outline(path)
        self.model: ModelProto = self._outline.model
        graph = self.model.graph
        weights = {tensor.name for tensor in graph.initializer}
        weights |= {sparse.values.name for sparse in graph.sparse_initializer}
        self.nodes: Sequence[NodeProto] = graph.node
        self.inputs = {each.name: each for each in graph.input if each.name not in weights}
        self.outputs = [each.name for each in graph.output]
        self.producers = {
            name: index for index, node in enumerate(self.nodes) for name in node.output if name
        }
        self._declared: dict[str, ValueInfoProto] = {
            each.name: each for each in (*graph.value_info, *graph.input, *graph.output)
        }

    @property
    def level(self) -> tuple[int, int]:
        """Its opset and IR version."""
        standard = (each for each in self.model.opset_import if each.domain in ("", "ai.onnx"))
        return max((each.version for each in standard), default=0), self.model.ir_version

    @property
    def has_external_data(self) -> bool:
        return any(tensor.external_data for tensor in self.model.graph.initializer)

    @cached_property
    def activations(self) -> set[str]:
        """The tensors that depend on an input's values: no constants, and no sizes."""
        found = set(self.inputs)
        for node in self.nodes:
            if node.op_type not in READS_ONLY_SHAPES and not found.isdisjoint(reads(node)):
                found.update(filter(None, node.output))
        return found

    @cached_property
    def variables(self) -> set[str]:
        """The tensors that depend on an input, if only on its size."""
        found = set(self.inputs)
        for node in self.nodes:
            if not found.isdisjoint(reads(node)):
                found.update(filter(None, node.output))
        return found

    @cached_property
    def described(self) -> dict[str, Any]:
        """The types that the library infers, and what a target's conditions see of each node."""
        return describe_nodes(self.path, {}, False)

    def ancestry(
        self, outputs: Iterable[str], stops: Callable[[str, int], bool] = lambda *_: False
    ) -> tuple[list[int], list[str]]:
        """The nodes that compute `outputs`, and the inputs that those need.

        A tensor becomes an input if it `stops` the search at its distance from the outputs.
        """
        nodes: set[int] = set()
        inputs = []
        level = list(dict.fromkeys(outputs))
        seen = set(level)
        for distance in itertools.count():
            found: list[str] = []
            for name in level:
                if name in self.inputs or (name in self.producers and stops(name, distance)):
                    inputs.append(name)
                elif name in self.producers and self.producers[name] not in nodes:
                    nodes.add(self.producers[name])
                    found += reads(self.nodes[self.producers[name]])
            level = [name for name in dict.fromkeys(found) if name not in seen]
            seen.update(level)
            if not level:
                break
        return sorted(nodes), [name for name in inputs if self.producers.get(name) not in nodes]

    def cut(
        self,
        nodes: Sequence[NodeProto],
        inputs: Mapping[str, Array],
        outputs: Sequence[str],
        values: Mapping[str, Array],
    ) -> ModelProto:
        """A model of some nodes. Declared shapes are kept, since they can cause a fault."""
        source = self.model.graph
        read = {name for node in nodes for name in reads(node)} | set(outputs)
        inner = {name for node in nodes for name in node.output} - set(outputs)
        weights_as_inputs = [
            each for each in source.input if each.name in read and each.name not in self.inputs
        ]
        graph = helper.make_graph(
            nodes,
            source.name or "part",
            [self._input(name, array) for name, array in inputs.items()] + weights_as_inputs,
            [self._output(name, values.get(name)) for name in outputs],
            [tensor for tensor in source.initializer if tensor.name in read],
            value_info=[each for each in source.value_info if each.name in inner],
            sparse_initializer=[s for s in source.sparse_initializer if s.values.name in read],
        )
        return helper.make_model(
            graph,
            ir_version=self.model.ir_version,
            opset_imports=self.model.opset_import,
            functions=self.model.functions,
            producer_name=self.model.producer_name,
            producer_version=self.model.producer_version,
        )

    def write_beside(self, model: ModelProto) -> Path:
        """Under a new name each time, since a runtime remembers the last one."""
        path = self.path.with_name(f"{self.path.stem}-part-{next(_CUT_NUMBERS)}.onnx")
        self._outline.write(model, path)
        return path

    def _inferred(self, name: str, array: Array | None) -> ValueInfoProto | None:
        """An axis stays dynamic in a part, or else a mend might suit the part and not the whole."""
        if (known := self.described["types"].get(name)) is None:
            return None
        info = helper.make_tensor_value_info(name, known["element"], known["shape"])
        return info if array is None or _fits(info, array) else None

    def _input(self, name: str, array: Array) -> ValueInfoProto:
        if name in self.inputs:
            return self._declared[name]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        return self._inferred(name, array) or helper.make_tensor_value_info(
            name, element, array.shape
        )

    def _output(self, name: str, array: Array | None) -> ValueInfoProto:
        if name in self._declared:
            return self._declared[name]
        if inferred := self._inferred(name, array):
            return inferred
        if array is None:
            return helper.make_empty_tensor_value_info(name)
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, element, [None] * array.ndim)
