"""Rewrite ONNX models so that every runtime pools as PyTorch does.

    result = poolfix.fix("model.onnx", "fixed.onnx")
    print(result)

A model is a path, the bytes of a file, or an `onnx.ModelProto`. The functions release the GIL, so
threads can work on several models at once.
"""

from ._commands import InputShapes, Source, Strategy, check, fix, reshape, verify
from ._errors import FileError, LimitError, ModelError, PoolfixError, RefusedError, UsageError
from ._native import version
from ._report import Deviation, Finding, Level, Report, Result

__version__ = version()
__all__ = [
    "Deviation",
    "FileError",
    "Finding",
    "InputShapes",
    "Level",
    "LimitError",
    "ModelError",
    "PoolfixError",
    "RefusedError",
    "Report",
    "Result",
    "Source",
    "Strategy",
    "UsageError",
    "check",
    "fix",
    "reshape",
    "verify",
]
