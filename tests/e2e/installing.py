"""What the tests of the two installs share."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
from conformance.verdicts import RIGHT, judge
from onnxruntime import InferenceSession

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
EXAMPLE = EXAMPLES / "ceil_mode.onnx"


def run(*command, cwd, path=(), status=0, **variables):
    """Runs a command with `path` in front of PATH, and returns all that it printed."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = os.pathsep.join([*map(str, path), environment["PATH"]])
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env=environment | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def gives_pytorch_output(model):
    """Whether a version of the example, as a path or bytes, is right on ONNX Runtime."""
    with np.load(EXAMPLE.with_suffix(".npz")) as recorded:
        outputs = InferenceSession(model).run(None, {"image": recorded["image"]})
        return judge(outputs, [recorded["features"]]) == RIGHT


def public_functions():
    header = (ROOT / "src" / "poolfix.h").read_text()
    return set(re.findall(r"^POOLFIX_API [^(]*\b(poolfix_\w+)\(", header, re.M))


def exported_symbols(library):
    table = "--extern-only" if library.suffix == ".a" else "--dynamic"
    listing = run("nm", "--defined-only", table, library, cwd=library.parent)
    return set(re.findall(r"^[0-9a-f]+ \w (\S+)$", listing, re.M))


def needed_libraries(binary):
    listing = run("readelf", "--dynamic", binary, cwd=binary.parent)
    return set(re.findall(r"\(NEEDED\).*\[([\w+-]+)\.so", listing))
