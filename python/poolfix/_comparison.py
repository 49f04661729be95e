"""What `compare` found, as text and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

Outcome = Literal["agrees", "wrong-values", "wrong-shape", "refused", "no-reference"]
SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Sample:
    """One set of inputs, and what its outputs were held against."""

    size: str  # the inputs' shapes, such as "1x3x224x224"
    data: str | None  # the file that it came from
    reference: str | None


@dataclass(frozen=True)
class Run:
    """One runtime on one sample."""

    runtime: str
    sample: int  # an index into `Comparison.samples`
    outcome: Outcome
    error: float | None  # the largest, on the scale of the tolerance, where shapes agree
    detail: str | None


@dataclass(frozen=True)
class Fault:
    """Where a runtime first goes wrong. `node` is None where no node is to blame."""

    runtime: str
    sample: int
    node: str | None
    op_type: str | None
    detail: str
    shown_by: tuple[str, ...] = ()  # the operators of a small model that still has the fault
    saved: str | None = None  # where that was written


@dataclass(frozen=True)
class Comparison:
    """It is true when every runtime gives the reference on every sample, and prints as a table."""

    file: str
    tolerance: float
    samples: tuple[Sample, ...]
    runs: tuple[Run, ...]
    faults: tuple[Fault, ...]
    notes: tuple[str, ...]
    poolfix_version: str = field(repr=False)
    precision: str = "float32"  # that of the model, and what was forced on a runtime

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0."""
        return all(run.outcome == "agrees" for run in self.runs)

    @property
    def json(self) -> str:
        record = {"schema_version": SCHEMA_VERSION, "ok": self.ok, **asdict(self)}
        return json.dumps(record, indent=2, allow_nan=False) + "\n"

    @property
    def text(self) -> str:
        lines = [
            *self._heading(),
            f"precision: {self.precision}",
            "",
            *self._table(),
            "",
            *self._failures(),
        ]
        lines += [f"note: {note}" for note in self.notes]
        agreeing = sum(run.outcome == "agrees" for run in self.runs)
        lines.append(f"{agreeing} of {len(self.runs)} runs agree, within {self.tolerance:g}")
        return "".join(printable(line) + "\n" for line in lines)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text.rstrip("\n")

    def _label(self, index: int) -> str:
        size = self.samples[index].size
        is_unique = sum(sample.size == size for sample in self.samples) == 1
        return size if is_unique else f"{size} #{index + 1}"

    def _heading(self) -> list[str]:
        labels: dict[str, list[str]] = {}
        for index, sample in enumerate(self.samples):
            labels.setdefault(sample.reference or "none", []).append(self._label(index))
        if len(labels) == 1:
            return [self.file, f"reference: {next(iter(labels))}"]
        lines = (f"reference at {', '.join(sizes)}: {name}" for name, sizes in labels.items())
        return [self.file, *lines]

    def _table(self) -> list[str]:
        rows = {"": ["runtime", *map(self._label, range(len(self.samples)))]}
        for run in self.runs:
            error = "" if run.error is None else f" ({run.error:.0e})"
            rows.setdefault(run.runtime, [run.runtime]).append(
                run.outcome.replace("-", " ") + error
            )
        return _aligned(list(rows.values()))

    def _failures(self) -> list[str]:
        lines = []
        for run in self.runs:
            if run.detail:
                lines.append(f"{run.runtime} at {self._label(run.sample)}: {run.detail}")
            for fault in self.faults:
                if (fault.runtime, fault.sample) == (run.runtime, run.sample):
                    lines += _fault_lines(fault)
        return lines


def _fault_lines(fault: Fault) -> list[str]:
    if fault.node is None:
        return [f"  {fault.detail}"]
    lines = [f"  first wrong node: {fault.node} ({fault.op_type}): {fault.detail}"]
    if 1 < len(fault.shown_by) <= 12:
        lines.append(f"  it shows in a model of {', '.join(fault.shown_by)}")
    elif len(fault.shown_by) > 1:
        lines.append(f"  it shows in a model of {len(fault.shown_by)} nodes")
    if fault.saved:
        lines.append(f"  saved as {fault.saved}, with its data beside it")
    return lines


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def printable(text: str) -> str:
    """Names come from the model, and must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
