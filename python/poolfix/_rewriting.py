"""A model that the library has rewritten in memory, with its report."""

from contextlib import ExitStack
from ctypes import c_void_p
from dataclasses import dataclass
from typing import TypeVar

from . import _native as native
from ._errors import RefusedError
from ._options import InputShapes, Options, build
from ._report import Report, Result, parse_report
from ._sources import Destination, Source, load, output_path, save

_Kind = TypeVar("_Kind", bound=Report)


def read_report(
    kind: type[_Kind], report: c_void_p, path: bytes | None = None, flags: int = 0, **more: object
) -> _Kind:
    ok = native.functions["report_ok"](report)
    return parse_report(kind, native.render(report, path, flags), ok=ok, **more)


@dataclass(frozen=True)
class Rewritten:
    model: c_void_p
    report: c_void_p

    @property
    def changed(self) -> bool:
        return bool(native.functions["model_changed"](self.model))

    def result(
        self, path: bytes | None = None, data: bytes | None = None, flags: int = 0
    ) -> Result:
        return read_report(Result, self.report, path, flags, data=data)

    def deliver(
        self, destination: Destination, replace_data: bool, flags: int = 0, tail: Destination = None
    ) -> Result:
        native.functions["model_set_replace_data"](self.model, replace_data)
        return self.result(output_path(destination), save(self.model, destination, tail), flags)


def rewritten(
    stack: ExitStack,
    command: str,
    source: Source,
    options: Options,
    input_shapes: InputShapes = (),
    trust: int = native.TRUST_TESTED,
    has_tail: bool = False,
) -> Rewritten:
    """`stack` then owns it."""
    handle = build(stack, options, input_shapes)
    native.call("options_set_trust", handle, trust)
    native.functions["options_set_tail"](handle, has_tail)
    model = load(stack, source)
    report = native.create(stack, "report", command, model, handle)
    if native.functions["report_refused"](report):
        raise RefusedError(read_report(Report, report))
    return Rewritten(model, report)
