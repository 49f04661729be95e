"""Rockchip's compiler and its simulator, for the RK3588 in float16."""

import ctypes
import os
import re
from importlib import import_module
from pathlib import Path

from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session

from . import Toolchain, saved
from ._accelerator import forbid_cpu

# A row of the compiler's table of layers: number, operator, type, processor.
ON_CPU = re.compile(r"\b\d+ +(\w+) +[A-Z]+\d* +CPU\b")
ALWAYS_ON_CPU = {"InputOperator", "OutputOperator"}
NO_PART_OF_A_POOL = {"Reshape", "Transpose", "Resize"}


def pip_arguments(version: str) -> list[str]:
    # It imports pkg_resources without asking for setuptools.
    pins = ["torch==2.4.0", "numpy==1.26.4", "onnx==1.18.0", "onnxruntime==1.26.0"]
    return [f"rknn-toolkit2=={version}", *pins, "setuptools==80.9.0"]


def adapter() -> Loader:
    api = import_module("rknn.api")
    # Only the compiler's native part tells where a layer runs, on standard output.
    log = Path("rknn.log")
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)

    def load(model: Model, outputs: list[str]) -> Session:
        log.write_text("")
        toolkit = api.RKNN(verbose=True)
        toolkit.config(target_platform="rk3588")
        # With no target named, init_runtime starts the simulator and looks for no device.
        try:
            failed = (
                toolkit.load_onnx(model=saved(model))
                or toolkit.build(do_quantization=False)
                or toolkit.init_runtime()
            )
        finally:
            ctypes.CDLL(None).fflush(None)
        if failed:
            raise RuntimeError(log.read_text()[-300:])
        on_cpu = set(ON_CPU.findall(log.read_text()))
        assert on_cpu >= ALWAYS_ON_CPU, "the compiler's table of layers is missing"
        forbid_cpu(on_cpu - ALWAYS_ON_CPU - NO_PART_OF_A_POOL)

        def run(feed: Feed) -> list[Array]:
            return list(toolkit.inference(list(feed.values()), data_format=["nchw"] * len(feed)))

        return run

    return load


TOOLCHAIN = Toolchain("2.5.0", pip_arguments, adapter, tolerance=0.01)
