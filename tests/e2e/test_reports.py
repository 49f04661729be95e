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
from support import pool_model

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
        assert (result["kind"] == "fail") == (result["level"] != "none")
        uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        assert os.path.exists(unquote_to_bytes(uri.removeprefix("file://")))
    (invocation,) = sarif["invocations"]
    assert invocation["executionSuccessful"] == (COMMANDS[command][1] != 2)
    assert invocation["executionSuccessful"] == (not invocation["toolExecutionNotifications"])


@pytest.mark.parametrize(("option", "level"), [("--dry-run", "error"), ("--in-place", "none")])
def test_sarif_passes_only_what_was_written(option, level):
    done = run("fix", "broken.onnx", option, "--format=sarif")
    result = json.loads(done.stdout)["runs"][0]["results"][0]
    assert (result["ruleId"], result["level"]) == ("extra-window", level)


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
    assert lines[-1].startswith("1 file, 1 pool: 1 error (`poolfix fix` mends 1)")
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
