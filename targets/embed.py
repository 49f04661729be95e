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


def main(output: Path, depfile: Path) -> None:
    documents = {
        path: json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
        for path in sorted(FOLDER.glob("*.json"))
    }
    lines = ['#include "target/runtime.h"', "const char *const pf_built_in_files[] = {"]
    for document in sorted(documents.values(), key=lambda one: one.get("order", LAST)):
        text = json.dumps(document, separators=(",", ":"))
        lines.append(json.dumps(text).replace("?", "\\?") + ",")
    output.write_text("\n".join([*lines, "NULL};", ""]))
    # The folder itself is listed, so that a new file is noticed.
    depfile.write_text(f"{escaped(output)}: {' '.join(map(escaped, [FOLDER, *documents]))}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
