"""Folders, lists and many models at once."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from on_disk import (
    BROKEN,
    PROGRAM,
    WINDOWS,
    fixed,
    heavy_model,
    in_tmp_path,  # noqa: F401
    put,
    refusal,
    run,
    sound_model,
    terminal_output,
    tree,
)


def files_checked(*arguments, **options):
    report = json.loads(run("check", "--format=json", *arguments, expect=1, **options).stdout)
    return [entry["file"] for entry in report["files"]]


def test_a_tree_is_mirrored():
    for name in ("a.onnx", "deep/er/B.ONNX", "deep/c.Onnx.gz", "notes.txt", "._a.onnx"):
        put(f"in/{name}")
    sound = put("in/sound.onnx", sound_model())
    summary = run("fix", "in/", "--out-dir", "new/out").stdout
    assert b"\n4 files" in summary
    assert tree("new/out") == ["a.onnx", "deep/c.Onnx.gz", "deep/er/B.ONNX", "sound.onnx"]
    assert Path("new/out/deep/er/B.ONNX").read_bytes() == fixed()
    assert Path("new/out/sound.onnx").read_bytes() == sound.read_bytes()


@pytest.mark.posix
def test_a_search_skips_a_link_to_a_folder_and_reports_a_broken_link():
    put("in/m.onnx")
    os.symlink(".", "in/loop")
    os.symlink("nowhere", "in/broken.onnx")
    assert "in/broken.onnx: cannot open" in refusal("fix", "in", "--out-dir=out")
    assert tree("out") == ["m.onnx"]


def test_one_bad_file_does_not_stop_the_rest():
    put("in/a.onnx")
    put("in/b.onnx", b"junk")
    put("in/c.onnx", b"")
    put("in/d.onnx")
    done = run("fix", "in", "absent.onnx", "--out-dir=out", "--format=json", expect=2)
    failures = [failure["file"] for failure in json.loads(done.stdout)["failures"]]
    assert failures == ["in/b.onnx", "in/c.onnx", "absent.onnx"]
    assert len(done.stderr.splitlines()) == 3
    assert tree("out") == ["a.onnx", "d.onnx"]


def test_the_report_is_the_same_for_any_number_of_jobs():
    put("in/00.onnx", heavy_model(8))
    for index in range(1, 40):
        put(f"in/{index:02}.onnx", BROKEN if index % 7 else b"junk")
    serial, parallel = (
        run("fix", "in", "--out-dir=out", jobs, expect=2, stderr=subprocess.STDOUT).stdout
        for jobs in ("-j1", "-j8")
    )
    assert serial == parallel
    order = re.findall(rb"in/(\d\d)", parallel.split(b"fixed[")[0])[:-1]
    assert order == sorted(order)
    assert len(set(order)) == 40


def test_an_output_folder_inside_the_input_is_not_searched():
    put("in/m.onnx")
    for _ in range(2):
        run("fix", "in", "--out-dir", "./in/fixed/")
    assert tree("in") == ["fixed/m.onnx", "m.onnx"]


def test_a_shared_output_is_refused_before_any_work():
    inputs = [put("first.onnx"), put("a/m.onnx"), put("b/m.onnx")]
    assert "a/m.onnx and b/m.onnx" in refusal("fix", *inputs, "--out-dir", "out")
    assert "a/m.onnx and b/m.onnx" in refusal("fix", "a", "b", "--out-dir", "out")
    assert not os.path.exists("out")
    run("fix", *inputs, "--out-dir", "out", "--relative-to", ".")
    assert tree("out") == ["a/m.onnx", "b/m.onnx", "first.onnx"]


def test_an_output_never_replaces_another_input():
    put("in/m.onnx")
    put("in/sub/m.onnx", sound_model())
    message = refusal("fix", "in/m.onnx", "in/sub/m.onnx", "--relative-to=in", "--out-dir=in/sub")
    assert "would replace the input in/sub/m.onnx" in message


def test_a_model_that_is_named_twice_is_done_once():
    put("in/m.onnx")
    assert files_checked("in", "./in/m.onnx", "in/../in/m.onnx") == ["in/m.onnx"]
    assert b"\n1 file," in run("fix", "in", "./in/m.onnx", "--in-place").stdout


@pytest.mark.posix
def test_a_model_and_links_to_it_are_fixed_in_place():
    model = put("in/v1.onnx", heavy_model(4))
    expected = fixed(model.read_bytes())
    for index in range(4):
        os.symlink("v1.onnx", f"in/latest{index}.onnx")
    run("fix", "in", "--in-place", "-j8")
    assert model.read_bytes() == expected


@pytest.mark.parametrize("names", [("A.onnx", "a.onnx"), ("É/m.onnx", "é/m.onnx")])
def test_names_that_differ_in_case_are_one_output_where_the_volume_says_so(names):
    for folder, name in zip(("one", "two"), names, strict=True):
        put(f"{folder}/{name}")
    if WINDOWS or os.path.exists("ONE"):
        assert "would both be written" in refusal("fix", "one", "two", "--out-dir", "new/out")
        assert sorted(os.listdir()) == ["one", "two"]
    else:
        run("fix", "one", "two", "--out-dir", "new/out")
        assert tree("new/out") == list(names)
        assert sorted(os.listdir()) == ["new", "one", "two"]


def test_a_folder_without_models_is_an_error():
    put("in/model.pt")
    assert "in: the folder holds no *.onnx" in refusal("check", "in")


NAMES = ["in/z.onnx", "in/a b.onnx", "in/é😀.onnx"]
LISTS = {
    "plain": "\n".join(NAMES).encode(),
    "notepad": ("\r\n\r\n".join(NAMES) + "\r\n \r\n").encode("utf-8-sig"),
    "powershell": "\r\n".join(NAMES).encode("utf-16"),
    "big-endian": ("\ufeff" + "\n".join(NAMES)).encode("utf-16-be"),
    "explorer": "".join(f'"{name}" \r\n' for name in NAMES).replace("/", "\\").encode(),
}


@pytest.mark.parametrize("style", LISTS)
def test_lists(style):
    for name in NAMES:
        put(name)
    assert files_checked("--files-from", put("list", LISTS[style])) == NAMES


@pytest.mark.parametrize("damage", [b"\x00\xd8x\x00", b"x"], ids=["half a pair", "cut short"])
def test_a_damaged_utf16_list_is_refused(damage):
    listing = put("list", str(put("m.onnx")).encode("utf-16") + damage)
    assert "list: the list starts as UTF-16 but is not" in refusal("check", "--files-from", listing)


@pytest.mark.posix
def test_a_list_with_nul_bytes():
    names = [str(put(name)) for name in ("line\nbreak.onnx", "end.onnx\r")]
    listing = "".join(name + "\0" for name in names).encode()
    assert files_checked("--files-from", "-", "-0", input=listing) == names
    assert "add -0" in refusal("check", "--files-from", "-", input=listing)


@pytest.mark.posix
def test_the_progress_bar_is_for_terminals():
    for name in "abc":
        put(f"in/{name}.onnx")
    assert b"] 2/3" in terminal_output("fix", "in", "--dry-run")
    assert terminal_output("fix", "in", "--dry-run", "--quiet") == b""
    assert run("fix", "in", "--dry-run").stderr == b""


@pytest.mark.tools
@pytest.mark.posix
def test_sharding_with_gnu_parallel_as_documented():
    page = (Path(__file__).parents[2] / "docs" / "ci.md").read_text()
    command = re.search(r"^find models .*?\n```", page, re.M | re.S).group(0).strip("`")
    # ":" is parallel's name for this machine, and needs no ssh.
    command = re.sub(r"--sshlogin \S+", "--sshlogin :", command).replace("-N 500", "-N 4")
    for index in range(10):
        put(f"models/{index}/the model.onnx")
    path = f"{Path(PROGRAM).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HOME": os.getcwd()}
    done = subprocess.run(command, shell=True, env=environment, check=True, capture_output=True)
    assert sorted(re.findall(rb"^(\d+) files", done.stdout, re.M)) == [b"2", b"4", b"4"]
    assert tree("fixed") == tree("models")
    assert Path("fixed/9/the model.onnx").read_bytes() == fixed()


def test_an_empty_list_is_no_error_but_is_mentioned():
    assert b"the list is empty" in run("check", "--files-from", "-", input=b"\r\n").stderr


def test_verify_blames_the_file_that_failed():
    done = run("verify", "absent.onnx", put("m.onnx"), "--format=json", expect=2)
    assert json.loads(done.stdout)["failures"][0]["file"] == "absent.onnx"
