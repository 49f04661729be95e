"""Writes docs/findings.md from the rules that the program puts into a SARIF report."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "findings.md"
INTRODUCTION = """\
# Findings

Each finding has a code. `poolfix explain CODE` prints the same text as this page, which
`scripts/write_findings.py` writes from `src/report/guide_table.c`.
[Reports](ci.md#reports) describes the levels and the formats."""


def wrapped(markdown: str) -> str:
    lines = markdown.splitlines()
    return "\n".join(
        textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False) for line in lines
    )


def section(rule: dict[str, Any]) -> str:
    title, text = rule["shortDescription"]["text"], wrapped(rule["help"]["markdown"])
    return f"## {rule['id']}\n\n*{title}*\n\n{text}"


def page(program: str) -> str:
    model = ROOT / "tests" / "cases" / "files" / "plain.onnx"
    done = subprocess.run([program, "check", model, "--format=sarif"], stdout=subprocess.PIPE)
    rules = json.loads(done.stdout)["runs"][0]["tool"]["driver"]["rules"]
    return "\n\n".join([INTRODUCTION, *map(section, rules)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "build" / "poolfix")))
