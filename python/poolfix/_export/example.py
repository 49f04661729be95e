"""The arguments that a module is traced with, and the model's inputs that they became."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from onnx import ValueInfoProto
from poolfix_runtimes.worker import Array, Feed
from torch.utils._pytree import tree_flatten, tree_unflatten

from .._compare.inputs import admits
from .._torch import infer, to_array


def in_signature_order(module: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """TorchScript makes inputs in this order, whatever order they are given in."""
    if not isinstance(module, torch.nn.Module) or isinstance(module, torch.jit.ScriptModule):
        return kwargs
    names = [name for name in inspect.signature(module.forward).parameters if name in kwargs]
    return {name: kwargs[name] for name in (*names, *kwargs)}


@dataclass(frozen=True)
class Example:
    module: Any
    leaves: list[Any]  # the arguments, flattened
    structure: Any
    places: dict[str, int]  # the leaf that each of the model's inputs stands for

    @property
    def feed(self) -> Feed:
        return {
            name: to_array(torch.as_tensor(self.leaves[place]))
            for name, place in self.places.items()
        }

    def run(self, feed: Feed) -> list[Array]:
        leaves = [leaf.clone() if torch.is_tensor(leaf) else leaf for leaf in self.leaves]
        for name, place in self.places.items():
            if torch.is_tensor(old := leaves[place]):
                leaves[place] = torch.tensor(feed[name], dtype=old.dtype, device=old.device)
        return infer(self.module, *tree_unflatten(leaves, self.structure))


def _places(
    inputs: Sequence[ValueInfoProto], leaves: Sequence[Any], given_names: Sequence[str]
) -> dict[str, int]:
    """Inputs are in the order of the arguments, but an exporter leaves some arguments out."""
    candidates = [
        (place, tuple(getattr(leaf, "shape", ())))
        for place, leaf in enumerate(leaves)
        if isinstance(leaf, torch.Tensor | int | float)
    ]
    named = dict(zip(given_names, candidates, strict=False))
    places: dict[str, int] = {}
    for declared in inputs:
        previous = max(places.values(), default=-1)
        hinted = [named[declared.name]] if declared.name in named else []
        for place, shape in hinted + candidates:
            if place > previous and admits(declared, shape):
                places[declared.name] = place
                break
    return places


def find_example(
    module: Any,
    args: Any,
    kwargs: dict[str, Any],
    inputs: Sequence[ValueInfoProto],
    given_names: Sequence[str],
) -> Example:
    if isinstance(module, torch.export.ExportedProgram):
        args, kwargs = module.example_inputs or (args, kwargs)
        module = module.module()
    leaves, structure = tree_flatten((args, kwargs))
    return Example(module, leaves, structure, _places(inputs, leaves, given_names))
