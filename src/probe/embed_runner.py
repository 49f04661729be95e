#!/usr/bin/env python3
"""Write the kit's runner script into a C file: embed_runner.py SCRIPT OUTPUT."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    text = json.dumps(Path(sys.argv[1]).read_text(encoding="ascii"))
    Path(sys.argv[2]).write_text(f"const char pf_kit_runner[] = {text};\n")
