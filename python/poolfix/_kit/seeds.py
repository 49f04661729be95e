"""Reads seeds.txt, whose head describes it."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

IMAGE = (1, 4, 6, 8)
TENSOR = re.compile(r"([fpudibqs])(?:\(([\d,]*)\))?", re.IGNORECASE)


@dataclass(frozen=True)
class Tensor:
    letter: str  # how its cells are drawn
    shape: tuple[int, ...]
    is_stored: bool


@dataclass(frozen=True)
class Literal:
    text: str
    is_stored: bool = True

    @property
    def value(self) -> Any:
        return self.text if self.text[0].isalpha() else ast.literal_eval(self.text)


Argument = Tensor | Literal


@dataclass(frozen=True)
class Seed:
    operator: str
    arguments: tuple[tuple[str, Argument], ...]  # by name, or by the number of an input
    outputs: int = 1
    opsets: tuple[int, int] = (0, 1000)

    @property
    def is_typed_apart(self) -> bool:
        """A kernel may have each of its modes for other types."""
        return bool({"mode", "reduction"} & dict(self.arguments).keys())

    def reshaped(self, shape: tuple[int, ...]) -> "Seed":
        """With this shape for each tensor that has the usual one, unless others depend on it."""
        shapes = [given.shape for _, given in self.arguments if isinstance(given, Tensor)]
        if any(len(each) > 1 and each != IMAGE for each in shapes):
            return self

        def fitted(given: Argument) -> Argument:
            is_image = isinstance(given, Tensor) and given.shape == IMAGE
            return replace(given, shape=shape) if isinstance(given, Tensor) and is_image else given

        return replace(self, arguments=tuple((key, fitted(each)) for key, each in self.arguments))

    def with_two_samples(self) -> "Seed":
        """A runtime may take a dynamic batch for 1, which a batch of 1 does not show."""
        if any(isinstance(given, Literal) and "[[" in given.text for _, given in self.arguments):
            return self  # a table of indices is for one sample

        def doubled(given: Argument) -> Argument:
            if isinstance(given, Tensor) and not given.is_stored and given.shape[:1] == (1,):
                return replace(given, shape=(2, *given.shape[1:]))
            return given

        return replace(self, arguments=tuple((key, doubled(each)) for key, each in self.arguments))

    def counted_from_front(self) -> "Seed":
        first = self.arguments[0][1]
        last = str(len(first.shape) - 1) if isinstance(first, Tensor) else "-1"
        arguments = dict(self.arguments)
        for key, given in self.arguments:
            if key in ("axis", "axes") and isinstance(given, Literal):
                arguments[key] = replace(given, text=given.text.replace("-1", last))
        return replace(self, arguments=tuple(arguments.items()))


def _argument(text: str) -> Argument:
    if found := TENSOR.fullmatch(text):
        letter, sizes = found.groups()
        shape = IMAGE if sizes is None else tuple(int(n) for n in sizes.split(",") if n)
        return Tensor(letter.lower(), shape, letter.isupper())
    return Literal(text.removeprefix("!"), not text.startswith("!"))


def _words(text: str) -> dict[str, str]:
    pairs = (word.partition("=") for word in text.split())
    return {key if sign else str(i): value or key for i, (key, sign, value) in enumerate(pairs)}


def _seed(operator: str, words: dict[str, str]) -> Seed:
    words = {key: text for key, text in words.items() if text != "-"}
    outputs = int(words.pop("outputs", 1))
    opsets = int(words.pop("from", 0)), int(words.pop("to_opset", 1000))
    arguments = tuple((key, _argument(text)) for key, text in sorted(words.items()))
    return Seed(operator, arguments, outputs, opsets)


@cache
def seeds() -> dict[str, list[Seed]]:
    """By operator, with the plainest first."""
    found: dict[str, list[Seed]] = defaultdict(list)
    operators: list[str] = []
    plainest: dict[str, str] = {}
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        changes = _words(line) if line.startswith(" ") else {}
        if not changes:
            names, _, rest = line.partition(":")
            operators, plainest = names.split(), _words(rest)
        for operator in operators:
            found[operator].append(_seed(operator, plainest | changes))
    return dict(found)
