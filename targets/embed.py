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


def literal(text: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'


def tree(value: Any, key: str | None = None) -> str:
    """The initializer of a pf_tree."""
    head = "" if key is None else f", .key = {literal(key)}"
    if isinstance(value, str):
        return f"{{PF_TREE_TEXT{head}, .text = {literal(value)}}}"
    if isinstance(value, int):
        kind = "FLAG" if isinstance(value, bool) else "NUMBER"
        return f"{{PF_TREE_{kind}{head}, .number = {value:d}}}"
    if isinstance(value, dict):
        kind, items = "OBJECT", [tree(member, name) for name, member in value.items()]
    else:
        kind, items = "LIST", [tree(item) for item in value]
    listed = f"(const pf_tree[]){{{', '.join(items)}}}" if items else "NULL"
    return f"{{PF_TREE_{kind}{head}, .items = {listed}, .count = {len(items)}}}"


def main(output: Path, depfile: Path) -> None:
    documents = {
        path: json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
        for path in sorted(FOLDER.glob("*.json"))
    }
    lines = ['#include "target/tree.h"', "const pf_tree *const pf_built_in_files[] = {"]
    for document in sorted(documents.values(), key=lambda one: one.get("order", LAST)):
        lines.append(f"&(const pf_tree){tree(document)},")
    output.write_text("\n".join([*lines, "NULL};", ""]))
    # The folder itself is listed, so that a new file is noticed.
    depfile.write_text(f"{escaped(output)}: {' '.join(map(escaped, [FOLDER, *documents]))}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
