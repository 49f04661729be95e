"""tract."""

from importlib import import_module
from typing import Any

import numpy as np
from poolfix_runtimes.toolchains import saved
from poolfix_runtimes.worker import Array, Loader, Model, Session

from . import NUMPY, Toolchain


def pip_arguments(version: str) -> list[str]:
    return [f"tract=={version}", NUMPY]


def adapter() -> Loader:
    tract = import_module("tract")

    def cells(tensor: Any) -> Array:
        """What comes of a Shape or a Cast to int64 has a type of tract's own."""
        try:
            tensor.datum_type()
        except tract.TractError:
            tensor = tensor.convert_to(tract.DatumType.I64)
        return np.array(tensor.to_numpy())

    def load(model: Model, outputs: list[str]) -> Session:
        runnable = tract.onnx().load(saved(model)).into_model().into_runnable()
        return lambda feed: list(map(cells, runnable.run(list(feed.values()))))

    return load


TOOLCHAIN = Toolchain("0.23.9", pip_arguments, adapter, prepare=lambda: {"RUST_BACKTRACE": "0"})
