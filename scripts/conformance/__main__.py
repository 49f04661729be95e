"""The command line."""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import (
    adaptive,
    builds,
    environments,
    foresight,
    kit,
    networks,
    optimisers,
    pipeline,
    probing,
    publish,
    reshaping,
    slowdown,
    stored,
    sweep,
    tails,
    with_pytorch,
)
from .contract import audit, survey
from .program import Program
from .repair import on_invented, on_real, overhead

BUILD = Path(__file__).parents[2] / "build"
OLD_RUNTIMES = "onnxruntime@1.15,openvino@2023.1,opencv@4.7,opencv@4.13"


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


def _export(arguments: argparse.Namespace) -> int:
    """NAME is a case's name or its start, or for the set `generated` a seed."""
    return networks.start("export", arguments.set, arguments.folder, *arguments.names)


def _oracle(arguments: argparse.Namespace) -> int:
    return networks.start("record", arguments.file)


class Command:
    """A subcommand, with short ways to give it the options that several share."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.add = parser.add_argument

    def flag(self, name: str, text: str) -> None:
        self.add(name, action="store_true", help=text)

    def number(self, name: str, default: int, text: str) -> None:
        self.add(name, type=int, default=default, metavar="N", help=f"{text} (default: {default})")

    def folders(self, count: str = "+") -> None:
        self.add("folders", nargs=count, type=Path, metavar="DIR", help="holds cases, at any depth")

    def program(self) -> None:
        self.add("--poolfix", type=Path, default=BUILD / "poolfix", help="the program to test")

    def runtimes(self, default: str) -> None:
        groups = ", ".join(environments.GROUPS)
        text = f"a list such as opencv,onnxruntime@1.20, or a group: {groups} (default: {default})"
        self.add("--runtimes", type=_releases, default=default, help=text)

    def stored(self, runtimes: str) -> None:
        self.folders()
        self.program()
        self.runtimes(runtimes)

    def layers(self, count: int) -> None:
        self.number("--layers", count, "how many random layers")
        self.number("--seed", 1, "what draws them")

    def swept(self, count: int) -> None:
        self.layers(count)
        self.flag("--fresh", "do not reuse or store results")
        self.program()
        self.runtimes("default")


NewCommand = Callable[[str, Callable[[argparse.Namespace], int], str], Command]


def _add_preparations(new: NewCommand) -> None:
    new("install", _install, "install runtimes ahead of their first use").runtimes("default")

    command = new("export", _export, "export a set of networks as cases, with PyTorch")
    command.add("set", choices=[*networks.SETS, networks.GENERATED])
    command.add("folder", type=Path, metavar="DIR")
    command.add("names", nargs="*", metavar="NAME", help="default: all")

    new("oracle", _oracle, "record PyTorch's outputs for the test of the oracle").add("file")

    command = new("pytorch", with_pytorch.main, "run tests/pytorch in PyTorch's environments")
    command.add("--pytorch", action="append", choices=environments.PYTORCH, help="default: all")
    command.add("--build", type=Path, default=BUILD, help="meson's folder")


def _add_uses_of_cases(new: NewCommand) -> None:
    command = new("cases", stored.before_and_after, "run cases before and after `fix`")
    command.folders()
    command.add("--poolfix", type=Path, help="the program; without it, only 'before'")
    command.add("-v", "--verbose", action="store_true", help="print each refusal")
    command.runtimes("eight")

    new("targets", stored.on_targets, "run cases after `fix --target`").stored(OLD_RUNTIMES)
    new("tails", tails.main, "run detectors after `fix --tail`").stored("rknn,qnn,ncnn")
    new("sizes", stored.size_findings, "count findings about sizes").stored("onnxruntime@1.32")
    new("slowdown", slowdown.main, "time cases before and after `fix`").stored("onnxruntime@1.26")

    command = new("foresight", foresight.main, "count missed faults and false alarms of `--target`")
    command.folders("*")
    command.number("--every", 1, "take only each Nth case")
    text = "take only the cases whose name holds one of these"
    command.add("--only", type=lambda text: text.split(","), default=[""], metavar="A,B", help=text)
    command.flag("--before", "run every original too")
    command.flag("--fresh", "do not reuse or store results")
    text = "explain each miss and false alarm; twice: each foreseen failure too"
    command.add("-v", "--verbose", action="count", default=0, help=text)
    command.program()
    command.runtimes("onnxruntime@1.32,openvino@2026.5,opencv@5.1")

    command = new("reshape", reshaping.main, "run static cases at their other sizes")
    command.stored("onnxruntime@1.26,openvino@2026.4")
    command.flag("--peers", "try onnxslim and OpenVINO too")
    command.add("-v", "--verbose", action="store_true", help="print the findings")

    command = new("contract", survey.main, "check the contract on generated networks, or on cases")
    command.folders("*")
    command.number("--first", 0, "the first seed")
    command.number("--count", 1000, "how many seeds")
    command.number("--jobs", 1, "how many networks at a time")
    command.add("--keep", type=Path, metavar="DIR", help="store each breach there as a case")
    command.flag("--fresh", "do not reuse or store results")
    command.program()
    command.runtimes(audit.RUNTIMES)

    command = new("pipeline", pipeline.main, "order `fix`, simplifiers, the quantizer and fp16")
    command.add("count", type=int, nargs="?", default=24, help="how many networks")
    command.number("--first", 0, "the first seed")
    command.flag("--layers", "single pools, not networks")
    command.flag("--quick", "QDQ and fp16 on ONNX Runtime only")
    command.program()

    command = new("builds", builds.main, "compare the verdicts of two builds of poolfix")
    command.add("builds", nargs=2, type=Path, metavar="PROGRAM", help="the old and the new")
    command.folders("*")
    command.layers(0)
    command.add("--targets", default=builds.DEFAULT, help="a list such as default,opencv@4.13")
    command.flag("--run", "where they differ, run both results on the named target")
    command.number("--show", 3, "cases of each kind of difference")


def _add_uses_of_layers(new: NewCommand) -> None:
    command = new("sweep", _sweep, "run random layers before and after `fix`")
    command.swept(2700)
    command.number("--extra-layers", 80, "how many go to runtimes outside the default set")
    command.number("--static-layers", 300, "how many static 2-D layers go to each device instead")
    command.flag("--static", "give those to every runtime")
    command.flag("--unusual", "layers beyond PyTorch's")
    command.flag("--embedded", "each between two convolutions")
    command.number("--show", 10, "faults for each runtime")
    command.add("--write", type=Path, metavar="DOCS", help="update the table and heat map")

    new("adaptive", adaptive.main, "run random adaptive pools after `fix`").swept(500)
    new("optimisers", optimisers.main, "run fixed layers through graph optimisers").swept(300)

    command = new("probe", probing.main, "learn targets, and try them on random layers")
    command.add("devices", nargs="+", help="a runtime, or limits such as no-ceil+opset-11")
    command.layers(300)
    command.flag("--embedded", "each between two convolutions")
    command.number("--show", 3, "wrong layers of a kind")
    command.program()

    command = new("measure", kit.main, "run the kit of operators, and compare it with the targets")
    command.add("runtimes", type=_releases, help="a list such as qnn,onnxruntime@1.33.0")
    command.add("--operators", type=lambda text: text.split(","), help="a list; default: all")
    command.flag("--between", "also the releases between the pinned ones, where those differ")
    command.flag("--write", "rewrite the learnt clauses in targets/")
    command.flag("--fresh", "do not reuse or store results")
    command.add("--build", type=Path, default=BUILD, help="meson's folder")


def _add_repairs(new: NewCommand) -> None:
    invented = new("invented", on_invented.main, "on invented devices")
    invented.folders("*")
    invented.flag("--held-out", "without DIR: the networks that are not for development")
    invented.number("--first", 0, "the first seed")
    invented.number("--singles", 90, "how many devices with one fault")
    invented.number("--fives", 36, "how many with five")
    invented.add("--fault", action="append", metavar="KIND:MARK", help="in place of those drawn")
    invented.flag("--command", "start each device as a command, not as a function")

    cases = new("cases", on_real.cases, "on the real runtimes that cases name")
    cases.folders()
    cases.flag("--data", "give it each case's first outputs")
    cases.add("--without", action="append", default=[], metavar="NAME", help="such as rknn")
    goals = new("goals", on_real.goals, "real networks on real runtimes")
    goals.add("names", nargs="*", metavar="NAME", help=f"default: {' '.join(on_real.GOALS)}")
    for command in (cases, goals):
        command.flag("--known", "let it use the built-in targets")
        command.number("--timeout", 120, "seconds for one run")
    for command in (invented, cases, goals):
        command.add("-v", "--verbose", action="store_true", help="print the cures too")
        command.flag("--trace", "print each run")
        command.program()

    command = new("overhead", overhead.main, "poolfix's own share of the time")
    command.number("--megabytes", 500, "the model's size")
    command.program()


def _maker(commands: Any) -> NewCommand:
    def new(name: str, start: Callable[[argparse.Namespace], int], text: str) -> Command:
        added = commands.add_parser(name, help=text, description=text, epilog=start.__doc__)
        added.set_defaults(start=start)
        return Command(added)

    return new


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="conform",
        description="Measure poolfix on real runtimes, each in an environment of its own.",
        epilog="Options after -- go to `poolfix fix`.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for add in (_add_preparations, _add_uses_of_cases, _add_uses_of_layers):
        add(_maker(commands))
    repair = commands.add_parser("repair", help="measure `fix --run`")
    _add_repairs(_maker(repair.add_subparsers(required=True, metavar="PART")))
    return parser


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    arguments = parser.parse_args(words[:split])
    arguments.fix_options = words[split + 1 :]
    if min(getattr(arguments, name, 1) for name in ("count", "jobs")) < 1:
        parser.error("a count of networks or jobs must be at least 1")
    if path := getattr(arguments, "poolfix", None):
        if not shutil.which(path):
            parser.error(f"{path} is missing; build it, or give --poolfix")
        arguments.program = Program(path, arguments.fix_options)
    try:
        return int(arguments.start(arguments))
    except (OSError, RuntimeError, ValueError) as error:
        print(f"conform: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
