"""Runs inside one runtime's environment, and answers requests from `runtimes.Runtime`.

It is started as a script, so it imports nothing from the package. Arrays travel as plain tuples
because the two ends may have different major versions of NumPy.
"""

import os
import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Array]
Packed = tuple[str, tuple[int, ...], bytes]
Session = Callable[[Feed], list[Array]]
Loader = Callable[[bytes, list[str]], Session]


def pack(array: Array) -> Packed:
    return array.dtype.str, array.shape, array.tobytes()


def unpack(packed: Packed) -> Array:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()


def onnxruntime() -> Loader:
    ort = import_module("onnxruntime")
    ort.disable_telemetry_events()

    def load(model: bytes, outputs: list[str]) -> Session:
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda feed: session.run(outputs, feed)

    return load


def openvino() -> Loader:
    ov = import_module("openvino")
    core = (ov if hasattr(ov, "Core") else import_module("openvino.runtime")).Core()
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}

    def load(model: bytes, outputs: list[str]) -> Session:
        compiled = core.compile_model(core.read_model(model, b""), "CPU", config)

        def run(feed: Feed) -> list[Array]:
            results = compiled.create_infer_request().infer(feed)
            return [results[compiled.output(index)] for index in range(len(outputs))]

        return run

    return load


def opencv() -> Loader:
    cv2 = import_module("cv2")
    cv2.setNumThreads(1)

    def load(model: bytes, outputs: list[str]) -> Session:
        def run(feed: Feed) -> list[Array]:
            net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))
            for name, array in feed.items():
                # A bare array of rank 3 would be taken for an image with channels.
                net.setInput(cv2.Mat(array, wrap_channels=False), name)
            return list(net.forward(outputs))

        return run

    return load


def tvm() -> Loader:
    tvm = import_module("tvm")
    relax = import_module("tvm.relax")
    frontend = import_module("tvm.relax.frontend.onnx")
    onnx = import_module("onnx")

    def load(model: bytes, outputs: list[str]) -> Session:
        module = frontend.from_onnx(onnx.load_from_string(model))
        module = relax.transform.DecomposeOpsForInference()(module)
        machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())

        def run(feed: Feed) -> list[Array]:
            result = machine["main"](*(tvm.runtime.tensor(array) for array in feed.values()))
            return [tensor.numpy() for tensor in ([result] if len(outputs) == 1 else result)]

        return run

    return load


FAMILIES = {family.__name__: family for family in (onnxruntime, openvino, opencv, tvm)}


def describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def answer(
    load: Loader, model: bytes, outputs: list[str], feeds: list[dict[str, Packed]]
) -> list[list[Packed] | str]:
    """For each feed, the outputs or the runtime's complaint. Any exception is a refusal."""
    try:
        session = load(model, outputs)
    except Exception as error:  # noqa: BLE001
        return [describe(error)] * len(feeds)
    results: list[list[Packed] | str] = []
    for feed in feeds:
        try:
            arrays = session({name: unpack(packed) for name, packed in feed.items()})
            results.append([pack(np.asarray(array)) for array in arrays])
        except Exception as error:  # noqa: BLE001
            results.append(describe(error))
    return results


def main() -> None:
    # Runtimes print to standard output, so replies go through a private copy of it.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    load = FAMILIES[sys.argv[1]]()
    reply: object = "ready"
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        reply = answer(load, *request)


if __name__ == "__main__":
    main()
