"""Times the web page on models, beside the native command in the same run.

    .venv/bin/python scripts/bench_page.py build/poolfix PAGE MODEL...

PAGE is a folder that scripts/page has built. Each round loads the page anew in a new browser.
"""

import argparse
import gzip
import json
import os
import resource
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from porting.browser import Browser, serving

Clock = Callable[[], float]

# Promises for when the findings show, and for when the last verdict does.
WATCH = """(() => {
    const when = (selector) => new Promise((resolve, reject) => new MutationObserver(() => {
        if (document.querySelector(selector)) resolve();
        if (document.querySelector("[data-state=failure]")) reject(new Error("refused"));
    }).observe(document.body, { attributes: true, subtree: true }));
    window.marks = [when("[data-state=result]"), when("[data-state=result] #progress[hidden]")];
})()"""


def processor_time() -> float:
    """Of all processes that descend from this one, ended or not."""
    children, ticks = defaultdict(list), {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            children[int(fields[1])].append(int(path.parent.name))
            ticks[int(path.parent.name)] = sum(map(int, fields[11:15]))

    def below(parent: int) -> int:
        return sum(ticks[child] + below(child) for child in children[parent])

    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime + below(os.getpid()) / os.sysconf("SC_CLK_TCK")


def time_native(clock: Clock, program: Path, model: Path) -> list[float]:
    listed = json.loads(subprocess.check_output([program, "targets", "--format=json"]))
    times = []
    for flags in [[], *(["--target", runtime["name"]] for runtime in listed["runtimes"])]:
        start = clock()
        subprocess.run([program, "check", model, *flags], capture_output=True)
        times.append(clock() - start)
    return [times[0], sum(times[1:])]


def time_page(clock: Clock, url: str, model: Path) -> list[float]:
    with Browser(url) as browser:
        browser.open()
        browser.wait_for("#verdicts tbody")
        browser.evaluate(WATCH)
        time.sleep(4)  # a new browser is still busy with itself
        start, times = clock(), []
        browser.drop(model)
        for mark in range(2):
            browser.evaluate(f"marks[{mark}]")
            times.append(clock() - start)
    return times


def cells(native: float, page: float) -> str:
    goal = 3 * native + 1
    return f"{native:.3f} s | {page:.2f} s | {goal:.2f} s{'' if page <= goal else ': **missed**'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program", type=Path)
    parser.add_argument("page", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    asked = parser.parse_args()
    clock = processor_time if asked.cpu else time.perf_counter

    size = sum(len(gzip.compress(file.read_bytes(), 6)) for file in asked.page.iterdir())
    print(f"download: {size / 1e6:.2f} MB with gzip\n")
    print("| Model | `check` | Page | Goal | `check` on each | Page, all verdicts | Goal |")
    print("|---|---|---|---|---|---|---|")
    with serving(asked.page) as server:
        for model in asked.models:
            rounds = [
                time_native(clock, asked.program.absolute(), model)
                + time_page(clock, server.url, model)
                for _ in range(asked.rounds)
            ]
            once, on_each, findings, verdicts = map(statistics.median, zip(*rounds, strict=True))
            name = f"{model.stem}, {model.stat().st_size / 1e6:.0f} MB"
            print(f"| {name} | {cells(once, findings)} | {cells(on_each, verdicts)} |", flush=True)


if __name__ == "__main__":
    main()
