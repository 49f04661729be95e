"""The source keeps to its layers."""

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


def test_only_targets_name_a_runtime_in_the_pipeline():
    for layer in set(LAYERS) - {"io", "target", "report"}:
        for path in (SOURCE / layer).glob("*.[ch]"):
            code = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
            assert not re.search(r"onnxruntime|openvino|opencv|\btvm\b", code, re.IGNORECASE), path
