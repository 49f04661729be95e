"""ONNX Runtime's CUDA provider, in float32. It needs a GPU, so only its own name selects it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from poolfix_runtimes.toolchains import LeftToCpuError, provider_loader
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session, parsed

from . import NUMPY, Toolchain

ON_SIZES = "on sizes "
RELU = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu (x) }'


def pip_arguments(version: str) -> list[str]:
    return [f"onnxruntime-gpu[cuda,cudnn]=={version}", "onnx==1.22.0", NUMPY]


def name_nodes_on_sizes(graph: Any, outer_sizes: Iterable[str] = ()) -> None:
    """The provider leaves them to the CPU by design."""
    sizes = {"", *outer_sizes, *(stored.name for stored in graph.initializer)}
    for node in graph.node:
        bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        for body in bodies:
            name_nodes_on_sizes(body, sizes)
        if node.op_type in ("Shape", "Size") or (sizes.issuperset(node.input) and not bodies):
            sizes.update(node.output)
            node.name = ON_SIZES + " ".join(node.output)


def adapter() -> Loader:
    import_module("onnxruntime").preload_dlls()
    relu = import_module("onnx.parser").parse_model(RELU).SerializeToString()
    # By default it rounds the factors of products to 10 bits, which would hide small faults.
    load_plain = provider_loader("CUDAExecutionProvider", None, {"use_tf32": "0"}, ON_SIZES)

    @contextmanager
    def ending_with_the_context() -> Iterator[None]:
        """After a kernel's illegal access, every later model would fail in this process."""
        try:
            yield
        except LeftToCpuError:
            raise
        except Exception:
            try:
                load_plain(relu, ["y"])({"x": np.ones(1, np.float32)})
            except Exception:
                os.abort()
            raise

    def load(model: Model, outputs: list[str]) -> Session:
        proto = parsed(model)
        name_nodes_on_sizes(proto.graph)
        with ending_with_the_context():
            session = load_plain(proto.SerializeToString(), outputs)

        def run(feed: Feed) -> list[Array]:
            with ending_with_the_context():
                return session(feed)

        return run

    return load


TOOLCHAIN = Toolchain("1.32.0", pip_arguments, adapter, others=("1.27.0",), needs_gpu=True)
