"""MNN, with its converter."""

from importlib import import_module
from pathlib import Path

import numpy as np
from poolfix_runtimes.toolchains import saved
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session

from . import NUMPY, Toolchain


def pip_arguments(version: str) -> list[str]:
    return [f"mnn=={version}", NUMPY]


def adapter() -> Loader:
    mnn = import_module("MNN")
    # The wrapper around this module, MNN.tools.mnnconvert, reports each use to a server.
    converter = import_module("_tools")
    expr = mnn.expr

    def load(model: Model, outputs: list[str]) -> Session:
        converted = Path("model.mnn")
        converted.unlink(missing_ok=True)
        options = ["-f", "ONNX", "--modelFile", saved(model), "--MNNModel", str(converted)]
        converter.mnnconvert(["mnnconvert", *options])
        if not converted.exists():
            raise RuntimeError("the converter wrote no model")

        def run(feed: Feed) -> list[Array]:
            net = mnn.nn.load_module_from_file(str(converted), list(feed), outputs, thread_num=1)
            floats = [array.astype(np.float32) for array in feed.values()]
            results = net.forward([expr.const(a, list(a.shape), expr.NCHW) for a in floats])
            if len(results) != len(outputs):
                raise RuntimeError("an output cannot be computed")
            plain = [expr.convert(result, expr.NCHW) for result in results]
            return [np.array(result.read()) for result in plain]

        return run

    return load


TOOLCHAIN = Toolchain("3.6.1", pip_arguments, adapter)
