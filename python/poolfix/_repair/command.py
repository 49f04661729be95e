"""`poolfix fix --run`. The program has checked the flags' combination, and hands them over."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, get_args

from .. import _native as native
from .._errors import RefusedError, UsageError
from .._options import Options, Resampling, Strategy
from .._report import Level, Report
from . import repair, take_run_options


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="poolfix fix",
        description="Repair a model on a runtime. `poolfix fix --help` tells of each option.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="MODEL")
    places = parser.add_mutually_exclusive_group(required=True)
    places.add_argument("-o", "--output")
    for flag in ("--in-place", "--dry-run"):
        places.add_argument(flag, action="store_true")
    for flag in ("--run", "--runner", "--learn", "--save"):
        add(flag)
    for flag, kind in (("--tolerance", float), ("--timeout", float), ("--budget", int)):
        add(flag, type=kind)
    for flag in ("--opset", "--max-opset"):
        add(flag, type=int)
    for flag in ("--data", "--rules", "--keep"):
        add(flag, action="append")
    add("--target", dest="targets", action="append")
    add("--traced-shape", dest="traced_shapes", action="append")
    for flag, choices in (
        ("--strategy", Strategy),
        ("--resample", Resampling),
        ("--fail-on", Level),
    ):
        add(flag, choices=get_args(choices))
    for flag in ("--replace-data", "--any-size", "--guess"):
        add(flag, action="store_true")
    add("-q", "--quiet", action="store_true")
    add("-v", "--verbose", action="store_true")
    add("-j", "--jobs")
    add("--format", choices=native.FORMATS, default="text")
    add("--color", choices=["auto", "always", "never"], default="auto")
    return parser


def _flags(given: dict[str, Any], is_terminal: bool) -> int:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    has_color = given["color"] == "always" or (
        given["color"] == "auto" and is_terminal and not is_plain
    )
    named = {"quiet": native.QUIET, "verbose": native.VERBOSE, "dry_run": native.DRY_RUN}
    return native.COLOR * has_color + sum(flag for key, flag in named.items() if key in given)


def fix(words: Sequence[str], show_progress: Callable[[str], object]) -> int:
    given = vars(_parser().parse_args(words))
    model, output = given["model"], given.get("output")
    if os.path.isdir(model):
        raise UsageError(f"{model} is a folder, and --run repairs one model at a time")
    if (running := take_run_options(given)) is None:
        raise UsageError("without --run or --runner, `fix` is a command of the program `poolfix`")
    running["progress"] = None if "quiet" in given else show_progress
    options: Any = {key: given[key] for key in Options.__annotations__ if key in given}
    stream = sys.stderr if output == "-" else sys.stdout
    report: Report
    try:
        report = repair(
            sys.stdin.buffer if model == "-" else model,
            sys.stdout.buffer if output == "-" else model if "in_place" in given else output,
            "replace_data" in given,
            options,
            running,
            flags=_flags(given, stream.isatty()),
            is_in_place="in_place" in given,
        )
    except RefusedError as error:
        report = error.report
    finally:
        show_progress("")
    stream.buffer.write(getattr(report, given["format"]).encode(errors="backslashreplace"))
    stream.flush()
    return 0 if report else 1
