"""A module's default export as a case, if a runtime can fairly be asked to compute it."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import onnx
from poolfix_runtimes.worker import onnxruntime

from .. import verdicts
from ..cases import Case
from .export import export
from .parts import Network, torch

leaves = import_module("torch.utils._pytree").tree_leaves
RANDOM = ("Random", "Bernoulli", "Multinomial")
LARGEST = 200_000  # cells in a tensor


class UnfitError(ValueError):
    """The sample makes no fair case."""


def is_plain(tensor: Any) -> bool:
    is_dense = tensor.layout == torch.strided and not tensor.is_complex()
    return bool(is_dense and 0 < tensor.numel() <= LARGEST and tensor.isfinite().all())


def unsettle(module: Any) -> Any:
    """Moves weights and statistics off their initial 0 and 1, at which the exporter drops them."""
    statistics = (each for name, each in module.named_buffers() if "running_" in name)
    for weights in (*module.parameters(), *statistics):
        if weights.is_floating_point() and weights.min() == weights.max():
            weights.add_(torch.rand_like(weights) * 0.3)
    return module.eval()


def recorded(module: Any, inputs: Sequence[Any]) -> Case:
    """PyTorch's outputs, in a case that has no model yet."""
    first, second = (leaves(module(*(x.clone() for x in inputs))) for _ in range(2))
    if not first or not all(torch.is_tensor(y) and is_plain(y) for y in first):
        raise UnfitError("an output is empty, huge, not finite or no plain tensor")
    if not all(map(torch.equal, first, second)):
        raise UnfitError("the outputs are random")
    feed = {f"x{i or ''}": x.numpy() for i, x in enumerate(inputs)}
    return Case("", b"", [feed], [[y.detach().numpy().copy() for y in first]], Network.tolerance)


def _require_agreement(case: Case, graph: onnx.GraphProto) -> None:
    feed = {each.name: case.feeds[0][each.name] for each in graph.input}
    try:
        result = onnxruntime(optimise=False)(case.model, [y.name for y in graph.output])(feed)
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        if "NOT_IMPLEMENTED" in str(error):
            return
        raise UnfitError(f"ONNX Runtime refuses the export: {error}") from None
    arrays = [np.asarray(each) for each in result]
    if verdicts.judge(arrays, case.expected[0], case.tolerance) != verdicts.RIGHT:
        raise UnfitError("the export differs from PyTorch")


def exported(module: Any, case: Case) -> Case:
    """It must be valid, and ONNX Runtime without its optimiser must agree or lack a kernel."""
    case = replace(case, model=export(module, case, Network(lambda: module)))
    try:
        onnx.checker.check_model(case.model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise UnfitError(f"the export is not valid: {error}") from None
    graph = onnx.load_from_string(case.model).graph
    if len(graph.output) != len(case.expected[0]):
        raise UnfitError("the export has other outputs")
    if any(node.op_type.startswith(RANDOM) for node in graph.node):
        raise UnfitError("the export is random")
    _require_agreement(case, graph)
    return case
