"""LiteRT's interpreter, after the converter onnx2tf."""

from poolfix_runtimes.toolchains import litert

from . import Toolchain


def pip_arguments(version: str) -> list[str]:
    return ["onnx2tf==2.6.9", f"ai-edge-litert=={version}"]


TOOLCHAIN = Toolchain("2.1.2", pip_arguments, litert, python="3.12")
