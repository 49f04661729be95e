"""Reshape stored exports to their other sizes, and compare the results with PyTorch's.

    PYTHONPATH=scripts python -m reshaping [--peers] [-v] CASE...

Prints a Markdown table with one character for each size: `.` right, `V` wrong values, `S` wrong
shape, `R` fails to load or run, `-` refused by poolfix. Exits 1 if poolfix wrote a wrong model.
"""

import argparse
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
from conformance import verdicts
from conformance.runtimes import Refusal, Result, Runtime

from .trial import Reshaped, Trial, load_trial, reshape

DECLINED = "-"
RELEASES = ("onnxruntime@1.26", "openvino@2026.4")
RELATIVE_TOLERANCE = 2e-3


def judge(trial: Trial, index: int, result: Result) -> str:
    """Against the scale of each output, since random weights can make one tiny."""
    if isinstance(result, Refusal):
        return verdicts.REFUSED
    return verdicts.worst(
        verdicts.judge([got], [want], RELATIVE_TOLERANCE * min(1.0, float(np.abs(want).max())))
        for got, want in zip(result, trial.expected[index], strict=True)
    )


def on_runtimes(runtimes: list[Runtime], trial: Trial, done: Reshaped, indices: list[int]) -> str:
    if not done.model:
        return DECLINED * len(indices)
    onnx.checker.check_model(done.model, full_check=True)
    runs = [runtime.run(done.model, [trial.feeds[i] for i in indices]) for runtime in runtimes]
    for runtime, run in zip(runtimes, runs, strict=True):
        for message in {result.message for result in run if isinstance(result, Refusal)}:
            print(f"  {trial.name} on {runtime.name}: {message[:300]}", file=sys.stderr)
    return "".join(
        verdicts.worst(judge(trial, index, run[place]) for run in runs)
        for place, index in enumerate(indices)
    )


def with_onnxslim(runtime: Runtime, trial: Trial, index: int) -> Result:
    slim = import_module("onnxslim").slim
    model = slim(onnx.load_from_string(trial.model), input_shapes=trial.pinned(index))
    return runtime.run(model.SerializeToString(), [trial.feeds[index]])[0]


def with_openvino(_: Runtime, trial: Trial, index: int) -> Result:
    core = import_module("openvino").Core()
    model = core.read_model(trial.model)
    model.reshape({name: list(x.shape) for name, x in trial.feeds[index].items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    return list(core.compile_model(model, "CPU", settings)(trial.feeds[index]).to_tuple())


def with_peer(peer: Callable[[Runtime, Trial, int], Result], runtime: Runtime, trial: Trial) -> str:
    marks = ""
    for index in range(1, len(trial.feeds)):
        try:
            result = peer(runtime, trial, index)
        except Exception as error:  # each tool fails with types of its own
            result = Refusal(str(error))
        marks += judge(trial, index, result)
    return marks


def outcome(program: str, trial: Trial, verbose: bool) -> str:
    """What it takes to make the model dynamic."""
    done = reshape(program, trial.model, trial.dynamic(), "--guess")
    baked = [f for f in done.findings if f["code"] in ("baked-size", "leaked-size")]
    for finding in baked if verbose else []:
        print(f"  {finding['level']} {finding['node']}: {finding['message']}", file=sys.stderr)
        print(f"    {finding.get('fix')}", file=sys.stderr)
    if not done.model:
        return "refused"
    guessed = sum(finding["level"] == "warning" for finding in baked)
    if guessed:
        return f"{len(baked) - guessed} forced, {guessed} guessed"
    return f"{len(baked)} forced" if baked else "nothing baked"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--poolfix", default="build/poolfix")
    parser.add_argument("--peers", action="store_true", help="try onnxslim and OpenVINO too")
    parser.add_argument("-v", "--verbose", action="store_true", help="print the findings")
    parser.add_argument("--runtimes", nargs=2, default=RELEASES, metavar="RELEASE")
    options = parser.parse_args()
    columns = ["Export", "Repairs", "Pinned", "Dynamic", *["onnxslim", "OpenVINO"] * options.peers]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    wrong = False
    with Runtime(options.runtimes[0]) as first, Runtime(options.runtimes[1]) as second:
        for trial in map(load_trial, options.cases):
            others = list(range(1, len(trial.feeds)))
            tries = [(trial.pinned(i), [i]) for i in others] + [(trial.dynamic(), others)]
            marks = []
            for shapes, indices in tries:
                done = reshape(options.poolfix, trial.model, shapes, "--guess")
                marks.append(on_runtimes([first, second], trial, done, indices))
            wrong |= bool(set("".join(marks)) & {verdicts.WRONG_VALUES, verdicts.WRONG_SHAPE})
            cells = ["".join(marks[:-1]), marks[-1]]
            if options.peers:
                cells += [with_peer(peer, first, trial) for peer in (with_onnxslim, with_openvino)]
            row = [trial.name, outcome(options.poolfix, trial, options.verbose)]
            print(f"| {' | '.join(row + [f'`{cell}`' for cell in cells])} |", flush=True)
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
