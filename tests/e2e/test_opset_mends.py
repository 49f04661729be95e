"""Each mend on the examples in its own file."""

import ast
import re
import subprocess
from pathlib import Path

import onnx
import pytest
from on_disk import PROGRAM
from opset_cases import Old
from test_opset_lowering import assert_same_outputs, lowered, newest

FOLDER = Path(__file__).parents[2] / "src" / "mend"
FILES = re.findall(r"^  '(\w+)',", (FOLDER / "meson.build").read_text(), re.M)
# Opset 11 has what these replace, so only a target calls for them.
FOR_TARGETS = {
    "conv_pads",
    "crop",
    "flatten",
    "folded",
    "global_pool",
    "hard_sigmoid",
    "is_nan",
    "own_constant",
    "pad_value",
}


def read_field(file, name):
    source = (FOLDER / f"{file}.c").read_text()
    literals = re.search(rf'\.{name} =((?:\s*"(?:[^"\\]|\\.)*")+)', source)[1]
    return ast.literal_eval(f"({literals})")


def examples(files):
    found = []
    for file in files:
        for index, line in enumerate(read_field(file, "examples").splitlines()):
            opset, text = line.split(" ", 1)
            found.append(pytest.param(file, Old(int(opset), text), id=f"{file}-{index}"))
    return found


def test_every_file_is_a_mend_with_examples():
    assert {path.stem for path in FOLDER.glob("*.c")} == {*FILES, "mend", "parts", "write"}
    assert all(read_field(file, "examples") for file in FILES)


@pytest.mark.parametrize(("file", "case"), examples(FILES))
def test_a_mend_is_right_at_the_opset_of_the_node(file, case, tmp_path):
    original = newest(case)
    onnx.save(original, tmp_path / "in.onnx")
    tool = Path(PROGRAM).resolve().parent / "tests" / "apply_mend"
    subprocess.run(
        [tool, read_field(file, "name"), "in.onnx", "out.onnx"], cwd=tmp_path, check=True
    )
    result = onnx.load(tmp_path / "out.onnx")
    assert result.graph.node != original.graph.node
    onnx.checker.check_model(result, full_check=True)
    assert_same_outputs(result, original)


@pytest.mark.parametrize(("file", "case"), examples(sorted(set(FILES) - FOR_TARGETS)))
def test_a_mend_takes_its_examples_to_opset_11(file, case):
    result, findings = lowered(newest(case), 11)
    proofs = {each["fix"]: each["proof"] for each in findings if each["code"] == "mended"}
    assert proofs[read_field(file, "writes")].startswith("tested")
    assert_same_outputs(result, newest(case))
