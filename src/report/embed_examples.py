#!/usr/bin/env python3
"""Write the models of targets/examples into one C string: embed_examples.py OUTPUT DEPFILE."""

import json
import re
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "targets" / "examples"

if __name__ == "__main__":
    output, depfile = map(Path, sys.argv[1:])
    files = sorted(FOLDER.glob("*.txt"))
    text = "\n".join(re.sub(r"#.*", "", file.read_text(encoding="utf-8")) for file in files)
    literal = json.dumps(text).replace("?", "\\?")
    output.write_text(f"const char pf_target_examples[] = {literal};\n")
    # The folder itself is listed, so that a new file is noticed.
    names = [path.as_posix().replace(" ", "\\ ") for path in (output, FOLDER, *files)]
    depfile.write_text(f"{names[0]}: {' '.join(names[1:])}\n")
