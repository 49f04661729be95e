"""tract."""

from importlib import import_module

from poolfix_runtimes.toolchains import saved
from poolfix_runtimes.worker import Loader, Model, Session

from . import NUMPY, Toolchain


def pip_arguments(version: str) -> list[str]:
    return [f"tract=={version}", NUMPY]


def adapter() -> Loader:
    tract = import_module("tract")

    def load(model: Model, outputs: list[str]) -> Session:
        runnable = tract.onnx().load(saved(model)).into_model().into_runnable()
        return lambda feed: [out.to_numpy().copy() for out in runnable.run(list(feed.values()))]

    return load


TOOLCHAIN = Toolchain("0.23.9", pip_arguments, adapter)
