"""ncnn, with its converter pnnx."""

from poolfix_runtimes.toolchains import ncnn

from . import NUMPY, Toolchain


def pip_arguments(version: str) -> list[str]:
    # The converter is a program of its own; only its Python wrapper needs PyTorch.
    return ["--no-deps", f"ncnn=={version}", f"pnnx=={version.split('.')[2]}", NUMPY]


TOOLCHAIN = Toolchain("1.0.20261020", pip_arguments, ncnn)
