"""A seed at one opset, with other element types or dynamic sizes, as a model with its result."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from poolfix_runtimes.worker import Array, Feed

from . import reference
from .seeds import Argument, Literal, Seed, Tensor

REALS = ("float", "float16", "bfloat16", "double")
INTEGERS = ("int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8")
TYPES = (*REALS, *INTEGERS, "bool")
LETTER_TYPES = {"i": "int64", "b": "bool", "q": "uint8", "s": "int8"}
OLDEST_OPSET, USUAL_OPSET = 10, 11


@dataclass(frozen=True)
class Case:
    seed: Seed
    opset: int
    retyped: tuple[str, str] | None = None  # a type variable of the schema, and its element type
    dynamic: str = ""  # "batch", or "sizes" for the last axis but one too
    is_folded: bool = False  # every input is stored
    cast: str = ""  # this type is cast from and to float, since the runtime cannot be fed it
    after_layer: bool = False  # each input passes a Conv or a Gemm that changes nothing


@dataclass(frozen=True)
class Built:
    model: bytes
    feed: Feed
    expected: list[Array]

    @cached_property
    def digest(self) -> str:
        cells = b"".join(array.tobytes() for array in self.feed.values())
        return hashlib.sha256(self.model + cells).hexdigest()[:20]


@cache
def _versions() -> dict[str, list[int]]:
    """Those that poolfix knows, which may be more than the installed `onnx` does."""
    rows = map(str.split, Path(__file__).with_name("versions.txt").read_text().splitlines()[1:])
    return {operator: list(map(int, versions)) for operator, *versions in rows}


def opsets_of(operator: str) -> list[int]:
    """One opset for each version of the operator."""
    versions = _versions().get(operator, [])
    opsets = {max(since, USUAL_OPSET) for since in versions}
    is_renewed = USUAL_OPSET in versions and min(versions) < USUAL_OPSET
    return sorted(opsets | {OLDEST_OPSET} if is_renewed else opsets)


@cache
def schema_of(operator: str, opset: int) -> Any:
    return onnx.defs.get_schema(operator, min(opset, onnx.defs.onnx_opset_version()))


@cache
def type_variables(operator: str, opset: int) -> dict[str, list[str]]:
    """Those of its inputs, with the types that each admits. A sequence counts for nothing."""
    schema = schema_of(operator, opset)
    used = {port.type_str for port in schema.inputs}
    return {
        each.type_param_str: [t[7:-1] for t in each.allowed_type_strs if t.startswith("tensor(")]
        for each in schema.type_constraints
        if each.type_param_str in used
    }


def _element(name: str) -> int:
    return int(onnx.TensorProto.DataType.Value(name.upper()))


def _drawn(tensor: Tensor, slot: int, kind: str) -> Array:
    """Reals are exact in every type, and no halves. Integers are small, and never wrap."""
    letter, shape = tensor.letter, tensor.shape
    rng = np.random.default_rng([slot, *shape])
    if letter in "iqs":
        return np.asarray(rng.integers(*{"i": (0, 3), "q": (1, 7), "s": (-3, 4)}[letter], shape))
    if letter == "d":
        steps = zip((7, 11, 13, 17, 19, 23), np.indices(shape), strict=False)
        cells = np.asarray(sum(step * index for step, index in steps) % 61)
        return cells / 8 - 3.9375 if kind in REALS else cells
    cells = rng.integers(-24, 24, shape) / 8 + 1 / 16
    cells = {"p": abs(cells) + 1, "u": cells / 4}.get(letter, cells)
    if kind == "bool":
        return np.asarray(cells > 0)
    if kind in INTEGERS:
        cells = np.round(cells * 4 if letter == "u" else cells)
    return np.asarray(abs(cells) + 4 * (slot == 0) if kind.startswith("u") else cells)


def _own_type(given: Argument) -> str:
    if isinstance(given, Tensor):
        return LETTER_TYPES.get(given.letter, "float")
    return {"f": "float", "i": "int64", "b": "bool"}[np.array(given.value).dtype.kind]


def _array(given: Argument, slot: int, kind: str) -> Array:
    cells = np.array(given.value) if isinstance(given, Literal) else _drawn(given, slot, kind)
    return np.asarray(cells).astype(helper.tensor_dtype_to_np_dtype(_element(kind)))


def _split(case: Case) -> tuple[dict[int, Argument], dict[str, Any]]:
    """Inputs by slot, and attributes. A ValueError if the opset has no place for one."""
    schema = schema_of(case.seed.operator, case.opset)
    ports = [port.name for port in schema.inputs]
    inputs, attributes = {}, {}
    for key, given in case.seed.arguments:
        if key not in schema.attributes:
            inputs[int(key) if key.isdigit() else ports.index(key)] = given
        elif not given.is_stored:
            raise ValueError(f"{key} cannot be computed")
        elif isinstance(given, Literal):
            attributes[key] = given.value
        else:
            attributes[key] = numpy_helper.from_array(_array(given, 0, _own_type(given)))
    if case.seed.operator == "Resize" and case.opset in (11, 12):  # these are not optional there
        inputs = dict.fromkeys((1, 2), Literal("[]")) | inputs
    return inputs, attributes


class _Graph:
    """The node of a case, and what feeds and reads it."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.nodes: list[onnx.NodeProto] = []
        self.stored: list[onnx.TensorProto] = []
        self.feed: Feed = {}
        inputs, attributes = _split(case)
        names = [self._input(i, inputs[i]) if i in inputs else "" for i in range(max(inputs) + 1)]
        self.outputs = [f"y{i}" for i in range(case.seed.outputs)]
        operator = case.seed.operator
        self.nodes.append(helper.make_node(operator, names, self.outputs, "case", **attributes))

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _store(self, array: Array) -> str:
        self.stored.append(numpy_helper.from_array(array, f"w{len(self.stored)}"))
        return str(self.stored[-1].name)

    def _fed(self, array: Array) -> str:
        name = f"x{len(self.feed)}"
        self.feed[name] = array
        if not (self.case.after_layer and array.dtype == np.float32 and 2 <= array.ndim <= 5):
            return name
        ones = [1] * (array.ndim - 2)
        weights = np.eye(array.shape[1], dtype=np.float32).reshape(-1, array.shape[1], *ones)
        inputs = name, self._store(weights), self._store(np.zeros(len(weights), np.float32))
        if not ones:
            return self._add("Gemm", *inputs, transB=1)
        return self._add("Conv", *inputs, kernel_shape=ones)

    def _type(self, slot: int, given: Argument) -> str:
        """Other reals follow the first input, as they do in a network of another precision."""
        operator, opset = self.case.seed.operator, self.case.opset
        ports = [port.type_str for port in schema_of(operator, opset).inputs]
        own, port = _own_type(given), ports[min(slot, len(ports) - 1)]
        variable, kind = self.case.retyped or ("", "")
        follows = variable == ports[0] and own == "float" and kind in REALS
        admits = kind in type_variables(operator, opset).get(port, [])
        return kind if port == variable or (follows and admits) else own

    def _input(self, slot: int, given: Argument) -> str:
        kind = self._type(slot, given)
        array = _array(given, slot, kind)
        if given.is_stored or self.case.is_folded:
            return self._store(array)
        if kind in self.case.cast.split():
            return self._add("Cast", self._fed(array.astype(np.float32)), to=_element(kind))
        if kind == "bool":  # as in a network, where masks are seldom inputs
            half = self._store(np.array(0.5, np.float32))
            return self._add("Greater", self._fed(array.astype(np.float32)), half)
        return self._fed(array)

    def finish(self, results: list[Array], elements: list[int]) -> list[Array]:
        """Leads the node's results to outputs that the runtime can give. Returns those."""
        is_constant, given = not self.feed or self.case.seed.operator in ("Shape", "Size"), []
        uncarried = {_element(kind) for kind in self.case.cast.split()}
        for index, (array, element) in enumerate(zip(results, elements, strict=True)):
            name = self.outputs[index]
            if element in uncarried or (is_constant and element != onnx.TensorProto.FLOAT):
                name, element = self._add("Cast", name, to=1), onnx.TensorProto.FLOAT
            array = array.astype(helper.tensor_dtype_to_np_dtype(element))
            if is_constant:  # converters want an output that depends on data
                array = array.reshape(1, 1, 1, -1)
                row = self._add("Reshape", name, self._store(np.array(array.shape)))
                name, array = self._add("Add", self._fed(np.ones_like(array)), row), array + 1
            self.outputs[index] = name
            given.append(array)
        return given

    def _declared(self, name: str, array: Array) -> onnx.ValueInfoProto:
        shape: list[int | str] = list(array.shape)
        first = next(iter(self.feed.values())).shape
        if self.case.dynamic and name not in self.feed:
            shape = [f"{name}_{axis}" for axis in range(array.ndim)]
        elif self.case.dynamic == "batch" and array.ndim and array.shape[:1] == first[:1]:
            shape[0] = "n0"
        elif self.case.dynamic == "sizes" and array.shape == first:
            free = [0, array.ndim - 2]
            shape = [f"n{axis}" if axis in free else size for axis, size in enumerate(shape)]
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), shape
        )

    def model(self, results: list[Array] | None = None) -> onnx.ModelProto:
        inputs = [self._declared(*each) for each in self.feed.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        if results:
            outputs = [self._declared(*each) for each in zip(self.outputs, results, strict=True)]
        known = [helper.make_opsetid("", min(self.case.opset, onnx.defs.onnx_opset_version()))]
        return helper.make_model(
            helper.make_graph(self.nodes, "main", inputs, outputs, self.stored),
            opset_imports=[helper.make_opsetid("", self.case.opset)] if results else known,
            ir_version=max(
                7, *(row[1] for row in helper.VERSION_TABLE if row[2] <= self.case.opset)
            ),
            producer_name="pytorch",
        )


def _plain(case: Case) -> Case:
    """One with the same results, up to rounding, that the reference is surer of."""
    retyped = case.retyped
    if retyped and retyped[1] in REALS:
        retyped = (retyped[0], "float")
    return replace(case, retyped=retyped, dynamic="", is_folded=False, cast="", after_layer=False)


@cache
def _results(case: Case) -> list[Array] | None:
    graph = _Graph(case)
    return reference.results(graph.model(), graph.feed)


def build(case: Case) -> Built | None:
    """None if the standard has no such node, or no reference computes it."""
    if not case.seed.opsets[0] <= case.opset <= case.seed.opsets[1]:
        return None
    try:
        graph = _Graph(case)
    except ValueError:
        return None
    elements = reference.output_types(graph.model())
    results = _results(_plain(case)) if elements else None
    if not elements or not results:
        return None
    expected = graph.finish(results, elements)
    model = graph.model(expected)
    is_sound = reference.is_sound(model, expected)
    return Built(model.SerializeToString(), graph.feed, expected) if is_sound else None
