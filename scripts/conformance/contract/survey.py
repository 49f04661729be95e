"""Audit many networks, and sum up."""

import argparse
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..cases import Case, find_cases
from ..markdown import print_head, print_row
from ..measure import open_memory
from ..networks import generated
from ..runtimes import started
from ..verdicts import RIGHT
from .audit import KINDS, Audit, Auditor
from .rules import traded

ENDINGS = ["clean", "warned", "exit 1"]


def keep(case: Case, audit: Audit, folder: Path) -> None:
    """Stores a use as tests/contract holds them, with only the feeds that it needs."""
    use, reply = audit.evidence.use, audit.evidence.reply
    needed = set(case.admitted(case.model))
    for shape in (each.partition("=")[2] for each in use.options if "--input-shape" in each):
        pinned = [i for i in range(len(case.feeds)) if shape in case.pinned(i)]
        needed.update(pinned or range(len(case.feeds)))
    notes = {"command": use.words, "status": reply.status, "is_request": use.may_leave_targets}
    replace(case.only(sorted(needed)), notes=notes).save(folder)


def _print_summary(audits: Sequence[Audit]) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for audit in audits:
        reply = audit.evidence.reply
        ending = "clean" if reply.is_clean else "warned" if reply.status == 0 else "exit 1"
        counts[audit.evidence.use.label].update(["runs", ending, *audit.breaches])
    columns = ["runs", *ENDINGS, *KINDS]
    print_head("Use", *columns)
    for use in sorted(counts):
        print_row(f"`{use}`", *(counts[use][column] for column in columns))
    # A baked size is wrong on every runtime, so one that is right at all sizes clears a model.
    right = [
        audit.evidence.reply
        for audit in audits
        if audit.evidence.use.label == "fix"
        and any(set(marks) == {RIGHT} for marks in audit.evidence.after.values())
    ]
    doubted = sum(reply.doubts_a_size for reply in right)
    print(f"\nOf {len(right)} networks that are right after fix, {doubted} get a size warning.")
    lists = {
        "A dynamic pool costs a target its traced size": [a for a in audits if traded(a.evidence)],
        "A breach with --guess": [a for a in audits if a.breaches and a.evidence.use.guesses],
        "A breach without it": [a for a in audits if a.breaches and not a.evidence.use.guesses],
    }
    for title, chosen in lists.items():
        print(f"{title} in: {', '.join(sorted({each.network for each in chosen})) or 'none'}.")


def _audit_all(
    folders: Sequence[Path], arguments: argparse.Namespace, stop: threading.Event
) -> list[list[Audit]]:
    """One job, which has runtimes of its own."""
    found: list[list[Audit]] = []
    with started(arguments.runtimes) as runtimes, open_memory(not arguments.fresh) as memory:
        auditor = Auditor(arguments.program, runtimes, memory)
        for folder in folders:
            case = replace(Case.load(folder), name=folder.name)
            audits = list(auditor.audit(case))
            if stop.is_set():  # Ctrl-C may have ended a call of poolfix too
                break
            found.append(audits)
            for index, audit in enumerate(audits):
                use = " ".join(audit.evidence.use.words)
                for kind, detail in audit.breaches.items():
                    print(f"{case.name}: {kind}: {use}: {detail}\n", end="", flush=True)
                if audit.breaches and arguments.keep:
                    keep(case, audit, arguments.keep / f"{case.name}-{index}")
    return found


def main(arguments: argparse.Namespace) -> int:
    """Prints each breach and then a table, and fails if there is a breach. Ctrl-C prints the table
    of the networks so far."""
    seeds = range(arguments.first, arguments.first + arguments.count)
    folders = find_cases(arguments.folders) if arguments.folders else generated(seeds)
    for folder in folders:
        if not (folder / "io_1.npz").is_file():
            raise ValueError(f"{folder} must hold io_0.npz and io_1.npz")
    stop, count = threading.Event(), arguments.jobs
    with ThreadPoolExecutor(count) as pool:
        jobs = [pool.submit(_audit_all, folders[i::count], arguments, stop) for i in range(count)]
        with suppress(KeyboardInterrupt):
            wait(jobs, return_when=FIRST_EXCEPTION)
        stop.set()
    networks = [network for job in jobs for network in job.result()]
    audits = [audit for network in networks for audit in network]
    print()
    _print_summary(audits)
    return int(len(networks) < len(folders) or any(audit.breaches for audit in audits))
