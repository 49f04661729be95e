"""Whether a case is valid, and what it computes."""

import warnings

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors
from poolfix_runtimes.worker import Array, Feed

LACKS = ("NOT_IMPLEMENTED", "under development", "No Op registered", "Unsupported model IR")
# Their axes are the output's, lie between the input's, or are only for a scale of several cells.
COUNTS_OTHER_AXES = {"Unsqueeze", "OneHot", "Flatten", "QuantizeLinear", "DequantizeLinear"}


def output_types(model: onnx.ModelProto) -> list[int] | None:
    """None if a node breaks its schema."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {"": model.opset_import[0].version}
    try:
        for node in model.graph.node:
            onnx.checker.check_node(node, context)
        typed = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return None
    first = next((each.type.tensor_type.elem_type for each in model.graph.input), 1)
    # An operator that is defined only by a function may have no rule for its type.
    return [each.type.tensor_type.elem_type or first for each in typed.graph.output]


def _has_its_axes(node: onnx.NodeProto, rank: int, stored: dict[str, onnx.TensorProto]) -> bool:
    """Neither shape inference nor ONNX Runtime checks them for every operator."""
    axes = [0, 2, 3] if node.op_type == "MeanVarianceNormalization" else []
    for attribute in node.attribute:
        if attribute.name in ("axis", "axes"):
            axes = list(attribute.ints) or [attribute.i]
    if node.op_type.startswith("Reduce") and len(node.input) == 2 and node.input[1] in stored:
        axes = onnx.numpy_helper.to_array(stored[node.input[1]]).ravel().tolist()
    if node.op_type in COUNTS_OTHER_AXES:
        rank += len(axes)
    return all(-rank <= axis < rank for axis in axes)


def is_sound(model: onnx.ModelProto, expected: list[Array]) -> bool:
    """Whether the standard agrees with a case that the reference has run. ONNX Runtime is more
    lenient, and a runtime must not be blamed for being less so."""
    known, opset = onnx.ModelProto(), model.opset_import[0].version
    known.CopyFrom(model)
    known.opset_import[0].version = min(opset, onnx.defs.onnx_opset_version())
    try:
        graph = onnx.shape_inference.infer_shapes(known, strict_mode=True).graph
    except onnx.shape_inference.InferenceError:
        return False
    ranks = {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    for each in (*graph.input, *graph.value_info):
        ranks[each.name] = len(each.type.tensor_type.shape.dim)
    (node,) = (node for node in graph.node if node.name == "case")
    are_numbers = not any(np.isnan(array.astype(np.float64)).any() for array in expected)
    stored = {tensor.name: tensor for tensor in graph.initializer}
    return are_numbers and _has_its_axes(node, ranks.get(node.input[0], 0), stored)


def results(model: onnx.ModelProto, feed: Feed) -> list[Array] | None:
    """From ONNX Runtime without its optimiser, or where that has no kernel, from ONNX's own
    evaluator. That one computes something even for shapes that do not fit."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    errors = tuple(each for each in vars(ort_errors).values() if _is_error(each))
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return list(session.run(None, feed))
    except (*errors, RuntimeError) as error:
        if not any(words in str(error) for words in LACKS):
            return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return [np.asarray(each) for each in ReferenceEvaluator(model).run(None, feed)]
        except Exception:  # it passes on whatever NumPy raises
            return None


def _is_error(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Exception)
