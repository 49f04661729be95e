"""An output is the old file or the new one, whole, and nothing is left beside it."""

import os
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest
from on_disk import (
    BROKEN,
    PROGRAM,
    broken_model,
    fixed,
    heavy_model,
    in_tmp_path,  # noqa: F401
    limit_file_size,
    put,
    put_sparse,
    refusal,
    run,
    sound_model,
    tree,
)
from onnx import TensorProto


@pytest.mark.parametrize("destination", [["--in-place"], ["-o", "m.onnx"]])
@pytest.mark.posix
def test_writing_over_the_input_keeps_weights_and_mode(destination):
    model = heavy_model(1).SerializeToString()
    path = put("m.onnx", model)
    path.chmod(0o640)
    run("fix", path, *destination)
    assert path.read_bytes() == fixed(model)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert tree() == ["m.onnx"]


def test_a_sound_model_is_not_touched_in_place():
    before = put("m.onnx", sound_model()).stat()
    run("fix", "m.onnx", "--in-place")
    after = os.stat("m.onnx")
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.posix
def test_a_new_file_follows_the_umask():
    run("fix", put("m.onnx"), "-o", "out.onnx", umask=0o027)
    assert stat.S_IMODE(os.stat("out.onnx").st_mode) == 0o640


@pytest.mark.posix
def test_a_link_still_leads_to_the_model():
    target = put("store/v1.onnx")
    os.symlink(target, "latest.onnx")
    run("fix", "latest.onnx", "--in-place")
    assert os.path.islink("latest.onnx")
    assert target.read_bytes() == fixed()


def test_a_dry_run_writes_nothing():
    assert b"would" in run("fix", put("m.onnx"), "--dry-run").stdout
    assert tree() == ["m.onnx"]
    assert Path("m.onnx").read_bytes() == BROKEN


@pytest.mark.parametrize("output", ["m.onnx", "old.onnx", "new.onnx", "new.onnx.gz"])
@pytest.mark.posix
def test_a_failed_write_loses_nothing(output):
    model = heavy_model(1).SerializeToString()
    put("old.onnx", b"old")
    message = refusal("fix", put("m.onnx", model), "-o", output, preexec_fn=limit_file_size(99999))
    assert f"{output}: cannot write: File too large" in message
    assert tree() == ["m.onnx", "old.onnx"]
    assert Path("m.onnx").read_bytes() == model
    assert Path("old.onnx").read_bytes() == b"old"


def test_a_missing_folder_is_named():
    assert "no/out.onnx: cannot create" in refusal("fix", put("m.onnx"), "-o", "no/out.onnx")


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start_slow_save(**options):
    """Returns once temporary files exist, as they do for many data files. Compressing the model
    after them takes seconds."""
    model = broken_model()
    for index in range(8):
        tensor = model.graph.initializer.add(name=f"t{index}", data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value=str(put(f"{index}.bin", b"data")))
    put("out/m.onnx.gz", b"old")
    put_sparse("m.onnx", 2**30, model.SerializeToString())
    command = [PROGRAM, "fix", "m.onnx", "-o", "out/m.onnx.gz"]
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=heed_ctrl_c if os.name == "posix" else None,
        **options,
    )
    while process.poll() is None:
        if len(os.listdir("out")) > 1:
            return process
        time.sleep(0.002)
    pytest.fail("the program ended before it was seen writing")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.posix
def test_a_signal_leaves_the_old_file(name):
    number = signal.Signals[name]
    process = start_slow_save()
    process.send_signal(number)
    process.communicate(timeout=60)
    assert process.returncode == -number
    assert Path("out/m.onnx.gz").read_bytes() == b"old"
    assert number == signal.SIGKILL or tree("out") == ["m.onnx.gz"]


def test_an_input_that_shrinks_is_an_error():
    process = start_slow_save()
    os.truncate("m.onnx", 5000)
    assert b"m.onnx: saving to out/m.onnx.gz: the input shrank" in process.communicate()[1]
    assert process.returncode == 2
    assert tree("out") == ["m.onnx.gz"]
    assert Path("out/m.onnx.gz").read_bytes() == b"old"


@pytest.mark.posix
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    run("fix", put("m.onnx"), "-o", "pipe")
    assert os.read(reader, 1 << 16) == fixed()
    os.close(reader)
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_streams(name):
    model = heavy_model(1).SerializeToString()
    run("fix", put("m.onnx", model), "-o", "expected.onnx")
    piped = run("fix", "-", "-o", name, input=model)
    assert piped.stdout == Path("expected.onnx").read_bytes()
    assert piped.stderr.startswith(b"<stdin>: pool: ")
    with open("m.onnx", "rb") as source, open("out.onnx", "wb") as sink:
        run("fix", "-", "-o", name, stdin=source, stdout=sink)
    assert Path("out.onnx").read_bytes() == piped.stdout


def test_a_closed_pipe_is_a_failed_write():
    reader, writer = os.pipe()
    os.close(reader)
    assert "Broken pipe" in refusal("fix", put("m.onnx"), "-o", "-", stdout=writer)
    os.close(writer)


@pytest.mark.posix
def test_a_report_that_cannot_be_written_is_a_failure():
    with open("report", "wb") as sink:
        message = refusal("check", put("m.onnx"), stdout=sink, preexec_fn=limit_file_size(10))
    assert "cannot write the report" in message


@pytest.mark.posix
def test_no_model_goes_to_a_terminal_or_comes_from_one():
    main, terminal = os.openpty()
    assert "terminal" in refusal("fix", put("m.onnx"), "-o", "-", stdout=terminal)
    assert "terminal" in refusal("fix", "m.onnx", "-o", os.ttyname(terminal))
    assert "terminal" in refusal("check", "-", stdin=terminal)
    os.close(terminal)
    os.close(main)
