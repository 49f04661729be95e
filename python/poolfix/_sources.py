"""Where a model comes from, and where it goes."""

import io
import os
from contextlib import ExitStack
from ctypes import c_void_p
from typing import Any, Protocol, TypeAlias, runtime_checkable

from . import _native as native
from ._errors import UsageError


@runtime_checkable
class _Message(Protocol):
    """An `onnx.ModelProto`, described so that onnx need not be installed."""

    ir_version: int

    def SerializeToString(self) -> bytes: ...


class _Program(Protocol):
    """A `torch.onnx.ONNXProgram`."""

    @property
    def model_proto(self) -> Any: ...


@runtime_checkable
class _Readable(Protocol):
    def read(self) -> bytes: ...


@runtime_checkable
class _Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Path | bytes | bytearray | memoryview | _Message | _Program | _Readable
Destination: TypeAlias = Path | _Writable | None


def encode(text: Path) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError(f"{text!r} holds a NUL character")
    return encoded


def path_of(source: object) -> str | None:
    """An open file counts too, since its path finds its external data and spares reading it."""
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    name = getattr(source, "name", None) if isinstance(source, io.BufferedReader) else None
    if isinstance(source, io.BufferedReader) and isinstance(name, str) and os.path.isfile(name):
        is_same = os.path.samestat(os.stat(name), os.fstat(source.fileno()))
        return name if is_same and source.tell() == 0 else None
    return None


def _require_binary(file: object) -> None:
    if isinstance(file, io.TextIOBase):
        raise TypeError("a model's file must be opened in binary mode, such as 'rb' or 'wb'")


def _read(file: _Readable) -> bytes:
    _require_binary(file)
    data = file.read()
    if not data and isinstance(file, io.IOBase) and file.seekable() and file.tell() > 0:
        raise UsageError("the file object is at its end; call seek(0) first")
    return data


def content(source: Any) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    # Asked of the class, since the property builds the whole message.
    if hasattr(type(source), "model_proto"):
        source = source.model_proto
    if isinstance(source, _Message):
        return source.SerializeToString()
    if isinstance(source, _Readable):
        return _read(source)
    raise TypeError(
        "a model is a path, bytes or an onnx.ModelProto, a torch.onnx.ONNXProgram or a binary "
        f"file, not {type(source).__name__}"
    )


def load(stack: ExitStack, source: Source) -> c_void_p:
    if (path := path_of(source)) is not None:
        return native.create(stack, "model", "model_load", encode(path))
    data = content(source)
    # The library borrows the bytes, so they must outlive the model.
    stack.callback(len, data)
    return native.create(stack, "model", "model_load_bytes", data, len(data), None)


def output_path(destination: Destination) -> bytes | None:
    """The path to write to, if it is one. Refuses what is no destination."""
    if isinstance(destination, str | bytes | os.PathLike):
        return encode(destination)
    _require_binary(destination)
    if destination is None or isinstance(destination, _Writable):
        return None
    raise TypeError(f"a destination is a path or a binary file, not {type(destination).__name__}")


def check_tail(destination: Destination, tail: Destination) -> None:
    if tail is not None and (output_path(destination) is None) != (output_path(tail) is None):
        raise UsageError("the destination and the tail must both be paths, or neither")


def save(model: c_void_p, destination: Destination, tail: Destination = None) -> bytes | None:
    """Returns the model's bytes, unless they went to a path."""
    if (path := output_path(destination)) is not None:
        if tail is None:
            native.call("model_save", model, path)
        else:
            native.call("model_save_with_tail", model, path, output_path(tail))
        return None
    if tail is not None:
        save(c_void_p(native.functions["model_tail"](model)), tail)
    data = native.save_bytes(model)
    if isinstance(destination, _Writable):
        destination.write(data)
    return data
