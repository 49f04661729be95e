"""Canaan's compiler nncase and its simulator, for the target `cpu`."""

import os
import sysconfig
from importlib import import_module
from pathlib import Path
from typing import Any

from poolfix_runtimes.toolchains import saved
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session

from . import NUMPY, Toolchain
from ._conda import conda_prefix


def pip_arguments(version: str) -> list[str]:
    return [f"nncase=={version}", f"nncase-kpu=={version}", NUMPY]


def prepare() -> dict[str, str]:
    dotnet = conda_prefix("dotnet-runtime=7.0.20")
    return {"DOTNET_ROOT": str(dotnet / "lib/dotnet"), "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}


def loader(target: str, calibrate_method: str = "") -> Loader:
    """With a method of calibration, it quantizes."""
    # A chip's simulator is a program, which the wheel puts among the packages.
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("purelib")

    def compile_for(nncase: Any, model: Model, feed: Feed) -> Any:
        options = nncase.CompileOptions()
        options.target = target
        compiler = nncase.Compiler(options)
        compiler.import_onnx(Path(saved(model)).read_bytes(), nncase.ImportOptions())
        if calibrate_method:
            calibration = nncase.PTQTensorOptions()
            calibration.samples_count = 1
            calibration.calibrate_method = calibrate_method
            calibration.set_tensor_data([[array] for array in feed.values()])
            compiler.use_ptq(calibration)
        compiler.compile()
        return compiler.gencode_tobytes()

    def load(model: Model, outputs: list[str]) -> Session:
        nncase = import_module("nncase")  # only here, since .NET does not survive a fork

        def run(feed: Feed) -> list[Array]:
            compiled = compile_for(nncase, model, feed)  # the simulator reads it in place
            simulator = nncase.Simulator()
            simulator.load_model(compiled)
            for index, array in enumerate(feed.values()):
                simulator.set_input_tensor(index, nncase.RuntimeTensor.from_numpy(array))
            simulator.run()
            return [simulator.get_output_tensor(i).to_numpy() for i in range(len(outputs))]

        return run

    return load


def adapter() -> Loader:
    return loader("cpu")


TOOLCHAIN = Toolchain("2.11.0", pip_arguments, adapter, prepare=prepare)
