"""LiteRT's interpreter, after the converter onnx2tf."""

import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session

from . import Toolchain, saved


def pip_arguments(version: str) -> list[str]:
    return ["onnx2tf==2.6.9", f"ai-edge-litert=={version}"]


def _channels_first(array: Array, declared: list[int]) -> Array:
    """The converter may move an output's channels last, and does not say where it has."""
    is_moved = array.ndim > 2 and array.shape[1] != declared[1] == array.shape[-1]
    return np.moveaxis(array, -1, 1) if is_moved else array


def adapter() -> Loader:
    onnx, onnx2tf = import_module("onnx"), import_module("onnx2tf")
    litert = import_module("ai_edge_litert.interpreter")

    def convert(model: Any) -> bytes:
        with tempfile.TemporaryDirectory(dir=".") as folder:
            onnx2tf.convert(
                onnx_graph=model,
                output_folder_path=folder,
                keep_shape_absolutely_input_names=[value.name for value in model.graph.input],
                verbosity="error",
            )
            return next(Path(folder).glob("*_float32.tflite")).read_bytes()

    def load(model: Model, outputs: list[str]) -> Session:
        parsed = onnx.load(saved(model))
        shapes = [value.type.tensor_type.shape for value in parsed.graph.output]
        declared = [[dim.dim_value for dim in shape.dim] for shape in shapes]
        interpreter = litert.Interpreter(model_content=convert(parsed), num_threads=1)

        def run(feed: Feed) -> list[Array]:
            interpreter.allocate_tensors()
            for slot, array in zip(interpreter.get_input_details(), feed.values(), strict=True):
                interpreter.set_tensor(slot["index"], array)
            interpreter.invoke()
            results = (interpreter.get_tensor(s["index"]) for s in interpreter.get_output_details())
            return [_channels_first(*pair) for pair in zip(results, declared, strict=True)]

        return run

    return load


TOOLCHAIN = Toolchain("2.1.2", pip_arguments, adapter, python="3.12")
