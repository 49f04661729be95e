"""The arguments that a module is traced with, and the model's inputs that they became."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from onnx import ValueInfoProto
from poolfix_runtimes.worker import Array, Feed
from torch.utils._pytree import tree_flatten, tree_unflatten

from .._compare.inputs import admits
from .._torch import infer, to_array, to_tensor_like


@dataclass(frozen=True)
class Example:
    module: Any
    leaves: list[Any]  # the arguments, flattened
    structure: Any
    places: dict[str, int]  # the leaf that each of the model's inputs stands for
    evaluates: bool = True  # or else each submodule runs in the mode that it has

    @property
    def feed(self) -> Feed:
        return {
            name: to_array(torch.as_tensor(self.leaves[place]))
            for name, place in self.places.items()
        }

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: _shape(self.leaves[place]) for name, place in self.places.items()}

    def run(self, feed: Feed) -> list[Array]:
        leaves = [leaf.clone() if torch.is_tensor(leaf) else leaf for leaf in self.leaves]
        for name, place in self.places.items():
            if torch.is_tensor(old := leaves[place]):
                leaves[place] = to_tensor_like(feed[name], old)
        args, kwargs = tree_unflatten(leaves, self.structure)
        return infer(self.module, args, kwargs, self.evaluates)


def _shape(leaf: Any) -> tuple[int, ...]:
    """As in the model, where a complex number is a last axis of 2."""
    return (*leaf.shape, *[2] * leaf.is_complex()) if torch.is_tensor(leaf) else ()


def _places_of(leaves: Sequence[Any], kind: Any) -> list[int]:
    return [place for place, leaf in enumerate(leaves) if isinstance(leaf, kind)]


def _match(
    inputs: Sequence[ValueInfoProto], leaves: Sequence[Any], candidates: Sequence[int]
) -> dict[str, int]:
    """Inputs are in the order of the arguments, so each takes the next one that fits."""
    remaining = iter(candidates)
    places = {}
    for declared in inputs:
        fitting = (place for place in remaining if admits(declared, _shape(leaves[place])))
        if (place := next(fitting, None)) is not None:
            places[declared.name] = place
    return places


def dynamo_example(module: Any, program: Any, inputs: Sequence[ValueInfoProto]) -> Example:
    """The exported program has the arguments in the order that the exporter gave them.

    Every tensor is an input, and so is a number that was declared dynamic.
    """
    if isinstance(module, torch.export.ExportedProgram):
        module, program = module.module(), module
    leaves, structure = tree_flatten(getattr(program, "example_inputs", None) or ((), {}))
    candidates = _places_of(leaves, torch.Tensor)
    if len(candidates) < len(inputs):
        candidates = _places_of(leaves, torch.Tensor | int | float)
    return Example(module, leaves, structure, _match(inputs, leaves, candidates))


def _as_torchscript_calls(module: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """It takes a lone argument for a tuple, and a dictionary at the end for keywords. It passes
    them in the order of the signature, with the defaults."""
    args = args if isinstance(args, tuple) else (args,)
    if args and isinstance(args[-1], dict) and not kwargs:
        args, kwargs = args[:-1], args[-1]
    try:
        bound = inspect.signature(getattr(module, "forward", module)).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return args, kwargs
    bound.apply_defaults()
    return bound.args, bound.kwargs


def torchscript_example(
    module: Any,
    args: Any,
    settings: dict[str, Any],
    inputs: Sequence[ValueInfoProto],
    inputs_when_named: Callable[[list[str]], Sequence[str]],
) -> Example:
    """TorchScript leaves out the arguments that are unused, and only a name tells which.

    `inputs_when_named` traces again with these `input_names`, and gives those that are left, or
    none if PyTorch counts other inputs.
    """
    call = _as_torchscript_calls(module, args, settings.get("kwargs") or {})
    leaves, structure = tree_flatten(call)
    candidates = _places_of(leaves, torch.Tensor | int | float)
    given = list(settings.get("input_names") or ())
    names = given + [f"argument/{index}" for index in range(len(given), len(candidates))]
    by_name = dict(zip(names, candidates, strict=False))
    left: Sequence[str] = [each.name for each in inputs]
    if not by_name.keys() >= set(left):
        places = _match(inputs, leaves, candidates)
        if places == _match(inputs[::-1], leaves, candidates[::-1]):
            return Example(module, leaves, structure, places)
        left = inputs_when_named(names)
    pairs = zip(inputs, left, strict=False)
    places = {declared.name: by_name[name] for declared, name in pairs if name in by_name}
    return Example(module, leaves, structure, places)
