"""The three report formats."""

import copy
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes

import jsonschema
import pytest
import write_findings
from fluidattacks_core.sarif import SarifLog
from on_disk import BROKEN, CASES, PROGRAM, fixed, in_tmp_path, put, run  # noqa: F401
from support import make_model, pool_model, pool_node, tensor

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "report.schema.json").read_text())
EXTRA_ROW = CASES / "core" / "extra-row" / "model.onnx"
HOSTILE = b'a\x1b[2J\n\xff\xc0\xaf\xed\xa0\x80\xc2\x9b\xe2\x80\xae\xc3\xa9"\\z'

COMMANDS = {
    "check": (["check", CASES, "cut.onnx"], 2),
    "fix": (["fix", CASES / "core", "--out-dir", "out", "--strategy", "opset19"], None),
    "dry run": (["fix", CASES / "quantized", "--dry-run", "--target", "all"], None),
    "verify": (["verify", "broken.onnx", "fixed.onnx"], 0),
    "verify says no": (["verify", "broken.onnx", EXTRA_ROW], 1),
    "only a failure": (["check", "cut.onnx"], 2),
    "hostile names": (["check", os.fsdecode(b"\xff #?.onnx")], 1),
}


def hostile_model():
    name = "n" * len(HOSTILE)
    model = pool_model("MaxPool", (1, 2, 5, 5), kernel=2, name=name)
    return model.SerializeToString().replace(name.encode(), HOSTILE)


@pytest.fixture(autouse=True)
def files(in_tmp_path):  # noqa: F811
    put("broken.onnx")
    put("fixed.onnx", fixed())
    put("cut.onnx", BROKEN[:100])
    put(os.fsdecode(b"\xff #?.onnx"), hostile_model())


def report(command, form):
    arguments, code = COMMANDS[command]
    return run(*arguments, "--format", form, expect=code).stdout.decode()


def closed(schema):
    """The published schema leaves room for new keys. Here each key must be in it."""
    schema = copy.deepcopy(schema)
    for part in [schema, *schema["$defs"].values()]:
        part["additionalProperties"] = False
    return schema


@pytest.mark.parametrize("command", COMMANDS)
def test_json_follows_its_schema(command):
    document = json.loads(report(command, "json"))
    jsonschema.validate(document, closed(SCHEMA))
    findings = [finding for file in document["files"] for finding in file["findings"]]
    summary = document["summary"]
    assert summary["files"] == len(document["files"]) + len(document["failures"])
    assert summary["fixed"] == sum(finding["fixed"] for finding in findings)
    for level in ("error", "warning", "note"):
        assert summary[f"{level}s"] == sum(f["level"] == level and not f["fixed"] for f in findings)


