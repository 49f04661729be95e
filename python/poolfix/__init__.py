"""Rewrite ONNX models so that every runtime computes what PyTorch computed.

    print(poolfix.export(module, (x,), "model.onnx"))
    print(poolfix.fix("other.onnx", "fixed.onnx"))
    print(poolfix.compare("fixed.onnx", data="sample.npz"))

A model is a path, the bytes of a file, a binary file, an `onnx.ModelProto` or an `ONNXProgram`.
Only `export`, and whatever runs a model, need other packages.
"""

from ._commands import check, describe_targets, learn, reshape, verify
from ._compare import compare
from ._comparison import Comparison, Fault, Run, Sample
from ._errors import FileError, LimitError, ModelError, PoolfixError, RefusedError, UsageError
from ._export import export
from ._native import version
from ._options import InputShapes, Options, Resampling, Runner, Strategy
from ._probe import probe
from ._repair import RunOptions, fix
from ._report import Deviation, Finding, Level, Repair, Report, Result
from ._sources import Destination, Source

__version__ = version()
__all__ = [
    "Comparison",
    "Destination",
    "Deviation",
    "Fault",
    "FileError",
    "Finding",
    "InputShapes",
    "Level",
    "LimitError",
    "ModelError",
    "Options",
    "PoolfixError",
    "RefusedError",
    "Repair",
    "Report",
    "Resampling",
    "Result",
    "Run",
    "RunOptions",
    "Runner",
    "Sample",
    "Source",
    "Strategy",
    "UsageError",
    "check",
    "compare",
    "describe_targets",
    "export",
    "fix",
    "learn",
    "probe",
    "reshape",
    "verify",
]
