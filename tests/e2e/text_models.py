"""Small models in ONNX's text syntax: an opset, and then a graph."""

import re

import numpy as np
import onnx

DOMAINS = {"com.microsoft": 1, "ai.onnx.ml": 3, "local": 1}
DYNAMIC_SIZES = {"N": 2, "H": 7, "W": 9, "One": 1}


def texts_in(path):
    """By line number. A model starts in the first column, and `#` starts a comment."""
    text = re.sub(r"#.*", "", path.read_text())
    found = re.finditer(r"^\d.*(?:\n .*)*", text, re.MULTILINE)
    return {text.count("\n", 0, each.start()) + 1: each[0] for each in found}


def cells_for(info, seed):
    tensor = info.type.tensor_type
    shape = [DYNAMIC_SIZES.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    rng = np.random.default_rng([seed, *shape])
    cells = rng.integers(0, 2, shape) if dtype.kind in "biu" else 2 * rng.standard_normal(shape)
    return np.asarray(cells).astype(dtype)


def model_of(text, weights="w"):
    """As if from PyTorch. An input whose name starts with `weights` becomes random weights."""
    opset, graph = text.split(maxsplit=1)
    imports = {"": int(opset)} | {name: n for name, n in DOMAINS.items() if f" {name}." in graph}
    listed = ", ".join(f'"{name}": {version}' for name, version in imports.items())
    least = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", int(opset))], True)
    model = onnx.parser.parse_model(
        f'<ir_version: {max(least, 8)}, opset_import: [{listed}], producer_name: "pytorch">g{graph}'
    )
    for seed, info in enumerate(list(model.graph.input)):
        if weights and info.name.startswith(weights):
            stored = onnx.numpy_helper.from_array(cells_for(info, seed), info.name)
            model.graph.initializer.append(stored)
            model.graph.input.remove(info)
    for tensor in model.graph.initializer:  # exporters write raw data
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        )
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def feed_for(model):
    return {info.name: cells_for(info, 100 + seed) for seed, info in enumerate(model.graph.input)}
