"""What only the Windows program does. These run on Windows, and under Wine by scripts/emulate."""

import json
import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from on_disk import BROKEN, fixed, in_tmp_path, put, refusal, run, tree  # noqa: F401
from test_batches import files_checked
from test_external_data import WEIGHTS, external_model
from test_writing import start_slow_save

STATUS_CONTROL_C_EXIT = 0xC000013A


def with_drive(path):
    """Wine shows the machine's root as Z:."""
    absolute = os.path.abspath(path)
    return absolute if os.name == "nt" else "Z:" + absolute.replace("/", "\\")


def test_drive_letters_and_backslashes():
    put("in/deep/modèle 一.onnx")
    run("fix", with_drive("in") + "\\", "--out-dir", with_drive("new\\out"))
    assert Path("new/out/deep/modèle 一.onnx").read_bytes() == fixed()
    run("fix", r".\in\deep\modèle 一.onnx", "--out-dir", "flat")
    assert tree("flat") == ["modèle 一.onnx"]
    run("fix", with_drive("IN/deep/modèle 一.onnx"), "--relative-to=in", "--out-dir=below")
    assert tree("below") == ["deep/modèle 一.onnx"]


@pytest.mark.parametrize("prefix", ["", "\\\\?\\"])
def test_a_path_of_more_than_260_characters(prefix):
    deep = "/".join(["folder " * 9 + "x"] * 6)
    put("in/w.bin", WEIGHTS)
    put("in/m.onnx", external_model())
    run("fix", "in", "--out-dir", deep, "--strategy=opset19")
    model = prefix + with_drive(f"{deep}/m.onnx")
    run("fix", model, "--in-place", "--strategy=pad")
    run("verify", "in/m.onnx", model)
    run("fix", deep, "--out-dir=back")
    assert tree("back") == ["m.onnx", "w.bin"]


def test_wildcards_need_no_shell():
    for name in ("a/2.onnx", "a/1.ONNX", "a/._1.onnx", "a/1.onnx.data", "b/一.onnx", "c/m.pt"):
        put(name)
    assert files_checked(r"a\*.onnx") == [r"a\1.ONNX", r"a\2.onnx"]
    assert files_checked("*/?.onnx") == ["a/1.ONNX", "a/2.onnx", "b/一.onnx"]
    assert files_checked("?/2.onnx", "b*") == ["a/2.onnx", "b/一.onnx"]
    assert "c/*.onnx: cannot open" in refusal("check", "c/*.onnx")
    assert "-o takes one model, not 2" in refusal("fix", "a/*.onnx", "-o", "out.onnx")


def test_streams_are_binary():
    model = BROKEN + b"\x32\x05\r\n\x1a\n\r"  # a doc string
    run("fix", put("m.onnx", model), "-o", "out.onnx")
    assert fixed(model) == Path("out.onnx").read_bytes()
    assert b"\r\n\x1a\n\r" in fixed(model)


def test_nul_is_a_device_and_no_terminal():
    run("fix", put("m.onnx"), "-o", "NUL")
    with open(os.devnull, "wb") as nowhere:
        run("fix", "m.onnx", "-o", "-", stdout=nowhere)
    assert tree() == ["m.onnx"]
    assert "terminal" in refusal("fix", "m.onnx", "-o", "CON")


def test_a_read_only_model_stays_so():
    model = put("m.onnx")
    model.chmod(0o444)
    run("fix", model, "--in-place")
    assert model.read_bytes() == fixed()
    assert not model.stat().st_mode & stat.S_IWUSR
    assert tree() == ["m.onnx"]


def test_ctrl_c_leaves_the_old_file():
    if os.name == "nt":
        process = start_slow_save(creationflags=subprocess.CREATE_NEW_PROCESS_GROUP)
        process.send_signal(signal.CTRL_BREAK_EVENT)
    else:
        process = start_slow_save()
        process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode & 0xFF == STATUS_CONTROL_C_EXIT & 0xFF
    assert tree("out") == ["m.onnx.gz"]
    assert Path("out/m.onnx.gz").read_bytes() == b"old"


def test_a_backslash_separates_in_a_location():
    put("in/sub/w.bin", WEIGHTS)
    run("fix", put("in/m.onnx", external_model(r"sub\w.bin")), "--out-dir=out")
    assert tree("out") == ["m.onnx", "sub/w.bin"]


def test_sarif_has_uris():
    def uri_for(path):
        report = json.loads(run("check", path, "--format=sarif", expect=1).stdout)
        location = report["runs"][0]["results"][0]["locations"][0]
        return location["physicalLocation"]["artifactLocation"]["uri"]

    put("in/a b.onnx")
    assert uri_for(r".\in\a b.onnx") == "in/a%20b.onnx"
    absolute = with_drive("in/a b.onnx")
    assert uri_for(absolute).startswith(f"file:///{absolute[:2]}/")
    assert uri_for(absolute).endswith("/in/a%20b.onnx")
