"""Check poolfix's contract on generated networks, on real runtimes. See docs/contract.md.

Prints each breach, then a table. Exits 1 if there is a breach. Ctrl-C prints the table of the
networks so far.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from conformance.environments import select
from conformance.measure import open_memory
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT

from .audit import KINDS, RUNTIMES, Audit, Auditor
from .command import Poolfix
from .networks import Network, exported
from .rules import traded

ENDINGS = ["clean", "warned", "exit 1"]


def table(audits: Sequence[Audit]) -> str:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for audit in audits:
        reply = audit.evidence.reply
        ending = "clean" if reply.is_clean else "warned" if reply.status == 0 else "exit 1"
        counts[audit.evidence.use.label].update(["runs", ending, *audit.breaches])
    columns = ["runs", *ENDINGS, *KINDS]
    rows = [["Use", *columns], ["---", *["--:"] * len(columns)]]
    rows += [[f"`{use}`", *(str(counts[use][c]) for c in columns)] for use in sorted(counts)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def false_alarms(audits: Sequence[Audit]) -> str:
    """A baked size is wrong on every runtime, so one that is right at all sizes clears a model."""
    right = [
        audit.evidence.reply
        for audit in audits
        if audit.evidence.use.label == "fix"
        and any(set(marks) == {RIGHT} for marks in audit.evidence.after.values())
    ]
    doubted = sum(reply.doubts_a_size for reply in right)
    return f"Of {len(right)} networks that are right after fix, {doubted} get a size warning."


def trades(audits: Sequence[Audit]) -> str:
    names = dict.fromkeys(audit.network for audit in audits if traded(audit.evidence))
    return f"A dynamic pool costs a target its traced size in: {', '.join(names) or 'none'}."


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="check-contract", description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, help="exported folders, instead of seeds")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds (default: 1000)")
    parser.add_argument("--runtimes", type=select, default=RUNTIMES)
    parser.add_argument("--poolfix", type=Path, default=Path(__file__).parents[2] / "build/poolfix")
    parser.add_argument("--fresh", action="store_true", help="use no remembered runtime results")
    options = parser.parse_args()
    if not options.poolfix.is_file():
        parser.error(f"{options.poolfix} is missing; build it, or give --poolfix")
    if options.count < 1:
        parser.error("--count must be at least 1")
    for case in options.cases:
        if not (case / "model.onnx").is_file() or not (case / "io_1.npz").is_file():
            parser.error(f"{case} must hold model.onnx, io_0.npz and io_1.npz")
    return options


def main() -> int:
    options = parse_options()
    folders = options.cases or exported(range(options.first, options.first + options.count))
    audits: list[Audit] = []
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="poolfix-")))
        auditor = Auditor(
            Poolfix(options.poolfix.resolve(), scratch),
            [stack.enter_context(Runtime(release)) for release in options.runtimes],
            stack.enter_context(open_memory(keep=not options.fresh)),
        )
        for folder in folders:
            found = list(auditor.audit(Network.load(folder)))
            audits += found
            for audit in found:
                use = " ".join([audit.evidence.use.command, *audit.evidence.use.options])
                for kind, detail in audit.breaches.items():
                    print(f"{audit.network}: {kind}: {use}: {detail}", flush=True)
    print(f"\n{table(audits)}\n\n{false_alarms(audits)}\n{trades(audits)}")
    is_complete = len({audit.network for audit in audits}) == len(folders)
    return int(not is_complete or any(audit.breaches for audit in audits))


if __name__ == "__main__":
    sys.exit(main())
