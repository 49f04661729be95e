"""Rockchip's compiler and its simulator, for the RK3588 in float16."""

import ctypes
import os
import re
from pathlib import Path

from poolfix_runtimes.toolchains import forbid_cpu, rknn
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session

from . import Toolchain

# A row of the compiler's table of layers: number, operator, type, processor.
ON_CPU = re.compile(r"\b\d+ +(\w+) +[A-Z]+\d* +CPU\b")
ALWAYS_ON_CPU = {"InputOperator", "OutputOperator"}
# It also puts these at the ends of a model, for its own layouts and types.
ADAPTING = {"Cast", "Reshape", "Transpose", "Resize"}


def pip_arguments(version: str) -> list[str]:
    # It imports pkg_resources without asking for setuptools.
    pins = ["torch==2.4.0", "numpy==1.26.4", "onnx==1.18.0", "onnxruntime==1.26.0"]
    return [f"rknn-toolkit2=={version}", *pins, "setuptools==80.9.0"]


def adapter() -> Loader:
    """Unlike `compare`, the sweep also tells which nodes are left to the CPU."""
    build = rknn(verbose=True)
    # Only the compiler's native part tells where a layer runs, on standard output.
    log = Path("rknn.log")
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)

    def load(model: Model, outputs: list[str]) -> Session:
        log.write_text("")
        try:
            session = build(model, outputs)
        finally:
            ctypes.CDLL(None).fflush(None)
        on_cpu = set(ON_CPU.findall(log.read_text()))
        assert on_cpu >= ALWAYS_ON_CPU, "the compiler's table of layers is missing"

        def run(feed: Feed) -> list[Array]:
            results = session(feed)  # a refusal counts for more than a node on the CPU
            forbid_cpu(on_cpu - ALWAYS_ON_CPU - ADAPTING)
            return results

        return run

    return load


TOOLCHAIN = Toolchain("2.5.0", pip_arguments, adapter, tolerance=0.01)
