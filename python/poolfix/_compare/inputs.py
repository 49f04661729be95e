"""The inputs that a model is tried on: read from files, or seeded."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper
from poolfix_runtimes.difference import spell_shape
from poolfix_runtimes.worker import Array, Feed

from .._errors import FileError, LimitError, UsageError
from .graph import Graph

Shapes = dict[str, tuple[int, ...]]
MAX_CELLS = 2**28  # of one seeded input
# Rows of a batch size and the sizes of the last three axes. The first rows differ in their
# remainders by small strides. The rest are for models that need round sizes, or a certain height.
_SIZES = [
    (1, (16, 64, 96)),
    (2, (17, 65, 83)),
    (1, (22, 78, 102)),
    (1, (32, 224, 224)),
    (2, (33, 225, 257)),
    (1, (32, 256, 320)),
    (1, (32, 448, 512)),
    (1, (32, 32, 100)),
    (2, (32, 32, 32)),
    (1, (4, 4, 20)),
    (2, (4, 4, 33)),
]
_LONG_SIGNALS = [(1, (1, 1, 4000)), (2, (1, 1, 16001))]
# The same as steps from a traced size. Some are large enough to outlast a network's strides.
_STEPS = [(0, (0, 0, 0)), (1, (1, 1, 3)), (0, (5, 38, 71)), (0, (8, 64, 32))]
_FACTORS = (2, 3)
_KEEP_CELLS = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


@dataclass(eq=False)
class Trial:
    feed: Feed
    data: str | None = None
    wanted: dict[str, Array] = field(default_factory=dict)
    reference: str | None = None
    doubt: str | None = None  # about the reference

    @property
    def size(self) -> str:
        return "+".join(spell_shape(array.shape) for array in self.feed.values()) or "no input"


def _dtype(declared: ValueInfoProto) -> np.dtype[Any]:
    element = declared.type.tensor_type.elem_type
    if element in (TensorProto.UNDEFINED, TensorProto.STRING) or element > TensorProto.UINT64:
        raise UsageError(f"'{declared.name}' is not a tensor of numbers that NumPy can hold")
    return np.dtype(helper.tensor_dtype_to_np_dtype(element))


def require_plain_tensors(graph: Graph) -> None:
    if not graph.outputs:
        raise UsageError("the model has no output to compare")
    typed_outputs = (each for each in graph.model.graph.output if each.HasField("type"))
    for declared in (*graph.inputs.values(), *typed_outputs):
        _dtype(declared)


def _dims(declared: ValueInfoProto) -> list[int | str] | None:
    """A number for a static axis, and otherwise its name, which may be empty."""
    if not declared.type.tensor_type.HasField("shape"):
        return None
    dims = declared.type.tensor_type.shape.dim
    return [dim.dim_value if dim.dim_value > 0 else dim.dim_param for dim in dims]


def is_dynamic(declared: ValueInfoProto) -> bool:
    dims = _dims(declared)
    return dims is None or any(isinstance(dim, str) for dim in dims)


def admits(declared: ValueInfoProto, shape: Sequence[int]) -> bool:
    dims = _dims(declared)
    return dims is None or (
        len(dims) == len(shape)
        and all(isinstance(dim, str) or dim == size for dim, size in zip(dims, shape, strict=True))
    )


def _require_shape(origin: str, declared: ValueInfoProto, shape: Sequence[int]) -> None:
    if not admits(declared, shape):
        takes = spell_shape([dim or "?" for dim in _dims(declared) or ()])
        raise UsageError(
            f"{origin}: '{declared.name}' has shape {spell_shape(shape)}, "
            f"but the model takes {takes}"
        )


def _read_archive(path: str) -> dict[str, Array]:
    try:
        with open(path, "rb") as file:
            if not zipfile.is_zipfile(file):
                raise UsageError(f"{path}: not a whole .npz file; write one with numpy.savez")
            file.seek(0)
            with np.load(file) as archive:
                return dict(archive)
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from None
    except UsageError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path}: its arrays cannot be read: {error}") from None


def _as_array(origin: str, key: str, value: Any) -> Array:
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{origin}: '{key}' is not an array of numbers")
    return array


def _as_input(origin: str, declared: ValueInfoProto, array: Array) -> Array:
    """NumPy's float64 and int64 serve for narrower types, but no value may be lost."""
    _require_shape(origin, declared, array.shape)
    dtype = _dtype(declared)
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    if dtype.kind != "f" and (cast != array).any():
        raise UsageError(f"{origin}: '{declared.name}' holds values that do not fit {dtype}")
    return cast


def from_data(graph: Graph, data: Any) -> Trial:
    """Keys are names, or `in:NAME` and `out:INDEX`."""
    if not isinstance(data, Mapping | str | os.PathLike):
        raise TypeError(f"data is a .npz file's path or a mapping, not {type(data).__name__}")
    path = None if isinstance(data, Mapping) else os.fspath(data)
    origin = path or "data"
    names = {f"in:{name}": name for name in graph.inputs}
    names |= {f"out:{index}": name for index, name in enumerate(graph.outputs)}
    names |= {name: name for name in (*graph.inputs, *graph.outputs)}
    choices = f"the inputs are {list(graph.inputs)} and the outputs {graph.outputs}"
    arrays = {}
    for key, value in (data if isinstance(data, Mapping) else _read_archive(origin)).items():
        if key not in names:
            raise UsageError(f"{origin}: the model has no '{key}'; {choices}")
        arrays[names[key]] = _as_array(origin, key, value)
    if missing := [name for name in graph.inputs if name not in arrays]:
        raise UsageError(f"{origin}: there is no array for the input '{missing[0]}'; {choices}")
    feed = {name: _as_input(origin, each, arrays[name]) for name, each in graph.inputs.items()}
    wanted = {name: array for name, array in arrays.items() if name not in feed}
    reference = f"the outputs in {path or 'the data'}" if wanted else None
    return Trial(feed, path, wanted, reference)


