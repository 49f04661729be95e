"""Idioms as users write them, from idioms.txt and unseen_idioms.txt.

A line that starts with `>` makes tensors for the lines below it. Each of those is an expression,
whose inputs are the tensors that it names. `w(...)` is a weight of that shape, and `m(...)` holds
a module. Every third idiom stands between two other layers.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..cases import Case
from .parts import F, nn, torch
from .vetted import exported, leaves, recorded, unsettle

NAMES = {"torch": torch, "nn": nn, "F": F}


def _mixer(x: Any) -> Any:
    """A layer that keeps the shape."""
    if x.dtype != torch.float32 or x.dim() not in (2, 3, 4, 5):
        return nn.Identity()
    if x.dim() < 4 and x.shape[-1] <= 64:
        return nn.Linear(x.shape[-1], x.shape[-1])
    if x.dim() == 2 or x.shape[1] > 64:
        return nn.Identity()
    return getattr(nn, f"Conv{x.dim() - 2}d")(x.shape[1], x.shape[1], 3, padding=1)


class Idiom(nn.Module):  # type: ignore[misc]
    """The expression runs once here, which makes its weights, and is then replayed with them."""

    def __init__(self, expression: str, inputs: dict[str, Any], is_between: bool = False) -> None:
        super().__init__()
        self.expression, self.names, self.parts = expression, list(inputs), nn.ParameterList()
        made = {"w": lambda *sizes: self._keep(nn.Parameter(torch.randn(sizes))), "m": self._keep}
        outputs = leaves(eval(expression, NAMES | made | inputs))
        self.before = _mixer(inputs["x"]) if is_between and "x" in inputs else nn.Identity()
        self.after = _mixer(outputs[0]) if is_between else nn.Identity()

    def _keep(self, part: Any) -> Any:
        self.parts.append(part.eval() if isinstance(part, nn.Module) else part)
        return part

    def forward(self, *tensors: Any) -> Any:
        inputs, parts = dict(zip(self.names, tensors, strict=True)), iter(self.parts)
        if "x" in inputs:
            inputs["x"] = self.before(inputs["x"])
        kept = dict.fromkeys("wm", lambda *_, **__: next(parts))
        first, *others = leaves(eval(self.expression, NAMES | kept | inputs))
        return (self.after(first), *others) if others else self.after(first)


def _case(tensors: str, expression: str, number: int) -> Case:
    torch.manual_seed(number)
    words = re.findall(r"(?<![\w.'])\w+(?![\w=])", expression)
    inputs = {
        name: x for name, x in eval(f"dict({tensors})", dict(vars(torch))).items() if name in words
    }
    module = unsettle(Idiom(expression, inputs, number % 3 == 0))
    return exported(module, recorded(module, list(inputs.values())))


def read(file: str) -> dict[str, Callable[[], Case]]:
    found: dict[str, Callable[[], Case]] = {}
    tensors = ""
    for line in filter(None, Path(__file__).with_name(file).read_text().splitlines()):
        if line.startswith(">"):
            tensors = line[1:]
        else:
            words = "_".join(re.findall(r"[A-Za-z]\w+", line))[:40]
            found[f"{len(found):03}_{words}".rstrip("_")] = partial(
                _case, tensors, line, len(found)
            )
    return found


IDIOMS = read("idioms.txt")
UNSEEN_IDIOMS = read("unseen_idioms.txt")
