"""Runs the tests in tests/pytorch, inside a pinned PyTorch's environment.

PYTHONPATH=scripts python -m conformance.with_pytorch [--pytorch RELEASE]... [PYTEST ARGUMENT...]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import environments

ROOT = Path(__file__).parents[2]
NEWEST_RUNTIMES = ["onnxruntime@1.32", "openvino@2026.5"]


def assemble_package(build: Path, folder: Path) -> Path:
    """Lays out in `folder` what the wheel would install, without building the library again."""
    shutil.copytree(ROOT / "python", folder, dirs_exist_ok=True)
    shutil.copy(build / "src" / "libpoolfix.so", folder / "poolfix")
    return folder


def run_tests(version: str, build: Path, arguments: Sequence[str]) -> int:
    python = environments.pytorch(version)
    # PyTorch's environment has no installer.
    for release in environments.select(",".join(NEWEST_RUNTIMES)):
        environments.interpreter(release)
    with tempfile.TemporaryDirectory(prefix="poolfix-") as folder:
        # Without cached bytecode, importing PyTorch takes half a minute.
        variables = {key: text for key, text in os.environ.items() if not key.startswith("PYTHON")}
        variables |= {
            "PYTHONPATH": str(assemble_package(build, Path(folder))),
            "OMP_NUM_THREADS": "1",
            "ORT_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        settings = ["-q", "--disable-warnings", "-o", "testpaths=tests/pytorch"]
        command = [str(python), "-m", "pytest", *settings, *arguments]
        return subprocess.run(command, cwd=ROOT, env=variables, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    releases = list(environments.PYTORCH)
    parser.add_argument("--pytorch", action="append", choices=releases, help="default: all")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="meson's folder")
    options, rest = parser.parse_known_args()
    statuses = []
    for version in options.pytorch or releases:
        print(f"PyTorch {version}", flush=True)
        statuses.append(run_tests(version, options.build, rest))
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
