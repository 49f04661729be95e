"""The source keeps to its layers."""

import collections
import graphlib
import json
import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"
LAYERS = re.findall(r"'(\w+)'", (SOURCE / "meson.build").read_text().split("]")[0])


def included_folders(folder):
    text = "".join(path.read_text() for path in (SOURCE / folder).glob("*.[ch]"))
    return set(re.findall(r'#include "(\w+)/', text))


def test_a_folder_includes_only_those_before_it():
    assert {path.name for path in SOURCE.iterdir() if path.is_dir()} == {*LAYERS, "cli"}
    for position, layer in enumerate(LAYERS):
        assert included_folders(layer) <= set(LAYERS[: position + 1]), layer


def test_the_program_uses_only_the_public_header_and_the_system():
    assert included_folders("cli") <= {"cli", "system"}


def sources():
    return {
        path.relative_to(SOURCE).as_posix(): path.read_text() for path in SOURCE.rglob("*.[ch]")
    }


def test_no_file_outside_target_names_a_runtime():
    files = [json.loads(path.read_text()) for path in (SOURCE.parent / "targets").glob("*.json")]
    names = "|".join(["onnx runtime", *(re.escape(file["name"]) for file in files)])
    found = {
        path: re.findall(
            rf"\b(?:{names})\b", re.sub(r'GITHUB\(\s*"[^"]*"', "", text), re.IGNORECASE
        )
        for path, text in sources().items()
        if not path.startswith("target/")
    }
    assert {path: names for path, names in found.items() if names} == {}


def test_one_function_applies_patches():
    uses = {path: text.count("pf_patch_apply(") for path, text in sources().items()}
    assert {path: count for path, count in uses.items() if count} == {
        "graph/patch.h": 1,
        "graph/apply.c": 1,
        "legalise/proposal.c": 1,
    }


def test_no_files_include_each_other_in_a_circle():
    """A source file and its header count as one."""
    includes = collections.defaultdict(set)
    for path, text in sources().items():
        includes[path[:-2]] |= set(re.findall(r'#include "([\w/]+)\.h"', text)) - {path[:-2]}
    assert list(graphlib.TopologicalSorter(includes).static_order())


def test_each_type_has_a_name_of_its_own():
    headers = "".join(text for path, text in sources().items() if path.endswith(".h"))
    names = re.findall(
        r"^(?:\}|typedef (?!struct \w+ pf_\w+;)[^{;]*?) \*?(pf_\w+)(?:;|\()", headers, re.M
    )
    assert len(names) > 100
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []
