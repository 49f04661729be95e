"""Finds the runtimes to compare on, in this Python or in another, or behind a user's runner."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import metadata
from importlib.util import find_spec

from poolfix_runtimes import start
from poolfix_runtimes.process import SETTINGS, START_TIMEOUT, Refusal, Result, StartError, Worker
from poolfix_runtimes.worker import Feed

from .._errors import UsageError
from .._options import Runner
from . import runners

# The module of each runtime, and the package that has it.
PACKAGES = {
    "onnxruntime": ("onnxruntime", "onnxruntime"),
    "openvino": ("openvino", "openvino"),
    "opencv": ("cv2", "opencv-python-headless"),
    "tvm": ("tvm", "apache-tvm"),
}
# These are run only where they are named.
TOOLCHAINS = {
    "rknn": ("rknn", "rknn-toolkit2"),
    "qnn": ("onnxruntime_qnn", "onnxruntime-qnn"),
    "ncnn": ("ncnn", "ncnn"),
    "litert": ("ai_edge_litert", "ai-edge-litert"),
}
_KNOWN = PACKAGES | TOOLCHAINS
_ALSO_NEEDED = {"rknn": " setuptools", "qnn": " onnxruntime", "ncnn": " pnnx", "litert": " onnx2tf"}
# Prints the version of the package that holds a module, without the cost of importing that.
# Where pip did not install it, as with conda, it asks the module, which may crash or print.
_VERSION_PROGRAM = """
import sys, importlib.metadata as metadata, importlib.util as util
module = sys.argv[1]
if util.find_spec(module):
    print("version: unknown", flush=True)
    found = (d.version for d in metadata.distributions() if sys.argv[2] in (d.name or "").lower()
             and any(file.parts[0] == module for file in d.files or ()))
    sys.modules["openvino_telemetry"] = None
    print("\\nversion:", next(found, None) or vars(__import__(module))["__version__"])
"""


@dataclass(frozen=True)
class Installed:
    family: str
    version: str
    python: str | None = None  # None stands for this one
    runner: runners.Checked | None = field(default=None, hash=False)  # of the family "runner"

    @property
    def name(self) -> str:
        return f"{self.family}@{self.version}" if self.version else self.family

    @property
    def computes_in_half(self) -> bool:
        return self.family in ("rknn", "qnn")


@dataclass(frozen=True)
class Selection:
    chosen: list[Installed]
    notes: list[str]


def _environment(python: str | None) -> dict[str, str]:
    """This Python's workers find what it finds. Another's see none of that."""
    variables = {key: text for key, text in os.environ.items() if key != "PYTHONPATH"}
    if python is None:
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    return variables


def _usual_version(package: str, origin: str | None) -> str | None:
    """Of a module here that its usual package has installed, which spares starting a process."""
    beside = [os.path.dirname(os.path.dirname(origin))] if origin else []
    found = next(iter(metadata.distributions(name=package, path=beside)), None)
    return found.version.partition("+")[0] if found else None


def find(family: str, python: str | None = None) -> Installed | None:
    module, package = _KNOWN[family]
    if python is None:
        if (spec := find_spec(module)) is None:
            return None
        if version := _usual_version(package, spec.origin):
            return Installed(family, version)
    command = [python or sys.executable, "-c", _VERSION_PROGRAM, module, family]
    try:
        done = subprocess.run(
            command, capture_output=True, env=_environment(python) | SETTINGS, timeout=START_TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return Installed(family, "unknown", python)
    except OSError as error:
        raise UsageError(f"{python} cannot be run: {error.strerror}") from None
    versions = re.findall(rb"^version: ([\w.]+)", done.stdout, re.MULTILINE)
    if done.returncode != 0 and not versions:
        raise UsageError(f"{command[0]} is not a Python of version 3.10 or later")
    return Installed(family, versions[-1].decode(), python) if versions else None


def _install_command(family: str, version: str = "", python: str | None = None) -> str:
    package = _KNOWN[family][1]
    requirement = f'"{package}=={version}.*"' if version else package
    requirement += _ALSO_NEEDED.get(family, "")
    return f"{python} -m pip install {requirement}" if python else f"pip install {requirement}"


def _named(spelling: str) -> Installed:
    """Reads FAMILY[@VERSION][=PYTHON]."""
    name, _, program = spelling.partition("=")
    family, _, version = name.strip().lower().partition("@")
    if family not in _KNOWN:
        raise UsageError(
            f"unknown runtime '{name}'; name one of {', '.join(_KNOWN)}, or give --runner"
        )
    python = shutil.which(os.path.expanduser(program)) if program else None
    if program and not python:
        raise UsageError(f"runtime '{spelling}': there is no program {program}")
    python = python and os.path.abspath(python)
    found = find(family, python)
    install = _install_command(family, version, python)
    if found is None:
        raise UsageError(f"{family} is not installed: {install}")
    if version and not f"{found.version}.".startswith(f"{version}."):
        raise UsageError(
            f"{family} is installed in version {found.version}, not {version}: {install}"
        )
    return found


def select(
    names: Sequence[str], runner: Runner | None = None, *, families: Sequence[str] = tuple(PACKAGES)
) -> Selection:
    """The named runtimes and the runner, or with neither those of `families` that are installed."""
    spellings = [part for name in names for part in ([name] if "=" in name else name.split(","))]
    chosen = list({each.name: each for each in map(_named, spellings)}.values())
    if runner is not None:
        chosen.append(Installed("runner", "", runner=runners.checked(runner)))
    if chosen:
        return Selection(chosen, [])
    found = {family: find(family) for family in families}
    notes = [
        f"{family} is not installed: {_install_command(family)}"
        for family, installed in found.items()
        if installed is None
    ]
    if not any(found.values()):
        raise UsageError("there is no runtime to compare on; " + "; ".join(notes))
    return Selection([each for each in found.values() if each], notes)


class Runtime(Worker):
    """An adapter, or a runner, at work on files of one folder."""

    def __init__(self, installed: Installed, timeout: float, adapter: str | None = None) -> None:
        super().__init__(installed.name, timeout)
        self.installed = installed
        self.adapter = adapter or installed.family
        self.failed_start: Refusal | None = None

    def command(self) -> tuple[list[str], dict[str, str]]:
        python = self.installed.python
        return [python or sys.executable, start.__file__, self.adapter], _environment(python)

    def run(self, path: str, outputs: Sequence[str], feed: Feed) -> Result:
        if self.installed.runner is not None:
            return runners.run(self.installed.runner, path, outputs, feed, self.timeout)
        if self.failed_start:
            return self.failed_start
        try:
            (result,) = self.compute(path, list(outputs), [feed])
        except StartError as error:
            self.failed_start = Refusal(f"it does not start: {str(error).splitlines()[-1]}")
            return self.failed_start
        if isinstance(result, Refusal):
            return Refusal(result.message.replace(path, "the model"), result.is_hang)
        return result
