"""A PyTorch module as the reference of a comparison."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from poolfix_runtimes.worker import Array
from torch.utils._pytree import tree_leaves


@contextmanager
def modes_kept(module: Any) -> Iterator[list[Any]]:
    """Gives the submodules, and afterwards each its own training mode back."""
    parts = list(module.modules()) if isinstance(module, torch.nn.Module) else []
    modes = [part.training for part in parts]
    try:
        yield parts
    finally:
        for part, mode in zip(parts, modes, strict=True):
            part.training = mode


def to_array(tensor: Any) -> Array:
    tensor = tensor.detach().cpu()
    array: Array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
    return array


def infer(module: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Array]:
    """The outputs in evaluation mode, flattened as the exporters flatten them."""
    with modes_kept(module) as parts, torch.no_grad():
        for part in parts:
            part.training = False
        outputs = tree_leaves(module(*args, **kwargs))
    return [to_array(torch.as_tensor(output)) for output in outputs if output is not None]


def infer_from_arrays(module: Any, arrays: Sequence[Array]) -> list[Array]:
    is_module = isinstance(module, torch.nn.Module)
    weights = chain(module.parameters(), module.buffers()) if is_module else ()
    device = next((weight.device for weight in weights), None)
    return infer(module, [torch.tensor(array, device=device) for array in arrays], {})
