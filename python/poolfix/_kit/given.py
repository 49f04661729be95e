"""Cases that come as whole models: ONNX's own tests of one node, and the examples of quirks."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from poolfix_runtimes.worker import Array

from .._commands import fix
from .._errors import RefusedError
from . import reference
from .cases import Built
from .facts import POOLS, nodes_of

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
QUIRKS = Path(__file__).with_name("quirks")  # the build puts rules/quirks there
NUMPYS_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}
RANDOM = ("bernoulli", "training_dropout", "random")
DYNAMIC_SIZES = {"N": 2, "H": 7, "W": 9, "One": 1}
LARGEST_USUAL_CELL = 1000
_EXAMPLE = re.compile(r"^(fails|passes)\s+(\d+)\s*(\(.*?)(?=^\w|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Limits:
    """The newest that a device loads, and whether it can be fed a scalar."""

    opset: int = 1000
    ir_version: int = 1000
    takes_scalars: bool = True

    def admit(self, model: onnx.ModelProto) -> bool:
        return opset_of(model) <= self.opset and model.ir_version <= self.ir_version


@dataclass(frozen=True)
class Given:
    name: str
    built: Built = field(compare=False)  # the node in question is named "case"
    opset: int = field(compare=False)
    quirk: str = ""  # of which it is an example

    @property
    def is_extreme(self) -> bool:
        """Whether it may fail for its numbers, which no condition sees."""
        cells = (*self.built.feed.values(), *self.built.expected)
        return not all((abs(x.astype(np.float64)) < LARGEST_USUAL_CELL).all() for x in cells)


def opset_of(model: onnx.ModelProto) -> int:
    return max((each.version for each in model.opset_import if not each.domain), default=0)


def _operator(node: onnx.NodeProto) -> str:
    return f"{node.domain}.{node.op_type}".lstrip(".")


# ---- ONNX's tests ----


@cache
def node_tests() -> dict[str, list[Path]]:
    """By operator, those of the installed `onnx` that have one node, and tensors that NumPy holds.
    Pools are left to their own kit."""
    found = defaultdict(list)
    for path in sorted(NODE_TESTS.glob("*/model.onnx")):
        graph = onnx.load_from_string(path.read_bytes()).graph
        types = {each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
        is_random = any(word in path.parent.name for word in RANDOM)
        if len(graph.node) == 1 and graph.input and types <= NUMPYS_TYPES and not is_random:
            found[_operator(graph.node[0])].append(path.parent)
    return {operator: folders for operator, folders in found.items() if operator not in POOLS}


def _tensors(folder: Path, kind: str, count: int) -> list[Array]:
    paths = (folder / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def _lowered(model: onnx.ModelProto, limits: Limits) -> onnx.ModelProto:
    """As `fix` leaves it for a device that has no other fault."""
    newest = {"opset": limits.opset, "ir_version": limits.ir_version}
    target = {"format": "poolfix-target/1", "name": "limits", "unlisted": "right"} | newest
    with tempfile.TemporaryDirectory(prefix="poolfix-") as scratch:
        path = Path(scratch, "limits.json")
        path.write_text(json.dumps(target))
        try:
            lowered = onnx.load_from_string(fix(model, targets=path).data or b"")
        except RefusedError:
            return model
    del lowered.metadata_props[:]  # poolfix's version is no part of a case
    return lowered


def _casts_at_ends(opset: int) -> Iterator[Given]:
    """A runtime may compute in a type that it cannot be fed or give. ONNX's tests cast only reals,
    and a mend for a type writes these."""
    cells, usual = np.arange(192).reshape(1, 4, 6, 8) % 3, onnx.TensorProto.FLOAT
    others = sorted(NUMPYS_TYPES - {usual})
    for pair in [*((each, usual) for each in others), *((usual, each) for each in others)]:
        x, y = (cells.astype(helper.tensor_dtype_to_np_dtype(element)) for element in pair)
        first, second = (onnx.TensorProto.DataType.Name(element).lower() for element in pair)
        ends = f"({first}[1,4,6,8] x) => ({second}[1,4,6,8] y)"
        model = _parsed(opset, f"{ends} {{ y = Cast <to = {pair[1]}> (x) }}")
        model.graph.node[0].name = "case"
        built = Built(model.SerializeToString(), {"x": x}, [x.astype(y.dtype)])
        yield Given(f"{first} to {second}", built, opset)


def tests_of(operator: str, limits: Limits) -> Iterator[Given]:
    """Without those that stay beyond the limits, or take other operators within them."""
    if operator == "Cast":
        yield from _casts_at_ends(min(13, limits.opset))
    for folder in node_tests().get(operator, []):
        model = onnx.load(folder / "model.onnx")
        inputs = _tensors(folder, "input", len(model.graph.input))
        feed = dict(zip((each.name for each in model.graph.input), inputs, strict=True))
        expected = _tensors(folder, "output", len(model.graph.output))
        model = model if limits.admit(model) else _lowered(model, limits)
        nodes = [node for node in model.graph.node if node.op_type != "Constant"]
        is_alone = list(map(_operator, nodes)) == [operator]
        # An empty input that the node does not read may be refused, and is none of its facts.
        if (
            limits.admit(model)
            and is_alone
            and all(x.size or n in nodes[0].input for n, x in feed.items())
        ):
            nodes[0].name = "case"
            built = Built(model.SerializeToString(), feed, expected)
            yield Given(folder.name, built, opset_of(model))


# ---- Quirks ----


@dataclass(frozen=True)
class Quirk:
    fails: dict[str, list[Given]]  # by the operator at the pattern's root
    passes: list[Given]


def _cells(declared: onnx.ValueInfoProto, seed: int) -> Array:
    tensor = declared.type.tensor_type
    shape = [dim.dim_value or DYNAMIC_SIZES.get(dim.dim_param, 3) for dim in tensor.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    rng = np.random.default_rng([100 + seed, *shape])
    cells = rng.integers(0, 2, shape) if dtype.kind in "biu" else 2 * rng.standard_normal(shape)
    return np.asarray(cells).astype(dtype)


def _parsed(opset: int, graph: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["": {opset}]> g {graph}')
    model.ir_version = max(7, helper.find_min_ir_version_for(model.opset_import, True))
    model.producer_name = "pytorch"
    for tensor in model.graph.initializer:  # exporters write raw data
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def _example(quirk: str, number: int, model: onnx.ModelProto) -> tuple[str, Given] | None:
    """With the operator at the pattern's root, or nothing if it lacks the pattern."""
    feed = {each.name: _cells(each, seed) for seed, each in enumerate(model.graph.input)}
    if not (expected := reference.results(model, feed)):
        return None
    nodes = nodes_of(model.SerializeToString())
    holding = (n for n in model.graph.node if quirk in nodes.get(n.name or n.output[0], {}))
    root = next(holding, None)
    for node in model.graph.node:  # as exporters do: QNN fuses some nodes only if they have names
        node.name = "case" if node is root else node.output[0]
    built = Built(model.SerializeToString(), feed, expected)
    given = Given(f"{quirk} {number}", built, opset_of(model), quirk)
    return _operator(root) if root else "", given


@cache
def _quirk(path: Path) -> Quirk:
    quirk = Quirk(defaultdict(list), [])
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8"))
    for number, (keyword, opset, graph) in enumerate(_EXAMPLE.findall(text)):
        try:
            example = _example(path.stem, number, _parsed(int(opset), graph))
        except (onnx.parser.ParseError, onnx.shape_inference.InferenceError):
            return replace(quirk, fails={})  # it needs a newer `onnx`, or another domain
        if not example:
            return replace(quirk, fails={})
        (quirk.fails[example[0]] if keyword == "fails" else quirk.passes).append(example[1])
    return quirk


def quirks_of(operator: str) -> Iterator[tuple[list[Given], list[Given]]]:
    """Of each quirk, the failing examples that have this operator at their root, and the others."""
    for path in sorted(QUIRKS.glob("*.quirk")):
        if operator in path.read_text(encoding="utf-8") and operator in _quirk(path).fails:
            yield _quirk(path).fails[operator], _quirk(path).passes
