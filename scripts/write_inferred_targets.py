#!/usr/bin/env python3
"""Writes the releases and operators of the inferred targets, from their vendors' own tables.

In each file it replaces all from the key "releases" on. What stands before that is written by
hand, from the source, and decides first.
"""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from onnx import defs

TARGETS = Path(__file__).parents[1] / "targets"
PROVIDERS = "onnxruntime/core/providers"
OPSETS = range(7, defs.onnx_opset_version() + 1)
LOWEST_BEST_OPSET = 18  # below it, lowering takes apart more nodes than it saves
TYPES = ["float", "float16", "bfloat16", "double", "bool", "string"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TENSORRT_TYPES = {"FP32": "float", "FP16": "float16", "BF16": "bfloat16"}
STANDARD = sorted({each.name for each in defs.get_all_schemas() if not each.domain})
# ONNX Runtime takes these out of the graph before a provider sees it.
REMOVED = {"Constant", "Dropout", "Identity"}

Version = tuple[int, int]
Types = frozenset[str] | None  # None stands for any
Table = dict[str, dict[int, Types]]  # by operator and by opset


@dataclass
class Release:
    table: Table
    newest_opset: int = OPSETS[-1]
    keys: dict[str, Any] = field(default_factory=dict)


@cache
def schema_at(operator: str, opset: int) -> Any:
    try:
        return defs.get_schema(operator, opset)
    except defs.SchemaError:
        return None


@cache
def opsets_of(operator: str) -> list[int]:
    return [opset for opset in OPSETS if schema_at(operator, opset)]


@cache
def typed_input(schema: Any) -> str | None:
    """The constraint that stands for the node's type. Where's first input is the condition."""
    return schema.inputs[schema.name == "Where"].type_str if schema.inputs else None


@cache
def valid_types(operator: str, opset: int) -> frozenset[str]:
    schema = schema_at(operator, opset)
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    listed = allowed.get(typed_input(schema) or "", [])
    return frozenset(name for name in TYPES if f"tensor({name})" in listed)


# ---- The vendors' tables ----


def add_kernel(table: Table, operator: str, first: int, last: int, types: dict[str, Any]) -> None:
    """A kernel serves the opsets whose version of the operator lies in its range."""
    for opset in opsets_of(operator):
        schema = schema_at(operator, opset)
        if first <= schema.since_version <= last:
            known = table.setdefault(operator, {}).get(opset, frozenset())
            listed = types.get(typed_input(schema) or "")
            table[operator][opset] = None if known is None or listed is None else known | listed


def kernel_table(page: str, provider: str) -> Table:
    """From docs/OperatorKernels.md, where "13+" means the one version that starts at 13."""
    section = page.split(f"## Operators implemented by {provider}ExecutionProvider")[1]
    table: Table = {}
    operator = ""
    for row in section.split("Operator Domain")[1].splitlines()[1:]:
        cells = row.split("|")
        if len(cells) < 6:
            continue
        operator = cells[1] or operator
        versions = [int(number) for number in re.findall(r"\d+", cells[3])]
        types = {
            name: frozenset(re.findall(r"tensor\((\w+)\)", listed))
            for name, listed in re.findall(r"\*\*(\w+)\*\* = ([^*]*)", cells[4])
        }
        add_kernel(table, operator, versions[0], versions[-1], types)
    return table


def builder_table(source: str) -> Table:
    """From a provider's op_builder_factory.cc. Its builders take any version up to 27."""
    table: Table = {}
    for operator in re.findall(r'^\s*Create\w+OpBuilder\("(\w+)"', source, re.MULTILINE):
        add_kernel(table, operator, 1, 27, {})
    return table


def xnnpack_table(source: str) -> Table:
    table: Table = {}
    for listed in re.findall(r"^class \w+_KERNEL_CLASS_NAME\(([^)]*)\)", source, re.MULTILINE):
        versions = [int(number) for number in re.findall(r"\b\d+\b", listed)]
        add_kernel(table, listed.split(",")[-1].strip(), versions[0], versions[-1], {})
    return table


def tensorrt_release(page: str) -> tuple[Version, Release]:
    """From the parser's docs/operators.md."""
    head = re.search(r"TensorRT (\d+)\.(\d+) supports .* opset (\d+) to opset (\d+)", page)
    if not head:
        raise SystemExit("this is not the parser's docs/operators.md: it states no opsets")
    major, minor, lowest, highest = map(int, head.groups())
    table: Table = {}
    for operator, listed in re.findall(r"^\| *(\w+) *\| *Y *\|([^|\n]*)", page, re.MULTILINE):
        types = frozenset(TENSORRT_TYPES.get(w, w.lower()) for w in re.findall(r"\w+", listed))
        table[operator] = dict.fromkeys(opsets_of(operator), types)
    return (major, minor), Release(table, highest, {"opset": [lowest, highest]})


def add_expansions(table: Table, cpu: Table) -> None:
    """What no kernel runs, not even the CPU's, becomes the nodes of ONNX's function for it."""
    for operator in STANDARD:
        for opset in opsets_of(operator):
            schema = schema_at(operator, opset)
            is_function = schema.has_function or schema.has_context_dependent_function
            if operator in REMOVED:
                table.setdefault(operator, {})[opset] = None
            elif is_function and not any(opset in t.get(operator, {}) for t in (table, cpu)):
                body = schema.function_body.node if schema.has_function else []
                parts = {node.op_type for node in body} - REMOVED - {"CastLike"}
                if parts and all(opset in table.get(part, {}) for part in parts):
                    table.setdefault(operator, {})[opset] = None


# ---- ONNX Runtime's history ----


@cache
def git(checkout: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", checkout, *arguments], text=True)


def version_of(text: str) -> Version:
    major, minor = re.findall(r"\d+", text)[:2]
    return int(major), int(minor)


@cache
def revisions(checkout: Path, oldest: Version) -> dict[Version, str]:
    """Each release's tag or branch; without one, the last commit that bears its number."""
    bumps = git(checkout, "log", "--no-merges", "--format=%H^", "--", "VERSION_NUMBER").split()
    found: dict[Version, str] = {}
    for revision in ["HEAD", *bumps]:
        version = version_of(git(checkout, "show", f"{revision}:VERSION_NUMBER"))
        if version < oldest:
            break
        found.setdefault(version, revision)
    for name in reversed(git(checkout, "for-each-ref", "--format=%(refname)").split()):
        number = re.search(r"/(?:v|rel-)(\d+\.\d+)\.[01]$", name)
        if number and version_of(number[1]) in found:
            found[version_of(number[1])] = name
    return dict(sorted(found.items()))


def newest_opset(version: Version) -> int:
    """Only to keep clauses short: the limit itself comes from the host when a file is loaded."""
    releases = json.loads((TARGETS / "onnxruntime.json").read_text())["releases"]
    hosts = [each for each in releases if version_of(each["versions"]) <= version]
    return int(hosts[-1]["opset"][-1])


def best_opset(release: Release) -> int | None:
    """The newest of the opsets at which the fewest of its kernels are missing."""
    tried = range(LOWEST_BEST_OPSET, release.newest_opset + 1)
    missing = {
        opset: sum(
            opset not in has and min(has) < opset and not schema_at(name, opset).deprecated
            for name, has in release.table.items()
        )
        for opset in tried
    }
    best = min(reversed(tried), key=missing.__getitem__)
    return best if best < release.newest_opset else None


# ---- Clauses ----


def ranges(chosen: Iterable[int], valid: list[int]) -> list[str]:
    """Conditions on the opset, as JSON. A bound that excludes no valid opset is left out."""
    members, found = set(chosen), []
    for is_chosen, group in groupby(valid, members.__contains__):
        run = list(group)
        bounds = {"min": run[0]} if run[0] != valid[0] else {}
        bounds |= {"max": run[-1]} if run[-1] != valid[-1] else {}
        if is_chosen:
            found.append(json.dumps(bounds))
    return found


def gaps(operator: str, release: Release) -> set[tuple[str, str]]:
    """Where it has no kernel: pairs of opsets and a type, which is empty for any."""
    has = release.table.get(operator, {})
    opsets = [opset for opset in opsets_of(operator) if opset <= release.newest_opset]
    if not has or not opsets:
        return set() if has else {("{}", "")}
    found = {(bounds, "") for bounds in ranges(set(opsets) - set(has), opsets)}
    for name in TYPES:
        valid = [opset for opset in opsets if opset in has and name in valid_types(operator, opset)]
        lacking = [opset for opset in valid if name not in (has[opset] or {name})]
        found |= {(bounds, name) for bounds in ranges(lacking, valid)}
    return found


def span(first: Version, after: Version | None) -> str:
    start = f"{first[0]}.{first[1]}"
    if not after:
        return f"{start}+"
    end = f"{after[0]}.{after[1] - 1}" if after[1] else f"{after[0] - 1}"
    return start if end == start else f"{start}-{end}"


def faults(operator: str, releases: dict[Version, Release], outcomes: list[str]) -> list[Any]:
    """`outcomes` has that of a missing operator, and that of a missing type."""
    versions = list(releases)
    by_version = [gaps(operator, release) for release in releases.values()]
    types: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for bounds, name in sorted(set().union(*by_version)):
        marks = [(bounds, name) in each for each in by_version]
        for is_gap, group in groupby(range(len(marks)), marks.__getitem__):
            run = list(group)
            where = span(versions[run[0]], [*versions, None][run[-1] + 1])
            if is_gap:
                types["" if all(marks) else where, bounds, bool(name)].append(name)
    clauses = []
    for (where, bounds, is_typed), names in types.items():
        when = {"opset": json.loads(bounds)} if bounds != "{}" else {}
        says = "has no kernel for it at this opset" if when else "lacks this operator"
        if is_typed:
            when["second_type" if operator == "Where" else "type"] = names
            says = "does not list this type for it"
        clause = {"versions": where, "when": when, "is": outcomes[is_typed], "says": says}
        clauses.append({key: value for key, value in clause.items() if value})
    return clauses


def release_starts(clauses: Iterable[dict[str, Any]]) -> set[Version]:
    """A clause must begin and end where a release does."""
    starts = set()
    for clause in clauses:
        if text := clause.get("versions"):
            major, minor = version_of(text.split("-")[-1])
            starts |= {version_of(text)} if "+" in text else {version_of(text), (major, minor + 1)}
    return starts


def write(name: str, releases: dict[Version, Release], outcomes: list[str]) -> None:
    path = TARGETS / f"{name}.json"
    by_hand = path.read_text().split('  "releases"')[0]
    document = json.loads(by_hand.rstrip(",\n") + "}")
    operators: dict[str, list[str]] = defaultdict(list)
    for operator in STANDARD:
        for clause in faults(operator, releases, outcomes):
            operators[json.dumps(clause)].append(operator)
    lists: dict[str, list[str]] = defaultdict(list)
    for clause, names in operators.items():
        lists[" ".join(names)].append(clause)
    listed = [each for each in STANDARD if any(each in one.table for one in releases.values())]
    lists[" ".join(listed)].append('{"is": "right"}')

    own = [clause for clauses in document["operators"].values() for clause in clauses]
    needed = release_starts([*own, *map(json.loads, operators)])
    runs = groupby(releases, lambda version: releases[version].keys)
    starts = sorted(needed | {next(run) for _, run in runs})
    rows = [
        json.dumps({"versions": span(first, after), **releases[first].keys})
        for first, after in zip(starts, [*starts[1:], None], strict=True)
    ]
    members = [f'"{key}": [\n      ' + ",\n      ".join(each) + "]" for key, each in lists.items()]
    line = ",\n    "
    path.write_text(
        f'{by_hand}  "releases": [\n    {line.join(rows)}\n  ],\n'
        f'  "learnt": {{\n    {line.join(members)}\n  }}\n}}\n'
    )


def write_providers(checkout: Path) -> None:
    kernels = "docs/OperatorKernels.md"
    providers: dict[str, tuple[Version, str, Callable[[str], Table]]] = {
        "directml": ((1, 15), kernels, lambda page: kernel_table(page, "Dml")),
        "coreml": ((1, 15), f"{PROVIDERS}/coreml/builders/op_builder_factory.cc", builder_table),
        "nnapi": (
            (1, 15),
            f"{PROVIDERS}/nnapi/nnapi_builtin/builders/op_builder_factory.cc",
            builder_table,
        ),
        "xnnpack": ((1, 15), f"{PROVIDERS}/xnnpack/xnnpack_execution_provider.cc", xnnpack_table),
    }
    for name, (oldest, path, read) in providers.items():
        releases = {}
        for version, revision in revisions(checkout, oldest).items():
            release = Release(
                read(git(checkout, "show", f"{revision}:{path}")), newest_opset(version)
            )
            if not release.table:
                raise SystemExit(f"{path} lists no operator at {revision}")
            if best := best_opset(release):
                release.keys["best_opset"] = best
            cpu = kernel_table(git(checkout, "show", f"{revision}:{kernels}"), "CPU")
            add_expansions(release.table, cpu)
            releases[version] = release
        write(name, releases, ["fallback", "fallback"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--onnxruntime", type=Path, metavar="DIR", help="a clone, with its history")
    parser.add_argument(
        "--tensorrt",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="docs/operators.md of onnx-tensorrt, from each release that is to be told apart",
    )
    arguments = parser.parse_args()
    if arguments.onnxruntime:
        write_providers(arguments.onnxruntime)
    if arguments.tensorrt:
        found = dict(tensorrt_release(path.read_text()) for path in arguments.tensorrt)
        # The parser takes more types than its table lists, such as bool for NonZero.
        write("tensorrt", dict(sorted(found.items())), ["refused", "unknown"])


if __name__ == "__main__":
    main()
