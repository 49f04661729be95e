#!/usr/bin/env python3
"""All mends and quirks, for the build and the tests.

    catalogue.py embed OUTPUT DEPFILE       writes the files of this folder into one C file
    catalogue.py list OUTPUT DEPFILE        writes a header that names the mends in C
    catalogue.py reference OUTPUT DEPFILE   writes a page that lists them, and the mends in C

With each embedded file goes what poolfix must know without parsing it: its sentence, and the
operators at the roots of its patterns. A test holds these to what the parser in src/rule finds.
"""

import ast
import re
import sys
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
IN_C = FOLDER.parent / "src" / "mend"
KINDS = ["mend", "quirk"]
KEYWORDS = "format|says|loses|match|root|when|write|example|fails|passes"
NODE = re.compile(r"([\w\s,]+?)\s*=\s*([\w.|\s]+?)\s*(?:<[^>]*>\s*)?\([^)]*\)")

DEFINITION = re.compile(r"^const pf_mend pf_(\w+)_mend = \{(.*?)^\};", re.M | re.S)


@dataclass
class Example:
    keyword: str  # "example", "fails" or "passes"
    opset: int
    graph: str


@dataclass
class Rule:
    path: Path
    name: str
    says: str
    roots: list[str]
    examples: list[Example]
    text: str  # the whole file, or the first comment of one in C
    loses: str | None = None


def example(keyword: str, text: str) -> Example:
    opset, _, graph = text.partition("(")
    return Example(keyword, int(opset), f"({graph}")


def read_file(path: Path) -> Rule:
    text = path.read_text(encoding="utf-8-sig")
    parts = re.split(rf"^[ \t]*({KEYWORDS})\b(?!\s*[=,])", re.sub(r"#.*", "", text), flags=re.M)
    lines = [(key, rest.strip()) for key, rest in zip(parts[1::2], parts[2::2], strict=True)]
    roots: list[str] = []
    examples, nodes = [], []
    for key, rest in lines:
        if key == "match":
            nodes = NODE.findall(rest)
            roots.append(nodes[-1][1] if nodes else "")
        elif key == "root":
            roots[-1:] = [op for names, op in nodes if rest in re.findall(r"\w+", names)]
        elif key in ("example", "fails", "passes") and re.match(r"\d+\s*\(", rest):
            examples.append(example(key, rest))
    operators = list(dict.fromkeys(re.findall(r"[\w.]+", " ".join(roots))))
    said = dict(lines)
    return Rule(path, path.stem, said.get("says", ""), operators, examples, text, said.get("loses"))


def files(kind: str) -> list[Rule]:
    paths = (FOLDER / f"{kind}s").glob(f"[!.]*.{kind}")
    return [read_file(path) for path in sorted(paths, key=lambda path: path.stem.encode())]


def read_definition(path: Path, comment: str, source: str) -> Rule:
    def field(name: str) -> str:
        literals = re.findall(rf'\.{name} =((?:\s*"(?:[^"\\]|\\.)*")+)', source)[-1]
        return str(ast.literal_eval(f"({literals})"))

    examples = [example("example", line) for line in field("examples").splitlines()]
    loses = field("loses") if ".loses =" in source else None
    operators = field("op_types").split()
    return Rule(path, field("name"), field("writes"), operators, examples, comment, loses)


def mends_in_c() -> dict[str, Rule]:
    """By the X of their pf_X_mend, in the order of meson.build."""
    found = {}
    for name in re.findall(r"^  '(\w+)',", (IN_C / "meson.build").read_text("utf-8"), re.M):
        path = IN_C / f"{name}.c"
        source = path.read_text(encoding="utf-8")
        comment = re.sub(r"\s*\n \*", "", source[2 : source.index("*/")]).strip()
        for symbol, definition in DEFINITION.findall(source):
            found[symbol] = read_definition(path, comment, definition)
    return found


def mends() -> list[Rule]:
    return sorted([*mends_in_c().values(), *files("mend")], key=lambda rule: rule.name)


def literal(text: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'


def embedded() -> list[str]:
    lines = ['#include "rule/file.h"', "const pf_rule_file pf_built_in_rules[] = {"]
    for kind in KINDS:
        for rule in files(kind):
            fields = map(literal, [rule.name, " ".join(rule.roots), rule.says, rule.text])
            loses = literal(rule.loses) if rule.loses else "NULL"
            lines.append(f"{{PF_{kind.upper()}_FILE, {', '.join(fields)}, {loses}, NULL, false}},")
    return [*lines, "};", "const size_t pf_built_in_rule_count = PF_COUNT(pf_built_in_rules);"]


def listed() -> list[str]:
    return ["#define PF_MENDS(X) " + " ".join(f"X({symbol})" for symbol in mends_in_c())]


def section(title: str, column: str, rules: list[Rule]) -> list[str]:
    lines = [f"## {title}", "", f"| Name | Operators | {column} |", "|---|---|---|"]
    lines += [f"| [{r.name}](#{r.name}) | {', '.join(r.roots)} | {r.says} |" for r in rules]
    for rule in rules:
        lines += [
            "",
            f"### {rule.name}",
            "",
            f"`{rule.path.relative_to(FOLDER.parent).as_posix()}`",
        ]
        if rule.path.suffix == ".c":
            shown = [f"example {each.opset} {each.graph}" for each in rule.examples]
            lines += ["", rule.text, "", "```", *shown, "```"]
        else:
            lines += ["", "```", rule.text.strip(), "```"]
    return [*lines, ""]


def reference() -> list[str]:
    return [
        "# Mends and quirks",
        "",
        *section("Mends", "Written as", mends()),
        *section("Quirks", "A runtime that has it", files("quirk")),
    ]


def escaped(path: Path) -> str:
    return path.as_posix().replace(" ", "\\ ")


def main(command: str, output: Path, depfile: Path) -> None:
    lines = {"embed": embedded, "list": listed, "reference": reference}[command]()
    output.write_text("\n".join([*lines, ""]), encoding="utf-8")
    # The folders themselves are listed, so that a new file is noticed.
    folders = [FOLDER, *(path for kind in KINDS for path in FOLDER.glob(f"{kind}s"))]
    sources = [*folders, *(path for kind in KINDS for path in FOLDER.glob(f"*/*.{kind}"))]
    sources += [IN_C / "meson.build", *IN_C.glob("*.c")] if command != "embed" else []
    depfile.write_text(f"{escaped(output)}: {' '.join(map(escaped, sources))}\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
