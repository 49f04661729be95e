"""Every adapter of the harness. It runs inside a runtime's environment:

python -m conformance.worker [forking:]ADAPTER
"""

import sys
import time
from functools import partial

import numpy as np
from poolfix_runtimes.toolchains import rknn
from poolfix_runtimes.worker import (
    ADAPTERS,
    OPENVINO_CONFIG,
    Array,
    Feed,
    Loader,
    Model,
    Session,
    onnxruntime,
    openvino_core,
    serve,
    tvm,
)

from . import toolchains
from .forking import forking


def timed() -> Loader:
    """Its one output is the CPU time of the second of two runs, which finds the caches warm."""
    load = onnxruntime()

    def time_of(session: Session, feed: Feed) -> list[Array]:
        session(feed)
        start = time.thread_time()
        session(feed)
        return [np.array(time.thread_time() - start)]

    return lambda model, outputs: partial(time_of, load(model, outputs))


def reshaping() -> Loader:
    """OpenVINO's own way to give a model another size."""
    core = openvino_core()

    def run(model: Model, feed: Feed) -> list[Array]:
        read = core.read_model(model)
        read.reshape({name: list(x.shape) for name, x in feed.items()})
        return list(core.compile_model(read, "CPU", OPENVINO_CONFIG)(feed).to_tuple())

    return lambda model, _: partial(run, model)


__all__ = ["FAMILIES", "Array", "Feed"]
FAMILIES = ADAPTERS | {name: each.adapter for name, each in toolchains.discover().items()}
FAMILIES |= {"onnxruntime-timed": timed, "openvino-reshaping": reshaping, "rknn-anywhere": rknn}
# What forks runs thousands of small models, and there compiling takes all the time.
FORKED = FAMILIES | {"tvm": partial(tvm, optimise=False)}

if __name__ == "__main__":
    manner, _, name = sys.argv[1].rpartition(":")
    serve((lambda: forking(FORKED[name]())) if manner else FAMILIES[name])
