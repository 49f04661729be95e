"""The Python module's sources and options. test_wheel.py has the rest, on the installed wheel."""

import gzip
import io
import json
import re

import onnx
import pytest
from installing import EXAMPLE, ROOT
from module import poolfix, site  # noqa: F401
from on_disk import run

# ruff: noqa: F811
pytestmark = pytest.mark.install


def test_binary_files_are_sources_and_destinations(poolfix, tmp_path):
    wanted = poolfix.fix(EXAMPLE).data
    (tmp_path / "packed.gz").write_bytes(gzip.compress(EXAMPLE.read_bytes()))
    with open(EXAMPLE, "rb") as plain, gzip.open(tmp_path / "packed.gz") as packed:
        for source in (plain, packed, io.BytesIO(EXAMPLE.read_bytes())):
            poolfix.fix(source, written := io.BytesIO())
            assert written.getvalue() == wanted


def test_rules_are_files_or_folders(poolfix, tmp_path):
    mends = ROOT / "rules" / "mends"
    assert poolfix.fix(EXAMPLE, rules=[mends / "gelu.mend", str(mends / "mish.mend")])
    (tmp_path / "bad.mend").write_text("format poolfix-rule/1\n\n  mach")
    with pytest.raises(poolfix.UsageError, match="bad.mend: line 3, column 3: expected"):
        poolfix.check(EXAMPLE, rules=tmp_path)


def test_an_open_file_finds_its_external_data(poolfix, tmp_path):
    (tmp_path / "out").mkdir()
    onnx.save(onnx.load(EXAMPLE), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    with open(tmp_path / "m.onnx", "rb") as file:
        assert poolfix.fix(file, tmp_path / "out/m.onnx")
    onnx.checker.check_model(tmp_path / "out/m.onnx")


def test_a_file_that_cannot_be_read_says_why(poolfix):
    with open(EXAMPLE) as text, pytest.raises(TypeError, match="binary mode"):
        poolfix.check(text)
    (written := io.BytesIO()).write(EXAMPLE.read_bytes())
    with pytest.raises(poolfix.UsageError, match=r"seek\(0\)"):
        poolfix.check(written)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"strategy": "pad"}, ["--strategy=pad"]),
        ({"opset": 20}, ["--opset=20"]),
        ({"max_opset": 13}, ["--max-opset=13"]),
        ({"any_size": True}, ["--any-size"]),
    ],
)
def test_each_command_takes_the_options_of_fix(poolfix, options, flags):
    result = poolfix.fix(EXAMPLE, **options)
    assert result.data == run("fix", EXAMPLE, "-o", "-", *flags).stdout
    assert poolfix.verify(EXAMPLE, result.data, **options)
    assert poolfix.check(result.data, **options)


def test_a_target_is_a_name_or_a_file(poolfix, tmp_path):
    target = {"format": "poolfix-target/1", "name": "my-npu", "unlisted": "right"}
    target["operators"] = {"Relu": [{"is": "refused"}]}
    for name in ("npu.json", "a path, of any name"):
        (tmp_path / name).write_text(json.dumps(target))
    for given in (str(tmp_path / "npu.json"), tmp_path / "a path, of any name"):
        report = poolfix.check(EXAMPLE, targets=[given, "openvino@2026.4"])
        assert [name.partition("@")[0] for name in sorted(report.targets)] == ["my-npu", "openvino"]
        assert "Relu" in [finding.op_type for finding in report.errors]
        assert {"my-npu", "tvm"} <= {each["name"] for each in poolfix.describe_targets(given)}


def test_fail_on_decides_ok(poolfix):
    fixed = poolfix.fix(EXAMPLE, opset=21).data
    lenient, strict = poolfix.check(fixed), poolfix.check(fixed, fail_on="note")
    assert lenient.findings == strict.findings and not strict.errors
    assert lenient and not strict


def test_stale_data_is_replaced_only_on_request(poolfix, tmp_path):
    (tmp_path / "out").mkdir()
    external = {"save_as_external_data": True, "size_threshold": 0, "location": "m.data"}
    onnx.save(onnx.load(EXAMPLE), tmp_path / "m.onnx", **external)
    (tmp_path / "out/m.data").write_bytes(b"older weights")
    with pytest.raises(poolfix.PoolfixError, match="m.data"):
        poolfix.fix(tmp_path / "m.onnx", tmp_path / "out/m.onnx")
    assert poolfix.fix(tmp_path / "m.onnx", tmp_path / "out/m.onnx", replace_data=True)
    assert (tmp_path / "out/m.data").read_bytes() == (tmp_path / "m.data").read_bytes()


@pytest.mark.parametrize(
    ("options", "exception", "words"),
    [
        ({"resample": "nearest"}, ValueError, "bicubic, antialias, bilinear"),
        ({"fail_on": "never"}, ValueError, "note, warning, error"),
        ({"max_opset": 7}, ValueError, "11"),
        ({"traced_shapes": "image:one,,"}, ValueError, "write it like"),
        ({"target": "opencv"}, TypeError, "no option 'target'; there are targets"),
    ],
)
def test_a_wrong_option_is_named(poolfix, options, exception, words):
    with pytest.raises(exception, match=words):
        poolfix.check(EXAMPLE, **options)


def test_every_option_of_the_library_is_bound(poolfix):
    header = (ROOT / "src/poolfix.h").read_text()
    setters = set(re.findall(r"\bpoolfix_(options_(?:set|add)_\w+)\(", header))
    assert len(setters) > 10 and setters <= poolfix._native.functions.keys()
