"""What survives a load and a save, and what is refused."""

import gzip
import io
import json
import pickle
import re
import shutil
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf import descriptor_pb2, json_format, text_format
from on_disk import (
    BROKEN,
    broken_model,
    field,
    fixed,
    header,
    heavy_model,
    in_tmp_path,  # noqa: F401
    limit_file_size,
    output_of,
    put,
    put_sparse,
    refusal,
    run,
    sound_model,
    tree,
    varint,
)
from onnx import TensorProto, helper, numpy_helper

PACKED_LISTS = {"float_data", "int32_data", "int64_data", "double_data", "uint64_data"}
UNDECODED = {"metadata_props", "device_configurations", "NodeDeviceConfigurationProto"}
UNDECODED |= {"ShardingSpecProto", "IntIntListEntryProto", "ShardedDimProto"}
UNDECODED |= {"SimpleShardedDimProto"}


def declarations(messages, prefix=""):
    for message in messages:
        name = prefix + message.name
        if name in UNDECODED:
            continue
        for item in message.field:
            if name == "NodeProto" and item.name in UNDECODED:
                continue
            kind = item.type
            if name == "TensorProto" and item.name in PACKED_LISTS and item.options.packed:
                kind = item.TYPE_BYTES
            choice = item.HasField("oneof_index") and message.oneof_decl[item.oneof_index].name
            yield name, item.name, item.number, item.label, kind, item.type_name, choice
        for enum in message.enum_type:
            yield from ((name, enum.name, value.name, value.number) for value in enum.value)
        yield from declarations(message.nested_type, name + ".")


@pytest.mark.tools
def test_proto_matches_the_onnx_package():
    folder = Path(__file__).parents[2] / "proto"
    compiler = shutil.which("protoc-c") or "protoc"
    subprocess.run([compiler, f"-I{folder}", "--descriptor_set_out=ours", "onnx.proto"], check=True)
    (ours,) = descriptor_pb2.FileDescriptorSet.FromString(Path("ours").read_bytes()).file
    theirs = descriptor_pb2.FileDescriptorProto()
    onnx.ModelProto.DESCRIPTOR.file.CopyToProto(theirs)
    assert set(declarations(ours.message_type)) == set(declarations(theirs.message_type))


def test_all_but_the_pool_survives():
    model = heavy_model(1)
    model.producer_name = "pytorch"
    model.doc_string = "before\0after"
    model.metadata_props.add(key="binary", value="a\0b")
    model.graph.node[0].metadata_props.add(key="origin", value="é")
    model.graph.initializer.extend(
        [
            helper.make_tensor("floats", TensorProto.FLOAT, [900], np.arange(900)),
            helper.make_tensor("doubles", TensorProto.DOUBLE, [2], [1.5, -2]),
            helper.make_tensor("longs", TensorProto.INT64, [600], np.arange(-300, 300)),
            helper.make_tensor("words", TensorProto.STRING, [3], [b"", b"a\1", b"x" * 2000]),
        ]
    )
    unknown = field(999, b"future" * 300) + varint(1000 << 3) + varint(-5)
    for message in (model, model.graph, model.graph.node[0], model.graph.initializer[0]):
        message.MergeFromString(unknown)

    after = onnx.load_from_string(fixed(model.SerializeToString()))
    assert after.graph.node[1:] != model.graph.node[1:]
    for each in (model, after):
        del each.graph.node[1:]
        del each.graph.initializer[6:]
        each.graph.ClearField("output")
        each.graph.ClearField("value_info")
    assert after.SerializeToString() == model.SerializeToString()


def test_other_legal_encodings_give_the_same_model():
    model = broken_model()
    weights = numpy_helper.to_array(model.graph.initializer.pop()).ravel()
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT).SerializeToString()
    tensor += field(1, bytes([16, 2, 3, 3]))  # packed dims
    tensor += b"".join(b"\x25" + struct.pack("<f", value) for value in weights[:100])  # unpacked
    tensor += field(4, weights[100:].tobytes())
    in_two_parts = model.SerializeToString() + field(7, field(5, tensor))
    np.testing.assert_array_equal(output_of(fixed(in_two_parts)), output_of(fixed()))


def test_an_unusual_encoding_that_needs_no_change_is_kept():
    unusual = field(2, b"late producer") + sound_model().SerializeToString() + b"\x08\x88\x80\x00"
    assert fixed(unusual) == unusual


def test_every_truncation_is_refused():
    model = broken_model()
    model.graph.initializer[0].raw_data = b"\0" * 4
    whole = model.SerializeToString()
    for size in range(len(whole)):
        put(f"in/{size}.onnx", whole[:size])
    lines = refusal("fix", "in", "--out-dir", "out").splitlines()
    assert len(lines) == len(whole)
    assert all(re.match(r"poolfix: in/\d+\.onnx: .*(cut short|empty)", line) for line in lines)
    assert not Path("out").exists()


def test_damage_is_located():
    damaged = BROKEN + field(7, field(1, field(5, b"\x0f")))
    message = refusal("check", put("m.onnx", damaged))
    assert "m.onnx: not a valid ONNX model: " in message
    assert f"byte {len(damaged) - 1}, in graph.node[2].attribute[0]: " in message


def test_a_nul_in_a_name_is_refused():
    model = broken_model()
    model.graph.node[0].input[0] = "x\0y"
    assert "graph.node[0]: the input holds a NUL" in refusal("check", put("m.onnx", model))


