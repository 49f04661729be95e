"""An export from start to end: trace into a scratch folder, fix, check, and write."""

import errno
import os
import re
import tempfile
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .._commands import fix
from .._compare.graph import Graph
from .._compare.inputs import is_dynamic
from .._compare.samples import require_tolerance
from .._comparison import printable
from .._errors import FileError, LimitError, PoolfixError, RefusedError, UsageError
from .._interrupts import unwinding_on_signals
from .._options import Names, Options, build, family_of, listed
from .._repair import RunOptions, repair, take_run_options
from .._report import Report, Result, Verdict
from .._sources import Destination, output_path
from .check import Check, Outcome, select_runtimes
from .trace import trace, uses_dynamo

OLDEST_PYTORCH = "2.6"
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


def _scratch_path(stack: ExitStack, destination: bytes | None) -> Path:
    """On the destination's disk and under its name, which external data is named after."""
    path = Path(os.fsdecode(destination or b"model.onnx"))
    if destination and path.is_dir():
        raise FileError(f"{path}: this is a folder")
    try:
        beside = os.path.dirname(path) or os.curdir if destination else None
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".poolfix-", dir=beside))
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None
    # PyTorch picks a format by the suffix.
    is_plain = path.suffix == ".onnx"
    return Path(folder, path.name if is_plain else path.name.removesuffix(".onnx.gz") + ".onnx")


def _renamed(report: Report, scratch: Path) -> dict[str, Any]:
    fields = ("file", "text", "json", "sarif")
    renamed = {name: _without_folder(getattr(report, name), scratch) for name in fields}
    # The heading of the table of verdicts was padded to the longer name.
    spare = len(report.file) - len(renamed["file"])
    return renamed | {"text": re.sub(rf"(?m)^model {{{spare}}}(?=  )", "model", renamed["text"])}


def _without_folder(text: str, scratch: Path) -> str:
    """The scratch folder means nothing to the reader."""
    return re.sub(re.escape(scratch.parent.name) + r"[\\/]+", "", text)


def _fix(
    scratch: Path,
    destination: Destination,
    replace_data: bool,
    options: Options,
    running: RunOptions | None = None,
    **reference: Any,
) -> Result:
    source = scratch if output_path(destination) else scratch.read_bytes()
    try:
        if running is None:
            result = fix(source, destination, replace_data=replace_data, **options)
        else:
            result = repair(source, destination, replace_data, options, running, **reference)
    except RefusedError as error:
        raise RefusedError(replace(error.report, **_renamed(error.report, scratch))) from None
    except PoolfixError as error:
        raise type(error)(_without_folder(str(error), scratch)) from None
    # No runtime knows the operators that stood in for adaptive pools, so none may be left.
    is_whole = not any(
        finding.code == "unreadable-pool" and (finding.op_type or "").startswith("adaptive_")
        for finding in result.findings
    )
    return replace(result, ok=result.ok and is_whole, **_renamed(result, scratch))


def _wanted_opset(asked: int | None, options: Options) -> int | None:
    """The options of `fix` that move the opset have the last word."""
    if asked is None:
        return None
    least = max(options.get("opset") or 0, 19 * (options.get("strategy") == "opset19"))
    return min(max(asked, least), options.get("max_opset") or max(asked, least))


def _doubted_nodes(result: Result) -> list[str]:
    """Those with a number that may be a traced size, where the file does not settle that."""
    return [
        each.node
        for each in result.findings
        if each.code in ("baked-size", "baked-pool") and each.guess and each.node and not each.fixed
    ]


class _Rehearsal:
    """Fixes and checks the trace in the scratch folder, and so settles the options of `fix`."""

    def __init__(self, scratch: Path, opset: int | None, options: Options) -> None:
        self.scratch = scratch
        self.path = scratch.with_stem(f"{scratch.stem}-fixed")
        self.opset = opset
        self._fix_with(options)

    def _fix_with(self, options: Options) -> None:
        self.options = options
        self.result = _fix(self.scratch, self.path, False, options)
        self.reached = Graph(self.path).level[0] if self.opset else None
        # Without a floor, `fix` goes down to the opset that suits a target best.
        if self.opset and (self.reached or 0) < self.opset and options.get("opset") != self.opset:
            self._fix_with(options | {"opset": self.opset})

    def require_opset(self) -> None:
        """Where `fix` could not lower it, its own error says why."""
        if self.reached != self.opset and self.result.ok:
            raise UsageError(
                f"opset_version is {self.opset}, but the targets need opset {self.reached}: "
                "ask for that one, or leave opset_version out"
            )

    def run(self, check: Check) -> Outcome:
        """A doubt about a size is settled where the module shows that the model is right."""
        while True:
            keep = list(map(str, listed(self.options.get("keep", ()))))
            outcome = check.run(self.path, self.result.targets, keep)
            doubted = [name for name in _doubted_nodes(self.result) if name not in keep]
            if not (doubted and outcome.holds_at_other_sizes):
                return outcome
            before = self.path.read_bytes()
            self._fix_with(self.options | {"keep": keep + doubted})
            if self.path.read_bytes() == before and not _doubted_nodes(self.result):
                return outcome


