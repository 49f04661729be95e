"""The adapters of runtimes, and the process that runs one of them for a `process.Worker`.

The Python that runs this may have NumPy and one runtime only. Arrays travel as plain tuples because
the two ends may have different versions of NumPy.
"""

import os
import pickle
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Array]
Packed = tuple[str, tuple[int, ...], bytes]
Model = bytes | str  # a file's content, or its path
# An adapter imports its runtime and returns a loader, which takes a model and its outputs' names.
Session = Callable[[Feed], list[Array]]
Loader = Callable[[Model, list[str]], Session]
Adapter = Callable[[], Loader]
OPENVINO_CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}


def pack(array: Array) -> Packed:
    if array.dtype.hasobject:
        raise TypeError("a result is not a tensor of numbers")
    return array.dtype.str, array.shape, array.tobytes()


def unpack(packed: Packed) -> Array:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()


def parsed(model: Model) -> Any:
    onnx = import_module("onnx")
    return onnx.load(model, "protobuf") if isinstance(model, str) else onnx.load_from_string(model)


def onnxruntime(optimise: bool = True) -> Loader:
    ort = import_module("onnxruntime")
    ort.disable_telemetry_events()

    def load(model: Model, outputs: list[str]) -> Session:
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        if not optimise:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda feed: session.run(outputs, feed)

    return load


def openvino_core() -> Any:
    # Without its telemetry client, which would report this import to a server, it uses a stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    ov = import_module("openvino")
    return (ov if hasattr(ov, "Core") else import_module("openvino.runtime")).Core()


def _openvino_precision() -> str:
    """What it computes in on this CPU, unless it is told otherwise."""
    name = openvino_core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}.get(name, str(name))


def openvino() -> Loader:
    core = openvino_core()

    def load(model: Model, outputs: list[str]) -> Session:
        read = core.read_model(model) if isinstance(model, str) else core.read_model(model, b"")
        compiled = core.compile_model(read, "CPU", OPENVINO_CONFIG)

        def run(feed: Feed) -> list[Array]:
            results = compiled.create_infer_request().infer(feed)
            return [results[compiled.output(index)] for index in range(len(outputs))]

        return run

    return load


def opencv() -> Loader:
    cv2 = import_module("cv2")
    cv2.setNumThreads(1)

    def load(model: Model, outputs: list[str]) -> Session:
        source = model if isinstance(model, str) else np.frombuffer(model, np.uint8)

        def run(feed: Feed) -> list[Array]:
            net = cv2.dnn.readNetFromONNX(source)
            for name, array in feed.items():
                # A bare array of rank 3 would be taken for an image with channels.
                net.setInput(cv2.Mat(array, wrap_channels=False), name)
            return list(net.forward(outputs))

        return run

    return load


def tvm(optimise: bool = True) -> Loader:
    """Without LLVM's optimiser and the kernels' checks of arguments, it compiles twice as fast."""
    tvm = import_module("tvm")
    relax = import_module("tvm.relax")
    frontend = import_module("tvm.relax.frontend.onnx")
    target = tvm.target.Target({"kind": "llvm"} | ({} if optimise else {"opt-level": 0}))

    def load(model: Model, outputs: list[str]) -> Session:
        module = frontend.from_onnx(parsed(model))
        module = relax.transform.DecomposeOpsForInference()(module)
        with tvm.transform.PassContext(config={} if optimise else {"tirx.disable_assert": True}):
            machine = relax.VirtualMachine(tvm.compile(module, target=target), tvm.cpu())

        def run(feed: Feed) -> list[Array]:
            result = machine["main"](*(tvm.runtime.tensor(array) for array in feed.values()))
            return [tensor.numpy() for tensor in ([result] if len(outputs) == 1 else result)]

        return run

    return load


def onnx_evaluator() -> Loader:
    """ONNX's own evaluator, written in NumPy."""
    reference = import_module("onnx.reference")

    def load(model: Model, outputs: list[str]) -> Session:
        return partial(reference.ReferenceEvaluator(parsed(model)).run, outputs)

    return load


ADAPTERS: dict[str, Adapter] = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "opencv": opencv,
    "tvm": tvm,
    "onnxruntime-unoptimised": partial(onnxruntime, optimise=False),
    "onnx": onnx_evaluator,
}


def describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def answer(
    load: Loader, model: Model, outputs: list[str], feeds: list[dict[str, Packed]]
) -> list[list[Packed] | str]:
    """For each feed, the outputs or the runtime's complaint. Any exception is a refusal."""
    try:
        session = load(model, outputs)
    except Exception as error:
        return [describe(error)] * len(feeds)
    results: list[list[Packed] | str] = []
    for feed in feeds:
        try:
            arrays = session({name: unpack(packed) for name, packed in feed.items()})
            results.append([pack(np.asarray(array)) for array in arrays])
        except Exception as error:
            results.append(describe(error))
    return results


def _remembering(load: Loader) -> Loader:
    """A path that is asked for twice in a row is loaded once."""
    last = lru_cache(maxsize=1)(lambda path, *outputs: load(path, list(outputs)))
    return lambda model, outputs: (
        last(model, *outputs) if isinstance(model, str) else load(model, outputs)
    )


def serve(adapter: Adapter) -> None:
    """Says that it is ready, with any precision that it overrides. Then answers requests on
    standard input until that ends."""
    # Runtimes print to standard output, so replies go through a private copy of it.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    load = _remembering(adapter())
    reply: object = _openvino_precision() if adapter is openvino else None
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        reply = answer(load, *request)