def zipped(name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(name, BROKEN)
    return packed.getvalue()


MISTAKES = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "PyTorch checkpoint": zipped("archive/data.pkl"),
    "a zip archive; unpack it first": zipped("model.onnx"),
    "pickle": pickle.dumps({"weight": 1}, protocol=2),
    ".ort file": b"\x14\0\0\0ORTM" + b"\0" * 40,
    "HTML page": b"\xef\xbb\xbf\n\n<!DOCTYPE html>\n<html></html>",
    "text format": text_format.MessageToString(broken_model()).encode(),
    "ONNX in text": onnx.printer.to_text(broken_model()).encode(),
    "JSON format": json_format.MessageToJson(broken_model()).encode(),
    "safetensors": struct.pack("<Q", 8) + b'{"a":{}}',
    "empty": b"",
}


@pytest.mark.parametrize("identity", MISTAKES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_mistaken_files_are_named(identity, pack):
    message = refusal("fix", put("m.onnx", pack(MISTAKES[identity])), "-o", "out.onnx")
    assert message.startswith("poolfix: m.onnx: ")
    assert identity in message
    assert tree() == ["m.onnx"]


def nested(levels):
    graph = b""
    for _ in range(levels):
        graph = field(1, field(4, b"Loop") + field(5, field(1, b"body") + field(6, graph)))
    return BROKEN + field(7, graph)


def nested_types(levels):
    kind = b""
    for _ in range(levels):
        kind = field(4, field(1, kind))
    return BROKEN + field(7, field(13, field(2, kind)))


@pytest.mark.parametrize(
    ("limit", "build"),
    [
        ("64 levels", lambda: nested(65)),
        ("64 levels", lambda: nested(3000)),
        ("256 levels", lambda: nested_types(200)),
        ("rank is past the limit of 64", lambda: BROKEN + field(7, field(5, b"\x08\x01" * 65))),
        ("2000000 nodes", lambda: BROKEN + field(7, b"\x0a\x00" * 2_000_001)),
    ],
)
def test_limits(limit, build):
    assert limit in refusal("check", put("m.onnx", build()))


def test_the_deepest_nesting_allowed_is_fixed():
    assert len(fixed(nested(64))) > len(nested(64))


def test_the_two_gibibyte_limit():
    assert "past protobuf's limit of 2 GiB" in refusal("check", put_sparse("m.onnx", 2**31))
    run("check", put_sparse("m.onnx", 2**31 - 1), expect=1)
    assert "would pass protobuf's limit of 2 GiB" in refusal("fix", "m.onnx", "-o", "out.onnx")
    assert tree() == ["m.onnx"]


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"", "no protobuf field"),
        (BROKEN + header(7, 2**33), "past protobuf's limit of 2 GiB"),
    ],
)
@pytest.mark.posix
def test_a_gzip_bomb_is_refused_before_it_fills_the_disk(start, cause):
    zeros = gzip.compress(bytes(1 << 24))
    put("bomb.onnx.gz", gzip.compress(start + bytes(1 << 16)) + zeros * 512)
    assert cause in refusal("check", "bomb.onnx.gz", preexec_fn=limit_file_size(1 << 20))


def test_gzip_is_read_by_content_and_in_several_members():
    members = gzip.compress(BROKEN[:1]) + gzip.compress(b"") + gzip.compress(BROKEN[1:])
    run("fix", put("m.onnx", members + bytes(100)), "-o", "out.onnx")
    assert Path("out.onnx").read_bytes() == fixed(members) == fixed()


@pytest.mark.parametrize("changes", [True, False])
def test_gzip_is_written_by_name(changes):
    model = heavy_model(1).SerializeToString()
    model = model if changes else fixed(model)
    run("fix", put("m.onnx", model), "-o", "out.onnx.GZ")
    packed = Path("out.onnx.GZ").read_bytes()
    assert gzip.decompress(packed) == fixed(model)
    assert len(packed) < 1.01 * len(zlib.compress(model))


def test_gzip_stays_gzip_in_place_and_is_copied_when_sound():
    run("fix", put("m.onnx", gzip.compress(BROKEN)), "--in-place")
    assert gzip.decompress(Path("m.onnx").read_bytes()) == fixed()
    sound = put("sound.onnx.gz", gzip.compress(fixed(), compresslevel=1))
    run("fix", sound, "--out-dir", "out")
    assert Path("out", sound).read_bytes() == sound.read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda packed: packed[:-5], "cut short"),
        (lambda packed: packed[:-8] + b"\0\0\0\0" + packed[-4:], "damaged"),
        (lambda packed: packed + b"junk", "damaged"),
    ],
)
def test_damaged_gzip(damage, cause):
    message = refusal("check", put("m.onnx.gz", damage(gzip.compress(BROKEN))))
    assert f"the gzip data is {cause}" in message


@pytest.mark.posix
def test_names_stay_text():
    model = BROKEN.replace(b"pool", b"\x1b[\xff\n")
    path = put("bad\x1b\udcfe.onnx", model)
    text = run("check", path, expect=1).stdout.decode()
    assert r"bad\x1b\xfe.onnx: \x1b[\xff\x0a: " in text
    report = json.loads(run("check", path, "--format=json", expect=1).stdout)
    assert report["files"][0]["findings"][0]["node"] == "\x1b[\ufffd\n"
    assert r"no\x1b\xff: cannot open" in refusal("check", "no\x1b\udcff")