def _table_rows(graph: Graph, name: str) -> int | None:
    """Of the shortest stored table in which the input is looked up, as a token is."""
    tables = {tensor.name: tensor.dims for tensor in graph.model.graph.initializer}
    same = {name}
    rows: list[int] = []
    for node in graph.nodes:
        if node.op_type in _KEEP_CELLS and node.input[0] in same:
            same.add(node.output[0])
        elif node.op_type == "Gather" and node.input[1] in same:
            is_by_rows = not any(each.i for each in node.attribute)
            rows += tables.get(node.input[0], [2])[:1] if is_by_rows else [2]
    return min(rows, default=None)


def _draw(
    dtype: np.dtype[Any], shape: tuple[int, ...], like: Array | None, seed: int, rows: int | None
) -> Array:
    """Integers are any of a table's rows, or else 0 or 1. An example lends its own values."""
    generator = np.random.default_rng(seed)
    if like is not None and like.size and (dtype.kind != "f" or like.min() < like.max()):
        is_kept = like.shape == shape
        return (like if is_kept else generator.choice(like.ravel(), shape)).astype(dtype)
    if like is not None and like.size == 1 and like.shape == shape:
        return like.astype(dtype)
    if dtype.kind == "f":
        return generator.standard_normal(shape).astype(dtype)
    limit = rows or (256 if dtype == np.uint8 else 2)
    most = 1 if dtype.kind == "b" else np.iinfo(dtype).max
    return generator.integers(0, min(limit, most + 1), shape).astype(dtype)


def seeded(graph: Graph, shapes: Shapes, example: Feed) -> Trial:
    feed = {}
    for seed, (name, declared) in enumerate(graph.inputs.items()):
        if np.prod(shapes[name], dtype=float) > MAX_CELLS:
            size = spell_shape(shapes[name])
            raise LimitError(f"'{name}' at {size} has more than {MAX_CELLS} cells")
        rows = _table_rows(graph, name)
        feed[name] = _draw(_dtype(declared), shapes[name], example.get(name), seed, rows)
    return Trial(feed)


def _parse_shapes(graph: Graph, text: str) -> Shapes:
    shapes = {}
    for part in text.split(";"):
        name, _, sizes = part.strip().rpartition(":")
        if not re.fullmatch(
            r"[0-9]{1,18}([,x][0-9]{1,18})*", sizes := sizes.strip("[]() ").replace(" ", "")
        ):
            raise UsageError(f"input shape '{text}': write it in numbers, like image:1,3,224,224")
        if not name and len(graph.inputs) != 1:
            raise UsageError(f"input shape '{text}': name one of the inputs {list(graph.inputs)}")
        shapes[name or next(iter(graph.inputs))] = tuple(map(int, re.split("[,x]", sizes)))
    return shapes


def given_shapes(graph: Graph, given: str | Mapping[str, Sequence[int]]) -> Shapes:
    """One size of the whole model. Inputs that are static need not be named."""
    named = _parse_shapes(graph, given) if isinstance(given, str) else given
    if unknown := [name for name in named if name not in graph.inputs]:
        raise UsageError(f"the model has no input '{unknown[0]}', only {list(graph.inputs)}")
    shapes = {}
    for name, declared in graph.inputs.items():
        if name not in named and is_dynamic(declared):
            raise UsageError(f"the input '{name}' needs a shape too; join shapes with ';'")
        shapes[name] = tuple(map(int, named.get(name, _dims(declared) or ())))
        _require_shape("input shape", declared, shapes[name])
    return shapes


def _step(dim: int | str, traced: int) -> int:
    """An axis that was exported as `8*n` takes only every eighth size from the traced one."""
    multiple = re.match(r"([1-9]\d{0,3})\*\w+", str(dim))
    return int(multiple[1]) if multiple and traced else 1


def _fill(graph: Graph, row: tuple[int, Sequence[int]], base: Feed, factor: int = 1) -> Shapes:
    """Gives each dynamic axis its size from a row, on top of `base`'s. One name has one size."""
    batch, last_axes = row
    by_name: dict[str, int] = {}
    shapes = {}
    for name, declared in graph.inputs.items():
        dims = _dims(declared)
        if dims is None:
            raise UsageError(f"the input '{name}' declares no shape, so give data or its shape")
        sizes = []
        for axis, dim in enumerate(dims):
            start = base[name].shape[axis] if name in base else 0
            if axis == 0 and len(dims) > 1:
                size = start + batch * _step(dim, start)
            else:
                size = start * factor + last_axes[max(axis - len(dims), -3)] * _step(dim, start)
            if isinstance(dim, str):
                dim = by_name.setdefault(dim, size) if dim else size
            sizes.append(dim)
        shapes[name] = tuple(sizes)
    return shapes


def _is_signal(graph: Graph) -> bool:
    inner = (dim for each in graph.inputs.values() for dim in (_dims(each) or [])[1:])
    return sum(isinstance(dim, str) for dim in inner) <= 1


def candidate_shapes(graph: Graph, example: Feed) -> Iterator[Shapes]:
    """Different sizes to try, best first: around the example's, if there is one."""
    if example:
        candidates = [_fill(graph, row, example) for row in _STEPS]
        candidates += [_fill(graph, _STEPS[0], example, factor) for factor in _FACTORS]
    else:
        rows = _SIZES + _LONG_SIGNALS * _is_signal(graph)
        candidates = [_fill(graph, row, {}) for row in rows]
    return (each for index, each in enumerate(candidates) if each not in candidates[:index])
