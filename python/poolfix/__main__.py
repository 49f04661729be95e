"""The commands that run models, which the program `poolfix` hands to Python."""

import argparse
import os
import shutil
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from . import PoolfixError, __version__, compare, probe
from ._compare import TIMEOUT
from ._comparison import printable
from ._repair import command

AGREES, DIFFERS, FAILED = 0, 1, 2
_EPILOG = """\
Examples:
  poolfix compare model.onnx
  poolfix compare model.onnx --data sample.npz --runtime opencv --save faults/

Exit status:
  0  Every runtime gives the reference
  1  A runtime differs, refuses, crashes or hangs, or there is no reference
  2  Bad usage, unreadable input or a missing package
"""


def _compare_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="poolfix compare",
        usage="%(prog)s MODEL [--data FILE.npz]... [--runtime NAME]... [options]",
        description="Run a model on real runtimes, and name the first node that goes wrong.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="A model, or - for standard input")
    for flag, value, text in (
        ("--data", "FILE.npz", "Inputs and the right outputs, by name"),
        (
            "--runtime",
            "NAME[=PYTHON]",
            "onnxruntime, openvino, opencv or tvm (default: those installed); or rknn, qnn, "
            "ncnn or litert",
        ),
        ("--input-shape", "SHAPE", "Seed inputs of a shape such as image:1,3,224,224"),
    ):
        add(flag, metavar=value, action="append", default=[], help=f"{text}; repeatable")
    add(
        "--runner",
        metavar="COMMAND",
        help="Any device: it gets a folder with model.onnx and input_N.npy, and saves output_N.npy",
    )
    add(
        "--tolerance",
        metavar="X",
        type=float,
        help="The relative error allowed (default: 1e-4 for float32)",
    )
    add(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=TIMEOUT,
        help="For one run (default: %(default)g)",
    )
    add("--save", metavar="DIR", help="Write a small model that shows each fault, with its data")
    add("--no-locate", action="store_true", help="Do not search for the first wrong node")
    add("--format", choices=["text", "json"], default="text", help="The report's format")
    add("-q", "--quiet", action="store_true", help="Print no progress, and no text if all agree")
    # Every command takes it, but this one has no colours.
    add("--color", choices=["auto", "always", "never"], help=argparse.SUPPRESS)
    add("-V", "--version", action="version", version=f"poolfix {__version__}")
    return parser


def _show_progress(message: str) -> None:
    """A terminal keeps only the latest line."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"{printable(message):{width}.{width}}", end="\r", file=sys.stderr, flush=True)
    elif message:
        print(printable(message), file=sys.stderr, flush=True)


def _compare(words: Sequence[str]) -> int:
    arguments = _compare_parser().parse_args(words)
    try:
        comparison = compare(
            sys.stdin.buffer if arguments.model == "-" else arguments.model,
            arguments.data,
            runtimes=arguments.runtime,
            runner=arguments.runner,
            input_shapes=arguments.input_shape,
            tolerance=arguments.tolerance,
            timeout=arguments.timeout,
            locate=not arguments.no_locate,
            save=arguments.save,
            progress=None if arguments.quiet else _show_progress,
        )
    finally:
        _show_progress("")
    if arguments.format == "json":
        print(comparison.json, end="", flush=True)
    elif not (arguments.quiet and comparison.ok):
        encoding = sys.stdout.encoding
        print(str(comparison).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return AGREES if comparison.ok else DIFFERS


def _probe(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="poolfix probe", description="Run the probe kit.")
    parser.add_argument("kit", metavar="KIT")
    parser.add_argument("-o", "--output", metavar="FILE.json")
    parser.add_argument("--operators-of", metavar="MODEL", action="append", default=[])
    parser.add_argument("--tolerance", metavar="X", type=float)
    parser.add_argument("--run", metavar="NAME[=PYTHON]")
    parser.add_argument("--runner", metavar="COMMAND")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=TIMEOUT)
    parser.add_argument("--color", nargs="?", help=argparse.SUPPRESS)
    given = parser.parse_args(words)
    try:
        summary = probe(
            given.kit,
            given.output,
            run=given.run,
            runner=given.runner,
            operators_of=given.operators_of,
            tolerance=given.tolerance,
            timeout=given.timeout,
            progress=_show_progress,
        )
    finally:
        _show_progress("")
    print(summary, end="", flush=True)
    return AGREES


_COMMANDS = {
    "compare": _compare,
    "fix": lambda words: command.fix(words, _show_progress),
    "probe": _probe,
}


def _leave(number: int, _frame: object) -> NoReturn:
    """Leaving by an exception ends the workers, and removes the scratch folder."""
    sys.exit(128 + number)


def main(arguments: Sequence[str]) -> int:
    # The program lets options stand in front of the command.
    place = next((place for place, word in enumerate(arguments) if word in _COMMANDS), None)
    if place is None:
        print(f"usage: python -m poolfix ({' | '.join(_COMMANDS)}) ...", file=sys.stderr)
        print("The other commands are those of the program `poolfix`.", file=sys.stderr)
        return FAILED
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _leave)
    try:
        return _COMMANDS[arguments[place]]([*arguments[:place], *arguments[place + 1 :]])
    except (PoolfixError, OSError, MemoryError) as error:
        print(f"poolfix: {printable(str(error) or 'out of memory')}", file=sys.stderr)
        # What could not be printed must not be tried again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception:
        # Python's own status would say that a runtime differs.
        traceback.print_exc()
        return FAILED


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
