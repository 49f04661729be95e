"""The poolfix program, as a user would call it."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import verdicts

VERDICT_OF_OUTCOME = {
    "wrong-values": verdicts.WRONG_VALUES,
    "wrong-shape": verdicts.WRONG_SHAPE,
    "refused": verdicts.REFUSED,
}


@dataclass(frozen=True)
class Program:
    path: Path
    fix_options: Sequence[str] = ()

    def fix(self, model: bytes, more_options: Sequence[str] = ()) -> tuple[bytes, int]:
        """The fixed model and the exit status, which is 1 if an error remains."""
        done = self._call("fix", "-", "-o", "-", *more_options, *self.fix_options, stdin=model)
        return done.stdout, done.returncode

    def fix_all(self, models: Sequence[bytes]) -> list[bytes]:
        with tempfile.TemporaryDirectory() as scratch:
            source, fixed = Path(scratch, "source"), Path(scratch, "fixed")
            names = _write(source, models)
            self._call("fix", str(source), "--out-dir", str(fixed), "--quiet", *self.fix_options)
            return [(fixed / name).read_bytes() for name in names]

    def predict_all(self, models: Sequence[bytes], targets: Sequence[str]) -> dict[str, list[str]]:
        """For each target, the verdict on each model that `check --target` gives."""
        with tempfile.TemporaryDirectory() as scratch:
            names = _write(Path(scratch), models)
            return {target: self._predict(scratch, names, target) for target in targets}

    def unmeasured_runtimes(self) -> list[str]:
        runtimes = json.loads(self._call("targets", "--format=json").stdout)["runtimes"]
        return [runtime["name"] for runtime in runtimes if not runtime["measured"]]

    def _predict(self, folder: str, names: Sequence[str], target: str) -> list[str]:
        report = json.loads(self._call("check", folder, "--target", target, "--format=json").stdout)
        predicted = {}
        for file in report["files"]:
            errors = [finding for finding in file["findings"] if finding["level"] == "error"]
            # An error without a deviation is about the whole model, such as its opset.
            outcomes = [d["outcome"] for error in errors for d in error["deviations"]]
            marks = [VERDICT_OF_OUTCOME[outcome] for outcome in outcomes]
            on_cpu = any(finding["code"] == "cpu-fallback" for finding in file["findings"])
            loaded = verdicts.ON_CPU if on_cpu else verdicts.RIGHT
            marks = marks or [verdicts.REFUSED if errors else loaded]
            predicted[Path(file["file"]).name] = verdicts.worst(marks)
        return [predicted[name] for name in names]

    def _call(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run([self.path, *arguments], input=stdin, capture_output=True)
        if done.returncode not in (0, 1):
            complaint = done.stderr.decode(errors="replace").strip()
            raise RuntimeError(f"poolfix {arguments[0]} exited with {done.returncode}: {complaint}")
        return done


def _write(folder: Path, models: Sequence[bytes]) -> list[str]:
    folder.mkdir(exist_ok=True)
    names = [f"{index}.onnx" for index in range(len(models))]
    for name, model in zip(names, models, strict=True):
        (folder / name).write_bytes(model)
    return names
