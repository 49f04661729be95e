"""What `fix` costs a network on ONNX Runtime: the fixed model's time over the original's."""

import argparse
import statistics
import time
from importlib import import_module

from .cases import find_cases, load_case
from .program import Program
from .worker import Feed, onnxruntime

LIMIT = 1.05


def time_ratio(original: bytes, fixed: bytes, feed: Feed, rounds: int) -> float:
    """The median over pairs of runs. Pairs swap their order, so that drift favours neither."""
    load = onnxruntime()
    sessions = [load(model, []) for model in (original, fixed)]
    ratios = []
    for turn in range(rounds + 1):
        seconds = [0.0, 0.0]
        for which in (turn % 2, 1 - turn % 2):
            start = time.process_time()
            sessions[which](feed)
            seconds[which] = time.process_time() - start
        ratios.append(seconds[1] / seconds[0])
    return statistics.median(ratios[1:])  # the first pair warms up


def main(arguments: argparse.Namespace) -> int:
    program = Program(arguments.poolfix, arguments.fix_options)
    print(f"ONNX Runtime {import_module('onnxruntime').__version__}, one thread, fixed / original")
    ratios = [1.0]
    for folder in find_cases(arguments.folders):
        case = load_case(folder)
        fixed, _ = program.fix(case.model, case.needs)
        if fixed == case.model:
            print(f"unchanged  {case.name}", flush=True)
            continue
        ratios.append(time_ratio(case.model, fixed, case.feeds[0], arguments.rounds))
        print(f"{ratios[-1]:9.3f}  {case.name}", flush=True)
    print(f"{max(ratios):9.3f}  at worst; the limit is {LIMIT}")
    return int(max(ratios) > LIMIT)
