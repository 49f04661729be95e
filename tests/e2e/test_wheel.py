"""The wheel, built by pip from a git URL, and the Python module and hooks that it serves."""

import gzip
import importlib
import json
import pickle
import re
import shutil
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from installing import (
    EXAMPLE,
    EXAMPLES,
    ROOT,
    exported_symbols,
    gives_pytorch_output,
    needed_libraries,
    public_functions,
    run,
)
from onnxruntime import InferenceSession
from opset_cases import REFUSED

pytestmark = pytest.mark.install


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A virtual environment that holds the wheel alone. Its sources are gone."""
    folder = tmp_path_factory.mktemp("wheel")
    # A repository of its own, so that what is not yet committed is tested too.
    source = folder / "source"
    skipped = shutil.ignore_patterns("build", "build-*", ".*", "cases", "dist", "__pycache__")
    shutil.copytree(ROOT, source, ignore=skipped)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Sources"]):
        run(*git, *arguments, cwd=source)

    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    build = ["--no-build-isolation", "--config-settings=setup-args=-Doptimization=0"]
    tools = [sysconfig.get_path("scripts")]
    run(*pip, "wheel", "--no-index", *build, f"git+{source.as_uri()}", cwd=folder, path=tools)
    shutil.rmtree(source)
    (wheel,) = folder.glob("poolfix-*.whl")
    venv.create(folder / "venv", symlinks=True)
    run(*pip, "--python", folder / "venv/bin/python", "install", "--no-index", wheel, cwd=folder)
    return folder / "venv"


@pytest.fixture(scope="module")
def package(environment):
    (folder,) = environment.glob("lib/*/*/poolfix")
    return folder


@pytest.fixture(scope="module")
def poolfix(package):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(package.parent)
        return importlib.import_module("poolfix")


def test_the_command_does_the_main_job(environment, tmp_path):
    run(environment / "bin/poolfix", "fix", EXAMPLE, "-o", "fixed.onnx", cwd=tmp_path)
    assert gives_pytorch_output(tmp_path / "fixed.onnx")


def test_the_module_needs_no_other_package(environment, tmp_path):
    program = f"import poolfix; assert poolfix.fix({str(EXAMPLE)!r}, 'fixed.onnx')"
    run(environment / "bin/python", "-c", program, cwd=tmp_path)
    assert gives_pytorch_output(tmp_path / "fixed.onnx")


def test_the_binaries_need_only_libc_zlib_and_jansson(environment, package):
    for binary in (environment / "bin/poolfix", package / "libpoolfix.so"):
        needed = {name for name in needed_libraries(binary) if not name.startswith("ld-")}
        assert {"libc", "libz"} <= needed <= {"libc", "libjansson", "libm", "libpthread", "libz"}
    assert exported_symbols(package / "libpoolfix.so") == public_functions()


def test_every_file_of_the_module_is_in_the_wheel(package):
    def files_in(folder):
        paths = (path for path in folder.rglob("*.*") if "__pycache__" not in path.parts)
        return {path.relative_to(folder).as_posix() for path in paths}

    sources = files_in(ROOT / "python/poolfix")
    sources |= {f"_kit/quirks/{name}" for name in files_in(ROOT / "rules/quirks")}
    assert {"py.typed", "_kit/seeds.txt", "_kit/quirks/vector.quirk"} <= sources
    assert sources <= files_in(package)


def test_the_versions_agree(poolfix, environment, package):
    assert run(environment / "bin/poolfix", "--version", cwd=package).split()[1] == (
        poolfix.__version__
    )
    assert (package.parent / f"poolfix-{poolfix.__version__}.dist-info").is_dir()


def test_the_python_example(package, tmp_path):
    script = [sys.executable, EXAMPLES / "fix_and_run.py", EXAMPLE, "fixed.onnx"]
    printed = run(*script, cwd=tmp_path, PYTHONPATH=package.parent)
    assert "fixed.onnx: shape (1, 4, 4, 6)" in printed
    assert gives_pytorch_output(tmp_path / "fixed.onnx")


def test_the_hooks_reject_a_model_and_then_fix_it(environment, tmp_path):
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    entries = {hook["id"]: hook["entry"].split() for hook in hooks}
    shutil.copy(EXAMPLE, tmp_path / "net.onnx")
    for name, status in (("poolfix-check", 1), ("poolfix-fix", 0), ("poolfix-check", 0)):
        run(*entries[name], "net.onnx", cwd=tmp_path, path=[environment / "bin"], status=status)
    names = ["a/net.onnx", "NET.ONNX", "net.onnx.gz", "net.onnx.data", "onnx.py"]
    for hook in hooks:
        assert [name for name in names if re.search(hook["files"], name)] == names[:3]


SOURCES = {
    "str": str,
    "path": Path,
    "bytes": Path.read_bytes,
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "gzip": lambda path: gzip.compress(path.read_bytes(), mtime=0),
    "proto": onnx.load,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_fix_takes_each_kind_of_source(poolfix, tmp_path, kind):
    source = SOURCES[kind](EXAMPLE)
    in_memory, on_disk = poolfix.fix(source), poolfix.fix(source, tmp_path / "fixed.onnx")
    assert in_memory.ok and in_memory.changed and in_memory.pools_rewritten == 2
    assert gives_pytorch_output(in_memory.data)
    assert (on_disk.data, on_disk.output) == (None, str(tmp_path / "fixed.onnx"))
    assert (tmp_path / "fixed.onnx").read_bytes() == in_memory.data
    assert on_disk.to_proto() == in_memory.to_proto() == onnx.load(tmp_path / "fixed.onnx")
    assert source == SOURCES[kind](EXAMPLE)


def test_a_compressed_result_gives_its_proto(poolfix, tmp_path):
    compressed = poolfix.fix(EXAMPLE, tmp_path / "fixed.onnx.gz")
    assert compressed.to_proto() == poolfix.fix(EXAMPLE).to_proto()


def test_options_reach_the_library(poolfix):
    result = poolfix.fix(EXAMPLE, strategy="pad", opset=21, targets=["openvino", "opencv@4.13"])
    model = result.to_proto()
    assert model.opset_import[0].version == 21
    assert [node.op_type for node in model.graph.node].count("Pad") == 2
    assert {target.split("@")[0] for target in result.targets} == {"openvino", "opencv"}


def test_check_gives_the_findings_of_the_command(poolfix, environment):
    report = poolfix.check(EXAMPLE, targets="onnxruntime@1.20")
    assert not report and report.pools == 2
    extra = next(finding for finding in report.errors if finding.code == "extra-window")
    assert (extra.node, extra.expected) == ("/downsample/MaxPool", "1x8x7x10")
    assert extra.deviations[0].shape == "1x8x8x11"
    command = [environment / "bin/poolfix", "check", EXAMPLE, "--target=onnxruntime@1.20"]
    for name in ("text", "json", "sarif"):
        assert getattr(report, name) == run(*command, f"--format={name}", cwd=ROOT, status=1)
    (record,) = json.loads(report.json)["files"]
    assert set(vars(extra)) == set(record["findings"][0])
    assert pickle.loads(pickle.dumps(report)) == report


def test_verify_tells_a_fix_from_a_changed_weight(poolfix):
    fixed = poolfix.fix(EXAMPLE).to_proto()
    assert poolfix.verify(EXAMPLE, fixed)
    weight = fixed.graph.initializer[0]
    weight.raw_data = bytes(len(weight.raw_data))
    assert not poolfix.verify(EXAMPLE, fixed)


@pytest.mark.parametrize("shapes", ["image:1,3,H,W", {"image": [1, 3, "H", None]}])
def test_reshape(poolfix, shapes):
    result = poolfix.reshape(EXAMPLE, input_shapes=shapes)
    assert gives_pytorch_output(result.data)
    image = np.zeros((1, 3, 20, 9), np.float32)
    assert InferenceSession(result.data).run(None, {"image": image})[0].shape == (1, 4, 6, 3)


def test_a_refusal_raises_and_writes_nothing(poolfix, tmp_path):
    with pytest.raises(poolfix.RefusedError, match="ImageScaler") as caught:
        poolfix.fix(REFUSED["unknown-operator"][0].model(), tmp_path / "out.onnx", opset=19)
    assert [finding.code for finding in caught.value.report.errors] == ["opset-refused"]
    assert pickle.loads(pickle.dumps(caught.value)).report == caught.value.report
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "exception", "words"),
    [
        ({"source": "absent.onnx"}, "FileError", "absent.onnx"),
        ({"source": b"<html></html>"}, "ModelError", "HTML"),
        ({"source": b""}, "ModelError", "empty"),
        ({"source": f"{EXAMPLE}\0"}, "UsageError", "NUL"),
        ({"destination": "/dev/full"}, "FileError", "space"),
        ({"targets": "onnxrumtime"}, "UsageError", "onnxruntime"),
        ({"strategy": "fast"}, "UsageError", "auto, pad, opset19"),
        ({"opset": 18}, "UsageError", "19 to 22"),
        ({"opset": 2**32 + 19}, "UsageError", "no opset"),
    ],
)
def test_errors_say_what_is_wrong(poolfix, arguments, exception, words):
    with pytest.raises(poolfix.PoolfixError, match=words) as caught:
        poolfix.fix(**({"source": EXAMPLE} | arguments))
    assert type(caught.value) is getattr(poolfix, exception)


@pytest.mark.parametrize("source", [None, 3, onnx.GraphProto()])
def test_other_objects_are_not_models(poolfix, source):
    with pytest.raises(TypeError, match="a path, bytes or an onnx.ModelProto"):
        poolfix.check(source)


def test_threads_give_the_same_result(poolfix):
    with ThreadPoolExecutor(4) as threads:
        results = set(threads.map(lambda _: poolfix.fix(EXAMPLE).data, range(8)))
    assert results == {poolfix.fix(EXAMPLE).data}
