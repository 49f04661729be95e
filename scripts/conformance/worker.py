"""Runs inside one runtime's environment, and answers requests from `runtimes.Runtime`.

It is started as a script, so it imports nothing from the package. Arrays travel as plain tuples
because the two ends may have different major versions of NumPy.
"""

import os
import pickle
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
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


def saved(model: bytes) -> str:
    """For converters that read only files. The working folder is this process's own."""
    Path("model.onnx").write_bytes(model)
    return "model.onnx"


def ncnn() -> Loader:
    ncnn = import_module("ncnn")
    converter = Path(sysconfig.get_path("purelib"), "pnnx", "pnnx")

    def load(model: bytes, outputs: list[str]) -> Session:
        def run(feed: Feed) -> list[Array]:
            shapes = ",".join(str(list(array.shape)) for array in feed.values())
            options = [f"inputshape={shapes.replace(' ', '')}", "fp16=0"]
            subprocess.run([converter, saved(model), *options], check=True, capture_output=True)
            net = ncnn.Net()
            net.opt.num_threads = 1
            net.opt.use_bf16_storage = net.opt.use_fp16_storage = False
            net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
            if net.load_param("model.ncnn.param") or net.load_model("model.ncnn.bin"):
                raise RuntimeError("the converted model does not load")
            # An ncnn tensor has no batch axis.
            samples = [infer(net, sample) for sample in zip(*feed.values(), strict=True)]
            return [np.stack(output) for output in zip(*samples, strict=True)]

        def infer(net: Any, sample: Sequence[Array]) -> list[Array]:
            with net.create_extractor() as extractor:
                for index, array in enumerate(sample):
                    extractor.input(f"in{index}", ncnn.Mat(array).clone())
                results = [extractor.extract(f"out{index}") for index in range(len(outputs))]
            if any(status for status, _ in results):
                raise RuntimeError("an output cannot be computed")
            return [np.array(result) for _, result in results]

        return run

    return load


def mnn() -> Loader:
    mnn = import_module("MNN")
    # The wrapper around this module, MNN.tools.mnnconvert, reports each use to a server.
    converter = import_module("_tools")
    expr = mnn.expr

    def load(model: bytes, outputs: list[str]) -> Session:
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


def tract() -> Loader:
    tract = import_module("tract")

    def load(model: bytes, outputs: list[str]) -> Session:
        runnable = tract.onnx().load(saved(model)).into_model().into_runnable()
        return lambda feed: [out.to_numpy().copy() for out in runnable.run(list(feed.values()))]

    return load


def iree() -> Loader:
    compiler = import_module("iree.compiler")
    importer = import_module("iree.compiler.tools.import_onnx.__main__")
    runtime = import_module("iree.runtime")

    def load(model: bytes, outputs: list[str]) -> Session:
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


FAMILIES = {
    family.__name__: family
    for family in (onnxruntime, openvino, opencv, tvm, ncnn, mnn, tract, iree)
}


def describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def answer(
    load: Loader, model: bytes, outputs: list[str], feeds: list[dict[str, Packed]]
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
