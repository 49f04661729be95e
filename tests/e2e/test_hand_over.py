"""`poolfix compare` finds the Python beside the program, and hands everything to the module."""

import json
import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from on_disk import PROGRAM, in_tmp_path, put  # noqa: F401

ECHO = b"import json, sys; print(json.dumps([sys.prefix, *sys.argv[1:]])); sys.exit(7)"
ARGUMENTS = ["modèle 一.onnx", "--data", "", 'a "b"\\', "--help"]


def start(program, *arguments):
    environment = {"PATH": "/nonexistent"}
    return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture
def environment():
    """It holds the program, but not yet the module."""
    venv.create("my env", symlinks=True)
    shutil.copy(PROGRAM, "my env/bin")
    return Path("my env").resolve()


@pytest.mark.parametrize("program", ["my env/bin/poolfix", "./link"])
def test_arguments_and_status_pass_through(environment, program):
    packages = sysconfig.get_path("purelib", "venv", {"base": environment})
    put(f"{packages}/poolfix/__init__.py", b"")
    put(f"{packages}/poolfix/__main__.py", ECHO)
    for stray in ("poolfix/__init__.py", "poolfix/__main__.py", "json.py", "runpy.py"):
        put(stray, b"raise SystemExit(9)")
    os.symlink("my env/bin/poolfix", "link")
    done = start(program, "compare", *ARGUMENTS)
    assert done.returncode == 7
    assert json.loads(done.stdout) == [str(environment), "compare", *ARGUMENTS]


def test_a_python_without_the_module(environment):
    done = start(environment / "bin/poolfix", "compare", "m.onnx")
    assert done.returncode == 2
    assert f"{environment}/bin/python lacks it; run `pip install" in done.stderr


def test_only_compare_needs_python():
    program = shutil.copy(PROGRAM, ".")
    done = start(program, "compare", "m.onnx")
    assert done.returncode == 2
    assert "compare needs Python" in done.stderr
    assert "pip install" in done.stderr
    assert start(program, "fix", put("m.onnx"), "--in-place").returncode == 0
