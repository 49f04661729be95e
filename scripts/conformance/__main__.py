"""The command line."""

import argparse
import sys
from pathlib import Path

from . import adaptive, cases, environments, optimisers, probing, publish, slowdown, sweep

BUILT_PROGRAM = Path(__file__).parents[2] / "build" / "poolfix"


def _releases(names: str) -> list[environments.Release]:
    try:
        return environments.select(names)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _install(arguments: argparse.Namespace) -> int:
    for release in arguments.runtimes:
        print(release.name, environments.interpreter(release))
    return 0


def _sweep(arguments: argparse.Namespace) -> int:
    results = sweep.run(arguments)
    faults = sweep.print_faults(results, arguments.show)
    print(*publish.tables(results).values(), sep="\n", end="")
    if arguments.write:
        publish.write_docs(results, sweep.predict_inferred(arguments), arguments.write)
    return int(faults > 0)


def _add_program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--poolfix", type=Path, default=BUILT_PROGRAM, help="the program to test")


def _add_layers(parser: argparse.ArgumentParser, count: int) -> None:
    parser.add_argument(
        "--layers", type=int, default=count, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="default: %(default)s")
    parser.add_argument("--fresh", action="store_true", help="do not reuse or store results")
    _add_program(parser)
    _add_runtimes(parser, "default")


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

    command = commands.add_parser("sweep", help="run random layers before and after `fix`")
    _add_layers(command, 2700)
    command.add_argument(
        "--extra-layers",
        type=int,
        default=80,
        metavar="N",
        help="how many of them go to runtimes outside the default set (default: %(default)s)",
    )
    command.add_argument(
        "--static-layers",
        type=int,
        default=300,
        metavar="N",
        help="how many static 2-D layers go to each device instead (default: %(default)s)",
    )
    command.add_argument("--static", action="store_true", help="give those to every runtime")
    command.add_argument("--unusual", action="store_true", help="layers beyond PyTorch's")
    command.add_argument("--embedded", action="store_true", help="each between two convolutions")
    command.add_argument("--show", type=int, default=10, metavar="N", help="faults per runtime")
    command.add_argument("--write", type=Path, metavar="DOCS", help="update the table and heat map")
    command.set_defaults(run=_sweep)

    command = commands.add_parser("adaptive", help="run random adaptive pools after `fix`")
    _add_layers(command, 500)
    command.set_defaults(run=adaptive.main)

    command = commands.add_parser("probe", help="learn targets, and try them on random layers")
    command.add_argument(
        "devices", nargs="+", metavar="DEVICE", help="a runtime, or limits such as no-ceil+opset-11"
    )
    command.add_argument("--layers", type=int, default=300, metavar="N", help="of each kind")
    command.add_argument("--seed", type=int, default=1, metavar="N", help="default: %(default)s")
    command.add_argument("--embedded", action="store_true", help="each between two convolutions")
    command.add_argument("--show", type=int, default=3, metavar="N", help="wrong layers of a kind")
    _add_program(command)
    command.set_defaults(run=probing.main)

    command = commands.add_parser("optimisers", help="run fixed layers through graph optimisers")
    _add_layers(command, 300)
    command.set_defaults(run=optimisers.main)

    command = commands.add_parser("slowdown", help="time stored cases before and after `fix`")
    command.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    command.add_argument("--rounds", type=int, default=40, metavar="N", help="pairs of runs")
    _add_program(command)
    command.set_defaults(run=slowdown.main)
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