def _verdicts(result: Result, outcome: Outcome) -> dict[str, Verdict]:
    """A check that fails overrules what `fix` has predicted."""
    if outcome.ok:
        return result.verdicts
    runs = outcome.comparison.runs if outcome.comparison is not None else ()
    failed = {family_of(run.runtime) for run in runs if run.outcome != "agrees"}
    passed = {family_of(run.runtime) for run in runs} - failed
    verdicts = dict(result.verdicts)
    for target, verdict in result.verdicts.items():
        if verdict != "fails" and family_of(target) not in passed:
            verdicts[target] = "fails" if family_of(target) in failed else "not known"
    return verdicts


def _with_outcome(result: Result, outcome: Outcome) -> Result:
    text = (
        result.text if outcome.comparison is None else f"{result.text}\n{outcome.comparison.text}"
    )
    text += f"note: {printable(outcome.note)}\n" if outcome.note else ""
    return replace(
        result,
        comparison=outcome.comparison,
        ok=result.ok and outcome.ok,
        text=text,
        verdicts=_verdicts(result, outcome),
    )


def _is_training(module: Any, settings: dict[str, Any]) -> bool:
    """Whether the trace may hold training mode. TorchScript leaves that mode unless told not to."""
    mode = settings.get("training", torch.onnx.TrainingMode.EVAL)
    if not uses_dynamo(module, settings) and mode != torch.onnx.TrainingMode.PRESERVE:
        return bool(mode == torch.onnx.TrainingMode.TRAINING)
    return isinstance(module, torch.nn.Module) and any(part.training for part in module.modules())


def export(
    module: Any,
    args: Any,
    destination: Destination,
    check: bool | Names | None,
    settings: dict[str, Any],
) -> Result:
    if torch.__version__ < OLDEST_PYTORCH:
        raise UsageError(f"export needs PyTorch {OLDEST_PYTORCH} or later, not {torch.__version__}")
    options: Any = {key: settings.pop(key) for key in Options.__annotations__ if key in settings}
    # They are read more than once.
    options |= {key: listed(options[key]) for key in ("targets", "rules", "keep") if key in options}
    # An export replaces the last one, and with it that one's weights.
    replace_data = settings.pop("replace_data", True)
    # PyTorch's own check would run the model before it is fixed.
    check = settings.pop("verify", False) and not check or check
    require_tolerance(tolerance := settings.get("tolerance"))
    running = take_run_options(settings)
    settings.pop("tolerance", None)
    asked = select_runtimes(check, options) if check else None
    opset = _wanted_opset(settings.get("opset_version"), options)
    path = output_path(destination)
    name = os.fsdecode(path or "<model>")
    if path is None:
        settings["external_data"] = False
    with unwinding_on_signals(), ExitStack() as stack:
        build(stack, options)  # a mistake in them should not wait for the trace
        scratch = _scratch_path(stack, path)
        try:
            graph, example = trace(module, args, scratch, settings)
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise FileError(f"{name}: {error.strerror}") from None
            raise
        if path is None and list(scratch.parent.iterdir()) != [scratch]:
            raise LimitError("a model above 2 GB needs external data, so export it to a path")
        shapes = example.shapes.items()
        options.setdefault(
            "traced_shapes", {n: s for n, s in shapes if is_dynamic(graph.inputs[n])}
        )
        if opset is not None and opset != graph.level[0]:
            options["opset" if opset > graph.level[0] else "max_opset"] = opset

        outcome = None
        if check or check is None or opset:
            rehearsal = _Rehearsal(scratch, opset, options)
            if check or check is None:
                has_targets, trains = bool(options.get("targets")), _is_training(module, settings)
                outcome = rehearsal.run(Check(example, name, asked, tolerance, has_targets, trains))
            rehearsal.require_opset()
            options = rehearsal.options
        reference = {"oracle": example.run, "example": example.feed}
        result = _fix(scratch, destination, replace_data, options, running, **reference)
    if running and not check:  # the device has been compared with the module itself
        return result
    if outcome and outcome.is_unchecked:
        warnings.warn(f"{name}: {outcome.note}; check=False skips the check", stacklevel=3)
    return _with_outcome(result, outcome) if outcome else result
