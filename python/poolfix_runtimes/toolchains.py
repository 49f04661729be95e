"""Adapters for vendors' toolchains that run on a host without the device."""

import gc
import os
import re
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from importlib import import_module, util
from pathlib import Path
from typing import Any

import numpy as np

from .worker import Adapter, Array, Feed, Loader, Model, Session, parsed

# Snapdragon 8 Gen 3. With no chip named, QNN's emulation has faults that no chip has.
QNN_SOC_MODEL = "57"


class LeftToCpuError(Exception):
    """The model loads, but these operators do not run on the accelerator."""


def forbid_cpu(operators: Iterable[str]) -> None:
    if names := sorted(set(operators)):
        raise LeftToCpuError(", ".join(names))


def saved(model: Model) -> str:
    """A path, for converters that read only files. The working folder is the worker's own."""
    if isinstance(model, str):
        return model
    Path("model.onnx").write_bytes(model)
    return "model.onnx"


def provider_loader(
    provider: str, library: str | None, settings: Mapping[str, str], spared: str | None = None
) -> Loader:
    """One of ONNX Runtime's execution providers, which is built in if it has no library. A node
    with `spared` in its name may stay on the CPU."""
    ort = import_module("onnxruntime")
    ort.disable_telemetry_events()
    if library:
        ort.register_execution_provider_library(provider, library)
        device = next(each for each in ort.get_ep_devices() if each.ep_name == provider)

    def open_session(model: Model) -> Any:
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if library:
            options.add_provider_for_devices([device], dict(settings))
        built_in = None if library else [(provider, dict(settings))]
        return ort.InferenceSession(model, options, built_in, enable_fallback=False)

    def load(model: Model, outputs: list[str]) -> Session:
        session = open_session(model)
        parts = session.get_provider_graph_assignment_info()
        on_cpu = (node for part in parts if part.ep_name != provider for node in part.get_nodes())
        forbid_cpu(node.op_type for node in on_cpu if not (spared and spared in node.name))
        return lambda feed: session.run(outputs, feed)

    return load


def qnn() -> Loader:
    """ONNX Runtime's QNN provider, on Qualcomm's emulation of the HTP in float16."""
    plugin = import_module("onnxruntime_qnn")
    settings = {"backend_path": plugin.get_qnn_htp_path(), "soc_model": QNN_SOC_MODEL}
    return provider_loader(plugin.get_ep_name(), plugin.get_library_path(), settings)


def rknn(verbose: bool = False) -> Loader:
    """Rockchip's compiler and its simulator, for the RK3588 in float16."""
    api = import_module("rknn.api")

    def load(model: Model, outputs: list[str]) -> Session:
        toolkit = api.RKNN(verbose=verbose)

        def step(name: str, **options: Any) -> None:
            if getattr(toolkit, name)(**options):
                raise RuntimeError(f"{name} failed")

        def run(feed: Feed) -> list[Array]:
            return list(toolkit.inference(list(feed.values()), data_format=["nchw"] * len(feed)))

        weakref.finalize(run, toolkit.release)
        step("config", target_platform="rk3588")
        step("load_onnx", model=saved(model))
        step("build", do_quantization=False)
        step("init_runtime")  # with no target named, it starts the simulator and seeks no device
        return run

    return load


def _channels_first(array: Array, declared: list[int]) -> Array:
    """The converter may move an output's channels last, and does not say where it has."""

    def fits(sizes: Iterable[int]) -> bool:
        return all(size in (0, own) for size, own in zip(declared, sizes, strict=True))

    if not len(declared) == array.ndim > 2 or fits(array.shape):
        return array
    moved = np.moveaxis(array, -1, 1)
    return moved if fits(moved.shape) else array


