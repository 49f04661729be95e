"""`poolfix explain OPERATOR`, whose data is also the web page's table."""

import json
from pathlib import Path

import onnx
import pytest
from on_disk import in_tmp_path, refusal, run  # noqa: F401
from text_models import model_of

BOARD = {
    "format": "poolfix-target/2",
    "name": "board",
    "simulated": True,
    "measured": ["1.0"],
    "releases": [{"versions": "1.0", "opset": 17}, {"versions": "2.0+"}],
    "cures": [{"operators": "Tile", "is": "wrong-values", "mend": "copies"}],
    "operators": {
        "*": [{"when": {"on_data": False}, "is": "right"}],
        "Cos": [{"when": {"on_data": True}, "is": "refused"}],
        "Neg": [
            {"when": {"type": "double"}, "is": "refused"},
            {"when": {"type": ["float", "int32"]}, "is": "right"},
        ],
        "HardSwish": [{"versions": "1.0", "is": "refused", "says": "lacks it"}, {"is": "right"}],
        "Sin": [
            {"when": {"rank": {"min": 2}, "opset": {"not": 9}}, "is": "wrong-values"},
            {"is": "right"},
        ],
        "Det": [{"is": "fallback"}],
        "pools": [{"behaves": ["divides-by-kernel"]}],
        "Add Mul Div Clip HardSigmoid Constant MaxPool AveragePool Tile Concat": [{"is": "right"}],
    },
}


def explain(*arguments):
    return json.loads(run("explain", *arguments, "--format=json").stdout)


def on_board(operator):
    Path("board.json").write_text(json.dumps(BOARD))
    return explain(operator, "--target=board.json")["operators"][0]["runtimes"][0]


@pytest.mark.parametrize(
    ("operator", "statuses"),
    [
        ("Neg", ["right", "right"]),
        ("HardSwish", ["refused", "right"]),
        ("Sin", ["partly", "partly"]),
        ("Det", ["fallback", "fallback"]),
        ("Cos", ["refused", "refused"]),
        ("Tile", ["partly", "partly"]),
        ("MaxPool", ["right", "right"]),
        ("AveragePool", ["partly", "partly"]),
        ("Gelu", ["refused", "unknown"]),
    ],
)
def test_each_release_has_a_status(operator, statuses):
    assert on_board(operator)["releases"] == statuses


def test_types_are_told_apart():
    types = on_board("Neg")["runs"][0]["types"]
    assert (types["right"], types["refused"]) == (["float", "int32"], ["double"])
    assert "int8" in types["unknown"] and "bool" not in types["unknown"]
    types = on_board("Add")["runs"][0]["types"]
    assert types["right"] == ["float"] and "int64" in types["assumed"]


def test_a_fault_says_when_it_shows_and_whether_it_is_mended():
    (lack,) = on_board("HardSwish")["faults"]
    assert (lack["versions"], lack["says"], lack["mended"]) == ("1.0", "lacks it", True)
    (wrong,) = on_board("Sin")["faults"]
    assert wrong["says"] == "miscomputes a node where rank is at least 2; opset is not 9"
    assert on_board("Tile")["faults"][0]["fix"] == "a Concat of copies"
    assert "double[" in on_board("Neg")["faults"][0]["example"]


def test_a_release_that_was_not_run_is_inferred():
    on_board("Neg")
    (runtime,) = explain("Neg", "--target=board.json")["runtimes"]
    assert [release["evidence"] for release in runtime["releases"]] == ["simulated", "inferred"]


@pytest.mark.parametrize("operator", ["Resize", "AveragePool", "Conv", "ReduceL2", "Div"])
def test_check_and_fix_agree_on_each_example(operator):
    cells = explain(operator, "--target=onnxruntime,opencv")["operators"][0]["runtimes"]
    shown = [fault for cell in cells for fault in cell["faults"] if fault["example"]]
    assert shown
    for fault in shown:
        text, *has_weights = fault["example"].split("\n#")
        onnx.save(model_of(text, weights="w" if has_weights else None), "example.onnx")
        target = f"--target={fault['tried_on']}"
        run("check", "example.onnx", target, expect=1)
        run("fix", "example.onnx", target, "--dry-run", expect=0 if fault["mended"] else 1)


def test_the_overview_agrees_with_each_operator():
    for operator in explain("operators", "--target=opencv,rknn")["operators"][::4]:
        cells = explain(operator["name"], "--target=opencv,rknn")["operators"][0]["runtimes"]
        assert [c["releases"] for c in cells] == [c["releases"] for c in operator["runtimes"]]


def test_text_has_the_same():
    (fault,) = on_board("HardSwish")["faults"]
    text = run("explain", "HardSwish", "--target=board.json").stdout.decode()
    for part in ("HardSwish on board (simulated)", "it lacks it", f"mended: {fault['fix']}"):
        assert part in text
    overview = run("explain", "operators", "--target=board.json").stdout.decode()
    assert ["Det", "c"] in [line.split() for line in overview.splitlines()]


def test_mistakes_are_named():
    assert "did you mean Resize?" in refusal("explain", "Resise")
    assert "only with an operator" in refusal("explain", "extra-window", "--format=json")
    assert "text or json" in refusal("explain", "Resize", "--format=sarif")
