"""Where `fix` of one build of poolfix differs from that of another."""

import argparse
from collections import defaultdict
from dataclasses import replace

from . import verdicts
from .cases import Case, find_cases, load_case
from .environments import select
from .layers import random_layers
from .program import Program, Reply, targets_of
from .runtimes import started

DEFAULT = "default"


def _errors(reply: Reply) -> set[tuple[str, str]]:
    """The code and the target of each that remains."""
    errors = reply.remaining("error")
    return {(error["code"], target) for error in errors for target in targets_of(error) or [""]}


def differences(old: Reply, new: Reply) -> list[str]:
    found = [f"exit {old.status} -> {new.status}"] * (old.status != new.status)
    before, after = _errors(old), _errors(new)
    for word, errors in (("loses", before - after), ("gains", after - before)):
        for code in sorted({code for code, _ in errors}):
            targets = sorted(target for each, target in errors if each == code and target)
            found.append(f"{word} {code}" + f" on {' '.join(targets)}" * bool(targets))
    return found + ["other bytes"] * (old.model != new.model)


def _compare(cases: list[Case], target: str, arguments: argparse.Namespace) -> int:
    """Prints each kind of difference with its cases, and returns how many verdicts differ."""
    options = [*arguments.fix_options, *[f"--target={target}"] * (target != DEFAULT)]
    models = [case.model for case in cases]
    replies = [Program(path).batch("fix", models, *options) for path in arguments.builds]
    runs = arguments.run and target != DEFAULT
    kinds, changed = defaultdict(list), 0
    with started(select(target) if runs else []) as runtimes:
        for case, old, new in zip(cases, *replies, strict=True):
            if not (found := differences(old, new)):
                continue
            changed += found != ["other bytes"]
            for runtime in runtimes:
                before, after = (case.run(runtime, each.model).marks for each in (old, new))
                change = (
                    f"{verdicts.worst(before)} -> {verdicts.worst(after)} with exit {new.status}"
                )
                found.append(change + " WORSE" * any(map(verdicts.got_worse, before, after)))
            kinds[", ".join(found)].append(case.name)
    same = len(cases) - sum(map(len, kinds.values()))
    print(f"{target}: {same} of {len(cases)} are the same; {changed} have another verdict")
    for kind, names in sorted(kinds.items()):
        print(f"  {len(names):4}  {kind}", *names[: arguments.show], sep="\n          ", flush=True)
    return changed + sum("WORSE" in kind for kind in kinds)


def main(arguments: argparse.Namespace) -> int:
    """Compares exit codes, remaining errors and bytes. Fails if a verdict differs, or if a model
    that is run has got worse."""
    cases = [layer.case() for layer in random_layers(arguments.seed, arguments.layers)]
    if arguments.folders or not cases:
        cases += [replace(load_case(f), squeezes=True) for f in find_cases(arguments.folders)]
    return int(sum(_compare(cases, each, arguments) for each in arguments.targets.split(",")) > 0)