@pytest.mark.parametrize("command", COMMANDS)
def test_sarif_follows_the_standard(command):
    text = report(command, "sarif")
    SarifLog.model_validate_json(text, strict=True)  # generated from the standard's schema
    (sarif,) = json.loads(text)["runs"]
    rules = sarif["tool"]["driver"]["rules"]
    for result in sarif["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert result["level"] in ("note", "warning", "error")
        assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 1
        uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        assert os.path.exists(unquote_to_bytes(uri.removeprefix("file://")))
    (invocation,) = sarif["invocations"]
    assert invocation["executionSuccessful"] == (COMMANDS[command][1] != 2)
    assert invocation["executionSuccessful"] == (not invocation["toolExecutionNotifications"])


def sarif_run(*arguments, expect=None):
    return json.loads(run(*arguments, "--format=sarif", expect=expect).stdout)["runs"][0]


@pytest.mark.parametrize(("option", "written"), [("--dry-run", False), ("--in-place", True)])
def test_sarif_opens_no_alert_for_what_was_fixed_and_written(option, written):
    sarif = sarif_run("fix", "broken.onnx", option, expect=0)
    assert ("extra-window" in [result["ruleId"] for result in sarif["results"]]) != written
    assert ("extra-window" in [each["ruleId"] for each in sarif["properties"]["fixed"]]) == written


def test_sarif_rules_are_within_githubs_limits():
    for rule in sarif_run("check", "broken.onnx")["tool"]["driver"]["rules"]:
        assert 0 < len(rule["shortDescription"]["text"]) <= 1024
        assert 0 < len(rule["fullDescription"]["text"]) <= 1024
        assert rule["help"]["text"]


def test_a_name_is_no_placeholder_or_link_in_sarif():
    model = pool_model("MaxPool", (1, 2, 5, 5), kernel=2, name="{0}[here](1)")
    result = sarif_run("check", put("m.onnx", model))["results"][0]
    assert result["message"]["text"].startswith(r"{{0}}[here]\x281): ")
    assert result["locations"][0]["logicalLocations"][0]["name"] == "{0}[here](1)"


def test_sarif_fingerprints_tell_results_apart_and_outlive_an_edit():
    def fingerprints(*names):
        outputs = [tensor(f"y{index}", [None] * 4) for index in range(len(names))]
        nodes = [
            pool_node("MaxPool", output=output.name, kernel=2, name=name)
            for name, output in zip(names, outputs, strict=True)
        ]
        model = make_model(nodes, [tensor("x", (1, 2, 5, 5))], outputs)
        return [
            result["partialFingerprints"]["primaryLocationLineHash"]
            for result in sarif_run("check", put("m.onnx", model))["results"]
            if result["ruleId"] == "extra-window"
        ]

    assert len(set(fingerprints("a", "b", "b"))) == 3
    assert fingerprints("new", "a", "b")[1:] == fingerprints("a", "b")


def test_each_deviation_names_targets_that_can_be_asked_for():
    (file,) = json.loads(run("check", EXTRA_ROW, "--format=json", expect=1).stdout)["files"]
    (deviation,) = file["findings"][0]["deviations"]
    assert (file["findings"][0]["expected"], deviation["shape"]) == ("1x16x2x3", "1x16x3x3")
    for target in file["targets"]:
        run("check", EXTRA_ROW, "--target", target, "--quiet", expect=None)
    run("check", EXTRA_ROW, "--target", ",".join(deviation["targets"]), expect=1)


def test_text_says_where_what_who_and_the_fix():
    put("m.onnx", EXTRA_ROW.read_bytes())
    lines = run("check", "m.onnx", "--target=onnxruntime", expect=1).stdout.decode().splitlines()
    assert lines[:3] == [
        "m.onnx: /0/AveragePool: error[extra-window]: the last window starts in the padding",
        "  PyTorch gives 1x16x2x3; onnxruntime <=1.20 gives 1x16x3x3",
        "  fix: ceil_mode=0, pads=[0,1,0,1]",
    ]
    assert lines[3] == "  hint: run `poolfix fix`"
    assert lines[4].startswith("1 file, 1 pool: 1 error (`poolfix fix` mends 1)")
    assert lines[5:] == ["", "model   onnxruntime", "m.onnx  right 1.21+"]
    assert b"would fix[extra-window]" in run("fix", "m.onnx", "--dry-run").stdout
    assert run("fix", "m.onnx", "-o", "out.onnx", "--quiet").stdout == b""


@pytest.mark.parametrize("command", ["check", "explain"])
def test_names_cannot_drive_the_terminal(command):
    text = run(command, put("m.onnx", hostile_model()), expect=None).stdout.decode()
    assert r"a\x1b[2J\x0a\xff\xc0\xaf\xed\xa0\x80\xc2\x9b\xe2\x80\xaeé" in text
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def test_json_keeps_what_is_valid_of_a_name():
    node = json.loads(report("hostile names", "json"))["files"][0]["findings"][0]["node"]
    assert node == "a\x1b[2J\n" + "\ufffd" * 6 + '\x9b\u202eé"\\z'


def test_the_findings_page_is_current():
    assert write_findings.PAGE.read_text() == write_findings.page(PROGRAM), (
        "run scripts/write_findings.py"
    )
