"""The command line."""

import argparse
import sys
from pathlib import Path

from . import cases, environments


def _releases(names: str) -> list[environments.Release]:
    try:
        return environments.select(names)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _install(arguments: argparse.Namespace) -> int:
    for release in arguments.runtimes:
        print(release.name, environments.interpreter(release))
    return 0


def _add_runtimes(parser: argparse.ArgumentParser, default: str) -> None:
    groups = ", ".join(environments.GROUPS)
    parser.add_argument(
        "--runtimes",
        type=_releases,
        default=default,
        help=f"a list such as opencv,onnxruntime@1.20, or a group: {groups} (default: {default})",
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="conform",
        description="Measure poolfix on real runtimes, each in an environment of its own.",
        epilog="Options after -- go to `poolfix fix`.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("install", help="install runtimes ahead of their first use")
    _add_runtimes(command, "default")
    command.set_defaults(run=_install)

    command = commands.add_parser("cases", help="run stored cases before and after `fix`")
    command.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    command.add_argument("--poolfix", type=Path, help="the program; without it, only 'before'")
    command.add_argument("-v", "--verbose", action="store_true", help="print each refusal")
    _add_runtimes(command, "eight")
    command.set_defaults(run=cases.main)
    return parser


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    arguments = _parser().parse_args(words[:split])
    arguments.fix_options = words[split + 1 :]
    try:
        return int(arguments.run(arguments))
    except (OSError, RuntimeError, ValueError) as error:
        print(f"conform: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
