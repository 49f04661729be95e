"""What a command found. The fields are those of the JSON report."""

import gzip
from dataclasses import dataclass, field, fields
from importlib import import_module
from json import loads
from typing import Any, Literal, TypeVar

from ._comparison import Comparison

Level = Literal["note", "warning", "error"]
Verdict = Literal["right", "fixed", "fails", "not known", "ran right"]
T = TypeVar("T")


@dataclass(frozen=True)
class Deviation:
    """What some targets give instead of PyTorch's result."""

    targets: tuple[str, ...]
    outcome: Literal["wrong-shape", "wrong-values", "refused"]
    shape: str | None
    detail: str | None
    when: str | None


@dataclass(frozen=True)
class Finding:
    """One fault or remark. `node` is None where it concerns the whole model."""

    code: str
    level: Level
    fixed: bool
    node: str | None
    op_type: str | None
    scope: str | None
    message: str
    expected: str | None
    deviations: tuple[Deviation, ...]
    fix: str | None
    form: str | None
    proof: str | None
    hint: str | None
    guess: str | None = None  # what must be assumed to mend it, where the file does not settle that
    guessed: bool = False  # whether it was fixed on that assumption


@dataclass(frozen=True)
class Report:
    """The findings on one model. It is true when `ok` is, and prints as text."""

    file: str
    targets: tuple[str, ...] = field(repr=False)
    pools: int
    findings: tuple[Finding, ...]
    text: str = field(repr=False)
    json: str = field(repr=False)
    sarif: str = field(repr=False)
    ok: bool = field(default=True, kw_only=True)  # whether the command would exit with 0
    verdicts: dict[str, Verdict] = field(default_factory=dict, kw_only=True, repr=False, hash=False)
    # By target: how many nodes stay on the CPU, if any do.
    on_cpu: dict[str, int] = field(default_factory=dict, kw_only=True, repr=False, hash=False)

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The errors that have not been fixed."""
        return tuple(each for each in self.findings if each.level == "error" and not each.fixed)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text.rstrip("\n")


@dataclass(frozen=True)
class Repair:
    """What `fix` has done with `run` or `runner`."""

    runtime: str
    runs: int
    cures: tuple[str, ...]  # the kinds of rewrite that the runs have asked for
    failure: str | None  # None if the model ran right
    saved: str | None  # a small model that shows the fault which stays
    seconds_in_runtime: float
    seconds_in_reference: float


@dataclass(frozen=True)
class Result(Report):
    """The report of `fix`, `reshape` or `export`, with the new model unless it went to a path."""

    changed: bool
    pools_rewritten: int
    output: str | None
    data: bytes | None = field(repr=False)
    comparison: Comparison | None = field(default=None, repr=False)  # of `export` with `check`
    repair: Repair | None = field(default=None, repr=False)

    def to_proto(self) -> Any:
        """The new model as an `onnx.ModelProto`. This needs the onnx package."""
        onnx = import_module("onnx")
        if self.output is None:
            return onnx.load_from_string(self.data)
        with (gzip.open if self.output.endswith(".gz") else open)(self.output, "rb") as file:
            return onnx.load(file, format="protobuf")


def _build(kind: type[T], record: dict[str, Any], **given: Any) -> T:
    known: Any = kind
    values = record | given
    return kind(**{each.name: values[each.name] for each in fields(known) if each.name in values})


def _finding(record: dict[str, Any]) -> Finding:
    deviations = (
        _build(Deviation, each, targets=tuple(each["targets"])) for each in record["deviations"]
    )
    return _build(Finding, record, deviations=tuple(deviations))


def parse_report(kind: type[T], documents: dict[str, str], **given: Any) -> T:
    """A Report or Result from its renderings, by format."""
    (record,) = loads(documents["json"])["files"]
    findings = tuple(map(_finding, record["findings"]))
    targets = tuple(record["targets"])
    given["verdicts"] = {each["target"]: each["verdict"] for each in record["verdicts"]}
    given["on_cpu"] = {name: each["nodes"] for each in record["on_cpu"] for name in each["targets"]}
    return _build(kind, record, findings=findings, targets=targets, **documents, **given)
