"""Builds the wheel for another platform, and tests what it holds under Wine or qemu."""

import argparse
import filecmp
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import host
from .platforms import PLATFORMS, Platform
from .wheels import build_folder, build_wheel

WINE = Path("/usr/lib/wine")
FILE_TESTS = ("batches", "external_data", "loading", "writing")
COMMANDS = (
    ("fix",),
    ("fix", "--strategy=pad", "--guess"),
    ("fix", "--strategy=opset19", "--target=all"),
    ("fix", "--opset=22", "--any-size"),
    ("fix", "--max-opset=13"),
    ("reshape", "--input-shape=1,3,H,W", "--guess"),
)

Command = list[str | Path]

# Debian's Wine has no preloader, and cannot start where a random heap covers an address it needs.
FIXED_ADDRESSES: Command = ["setarch", "--addr-no-randomize"]


@contextmanager
def _wine() -> Iterator[Command]:
    host.install_packages("wine", "wine64")
    os.environ.update(
        WINEPREFIX=str(host.CACHE / "wine"),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=",
        LC_ALL="C.UTF-8",
    )
    (host.CACHE / "wine").mkdir(exist_ok=True)
    # Wine's services outlive a program. Started by a test, they would hold its pipes open.
    for program, argument in (("wineserver", "--persistent"), ("wine64", "wineboot")):
        quiet = subprocess.DEVNULL
        subprocess.run(
            [*FIXED_ADDRESSES, WINE / program, argument], stdin=quiet, stdout=quiet, stderr=quiet
        )
    try:
        yield [*FIXED_ADDRESSES, WINE / "wine64"]
    finally:
        subprocess.run([WINE / "wineserver", "--kill"])


@contextmanager
def _qemu() -> Iterator[Command]:
    host.install_packages("qemu-user")
    yield ["qemu-aarch64", "-L", host.arm64_root()]


EMULATORS = {"windows": _wine, "linux-aarch64": _qemu}


def _launcher(emulator: Command, platform: Platform, wheel: Path) -> Path:
    """A script that stands for the wheel's program."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if ".data/scripts/" in name)
        program = Path(archive.extract(name, wheel.parent))
    program.chmod(0o755)
    command = shlex.join(map(str, [*emulator, program]))
    return host.write_script(wheel.parent / "bin" / platform.program, f'exec {command} "$@"')


def run_unit_tests(emulator: Command, platform: Platform) -> None:
    folder = build_folder(platform)
    targets = json.loads((folder / "meson-info/intro-targets.json").read_text())
    programs = [Path(each["filename"][0]) for each in targets if each["name"].startswith("test_")]
    host.run_tool("ninja", *(program.relative_to(folder) for program in programs), cwd=folder)
    passed = sum(
        host.run(*emulator, program, cwd=host.ROOT).count("[       OK ]") for program in programs
    )
    print(f"unit tests: {passed} pass, in {len(programs)} programs", flush=True)


def _outputs(program: Path, folder: Path) -> set[Path]:
    """Runs every command on the models in `folder`/.., and keeps the reports too."""
    folder.mkdir()
    for index, command in enumerate(COMMANDS):
        arguments: Command = [program, *command, "../cases", f"--out-dir={index}", "--format=json"]
        done = subprocess.run(arguments, cwd=folder, capture_output=True)
        if done.returncode not in (0, 1, 2) or not done.stdout:
            sys.exit(f"{arguments} gave {done.returncode}: {done.stderr.decode()}")
        (folder / f"{index}.json").write_bytes(done.stdout + b"%d" % done.returncode)
    host.run(program, "fix", "../cases/modèle 一.onnx", "-o", "packé.onnx.gz", cwd=folder)
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def compare_with_native(launcher: Path, cases: list[Path], folder: Path) -> None:
    native = host.ROOT / "build"
    if not (native / "build.ninja").exists():
        host.run("meson", "setup", native, host.ROOT)
    host.run("ninja", "-C", native, "poolfix")
    for index, tree in enumerate(cases):
        shutil.copytree(tree, folder / "cases" / str(index))
    shutil.copy(host.ROOT / "examples/ceil_mode.onnx", folder / "cases/modèle 一.onnx")

    ours, theirs = folder / "native", folder / "emulated"
    files = _outputs(native / "poolfix", ours) | _outputs(launcher, theirs)
    _, different, missing = filecmp.cmpfiles(ours, theirs, files, shallow=False)
    if different or missing:
        kept = host.empty_folder(host.CACHE / "different")
        for tree in (ours, theirs):
            shutil.move(tree, kept)
        sys.exit(f"in {kept} these differ: {' '.join(sorted(map(str, different + missing)))}")
    models = len(list((folder / "cases").rglob("*.onnx")))
    print(f"same bytes: {len(files)} files, from {models} models", flush=True)


def run_file_tests(launcher: Path, platform: Platform) -> None:
    tests = [f"tests/e2e/test_{name}.py" for name in FILE_TESTS]
    if platform.system == "windows":
        tests += ["tests/platforms/test_windows.py", "-m", "not posix"]
    pytest: Command = [host.ROOT / ".venv/bin/python", "-m", "pytest", "-q", "--tb=short", *tests]
    print(host.run(*pytest, cwd=host.ROOT, POOLFIX=launcher).splitlines()[-1], flush=True)


def try_in_python(emulator: Command, python: Path, wheel: Path) -> None:
    environment = wheel.parent / "environment"
    host.run(*emulator, python, "-m", "venv", environment)
    own = [*emulator, environment / "Scripts/python.exe"]
    host.run(*own, "-m", "pip", "install", "--no-index", "--disable-pip-version-check", wheel)
    print(host.run(*own, host.ROOT / "tests/platforms/installed.py").strip(), flush=True)


def _passes(step: Callable[[], None]) -> bool:
    try:
        step()
    except SystemExit as failure:
        print(failure, file=sys.stderr, flush=True)
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/emulate", description=__doc__)
    parser.add_argument("platform", choices=EMULATORS)
    parser.add_argument(
        "--cases",
        metavar="DIR",
        type=Path,
        nargs="+",
        default=[host.ROOT / "tests/cases"],
        help="models for which both programs must write the same bytes (default: tests/cases)",
    )
    parser.add_argument(
        "--python", metavar="EXE", type=Path, help="a Windows Python, to install the wheel in"
    )
    arguments = parser.parse_args()
    platform = PLATFORMS[arguments.platform]

    host.install_tools()
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(platform, Path(scratch))
        with EMULATORS[platform.name]() as emulator:
            launcher = _launcher(emulator, platform, wheel)
            results = [
                _passes(lambda: run_unit_tests(emulator, platform)),
                _passes(lambda: compare_with_native(launcher, arguments.cases, Path(scratch))),
                _passes(lambda: run_file_tests(launcher, platform)),
            ]
            if arguments.python:
                results.append(_passes(lambda: try_in_python(emulator, arguments.python, wheel)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
