"""ONNX Runtime's QNN provider, on Qualcomm's emulation of the HTP. It computes in float16."""

from importlib import import_module

from poolfix_runtimes.worker import Loader

from . import NUMPY, Toolchain
from ._accelerator import provider_loader

# Snapdragon 8 Gen 3. With no chip named, the emulation has faults that no chip has.
SOC_MODEL = "57"


def pip_arguments(version: str) -> list[str]:
    return [f"onnxruntime-qnn=={version}", "onnxruntime==1.32.0", NUMPY]


def adapter() -> Loader:
    plugin = import_module("onnxruntime_qnn")
    settings = {"backend_path": plugin.get_qnn_htp_path(), "soc_model": SOC_MODEL}
    return provider_loader(plugin.get_ep_name(), plugin.get_library_path(), settings)


TOOLCHAIN = Toolchain("2.7.0", pip_arguments, adapter, tolerance=0.01)
