"""Times the web page on models, beside the native command in the same run.

    .venv/bin/python scripts/bench_page.py build/poolfix PAGE MODEL...

PAGE is a folder that scripts/page has built. Each round loads the page anew in a new browser.
"""

import argparse
import gzip
import json
import statistics
import subprocess
import time
from pathlib import Path

from porting.browser import Browser, serving

# Notes when the model is dropped, when the findings show, and when the last verdict does.
STOPWATCH = """(() => {
    window.marks = {};
    addEventListener("drop", () => marks.drop = performance.now(), true);
    window.finished = new Promise((resolve) => new MutationObserver(() => {
        if (document.querySelector("[data-state=failure]")) resolve(null);
        if (!document.querySelector("[data-state=result]")) return;
        marks.findings ??= performance.now();
        if (!document.querySelector("#progress[hidden]")) return;
        resolve([marks.findings - marks.drop, performance.now() - marks.drop]);
    }).observe(document.body, { attributes: true, subtree: true }));
})()"""


def time_native(program: Path, model: Path, *flags: str) -> float:
    start = time.perf_counter()
    subprocess.run([program.absolute(), "check", model, *flags], capture_output=True)
    return time.perf_counter() - start


def time_native_on_each(program: Path, model: Path) -> float:
    listed = subprocess.check_output([program.absolute(), "targets", "--format=json"])
    names = [runtime["name"] for runtime in json.loads(listed)["runtimes"]]
    return sum(time_native(program, model, f"--target={name}") for name in names)


def time_page(url: str, model: Path) -> list[float]:
    with Browser(url) as browser:
        browser.open()
        browser.wait_for("#verdicts tbody")
        browser.evaluate(STOPWATCH)
        time.sleep(1)  # a new browser is still busy with itself
        browser.drop(model)
        milliseconds = browser.evaluate("finished")
    if not milliseconds:
        raise SystemExit(f"the page refuses {model}")
    return [each / 1000 for each in milliseconds]


def time_round(program: Path, url: str, model: Path) -> list[float]:
    return [
        time_native(program, model),
        time_native_on_each(program, model),
        *time_page(url, model),
    ]


def cells(native: float, page: float) -> str:
    goal = 3 * native + 1
    return f"{native:.3f} s | {page:.2f} s | {goal:.2f} s{'' if page <= goal else ': **missed**'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program", type=Path)
    parser.add_argument("page", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    asked = parser.parse_args()

    size = sum(len(gzip.compress(file.read_bytes(), 6)) for file in asked.page.iterdir())
    print(f"download: {size / 1e6:.2f} MB with gzip\n")
    print("| Model | `check` | Page | Goal | `check` on each | Page, all verdicts | Goal |")
    print("|---|---|---|---|---|---|---|")
    with serving(asked.page) as server:
        for model in asked.models:
            rounds = [time_round(asked.program, server.url, model) for _ in range(asked.rounds)]
            once, on_each, findings, verdicts = map(statistics.median, zip(*rounds, strict=True))
            name = f"{model.stem}, {model.stat().st_size / 1e6:.0f} MB"
            print(f"| {name} | {cells(once, findings)} | {cells(on_each, verdicts)} |", flush=True)


if __name__ == "__main__":
    main()
