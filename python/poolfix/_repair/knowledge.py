"""What is known of a device: a target file, and the moves that this search has added to it."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._errors import FileError
from .._interrupts import write_together
from .._options import family_of

FORMAT = "poolfix-target/2"
Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Move:
    """One kind of rewrite, as the entries of a target file that ask for it."""

    label: str
    cures: tuple[Entry, ...] = field(default=(), compare=False)
    clause: tuple[str, Entry] | None = field(default=None, compare=False)  # after its operator
    limits: Entry = field(default_factory=dict, compare=False)
    seen_at: Entry | None = field(default=None, compare=False)  # the node that it has cured
    blamed: str | None = field(default=None, compare=False)  # the operator, if it is for all
    is_barrier: bool = field(default=False, compare=False)  # it keeps nodes from being fused

    @property
    def mends(self) -> list[str]:
        return [cure["mend"] for cure in self.cures]


@dataclass(frozen=True)
class Knowledge:
    stored: Entry
    moves: tuple[Move, ...] = ()

    @property
    def names(self) -> list[str]:
        """Its own, and those of the targets that it extends."""
        return [self.stored["name"], *_listed(self.stored.get("extends", []))]

    def adding(self, move: Move) -> "Knowledge":
        return replace(self, moves=(*self.moves, move))

    def without(self, move: Move) -> "Knowledge":
        return replace(self, moves=tuple(each for each in self.moves if each != move))

    @property
    def document(self) -> dict[str, Any]:
        """The first clause that matches decides, so new ones go in front."""
        document = {**self.stored, "format": FORMAT}
        cures, operators = _listed(document.pop("cures", [])), document.pop("operators", {})
        for move in self.moves:
            document |= move.limits
            cures += [cure for cure in move.cures if cure not in cures]
            if move.clause:
                name, clause = move.clause
                others = {key: value for key, value in operators.items() if key != name}
                operators = {name: [clause, *_listed(operators.get(name, []))], **others}
        rest = {"operators": operators, "cures": cures}
        return document | {key: value for key, value in rest.items() if value}

    def write(self, path: Path, ran_right: Iterable[str]) -> None:
        """Operators that have run right, and have no entry yet, are no longer unknown."""
        document = self.document
        operators = dict(document.get("operators", {}))
        keys = [*operators, *(cure["operators"] for cure in document.get("cures", ()))]
        new = sorted(set(ran_right) - {name for key in keys for name in key.split()})
        if new and document.get("unlisted", "unknown") == "unknown":
            operators[" ".join(new)] = [{"is": "right", "evidence": "ran right in a model"}]
            document["operators"] = operators
        real = Path(os.path.realpath(path))
        try:
            write_together(real.parent, {real.name: _text(document).encode()})
        except OSError as error:
            raise FileError(f"{path}: {error.strerror}") from None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value]


def _text(document: Entry) -> str:
    """A line for each clause and cure."""

    def spelt(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    def member(key: str, value: Any) -> str:
        if key == "cures":
            rows, brackets = list(map(spelt, value)), "[]"
        elif key == "operators":
            rows, brackets = [f"{spelt(name)}: {spelt(each)}" for name, each in value.items()], "{}"
        else:
            return f"  {spelt(key)}: {spelt(value)}"
        return f'  "{key}": {brackets[0]}\n    ' + ",\n    ".join(rows) + f"\n  {brackets[1]}"

    return "{\n" + ",\n".join(member(*pair) for pair in document.items()) + "\n}\n"


def has_content(path: Path) -> bool:
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def start_from(path: Path | None, name: str, extends: list[str]) -> Knowledge:
    """The library has accepted the file, if there is one."""
    if path and has_content(path):
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
        known = {family_of(each) for each in _listed(stored.get("extends", []))}
        if new := [each for each in extends if family_of(each) not in known]:
            stored["extends"] = [*_listed(stored.get("extends", [])), *new]
        return Knowledge(stored)
    stored = {"format": FORMAT, "name": re.sub(r"[,@\s]+", "-", path.stem if path else name)}
    # What a file does not say, the targets that it extends do.
    return Knowledge(stored | ({"extends": extends, "unlisted": "right"} if extends else {}))
