"""The samples with which PyTorch tests its own operators and modules.

Each round draws one sample of every operator and module, in a shuffled order. The first distinct
exports are the set `operators`. `unseen_operators` are others, drawn with another seed.
"""

import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import count, islice
from typing import Any

import numpy as np
import onnx

from ..cases import Case
from .parts import nn, torch
from .vetted import UnfitError, exported, is_plain, leaves, recorded, unsettle

SEEN, UNSEEN = 2500, 450
# By seed, how many exports have served for corrections.
LEARNT_FROM = (SEEN, *[250] * 5, 600, 300, 450)
SAMPLES = 100  # of one operator, to choose from
pytree = import_module("torch.utils._pytree")
Sample = tuple[Callable[[], Any], Any, Any]  # what makes the function, its arguments, its keywords


class Call(nn.Module):  # type: ignore[misc]
    """Calls a function with a sample's arguments. The first tensor among them is an input, and the
    others are inputs too, or stored."""

    def __init__(self, function: Any, arguments: Any, stores: bool) -> None:
        super().__init__()
        self.function = function
        flat, self.structure = pytree.tree_flatten(arguments)
        self.places = [i for i, each in enumerate(flat) if torch.is_tensor(each)]
        self.others = [None if torch.is_tensor(each) else each for each in flat]
        for place in self.places[1:] if stores else ():
            self.register_buffer(f"weight{place}", _copy(flat[place]))

    def forward(self, *inputs: Any) -> Any:
        flat = list(self.others)
        for place, tensor in zip(self.places, (*inputs, *self.buffers(recurse=False)), strict=True):
            flat[place] = tensor
        arguments, keywords = pytree.tree_unflatten(flat, self.structure)
        return tuple(y for y in leaves(self.function(*arguments, **keywords)) if y is not None)


def _copy(tensor: Any) -> Any:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _operator_samples(info: Any, draw: random.Random) -> Iterator[Sample]:
    supported = info.supported_dtypes("cpu")
    others = [each for each in (torch.int64, torch.int32, torch.bool) if each in supported]
    is_float = not others or (torch.float32 in supported and draw.random() < 0.9)
    for each in info.sample_inputs("cpu", torch.float32 if is_float else draw.choice(others)):
        yield (lambda: info.op), (each.input, *each.args), each.kwargs


def _module_samples(info: Any, _: random.Random) -> Iterator[Sample]:
    options = {"device": "cpu", "dtype": torch.float32, "requires_grad": False, "training": False}
    for each in info.module_inputs_func(info, **options):
        made, call = each.constructor_input, each.forward_input
        yield partial(info.module_cls, *made.args, **made.kwargs), call.args, call.kwargs


def _sources() -> dict[str, Callable[[random.Random], Iterator[Sample]]]:
    operators = import_module("torch.testing._internal.common_methods_invocations").op_db
    modules = import_module("torch.testing._internal.common_modules").module_db
    # What `empty` and its kin return is not defined.
    defined = (info for info in operators if "empty" not in info.name)
    found = {info.full_name: partial(_operator_samples, info) for info in defined}
    return dict(found | {info.name: partial(_module_samples, info) for info in modules})


def _choose(samples: Iterator[Sample], draw: random.Random) -> tuple[Any, Case]:
    listed = list(islice(samples, SAMPLES))
    for make, *arguments in draw.sample(listed, len(listed)):
        tensors = [each for each in leaves(arguments) if torch.is_tensor(each)]
        if tensors and all(map(is_plain, tensors)):
            stores = draw.random() < 0.5
            module = Call(make(), arguments, stores).eval()
            inputs = [_copy(each) for each in (tensors[:1] if stores else tensors)]
            module(*map(_copy, inputs))  # which gives a lazy module its weights
            try:
                return module, recorded(unsettle(module), inputs)
            except UnfitError:
                continue
    raise UnfitError("no sample has plain tensors")


def fingerprint(model: bytes) -> str:
    """Equal for models that differ only in names and in the values of their weights."""
    graph = onnx.load_from_string(model).graph
    arrays = map(onnx.numpy_helper.to_array, graph.initializer)
    constants = [a.shape if a.ndim and a.dtype == np.float32 else a.tolist() for a in arrays]
    nodes = [(node.op_type, node.attribute) for node in graph.node]
    return repr(([each.type for each in graph.input], nodes, constants))


def drawn(first_seed: int, seen: set[str]) -> Iterator[tuple[str, Case]]:
    """Adds their fingerprints to `seen`, and leaves out what is there."""
    sources = _sources()
    for turn in count():
        for name in random.Random(f"{first_seed} {turn}").sample(sorted(sources), len(sources)):
            draw = random.Random(f"{first_seed} {turn} {name}")
            for seed in (torch.manual_seed, random.seed, np.random.seed):
                seed(draw.getrandbits(32))
            try:
                case = exported(*_choose(sources[name](draw), draw))
            except UnfitError:
                continue
            except Exception:  # PyTorch cannot export it, and says so in many ways
                del sources[name]
                continue
            if (key := fingerprint(case.model)) not in seen:
                words = re.findall(r"[A-Za-z0-9]+", name.replace("nn.functional", "F"))
                yield f"{len(seen):03}_{'_'.join(words)}", case
                seen.add(key)


def _unseen() -> Iterator[tuple[str, Case]]:
    seen: set[str] = set()
    for seed, cases in enumerate(LEARNT_FROM, 1):
        seen |= {fingerprint(case.model) for _, case in islice(drawn(seed, seen), cases)}
    yield from islice(drawn(len(LEARNT_FROM) + 1, seen), UNSEEN)


OPERATORS = islice(drawn(1, set()), SEEN)
UNSEEN_OPERATORS = _unseen()
