#!/usr/bin/env python3
"""Write every target file of this folder into one C file: embed.py OUTPUT DEPFILE."""

import json
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
LAST = 1000  # for a file without "order"


def escaped(path: Path) -> str:
    return path.as_posix().replace(" ", "\\ ")


def main(output: Path, depfile: Path) -> None:
    documents = {path: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}
    lines = ['#include "target/runtime.h"', "const char *const pf_built_in_files[] = {"]
    for document in sorted(documents.values(), key=lambda one: one.get("order", LAST)):
        text = json.dumps(document, separators=(",", ":"))
        lines.append(json.dumps(text).replace("?", "\\?") + ",")
    output.write_text("\n".join([*lines, "NULL};", ""]))
    # The folder itself is listed, so that a new file is noticed.
    depfile.write_text(f"{escaped(output)}: {' '.join(map(escaped, [FOLDER, *documents]))}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
