#!/usr/bin/env python3
"""Write every target file of this folder into one C file: embed.py OUTPUT DEPFILE."""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent
LAST = 1000  # for a file without "order"


def escaped(path: Path) -> str:
    return path.as_posix().replace(" ", "\\ ")


def without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second list of clauses for an operator would silently replace the first."""
    if repeated := [key for key, count in Counter(key for key, _ in members).items() if count > 1]:
        sys.exit(f"a file in {FOLDER} repeats the key '{repeated[0]}'")
    return dict(members)


def literal(data: bytes) -> str:
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in data) + '"'


def word(kind: str, value: object) -> bytes:
    return f"{kind}{value}\0".encode()


def deferred(data: bytes) -> bytes:
    return word("p", len(data)) + data


def packed(value: Any) -> bytes:
    """As pf_tree_unpack reads it. Bytes are packed already."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return word("t", value)
    if isinstance(value, int):
        return word("f" if isinstance(value, bool) else "n", int(value))
    if isinstance(value, dict):
        members = (word("", key) + packed(member) for key, member in value.items())
        return word("o", len(value)) + b"".join(members)
    return word("l", len(value)) + b"".join(map(packed, value))


def indexed(clauses: dict[str, Any]) -> bytes:
    """An index such as " Conv:0:87 Relu:87", and then each key with its packed list. The numbers
    say where those begin that have the word in their key. The empty word has them all."""
    offsets: dict[str, str] = defaultdict(str)
    lists = b""
    for key, value in clauses.items():
        for name in ("", *key.split()):
            offsets[name] += f":{len(lists)}"
        lists += word("", key) + packed(value)
    return word("", "".join(f" {name}{places}" for name, places in offsets.items())) + lists


def packed_file(document: dict[str, Any]) -> bytes:
    """The clauses stay packed until a node asks for those of its operator."""
    whole: dict[str, Any] = {"operators": {}, **document}
    parts = (part for part in ("operators", "learnt") if part in whole)
    return packed(document | {part: deferred(indexed(whole[part])) for part in parts})


def main(output: Path, depfile: Path) -> None:
    documents = {
        path: json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
        for path in sorted(FOLDER.glob("*.json"))
    }
    lines = ['#include "target/tree.h"', "const char *const pf_built_in_files[] = {"]
    for document in sorted(documents.values(), key=lambda one: one.get("order", LAST)):
        lines.append(f"{literal(packed_file(document))},")
    output.write_text("\n".join([*lines, "NULL};", ""]))
    # The folder itself is listed, so that a new file is noticed.
    depfile.write_text(f"{escaped(output)}: {' '.join(map(escaped, [FOLDER, *documents]))}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
