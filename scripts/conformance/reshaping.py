"""Reshape static exports to their other sizes, and compare the results with PyTorch's."""

import argparse
import sys
from importlib import import_module

import onnx

from . import verdicts
from .cases import Case, find_cases
from .markdown import print_head, print_row
from .program import Reply
from .runtimes import Runtime, started

DECLINED = "-"


def _marks(case: Case, runtimes: list[Runtime], reply: Reply) -> str:
    if not reply.model:
        return DECLINED * len(case.feeds)
    onnx.checker.check_model(reply.model, full_check=True)
    outcomes = [case.run(runtime, reply.model) for runtime in runtimes]
    for runtime, outcome in zip(runtimes, outcomes, strict=True):
        if outcome.complaint:
            print(f"  {case.name} on {runtime.name}: {outcome.complaint[:300]}", file=sys.stderr)
    return "".join(map(verdicts.worst, zip(*(each.marks for each in outcomes), strict=True)))


def _with_onnxslim(case: Case, runtime: Runtime, index: int) -> str:
    slim = import_module("onnxslim").slim
    try:
        model = slim(onnx.load_from_string(case.model), input_shapes=case.pinned(index))
    except Exception:  # it fails with many types
        return verdicts.REFUSED
    return case.only([index]).judge(runtime, model.SerializeToString())


def _repairs(reply: Reply, verbose: bool) -> str:
    """What it took to make the model dynamic."""
    baked = [f for f in reply.findings if f["code"] in ("baked-size", "leaked-size")]
    for finding in baked if verbose else []:
        print(f"  {finding['level']} {finding['node']}: {finding['message']}", file=sys.stderr)
        print(f"    {finding.get('fix')}", file=sys.stderr)
    if not reply.model:
        return "refused"
    if guessed := sum(finding["level"] == "warning" for finding in baked):
        return f"{len(baked) - guessed} forced, {guessed} guessed"
    return f"{len(baked)} forced" if baked else "nothing baked"


def main(arguments: argparse.Namespace) -> int:
    """Prints a character for each size: . right, V wrong values, S wrong shape, R fails to load
    or run, - refused by poolfix. Fails if poolfix wrote a wrong model."""
    folders, program, is_wrong = find_cases(arguments.folders), arguments.program, False
    print_head(
        "Export", "Repairs", "Pinned", "Dynamic", *["onnxslim", "OpenVINO"] * arguments.peers
    )
    with (
        started(arguments.runtimes) as runtimes,
        Runtime("openvino@2026.4", adapter="openvino-reshaping") as openvino,
    ):
        for case in map(Case.load, folders):
            others = range(1, len(case.feeds))
            pinned = {i: program.reshape(case.model, case.pinned(i), "--guess") for i in others}
            dynamic = program.reshape(case.model, case.dynamic(), "--guess")
            cells = ["".join(_marks(case.only([i]), runtimes, pinned[i]) for i in others)]
            cells.append(_marks(case.only(others), runtimes, dynamic))
            is_wrong |= bool(set("".join(cells)) & {verdicts.WRONG_VALUES, verdicts.WRONG_SHAPE})
            if arguments.peers:
                cells.append("".join(_with_onnxslim(case, runtimes[0], i) for i in others))
                cells.append(case.only(others).run(openvino, case.model).marks)
            print_row(case.name, _repairs(dynamic, arguments.verbose), *(f"`{c}`" for c in cells))
    return int(is_wrong)
