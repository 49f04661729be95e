"""A model without its large weights, which stay in the file until a part is written.

A search cuts a model many times, and the onnx package would copy every weight four times a cut.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from onnx import GraphProto, ModelProto

_LARGE = 1 << 16  # bytes
_CHUNK = 1 << 20
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


@dataclass(frozen=True)
class _Field:
    number: int
    start: int  # of its tag
    contents: int
    end: int


def _varint(file: BinaryIO) -> int:
    number = shift = 0
    while (byte := file.read(1)[0]) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def _header(number: int, size: int) -> bytes:
    encoded = bytearray([number << 3 | 2])
    while size >= 0x80:
        encoded.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*encoded, size])


def _fields(file: BinaryIO, start: int, end: int) -> Iterator[_Field]:
    while start < end:
        file.seek(start)
        number, wire_type = divmod(_varint(file), 8)
        size = _FIXED_SIZES.get(wire_type) or _varint(file)
        field = _Field(number, start, file.tell(), file.tell() + (size if wire_type else 0))
        yield field
        start = field.end


def _read(file: BinaryIO, field: _Field) -> bytes:
    file.seek(field.start)
    return file.read(field.end - field.start)


class Outline:
    """The library has written the file, so it is well formed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._weights: dict[str, _Field] = {}
        self.model = ModelProto()
        with path.open("rb") as file:
            for field in _fields(file, 0, path.stat().st_size):
                if field.number == ModelProto.GRAPH_FIELD_NUMBER:
                    self._read_graph(file, field)
                else:
                    self.model.MergeFromString(_read(file, field))

    def _read_graph(self, file: BinaryIO, graph: _Field) -> None:
        for field in _fields(file, graph.contents, graph.end):
            if field.number != GraphProto.INITIALIZER_FIELD_NUMBER or _is_small(field):
                self.model.graph.MergeFromString(_read(file, field))
                continue
            tensor = self.model.graph.initializer.add()
            for part in filter(_is_small, _fields(file, field.contents, field.end)):
                tensor.MergeFromString(_read(file, part))
            self._weights[tensor.name] = field

    def write(self, part: ModelProto, path: Path) -> None:
        """Writes a model that has some of this one's initializers, with their contents."""
        rest = ModelProto()
        rest.CopyFrom(part)
        initializers = part.graph.initializer
        weights = [self._weights[each.name] for each in initializers if each.name in self._weights]
        rest.graph.ClearField("initializer")
        rest.graph.initializer.extend(one for one in initializers if one.name not in self._weights)
        graph = rest.graph.SerializeToString()
        rest.ClearField("graph")
        size = len(graph) + sum(field.end - field.start for field in weights)
        with self._path.open("rb") as source, path.open("wb") as file:
            file.write(rest.SerializeToString() + _header(ModelProto.GRAPH_FIELD_NUMBER, size))
            file.write(graph)
            for field in weights:
                source.seek(field.start)
                for start in range(field.start, field.end, _CHUNK):
                    file.write(source.read(min(_CHUNK, field.end - start)))


def _is_small(field: _Field) -> bool:
    return field.end - field.start < _LARGE
