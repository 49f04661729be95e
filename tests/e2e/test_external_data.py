"""Weights in files beside the model."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from on_disk import (
    BROKEN,
    broken_model,
    fixed,
    in_tmp_path,  # noqa: F401
    limit,
    limit_file_size,
    output_of,
    put,
    refusal,
    run,
    tree,
)
from onnx import helper, numpy_helper

WEIGHTS = broken_model().graph.initializer[0].raw_data


def refer(tensor, **reference):
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in reference.items():
        tensor.external_data.add(key=key, value=str(value))


def external_model(location="w.bin", **reference):
    model = broken_model()
    refer(model.graph.initializer[0], location=location, **reference)
    return model


def put_pair(folder="in", weights=WEIGHTS, name="m.onnx"):
    put(f"{folder}/w.bin", weights)
    return put(f"{folder}/{name}", external_model())


def assert_fixed(path):
    np.testing.assert_array_equal(output_of(str(path)), output_of(fixed()))
    onnx.load(path)


def test_data_is_copied_and_never_linked():
    put("in/data/w.bin", b"pad!" + WEIGHTS)
    put("in/m.onnx", external_model("./data//w.bin", offset=4, length=len(WEIGHTS)))
    run("fix", "in", "--out-dir", "out")
    assert tree("out") == ["data/w.bin", "m.onnx"]
    assert os.lstat("out/data/w.bin").st_nlink == os.lstat("in/data/w.bin").st_nlink == 1
    assert not os.path.islink("out/data/w.bin")
    assert_fixed("out/m.onnx")


@pytest.mark.posix
def test_more_data_files_than_descriptors():
    model = broken_model()
    for index in range(100):
        model.graph.initializer.append(numpy_helper.from_array(np.int64([index]), f"t{index}"))
    os.mkdir("in")
    onnx.save(
        model,
        "in/m.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=False,
        size_threshold=0,
    )
    run(
        "fix",
        "in",
        "--out-dir=out",
        preexec_fn=limit("RLIMIT_NOFILE", 32),
    )
    assert tree("out") == tree("in")
    assert numpy_helper.to_array(onnx.load("out/m.onnx").graph.initializer[100]) == 99


@pytest.mark.parametrize("destination", [["--in-place"], ["-o", "in/m2.onnx"]])
def test_data_stays_where_it_is_within_a_folder(destination):
    put_pair()
    before = os.stat("in/w.bin")
    run("fix", "in/m.onnx", *destination)
    after = os.stat("in/w.bin")
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert_fixed("in/" + tree("in")[-2])


def test_models_that_share_a_data_file_and_a_second_run():
    for index in range(8):
        put_pair(name=f"{index}.onnx")
    for _ in range(2):
        run("fix", "in", "--out-dir=out", "-j8")
        assert tree("out") == tree("in")
    assert_fixed("out/7.onnx")


def test_another_models_data_is_never_overwritten():
    put_pair("out", WEIGHTS[::-1], "other.onnx")
    assert "out/w.bin exists with other contents" in refusal("fix", put_pair(), "-o", "out/m.onnx")
    assert tree("out") == ["other.onnx", "w.bin"]
    assert Path("out/w.bin").read_bytes() == WEIGHTS[::-1]


def test_an_export_loop_runs_twice():
    run("fix", put_pair(weights=WEIGHTS[::-1]), "--out-dir=out")
    put("out/unrelated.onnx")
    put("out/junk.onnx", b"junk")
    assert "add --replace-data" in refusal("fix", put_pair(), "--out-dir=out")
    run("fix", "in/m.onnx", "--out-dir=out", "--replace-data")
    assert tree("out") == ["junk.onnx", "m.onnx", "unrelated.onnx", "w.bin"]
    assert_fixed("out/m.onnx")


def test_data_that_another_model_uses_is_not_stale():
    put_pair("out", WEIGHTS[::-1], "other.onnx")
    message = refusal("fix", put_pair(), "-o", "out/m.onnx", "--replace-data")
    assert "out/w.bin is not replaced: out/other.onnx uses it" in message
    assert tree("out") == ["other.onnx", "w.bin"]
    assert Path("out/w.bin").read_bytes() == WEIGHTS[::-1]


def test_models_of_a_batch_do_not_replace_each_others_data():
    inputs = [put_pair(f"in{n}", bytes([n]) + WEIGHTS[1:], f"{n}.onnx") for n in range(8)]
    refusal("fix", *inputs, "--out-dir=out", "--replace-data", "-j8")
    model, data = tree("out")
    assert Path("out", data).read_bytes()[0] == int(Path(model).stem)


def test_the_inputs_own_data_is_not_stale():
    model = external_model()
    refer(model.graph.initializer.add(name="t", data_type=1, dims=[1]), location="sub/w.bin")
    put("w.bin", WEIGHTS)
    put("sub/w.bin", b"mine")
    message = refusal("fix", put("m.onnx", model), "-o", "sub/m.onnx", "--replace-data")
    assert "the input needs it" in message
    assert tree("sub") == ["w.bin"]
    assert Path("sub/w.bin").read_bytes() == b"mine"


@pytest.mark.posix
def test_a_failed_write_keeps_the_stale_pair():
    model = external_model()
    model.doc_string = "x" * 5000
    put_pair("out", WEIGHTS[::-1])
    put_pair().write_bytes(model.SerializeToString())
    refusal("fix", "in", "--out-dir=out", "--replace-data", preexec_fn=limit_file_size(4000))
    assert tree("out") == ["m.onnx", "w.bin"]
    assert Path("out/w.bin").read_bytes() == WEIGHTS[::-1]


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
@pytest.mark.posix
def test_a_copied_data_file_keeps_its_mode(mode):
    put_pair()
    os.chmod("in/w.bin", mode)
    run("fix", "in", "--out-dir=out")
    assert os.stat("out/w.bin").st_mode == os.stat("in/w.bin").st_mode


@pytest.mark.parametrize("location", ["sub/../w.bin", "sub/deep/../../sub/./../w.bin"])
@pytest.mark.parametrize("data_is_there", [False, True])
def test_a_location_that_leads_through_a_folder_and_back(location, data_is_there):
    os.makedirs("in/sub/deep")
    put("in/w.bin", WEIGHTS)
    if data_is_there:
        put("out/w.bin", WEIGHTS)
    run("fix", put("in/m.onnx", external_model(location)), "--out-dir=out")
    np.testing.assert_array_equal(output_of("out/m.onnx"), output_of(fixed()))


@pytest.mark.posix
def test_such_a_folder_is_no_link_beside_the_output():
    os.makedirs("in/sub")
    put("in/w.bin", WEIGHTS)
    os.mkdir("out")
    os.symlink("../in/sub", "out/sub")
    model = put("in/m.onnx", external_model("sub/../w.bin"))
    assert "out/sub must be a real folder" in refusal("fix", model, "--out-dir=out")
    assert os.listdir("out") == ["sub"]


def test_the_output_never_replaces_its_own_data():
    assert "replace the model's data file" in refusal("fix", put_pair(), "-o", "in/w.bin")
    assert Path("in/w.bin").read_bytes() == WEIGHTS


@pytest.mark.posix
def test_a_failed_write_leaves_no_data_behind():
    put("in/sub/w.bin", WEIGHTS)
    model = external_model("sub/w.bin")
    model.doc_string = "x" * 5000
    os.mkdir("out")
    refusal("fix", put("in/m.onnx", model), "-o", "out/m.onnx", preexec_fn=limit_file_size(4000))
    assert os.listdir("out") == []


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ({"location": "../secret"}, "escapes"),
        ({"location": "sub/../../secret"}, "escapes"),
        ({"location": "{here}/secret"}, "absolute"),
        ({"location": r"..\secret"}, "escapes"),
        ({"location": r"sub\..\../secret"}, "escapes"),
        ({"location": r"\secret"}, "absolute"),
        ({"location": r"\\?\C:\secret"}, "absolute"),
        ({"location": r"C:\secret"}, "absolute"),
        ({"location": "c:secret"}, "absolute"),
        ({"location": "a/../" * 1000}, "longer than 4096"),
        ({"location": "."}, "not a regular file"),
        ({"location": ""}, "no location"),
        ({"offset": 1}, "past the end"),
        ({"length": len(WEIGHTS) + 1}, "past the end"),
        ({"offset": 2**63 - 1, "length": 2**63 - 1}, "past the end"),
        ({"offset": -4}, "not a number"),
        ({"length": 2**64}, "not a number"),
    ],
)
def test_bad_references(reference, cause):
    put("secret", WEIGHTS)
    put("in/w.bin", WEIGHTS)
    reference = {key: str(value).format(here=os.getcwd()) for key, value in reference.items()}
    message = refusal("fix", put("in/m.onnx", external_model(**reference)), "--out-dir", "out")
    assert 'in/m.onnx: tensor "w": ' in message
    assert cause in message
    assert not os.path.exists("out")


@pytest.mark.posix
@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("link", "escapes"),
        ("up/secret", "escapes"),
        ("up/../w.bin", "through the link up"),
        ("pipe", "not a regular file"),
    ],
)
def test_references_to_links_and_pipes(location, cause):
    put("in/w.bin", WEIGHTS)
    os.symlink("../secret", "in/link")
    os.symlink("..", "in/up")
    os.mkfifo("in/pipe")
    test_bad_references({"location": location}, cause)


@pytest.mark.posix
def test_a_hugging_face_cache():
    blob = put("blobs/1f", external_model())
    put("blobs/2e", WEIGHTS)
    os.makedirs("snapshots/main")
    os.symlink("../../blobs/1f", "snapshots/main/m.onnx")
    os.symlink("../../blobs/2e", "snapshots/main/w.bin")
    run("fix", "snapshots/main", "--out-dir", "out")
    assert_fixed("out/m.onnx")

    run("fix", "snapshots/main", "--in-place")
    assert blob.read_bytes() == external_model().SerializeToString()
    run("check", "snapshots/main")
    assert_fixed("snapshots/main/m.onnx")


def test_check_works_without_the_data_and_says_so():
    put("in/m.onnx", external_model())
    report = run("check", "in/m.onnx", expect=1).stdout.decode()
    assert "w.bin" in report
    assert "missing" in report
    assert "1x16x3x4" in report
    assert "w.bin is missing" in refusal("fix", "in/m.onnx", "-o", "m.onnx")
    assert tree() == ["in/m.onnx"]


def test_a_stream_cannot_carry_data():
    done = run("fix", put_pair(), "-o", "-", expect=2)
    assert done.stdout == b""
    assert b"external data" in done.stderr


def test_inference_reads_an_external_shape():
    model = broken_model()
    model.graph.node.insert(0, helper.make_node("Reshape", ["flat", "shape"], ["x"]))
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("flat", 1, [60]))
    shape = model.graph.initializer.add(name="shape", data_type=onnx.TensorProto.INT64, dims=[4])
    refer(shape, location="shape.bin", offset=8, length=32)
    put("shape.bin", np.int64([9, 1, 2, 5, 6]).tobytes())
    report = json.loads(run("check", put("m.onnx", model), "--format=json", expect=1).stdout)
    assert report["files"][0]["findings"][0]["expected"] == "1x16x3x4"


def test_offsets_past_four_gibibytes():
    with open("w.bin", "wb") as data:
        data.seek(5 << 30)
        data.write(WEIGHTS)
    run("fix", put("m.onnx", external_model(offset=5 << 30)), "-o", "out.onnx")
    assert_fixed("out.onnx")
    run("verify", put("inline.onnx", BROKEN), "out.onnx")


@pytest.mark.parametrize("output", ["out/m.onnx", "out/m.onnx.gz", "-"])
def test_weights_are_moved_in_for_a_target_that_reads_no_external_data(output):
    put("in/w.bin", bytes(7) + WEIGHTS + bytes(3))
    model = put("in/m.onnx", external_model(offset=7, length=len(WEIGHTS)))
    os.mkdir("out")
    assert b"external data" in run("check", model, "--target=opencv@4", expect=1).stdout
    written = run("fix", model, "-o", output, "--target=opencv@4").stdout
    if output != "-":
        assert os.listdir("out") == [Path(output).name]
        written = run("fix", output, "-o", "-", "--target=opencv@4").stdout
    assert onnx.load_from_string(written).graph.initializer[0].raw_data == WEIGHTS
    np.testing.assert_array_equal(output_of(written), output_of(fixed()))
    run("verify", model, put("whole.onnx", written), "--target=opencv@4")


def test_weights_that_are_missing_cannot_be_moved_in():
    model = put("m.onnx", external_model())
    done = run("fix", model, "--dry-run", "--target=opencv@4.13", expect=1)
    assert b"their file is missing" in done.stdout


def test_a_default_target_that_reads_no_external_data_gets_a_note():
    done = run("fix", put_pair(), "--out-dir=out", "--verbose")
    assert b"note[refused]: opencv <=4.14 cannot read external data" in done.stdout
    assert sorted(os.listdir("out")) == ["m.onnx", "w.bin"]
