"""IREE, compiling for this CPU."""

from importlib import import_module

import numpy as np
from poolfix_runtimes.toolchains import saved
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session

from . import NUMPY, Toolchain


def pip_arguments(version: str) -> list[str]:
    parts = [f"iree-base-{part}=={version}" for part in ("compiler", "runtime")]
    return [*parts, "onnx==1.22.0", NUMPY]


def adapter() -> Loader:
    compiler = import_module("iree.compiler")
    importer = import_module("iree.compiler.tools.import_onnx.__main__")
    runtime = import_module("iree.runtime")

    def load(model: Model, outputs: list[str]) -> Session:
        importer.main(importer.parse_arguments([saved(model), "-o", "model.mlir"]))
        options = ["--iree-llvmcpu-target-cpu=host", "--mlir-disable-threading"]
        compiled = compiler.compile_file(
            "model.mlir", target_backends=["llvm-cpu"], extra_args=options
        )
        module = runtime.load_vm_flatbuffer(compiled, driver="local-sync")
        entry = next(name for name in module.vm_module.function_names if "$" not in name)

        def run(feed: Feed) -> list[Array]:
            result = module[entry](*feed.values())
            return [np.array(out.to_host()) for out in ([result] if len(outputs) == 1 else result)]

        return run

    return load


TOOLCHAIN = Toolchain("3.14.0", pip_arguments, adapter)
