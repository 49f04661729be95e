"""One call of the poolfix program, and what it told the user."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.environments import Release

LEVELS = ("note", "warning", "error")
SIZE_CODES = re.compile("size|baked")


@dataclass(frozen=True)
class Reply:
    status: int
    findings: list[dict[str, Any]]
    model: bytes  # empty if nothing was written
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

    def judges(self, release: Release) -> bool:
        return any(covers(target, release) for target in self.targets)

    @property
    def frees_a_pool(self) -> bool:
        return any(f["code"] == "baked-pool" and f["fixed"] for f in self.findings)

    def names(self, release: Release, level: str) -> bool:
        """Whether a remaining finding of this level or above speaks of the release."""
        return any(_speaks_of(finding, release) for finding in self.remaining(level))


def _speaks_of(finding: dict[str, Any], release: Release) -> bool:
    targets = [target for each in finding["deviations"] for target in each["targets"]]
    if not targets:  # a finding about the whole model names runtimes in its text
        return release.family in f"{finding['message']} {finding['hint']}"
    return any(covers(target, release) for target in targets)


def covers(target: str, release: Release) -> bool:
    """For NAME, NAME@VERSION, NAME@FIRST-LAST and NAME@FIRST+."""
    family, _, versions = target.partition("@")
    ends = [(int(major), int(minor)) for major, minor in re.findall(r"(\d+)\.(\d+)", versions)]
    if family != release.family or not ends:
        return family == release.family
    return ends[0] <= release.series and (versions.endswith("+") or release.series <= ends[-1])


@dataclass(frozen=True)
class Poolfix:
    program: Path
    scratch: Path

    def __call__(self, command: str, models: list[bytes], options: tuple[str, ...]) -> Reply:
        paths = [self.scratch / f"{index}.onnx" for index in range(len(models))]
        for path, model in zip(paths, models, strict=True):
            path.write_bytes(model)
        output = self.scratch / "output.onnx"
        output.unlink(missing_ok=True)
        arguments = [str(self.program), command, *map(str, paths), "--format=json", *options]
        arguments += ["-o", str(output)] if command in ("fix", "reshape") else []
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1):
            return Reply(done.returncode, [], b"", " ".join((done.stderr or done.stdout).split()))
        (report,) = json.loads(done.stdout)["files"]
        model = output.read_bytes() if output.exists() else b""
        right = [v["target"] for v in report["verdicts"] if v["verdict"] in ("right", "fixed")]
        return Reply(done.returncode, report["findings"], model, "", (*report["targets"], *right))
