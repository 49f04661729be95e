"""The C library, through ctypes. See poolfix.h."""

import ctypes
import sys
from contextlib import ExitStack
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

from ._errors import FileError, LimitError, ModelError, PoolfixError, UsageError

FORMATS = {"text": 0, "json": 1, "sarif": 2}
TRUST_TESTED, TRUST_PROVED, TRUST_RUN = range(3)
COLOR, QUIET, DRY_RUN, VERBOSE = 1, 2, 4, 8

_EXCEPTIONS = {1: UsageError, 2: ModelError, 3: FileError, 4: LimitError, 5: MemoryError}
_Out = POINTER(c_void_p)
_Sink = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_size_t)


class Run(ctypes.Structure):
    _fields_ = [
        (name, c_char_p)
        for name in ("runtime", "targets", "code", "message", "node", "op_type", "hint")
    ]


# Functions that return a status. Each also takes a place for the error, last.
_FALLIBLE: dict[str, list[Any]] = {
    "model_load": [c_char_p, _Out],
    "model_load_bytes": [c_char_p, c_size_t, c_char_p, _Out],
    "model_save": [c_void_p, c_char_p],
    "model_save_with_tail": [c_void_p, c_char_p, c_char_p],
    "model_save_bytes": [c_void_p, _Out, POINTER(c_size_t)],
    "options_set_strategy": [c_void_p, c_int],
    "options_add_targets": [c_void_p, c_char_p],
    "options_add_target_file": [c_void_p, c_char_p],
    "options_set_opset": [c_void_p, c_int],
    "options_set_max_opset": [c_void_p, c_int],
    "options_set_resampling": [c_void_p, c_int],
    "options_set_fail_on": [c_void_p, c_int],
    "options_set_trust": [c_void_p, c_int],
    "options_add_traced_shape": [c_void_p, c_char_p],
    "options_add_input_shape": [c_void_p, c_char_p],
    "options_add_rules": [c_void_p, c_char_p],
    "options_add_keep": [c_void_p, c_char_p],
    "options_describe_targets": [c_void_p, c_int, _Out],
    "check": [c_void_p, c_void_p, _Out],
    "fix": [c_void_p, c_void_p, _Out],
    "reshape": [c_void_p, c_void_p, _Out],
    "verify": [c_void_p, c_void_p, c_void_p, _Out],
    "probe": [c_char_p, _Out],
    "learn": [c_char_p, c_char_p, c_double, _Out],
    "describe_nodes": [c_void_p, c_void_p, c_bool, _Out],
    "report_add_run": [c_void_p, POINTER(Run)],
    "renderer_add": [c_void_p, c_void_p, c_char_p],
    "renderer_finish": [c_void_p],
}
# The others, with their result first.
_PLAIN: dict[str, list[Any]] = {
    "version": [c_char_p],
    "free": [None, c_void_p],
    "error_message": [c_char_p, c_void_p],
    "error_free": [None, c_void_p],
    "model_free": [None, c_void_p],
    "model_tail": [c_void_p, c_void_p],
    "model_set_replace_data": [None, c_void_p, c_bool],
    "options_new": [c_void_p],
    "options_set_guess": [None, c_void_p, c_bool],
    "options_set_any_size": [None, c_void_p, c_bool],
    "options_set_tail": [None, c_void_p, c_bool],
    "options_free": [None, c_void_p],
    "model_changed": [c_bool, c_void_p],
    "report_refused": [c_bool, c_void_p],
    "report_ok": [c_bool, c_void_p],
    "report_free": [None, c_void_p],
    "renderer_new": [c_void_p, c_int, c_uint, _Sink, c_void_p],
    "renderer_free": [None, c_void_p],
}


def _bind() -> dict[str, Any]:
    suffix = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")
    path = Path(__file__).with_name("libpoolfix" + suffix)
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(f"poolfix lacks its library; install it with pip: {error}") from error
    signatures = _PLAIN | {name: [c_int, *types, _Out] for name, types in _FALLIBLE.items()}
    return {
        name: ctypes.CFUNCTYPE(*types)(("poolfix_" + name, library))
        for name, types in signatures.items()
    }


functions = _bind()


def version() -> str:
    return str(functions["version"]().decode())


def call(name: str, *arguments: Any) -> None:
    """Calls a function that can fail, and raises its error."""
    error = c_void_p()
    status = functions[name](*arguments, byref(error))
    if status != 0:
        message = functions["error_message"](error).decode(errors="backslashreplace")
        functions["error_free"](error)
        raise _EXCEPTIONS.get(status, PoolfixError)(message)


def create(stack: ExitStack, kind: str, name: str, *arguments: Any) -> c_void_p:
    """Calls a function that makes a model or a report, which `stack` then owns."""
    made = c_void_p()
    stack.callback(functions[kind + "_free"], made)
    call(name, *arguments, byref(made))
    return made


def new(stack: ExitStack, kind: str, *arguments: Any) -> c_void_p:
    """Options or a renderer, which `stack` then owns."""
    made = c_void_p(functions[kind + "_new"](*arguments))
    if not made:
        raise MemoryError
    stack.callback(functions[kind + "_free"], made)
    return made


def save_bytes(model: c_void_p) -> bytes:
    data, size = c_void_p(), c_size_t()
    try:
        call("model_save_bytes", model, byref(data), byref(size))
        return ctypes.string_at(data, size.value)
    finally:
        functions["free"](data)


def text_from(name: str, *arguments: Any) -> str:
    """Calls a function that gives text."""
    text = c_void_p()
    try:
        call(name, *arguments, byref(text))
        return ctypes.string_at(text).decode(errors="backslashreplace")
    finally:
        functions["free"](text)


def render(report: c_void_p, output: bytes | None, flags: int = 0) -> dict[str, str]:
    """The report in each format."""
    pieces: list[bytes] = []

    def collect(_context: int, text: int, size: int) -> bool:
        pieces.append(ctypes.string_at(text, size))
        return True

    sink = _Sink(collect)
    documents = {}
    for name, number in FORMATS.items():
        with ExitStack() as stack:
            renderer = new(stack, "renderer", number, flags, sink, None)
            call("renderer_add", renderer, report, output)
            call("renderer_finish", renderer)
        documents[name] = b"".join(pieces).decode(errors="backslashreplace")
        pieces.clear()
    return documents
