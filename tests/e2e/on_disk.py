"""Models, wire bytes and process helpers for the tests of files and the command line."""

import contextlib
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

PROGRAM = os.path.abspath(os.environ.get("POOLFIX", Path(__file__).parents[2] / "build/poolfix"))
WINDOWS = PROGRAM.lower().endswith(".exe")
CASES = Path(__file__).parents[1] / "cases"

# A Conv and a ceil_mode pool. PyTorch gives 1x16x3x4, and the file declares 1x16x4x4.
BROKEN = (CASES / "files" / "plain.onnx").read_bytes()


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    """A module that imports this runs each test in an empty folder."""
    monkeypatch.chdir(tmp_path)


def run(*arguments, expect=0, **options):
    """Runs the program with bytes for its streams, and checks its exit code (None: 0 or 1)."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
    done = subprocess.run([PROGRAM, *map(os.fspath, arguments)], **options)
    assert done.returncode in ((0, 1) if expect is None else (expect,)), done.stderr
    return done


def refusal(*arguments, **options):
    return run(*arguments, expect=2, **options).stderr.decode()


def terminal_output(*arguments, **variables):
    """What a short run shows when both of its streams are a terminal."""
    main, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    run(*arguments, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(main, 1 << 16):
            shown += piece
    os.close(main)
    return shown


def limit(name, value):
    """For preexec_fn."""
    import resource  # Windows has none

    return lambda: resource.setrlimit(getattr(resource, name), (value, value))


def limit_file_size(size):
    """Past this size a write fails, as it does on a full disk."""
    return limit("RLIMIT_FSIZE", size)


def broken_model():
    return onnx.load_from_string(BROKEN)


def sound_model():
    model = broken_model()
    model.graph.node[1].CopyFrom(onnx.helper.make_node("Relu", ["c"], ["y"]))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def heavy_model(megabytes):
    model = broken_model()
    values = np.random.default_rng(0).standard_normal(megabytes << 18, np.float32)
    model.graph.initializer.append(numpy_helper.from_array(values, "ballast"))
    return model


def put(path, contents=BROKEN):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.SerializeToString())
    return path


def fixed(contents=BROKEN):
    return run("fix", "-", "-o", "-", input=contents).stdout


def tree(folder="."):
    """Every file below the folder, hidden ones included."""
    paths = (path for path in Path(folder).rglob("*") if not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def output_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    return session.run(None, {"x": np.arange(60, dtype=np.float32).reshape(1, 2, 5, 6)})[0]


def varint(number):
    number &= (1 << 64) - 1
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def header(number, size):
    return varint(number << 3 | 2) + varint(size)


def field(number, contents):
    return header(number, len(contents)) + contents


def put_sparse(path, total_size, model=BROKEN):
    """The model with a tensor of zeros that takes no disk space, at exactly this size."""
    size = total_size - len(model) - 200
    tensor = onnx.TensorProto(name="ballast", data_type=onnx.TensorProto.UINT8, dims=[size])
    start = tensor.SerializeToString() + header(9, size)
    for number in (5, 7):
        start = header(number, len(start) + size) + start
    padding = field(6, b" " * (200 - len(start) - 3))
    os.truncate(put(path, model + padding + start), total_size)
    return path
