"""ONNX Runtime's QNN provider, on Qualcomm's emulation of the HTP. It computes in float16."""

from poolfix_runtimes.toolchains import qnn

from . import NUMPY, Toolchain


def pip_arguments(version: str) -> list[str]:
    return [f"onnxruntime-qnn=={version}", "onnxruntime==1.32.0", NUMPY]


TOOLCHAIN = Toolchain("2.7.0", pip_arguments, qnn, tolerance=0.01)
