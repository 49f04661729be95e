"""MNN, with its converter."""

from importlib import import_module
from pathlib import Path
from typing import Any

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

    def tensor(array: Array, declared: Any) -> Any:
        """MNN has no bools, and nothing of 16 or 64 bits."""
        kinds = {expr.int: np.int32, expr.uint8: np.uint8, expr.int8: np.int8}
        cells = array.astype(kinds.get(declared.dtype, np.float32))
        return expr.const(cells, list(array.shape), expr.NCHW, declared.dtype)

    def load(model: Model, outputs: list[str]) -> Session:
        converted = Path("model.mnn")
        converted.unlink(missing_ok=True)
        options = ["-f", "ONNX", "--modelFile", saved(model), "--MNNModel", str(converted)]
        converter.mnnconvert(["mnnconvert", *options])
        if not converted.exists():
            raise RuntimeError("the converter wrote no model")

        def run(feed: Feed) -> list[Array]:
            net = mnn.nn.load_module_from_file(str(converted), list(feed), outputs, thread_num=1)
            results = net.forward(list(map(tensor, feed.values(), net.get_info()["inputs"])))
            if len(results) != len(outputs):
                raise RuntimeError("an output cannot be computed")
            plain = [expr.convert(result, expr.NCHW) for result in results]
            return [np.array(result.read()) for result in plain]

        return run

    return load


TOOLCHAIN = Toolchain("3.6.1", pip_arguments, adapter)
