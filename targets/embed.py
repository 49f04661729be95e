#!/usr/bin/env python3
"""Write every target file of this folder into one C file: embed.py OUTPUT DEPFILE."""

import json
import sys
from collections import Counter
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


def packed_file(document: dict[str, Any]) -> bytes:
    """The clauses stay packed until a node asks for those of its operator."""
    whole: dict[str, Any] = {"operators": {}, **document}
    lists = {
        part: deferred(packed({key: deferred(packed(value)) for key, value in clauses.items()}))
        for part, clauses in whole.items()
        if part in ("operators", "learnt")
    }
    return packed(document | lists)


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
