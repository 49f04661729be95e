"""Runs the tests in tests/pytorch, inside a pinned PyTorch's environment."""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import environments

ROOT = Path(__file__).parents[2]
NEWEST_RUNTIMES = ["onnxruntime@1.32", "openvino@2026.5"]


def assemble_package(build: Path, folder: Path) -> Path:
    """Lays out in `folder` what the wheel would install, without building the library again."""
    shutil.copytree(ROOT / "python", folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "rules/quirks", folder / "poolfix/_kit/quirks", dirs_exist_ok=True)
    shutil.copy(build / "src" / "libpoolfix.so", folder / "poolfix")
    return folder


def run_tests(version: str, build: Path, arguments: Sequence[str]) -> int:
    python = environments.pytorch(version)
    # PyTorch's environment has no installer.
    for release in environments.select(",".join(NEWEST_RUNTIMES)):
        environments.interpreter(release)
    with tempfile.TemporaryDirectory(prefix="poolfix-") as folder:
        variables = environments.variables()
        variables["PYTHONPATH"] = str(assemble_package(build, Path(folder)))
        settings = ["-q", "--disable-warnings", "-o", "testpaths=tests/pytorch"]
        command = [str(python), "-m", "pytest", *settings, *arguments]
        return subprocess.run(command, cwd=ROOT, env=variables, check=False).returncode


def main(arguments: argparse.Namespace) -> int:
    """Options after -- go to pytest."""
    statuses = []
    for version in arguments.pytorch or environments.PYTORCH:
        print(f"PyTorch {version}", flush=True)
        statuses.append(run_tests(version, arguments.build, arguments.fix_options))
    return int(any(statuses))