def litert() -> Loader:
    """LiteRT's interpreter, after the converter onnx2tf."""
    os.environ["TQDM_DISABLE"] = "1"
    onnx2tf = import_module("onnx2tf.onnx2tf")
    interpreters = import_module("ai_edge_litert.interpreter")
    gc.freeze()  # each conversion collects garbage twice

    def convert(model: Any) -> bytes:
        folder = "converted"  # it compiles LiteRT's schema anew for each other folder
        shutil.rmtree(folder, ignore_errors=True)
        onnx2tf.convert(
            onnx_graph=model,
            output_folder_path=folder,
            keep_shape_absolutely_input_names=[value.name for value in model.graph.input],
            verbosity="error",
        )
        return next(Path(folder).glob("*_float32.tflite")).read_bytes()

    def load(model: Model, outputs: list[str]) -> Session:
        proto = parsed(model)
        shapes = [value.type.tensor_type.shape for value in proto.graph.output]
        declared = [[dim.dim_value for dim in shape.dim] for shape in shapes]
        interpreter = interpreters.Interpreter(model_content=convert(proto), num_threads=1)

        def run(feed: Feed) -> list[Array]:
            interpreter.allocate_tensors()
            for slot, array in zip(interpreter.get_input_details(), feed.values(), strict=True):
                interpreter.set_tensor(slot["index"], array.astype(slot["dtype"]))  # no float16
            interpreter.invoke()
            results = (interpreter.get_tensor(s["index"]) for s in interpreter.get_output_details())
            return [_channels_first(*pair) for pair in zip(results, declared, strict=True)]

        return run

    return load


def _copy_for_pnnx(path: Path, folder: Path) -> str:
    """Returns the copy's name. pnnx writes beside its input, and finds external data only in
    NAME.data. Without onnx at hand, that file is known by its name in the model."""
    content, name = path.read_bytes(), "m.onnx"
    for data in path.parent.glob("*.data"):
        if os.fsencode(data.name) in content:
            shutil.copyfile(data, folder / data.name)
            name = data.stem
    (folder / name).write_bytes(content)
    return name


def _batch_axes(script: str) -> dict[str, int]:
    """pnnx guesses which axis of each input and output is the batch, if any, and tells only in the
    script that it writes for running the model."""
    found = re.findall(r"\b((?:in|out)\d+)\.numpy\((?:\), )?batch_index=(-?\d+)", script)
    return {name: int(axis) for name, axis in found}


def ncnn() -> Loader:
    """ncnn in float32, after the converter pnnx."""
    library = import_module("ncnn")
    # The converter is a program. Importing the package around it would need PyTorch.
    package = util.find_spec("pnnx")
    if not (package and package.origin):
        raise ImportError("ncnn needs its converter: pip install --no-deps pnnx")
    converter = Path(package.origin).with_name("pnnx")

    def load(model: Model, outputs: list[str]) -> Session:
        net = library.Net()
        net.opt.num_threads = 1
        net.opt.use_vulkan_compute = net.opt.use_bf16_storage = net.opt.use_fp16_storage = False
        net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
        with tempfile.TemporaryDirectory(dir=".") as folder:
            name = _copy_for_pnnx(Path(saved(model)), Path(folder))
            options = ["fp16=0", "ncnnparam=m.ncnn.param", "ncnnbin=m.ncnn.bin", "ncnnpy=m.py"]
            done = subprocess.run([converter, name, *options], cwd=folder, capture_output=True)
            complaint = done.stderr.decode(errors="replace")[-200:]
            if done.returncode != 0:
                raise RuntimeError(f"pnnx ends with status {done.returncode}: {complaint}")
            if net.load_param(f"{folder}/m.ncnn.param") or net.load_model(f"{folder}/m.ncnn.bin"):
                raise RuntimeError(f"ncnn cannot load what pnnx wrote: {complaint}")
            axes = _batch_axes(Path(folder, "m.py").read_text())

        def result(extractor: Any, name: str) -> Array:
            status, cells = extractor.extract(name)
            if status:
                raise RuntimeError("an output cannot be computed")
            return np.array(cells.numpy(batch_index=axes[name]))

        def run(feed: Feed) -> list[Array]:
            with net.create_extractor() as extractor:
                for index, array in enumerate(map(np.ascontiguousarray, feed.values())):
                    name = f"in{index}"
                    extractor.input(name, library.Mat(array, batch_index=axes[name]).clone())
                return [result(extractor, f"out{index}") for index in range(len(outputs))]

        return run

    return load


ADAPTERS: dict[str, Adapter] = {"rknn": rknn, "qnn": qnn, "ncnn": ncnn, "litert": litert}
