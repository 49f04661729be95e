"""Whether a case is valid, and what it computes."""

import warnings

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

from ..worker import Array, Feed

LACKS = ("NOT_IMPLEMENTED", "under development", "No Op registered", "Unsupported model IR")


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
    with warnings.catch_warnings(action="ignore"):
        try:
            return [np.asarray(each) for each in ReferenceEvaluator(model).run(None, feed)]
        except Exception:  # it passes on whatever NumPy raises
            return None


def _is_error(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Exception)
