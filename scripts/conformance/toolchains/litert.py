"""LiteRT's interpreter, after the converter onnx2tf."""

import os

from poolfix_runtimes.toolchains import litert

from . import Toolchain


def pip_arguments(version: str) -> list[str]:
    return ["onnx2tf==2.6.9", f"ai-edge-litert=={version}"]


def without_onnxsim() -> dict[str, str]:
    """onnx2tf first runs whichever onnxsim is on the path, and then converts another model."""
    return {"PATH": os.defpath}


TOOLCHAIN = Toolchain("2.1.2", pip_arguments, litert, python="3.12", prepare=without_onnxsim)
