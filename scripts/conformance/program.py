"""The poolfix program, as a user would call it, and what it tells that user."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import verdicts
from .environments import Release

LEVELS = ("note", "warning", "error")
SIZE_CODES = re.compile("size|baked")
WRITERS = ("fix", "reshape")


@dataclass(frozen=True)
class Reply:
    status: int
    findings: list[dict[str, Any]]
    model: bytes = b""  # empty if nothing was written
    complaint: str = ""  # why there is no report
    targets: tuple[str, ...] = ()  # those that were judged, or that the verdicts call right

    def remaining(self, level: str) -> list[dict[str, Any]]:
        """The findings of this level or above that were not fixed."""
        levels = LEVELS[LEVELS.index(level) :]
        return [f for f in self.findings if not f["fixed"] and f["level"] in levels]

    @property
    def is_clean(self) -> bool:
        return self.status == 0 and not self.remaining("warning")

    @property
    def doubts_a_size(self) -> bool:
        return any(SIZE_CODES.search(finding["code"]) for finding in self.remaining("warning"))

    @property
    def frees_a_pool(self) -> bool:
        return any(f["code"] == "baked-pool" and f["fixed"] for f in self.findings)

    @property
    def prediction(self) -> str:
        """The verdict that `check` foresees on its one target."""
        errors = self.remaining("error")
        marks = [verdicts.MARKS[d["outcome"]] for error in errors for d in error["deviations"]]
        on_cpu = any(finding["code"] == "cpu-fallback" for finding in self.findings)
        loaded = verdicts.ON_CPU if on_cpu else verdicts.RIGHT
        # An error without a deviation is about the whole model, such as its opset.
        return verdicts.worst(marks or [verdicts.REFUSED if errors else loaded])

    def judges(self, release: Release) -> bool:
        return any(covers(target, release) for target in self.targets)

    def names(self, release: Release, level: str) -> bool:
        """Whether a remaining finding of this level or above speaks of the release."""
        return any(_speaks_of(finding, release) for finding in self.remaining(level))


def targets_of(finding: dict[str, Any]) -> list[str]:
    return [target for each in finding["deviations"] for target in each["targets"]]


def _speaks_of(finding: dict[str, Any], release: Release) -> bool:
    if targets := targets_of(finding):
        return any(covers(target, release) for target in targets)
    # A finding about the whole model names runtimes in its text.
    return release.family in f"{finding['message']} {finding['hint']}"


def covers(target: str, release: Release) -> bool:
    """For NAME, NAME@VERSION, NAME@FIRST-LAST and NAME@FIRST+."""
    family, _, versions = target.partition("@")
    ends = [(int(major), int(minor)) for major, minor in re.findall(r"(\d+)\.(\d+)", versions)]
    if family != release.family or not ends:
        return family == release.family
    return ends[0] <= release.series and (versions.endswith("+") or release.series <= ends[-1])


@dataclass(frozen=True)
class Program:
    path: Path | str
    fix_options: Sequence[str] = ()

    def aimed(self, target: str) -> "Program":
        return Program(self.path, [*self.fix_options, f"--target={target}"])

    def __call__(self, command: str, models: Sequence[bytes], *options: str) -> Reply:
        """One call on one model, or on the two that `verify` takes. It may have failed."""
        with tempfile.TemporaryDirectory(prefix="poolfix-") as scratch:
            paths, output = _write(Path(scratch), models), Path(scratch, "output.onnx")
            where = ["-o", str(output)] if command in WRITERS else []
            done = self._start(command, *paths, *where, *options)
            if done.returncode not in (0, 1):
                return Reply(done.returncode, [], complaint=_complaint(done))
            return _reply(done.returncode, json.loads(done.stdout)["files"][0], output)

    def batch(self, command: str, models: Sequence[bytes], *options: str) -> list[Reply]:
        """One call on many models. Each has the status 1 if an error remains in it."""
        with tempfile.TemporaryDirectory(prefix="poolfix-") as scratch:
            source, written = Path(scratch, "source"), Path(scratch, "written")
            paths = _write(source, models)
            where = ["--out-dir", str(written)] if command in WRITERS else []
            done = self._start(command, source, *where, *options)
            _require_report(done.returncode, _complaint(done))
            reports = {Path(file["file"]): file for file in json.loads(done.stdout)["files"]}
            return [_reply(None, reports[path], written / path.name) for path in paths]

    def fix(self, model: bytes, more_options: Sequence[str] = ()) -> tuple[bytes, int]:
        """The fixed model and the exit status, which is 1 if an error remains."""
        reply = self("fix", [model], *more_options, *self.fix_options)
        _require_report(reply.status, reply.complaint)
        return reply.model, reply.status

    def reshape(self, model: bytes, shapes: Sequence[str], *options: str) -> Reply:
        reply = self("reshape", [model], *options, *(f"--input-shape={each}" for each in shapes))
        _require_report(reply.status, reply.complaint)
        return reply

    def fix_all(self, models: Sequence[bytes]) -> list[bytes]:
        return [reply.model for reply in self.batch("fix", models, *self.fix_options)]

    def predict_all(self, models: Sequence[bytes], targets: Sequence[str]) -> dict[str, list[str]]:
        """For each target, the verdict on each model that `check --target` gives."""
        return {
            target: [each.prediction for each in self.batch("check", models, "--target", target)]
            for target in targets
        }

    def unmeasured_runtimes(self) -> list[str]:
        runtimes = json.loads(self._start("targets").stdout)["runtimes"]
        return [runtime["name"] for runtime in runtimes if not runtime["measured"]]

    def _start(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [self.path, *arguments, "--format=json"]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def _write(folder: Path, models: Sequence[bytes]) -> list[Path]:
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{index}.onnx" for index in range(len(models))]
    for path, model in zip(paths, models, strict=True):
        path.write_bytes(model)
    return paths


def _reply(status: int | None, report: dict[str, Any], output: Path) -> Reply:
    findings = report["findings"]
    if status is None:
        status = int(any(f["level"] == "error" and not f["fixed"] for f in findings))
    judged = report.get("verdicts", [])  # which an older build has not
    right = [each["target"] for each in judged if each["verdict"] in ("right", "fixed")]
    model = output.read_bytes() if output.exists() else b""
    return Reply(status, findings, model, "", (*report["targets"], *right))


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    return " ".join((done.stderr or done.stdout)[:2000].split())


def _require_report(status: int, complaint: str) -> None:
    if status not in (0, 1):
        raise RuntimeError(f"poolfix exited with {status}: {complaint}")
