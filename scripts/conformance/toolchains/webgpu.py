"""ONNX Runtime's native WebGPU provider, on Mesa's Vulkan driver for CPUs.

Releases are ONNX Runtime's. The provider was first built into a wheel of its own, then a plugin.
"""

from importlib import import_module
from importlib.util import find_spec

from poolfix_runtimes.toolchains import provider_loader
from poolfix_runtimes.worker import Loader

from . import NUMPY, Toolchain
from ._conda import conda_prefix

PLUGINS = {"1.32.0": "0.4.0"}


def pip_arguments(version: str) -> list[str]:
    if version in PLUGINS:
        return [f"onnxruntime-ep-webgpu=={PLUGINS[version]}", f"onnxruntime=={version}", NUMPY]
    return [f"onnxruntime-webgpu=={version}", NUMPY]


def prepare() -> dict[str, str]:
    # Debian 12's build of the driver lacks features that the provider asks for.
    mesa = conda_prefix("mesa-lavapipe=26.2.3", "libvulkan-loader")
    return {
        "VK_ICD_FILENAMES": str(mesa / "share/vulkan/icd.d/lvp_icd.x86_64.json"),
        "LD_LIBRARY_PATH": str(mesa / "lib"),
        "LP_NUM_THREADS": "1",
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
    }


def adapter() -> Loader:
    if not find_spec("onnxruntime_ep_webgpu"):
        return provider_loader("WebGpuExecutionProvider", None, {})
    plugin = import_module("onnxruntime_ep_webgpu")
    return provider_loader(plugin.get_ep_name(), plugin.get_library_path(), {})


TOOLCHAIN = Toolchain("1.27.0", pip_arguments, adapter, prepare=prepare, others=("1.32.0",))
