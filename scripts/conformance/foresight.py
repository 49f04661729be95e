"""Count how often the exit code of `fix --target X --fail-on warning` tells the truth."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from poolfix_runtimes import difference

from . import forking, verdicts
from .cases import Case, Outcome, find_cases, load_case
from .environments import Release
from .markdown import print_head, print_row
from .measure import Memory, open_memory
from .program import Program, Reply
from .runtimes import Refusal, Runtime
from .worker import Array

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NUMPYS_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}
RANDOM = ("bernoulli", "training_dropout", "random")
RIGHT, FORESEEN, MISSED, FALSE_ALARM, WORSE = COLUMNS = (
    "Right after",
    "Foreseen",
    "Missed",
    "False alarms",
    "Made worse",
)
RIGHT_BEFORE = "Right before"


def node_tests() -> Iterator[Case]:
    """Those of ONNX's own tests that have one node, and whose tensors NumPy can hold."""
    for folder in sorted(NODE_TESTS.iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph, data = model.graph, folder / "test_data_set_0"
        types = {each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
        if len(graph.node) > 1 or types - NUMPYS_TYPES or any(n in folder.name for n in RANDOM):
            continue
        inputs, outputs = (
            [numpy_helper.to_array(onnx.load_tensor(data / f"{kind}_{i}.pb")) for i in range(count)]
            for kind, count in (("input", len(graph.input)), ("output", len(graph.output)))
        )
        feed = dict(zip((each.name for each in graph.input), inputs, strict=True))
        yield Case(folder.name, model.SerializeToString(), [feed], [outputs], 5e-3)


def _lacks_rank(release: Release, wanted: Array) -> bool:
    """OpenCV 4 has no scalars or vectors, and returns a matrix of one column or one row."""
    return release.family == "opencv" and release.series < (5, 0) and wanted.ndim < 2


def as_held(got: Array, wanted: Array, release: Release) -> tuple[Array, Array]:
    """An output and its reference, without the differences that the runtime cannot avoid."""
    if _lacks_rank(release, wanted) and got.shape in ((wanted.size, 1), (1, wanted.size)):
        got = got.reshape(wanted.shape)
    # With few bits, large integers are rounded, and a rare close comparison tips the other way.
    if release.tolerance and wanted.dtype.kind in "biu" and got.shape == wanted.shape:
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        if (got != wanted).sum() <= release.tolerance * wanted.size:
            got = wanted
    return got, wanted


def _coarse_cell(wanted: Array) -> float:
    """With few bits a sum is rounded by the size of its terms, also where they cancel."""
    return max(1.0, difference.typical(wanted))


class HeldCase(Case):
    """Judged by `as_held`. Its complaint also says how a wrong output differs."""

    def run(self, runtime: Runtime, model: bytes) -> Outcome:
        tolerance = max(self.tolerance, runtime.release.tolerance)
        scale = _coarse_cell if runtime.release.tolerance else None
        for result, wanted in zip(runtime.run(model, self.feeds), self.expected, strict=True):
            if not isinstance(result, Refusal) and len(result) == len(wanted):
                pairs = [as_held(*p, runtime.release) for p in zip(result, wanted, strict=True)]
                result, wanted = [got for got, _ in pairs], [each for _, each in pairs]
            if (mark := verdicts.judge(result, wanted, tolerance, scale)) != verdicts.RIGHT:
                named = {f"output {index}": each for index, each in enumerate(wanted)}
                detail = difference.judge(result, list(named), named, tolerance).detail
                return Outcome(mark, detail or "")
        return Outcome(verdicts.RIGHT, "")


@dataclass(frozen=True)
class Trial:
    name: str
    reply: Reply
    outcome: Outcome  # of what `fix` wrote, or of the original if it wrote nothing
    columns: set[str]  # those that count it


def try_case(program: Program, runtime: Runtime, memory: Memory, case: Case) -> Trial:
    options = f"--target={runtime.name}", "--fail-on=warning", *program.fix_options
    reply = program("fix", [case.model], *options)
    outcome = memory.outcome(runtime, case, reply.model or case.model)
    is_right, is_told = outcome.marks == verdicts.RIGHT, reply.status != 0
    holds = {
        RIGHT: is_right and bool(reply.model),
        FORESEEN: is_told and not is_right,
        MISSED: not is_told and not is_right,
        FALSE_ALARM: is_told and is_right,
        WORSE: not is_right and _was_right(runtime, memory, case),
    }
    return Trial(case.name, reply, outcome, {column for column in holds if holds[column]})


def _was_right(runtime: Runtime, memory: Memory, case: Case) -> bool:
    return memory.outcome(runtime, case, case.model).marks == verdicts.RIGHT


def _row_of(release: Release, case: Case) -> str:
    """QNN's target distrusts pools on purpose, and OpenCV 4's warns of each output whose shape
    it cannot hold. Those models are counted apart."""
    if any(_lacks_rank(release, wanted) for wanted in case.expected[0]):
        return f"{release.name}, under two axes"
    if release.family == "qnn":
        operators = {node.op_type for node in onnx.load_from_string(case.model).graph.node}
        if operators & {"MaxPool", "AveragePool", "LpPool"}:
            return f"{release.name}, pools"
    return release.name


def _explain(trial: Trial) -> None:
    titles = ", ".join(column.lower() for column in COLUMNS[1:] if column in trial.columns)
    print(f"{trial.name}: {titles}")
    if trial.outcome.complaint:
        print(f"  runtime: {trial.outcome.marks} {trial.outcome.complaint}")
    if not trial.reply.model:
        print(f"  poolfix wrote nothing. {trial.reply.complaint}")
    for finding in trial.reply.findings:
        state = "fixed" if finding["fixed"] else finding["level"]
        print(f"  {state}: {finding['code']}: {finding['message']}")
    print(end="", flush=True)


def _trials(
    release: Release, cases: Sequence[Case], memory: Memory, arguments: argparse.Namespace
) -> dict[str, list[Trial]]:
    """By row of the table."""
    rows: dict[str, list[Trial]] = {}
    explained = [(), (MISSED, FALSE_ALARM, WORSE), COLUMNS[1:]][min(arguments.verbose, 2)]
    # RKNN puts the nodes that it leaves to the CPU into its one program, so they are no failure.
    adapter = "rknn-anywhere" if release.family == "rknn" else release.family
    with Runtime(release, forking.TIMEOUT, f"forking:{adapter}") as runtime:
        for case in cases:
            trial = try_case(arguments.program, runtime, memory, case)
            if arguments.before and _was_right(runtime, memory, case):
                trial.columns.add(RIGHT_BEFORE)
            if trial.columns.intersection(explained):
                _explain(trial)
            rows.setdefault(_row_of(release, case), []).append(trial)
    return dict(sorted(rows.items()))


def _chosen(arguments: argparse.Namespace) -> list[Case]:
    found = map(load_case, find_cases(arguments.folders)) if arguments.folders else node_tests()
    cases = [case for case in found if any(part in case.name for part in arguments.only)]
    if not cases:
        raise ValueError(f"no case has any of these in its name: {', '.join(arguments.only)}")
    # `squeezes` keeps their outcomes apart from those of plain cases in the memory.
    return [replace(HeldCase(**vars(case)), squeezes=True) for case in cases[:: arguments.every]]


def _names(trials: Sequence[Trial], column: str) -> list[str]:
    return [trial.name for trial in trials if column in trial.columns]


def main(arguments: argparse.Namespace) -> int:
    """Without a folder it takes ONNX's node tests. A failure is foreseen if `fix` exits 1, and
    missed if it exits 0. Where `fix` writes nothing, the model is not right after, and the original
    decides whether the alarm was false. Fails if a case gets worse."""
    cases = _chosen(arguments)
    rows: dict[str, list[Trial]] = {}
    with open_memory(keep=not arguments.fresh) as memory:
        for release in arguments.runtimes:
            rows |= _trials(release, cases, memory, arguments)
    for title, trials in rows.items():
        for column in (MISSED, FALSE_ALARM, WORSE):
            if names := _names(trials, column):
                print(f"{title}, {column.lower()}: {','.join(names)}")
    columns = [RIGHT_BEFORE] * arguments.before + list(COLUMNS)
    print_head("Target", "Models", *columns)
    for title, trials in rows.items():
        counts = (len(_names(trials, column)) for column in columns)
        print_row(title, len(trials), *(f"{n} ({n / len(trials):.1%})" for n in counts))
    return int(any(_names(trials, WORSE) for trials in rows.values()))
