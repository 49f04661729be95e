"""The exceptions."""

from ._report import Report


class PoolfixError(Exception):
    """The base of the others. The message has the file, the place and the cause."""


class UsageError(PoolfixError, ValueError):
    """An argument is wrong, such as an unknown target."""


class ModelError(PoolfixError, ValueError):
    """The input is not a valid ONNX model."""


class FileError(PoolfixError, OSError):
    """Reading or writing failed."""


class LimitError(PoolfixError):
    """The model is past one of the library's limits."""


class RefusedError(PoolfixError):
    """The model cannot be reshaped or raised as asked. Nothing was written."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
