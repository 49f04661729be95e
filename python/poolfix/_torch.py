"""A PyTorch module as the reference of a comparison."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from poolfix_runtimes.worker import Array
from torch.utils._pytree import tree_leaves

_MOST_WEIGHTS_KEPT = 2**26
_CONTAINERS = (dict, OrderedDict, list)


def _parts(module: Any) -> list[Any]:
    return list(module.modules()) if isinstance(module, torch.nn.Module) else []


@contextmanager
def modes_kept(module: Any) -> Iterator[list[Any]]:
    """Gives the submodules, and afterwards each its own training mode back."""
    parts = _parts(module)
    modes = [part.training for part in parts]
    try:
        yield parts
    finally:
        for part, mode in zip(parts, modes, strict=True):
            part.training = mode


def _tensors_to_keep(module: Any, parts: Sequence[Any]) -> list[Any]:
    """The weights of a large model are too dear to copy, and a forward seldom writes to them."""
    weights = list(module.parameters()) if parts else []
    is_small = sum(each.numel() for each in weights if _is_plain(each)) <= _MOST_WEIGHTS_KEPT
    attributes = (value for part in parts for value in vars(part).values())
    found = chain(weights * is_small, module.buffers() if parts else (), attributes)
    return list(filter(_is_plain, found))


def _is_plain(value: Any) -> bool:
    is_tensor = type(value) in (torch.Tensor, torch.nn.Parameter)
    return is_tensor and value.layout == torch.strided and not value.is_meta


@contextmanager
def state_kept(module: Any) -> Iterator[None]:
    """Undoes what a forward does to attributes, buffers and the lists that submodules hold."""
    parts = _parts(module)
    holders: list[Any] = [vars(part) for part in parts]
    holders += [each for own in holders for each in own.values() if type(each) in _CONTAINERS]
    contents = [each.copy() for each in holders]
    tensors = [(each, each.detach().clone()) for each in _tensors_to_keep(module, parts)]
    try:
        yield
    finally:
        for holder, content in zip(holders, contents, strict=True):
            holder.clear()
            (holder.extend if isinstance(holder, list) else holder.update)(content)
        for tensor, before in tensors:
            if tensor.shape != before.shape or tensor.dtype != before.dtype:
                tensor.data = before
            elif not torch.equal(tensor, before):
                tensor.data.copy_(before)


def to_tensor_like(array: Array, like: Any) -> Any:
    tensor = torch.tensor(array, device=like.device)
    return (torch.view_as_complex(tensor) if like.is_complex() else tensor).to(like.dtype)


def to_array(tensor: Any) -> Array:
    """ONNX holds a complex number as a last axis of 2."""
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    array: Array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
    return array


def infer(
    module: Any, args: Sequence[Any], kwargs: dict[str, Any], evaluates: bool = True
) -> list[Array]:
    """The outputs in evaluation mode, flattened as the exporters flatten them.

    The module and the CPU's random generator are left as they were.
    """
    with (
        modes_kept(module) as parts,
        state_kept(module),
        torch.random.fork_rng(devices=[]),
        torch.no_grad(),
    ):
        for part in parts if evaluates else ():
            part.training = False
        outputs = tree_leaves(module(*args, **kwargs))
        # An output may be a buffer, which is about to get its old values back.
        return [to_array(torch.as_tensor(each)).copy() for each in outputs if each is not None]


def infer_from_arrays(module: Any, arrays: Sequence[Array]) -> list[Array]:
    is_module = isinstance(module, torch.nn.Module)
    weights = chain(module.parameters(), module.buffers()) if is_module else ()
    device = next((weight.device for weight in weights), None)
    return infer(module, [torch.tensor(array, device=device) for array in arrays], {})
