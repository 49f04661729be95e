"""nncase's simulator of the Kendryte K230, in 8 bits. Each input is its own calibration."""

from poolfix_runtimes.worker import Loader

from . import Toolchain, nncase


def adapter() -> Loader:
    return nncase.loader("k230", "NoClip")  # the default method cuts off the rarest values


TOOLCHAIN = Toolchain(
    "2.11.0", nncase.pip_arguments, adapter, prepare=nncase.prepare, tolerance=0.1
)
