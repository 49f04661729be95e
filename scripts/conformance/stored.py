"""Stored cases: before and after `fix`, after `fix --target`, and under the search for sizes."""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from . import verdicts
from .cases import Case, find_cases, load_case
from .markdown import print_head, print_row
from .program import Program
from .runtimes import Runtime, started
from .verdicts import RIGHT


def _is_no_worse(case: Case, runtimes: list[Runtime], arguments: argparse.Namespace) -> bool:
    """Prints the case's line."""
    explain = arguments.verbose and not arguments.poolfix
    before = after = "".join(case.judge(runtime, case.model, explain) for runtime in runtimes)
    if not arguments.poolfix:
        print(f"{before}  {case.name}", flush=True)
        return True
    try:
        fixed, status = arguments.program.fix(case.model, case.needs)
    except RuntimeError as error:
        print(f"{before} -> FAILED  {case.name}: {error}", flush=True)
        return False
    if fixed != case.model:
        after = "".join(case.judge(runtime, fixed, arguments.verbose) for runtime in runtimes)
    worse = [
        runtime.name
        for runtime, old, new in zip(runtimes, before, after, strict=True)
        if verdicts.got_worse(old, new)
    ]
    remarks = ["unchanged"] * (fixed == case.model) + ["exit 1"] * status
    remarks += [f"WORSE on {', '.join(worse)}"] * bool(worse)
    print(f"{before} -> {after}  {case.name}  {'; '.join(remarks)}".rstrip(), flush=True)
    return not worse


def before_and_after(arguments: argparse.Namespace) -> int:
    """Fails if a case gets worse on some runtime."""
    folders = find_cases(arguments.folders)
    with started(arguments.runtimes) as runtimes:
        print("columns:", " ".join(runtime.name for runtime in runtimes))
        print(". right   C left to the CPU   V wrong values   S wrong shape   R refused")
        failures = sum(not _is_no_worse(load_case(f), runtimes, arguments) for f in folders)
    if failures:
        print(f"{failures} of {len(folders)} cases got worse or failed", file=sys.stderr)
    return int(failures > 0)


def _on_target(program: Program, runtime: Runtime, folder: Path, tally: Counter[str]) -> str:
    case, twin = replace(load_case(folder), squeezes=True), folder / "twin.onnx"
    reply = program("fix", [case.model], f"--target={runtime.name}", *program.fix_options)
    mark = case.judge(runtime, reply.model) if reply.model else verdicts.REFUSED
    twin_is_right = twin.exists() and case.judge(runtime, twin.read_bytes()) == RIGHT
    is_told = reply.status != 0 or (not reply.is_clean and mark != verdicts.REFUSED)
    falls_short = mark != RIGHT and (not is_told or twin_is_right)
    tally.update({"Right": mark == RIGHT, "Twins": twin_is_right, "Short": falls_short})
    text = f"`{mark}`" + (f", exit {reply.status}" if mark != RIGHT or reply.status else "")
    text += ", warned" * (mark != RIGHT and reply.status == 0 and not reply.is_clean)
    text += " (twin fails)" * (twin.exists() and not twin_is_right)
    return f"**{text}**" if falls_short else text


def on_targets(arguments: argparse.Namespace) -> int:
    """Fails if `fix --target` exits 0 on a model that its target refuses, or without a warning on
    one that it gets wrong, or if a model is not right where its twin from TorchScript is."""
    folders = find_cases(arguments.folders)
    with started(arguments.runtimes, timeout=120) as runtimes:
        tallies = {runtime: Counter[str]() for runtime in runtimes}
        print_head("Case", *(runtime.name for runtime in runtimes))
        for folder in folders:
            cells = (_on_target(arguments.program, r, folder, tallies[r]) for r in runtimes)
            print_row(folder.name, *cells)
    for title in ("Right", "Twins", "Short"):
        print_row(title, *(tally[title] for tally in tallies.values()))
    return int(any(tally["Short"] for tally in tallies.values()))


def size_findings(arguments: argparse.Namespace) -> int:
    """Counts the exports that get a warning or an error about a size, right ones apart."""
    counts: Counter[tuple[str, bool]] = Counter()
    with started(arguments.runtimes) as runtimes:
        for case in map(load_case, find_cases(arguments.folders)):
            is_right = any(case.judge(runtime, case.model) == RIGHT for runtime in runtimes)
            state = "right" if is_right else "wrong"
            is_doubted = arguments.program("check", [case.model]).doubts_a_size
            counts[state, is_doubted] += 1
            if is_doubted or not is_right:
                print(f"{case.name} is {state}, and {'is' if is_doubted else 'is not'} doubted")
    for state in ("right", "wrong"):
        total = counts[state, True] + counts[state, False]
        print(f"Of {total} exports that are {state}, {counts[state, True]} get a size finding.")
    return 0
