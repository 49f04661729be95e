"""`meson install`, and the C and shell examples on top of it."""

import json
import shlex
import shutil

import pytest
from installing import (
    EXAMPLE,
    EXAMPLES,
    ROOT,
    exported_symbols,
    gives_pytorch_output,
    public_functions,
    run,
)

pytestmark = pytest.mark.install


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An install whose build folder is gone."""
    folder = tmp_path_factory.mktemp("install")
    options = ["--libdir=lib", "--buildtype=plain", "-Dtests=disabled"]
    run("meson", "setup", "build", ROOT, f"--prefix={folder / 'usr'}", *options, cwd=folder)
    run("meson", "install", "-C", "build", cwd=folder)
    shutil.rmtree(folder / "build")
    return folder / "usr"


def test_all_parts_are_installed(prefix):
    assert {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()} == {
        "bin/poolfix",
        "include/poolfix.h",
        "lib/libpoolfix.a",
        "lib/libpoolfix.so",
        "lib/libpoolfix.so.0",
        "lib/libpoolfix.so." + run(prefix / "bin/poolfix", "--version", cwd=prefix).split()[1],
        "lib/pkgconfig/poolfix.pc",
        "share/bash-completion/completions/poolfix",
        "share/fish/vendor_completions.d/poolfix.fish",
        "share/man/man1/poolfix.1",
        "share/zsh/site-functions/_poolfix",
    }


def test_the_program_does_the_main_job(prefix, tmp_path):
    run("poolfix", "fix", EXAMPLE, "-o", "fixed.onnx", cwd=tmp_path, path=[prefix / "bin"])
    assert gives_pytorch_output(tmp_path / "fixed.onnx")
    assert not gives_pytorch_output(EXAMPLE)


@pytest.mark.parametrize("library", ["libpoolfix.so", "libpoolfix.a"])
def test_a_library_exports_the_header_and_nothing_else(prefix, library):
    assert exported_symbols(prefix / "lib" / library) == public_functions()


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_the_c_example_builds_through_pkg_config(prefix, tmp_path, static):
    query = ["pkg-config", "--cflags", "--libs", "poolfix", *(["--static"] * static)]
    flags = shlex.split(run(*query, cwd=tmp_path, PKG_CONFIG_PATH=prefix / "lib/pkgconfig"))
    flags += ["-static" if static else f"-Wl,-rpath,{prefix / 'lib'}"]
    warnings = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run("cc", *warnings, EXAMPLES / "fix_model.c", *flags, "-o", "fix_model", cwd=tmp_path)

    printed = run("./fix_model", EXAMPLE, "fixed.onnx", cwd=tmp_path)
    assert "fixed extra-window at /downsample/MaxPool" in printed
    assert gives_pytorch_output(tmp_path / "fixed.onnx")
    assert "absent.onnx" in run("./fix_model", "absent.onnx", "out.onnx", cwd=tmp_path, status=2)


def test_the_batch_example_converts_a_tree(prefix, tmp_path):
    (tmp_path / "my models/deep").mkdir(parents=True)
    shutil.copy(EXAMPLE, tmp_path / "my models/deep/net.onnx")
    script = [EXAMPLES / "convert_folder.sh", "my models", "out", "--target", "onnxruntime"]
    run(*script, cwd=tmp_path, path=[prefix / "bin"])
    assert gives_pytorch_output(tmp_path / "out/deep/net.onnx")

    (tmp_path / "my models/broken.onnx").write_text("not a model")
    run(*script, cwd=tmp_path, path=[prefix / "bin"], status=2)
    report = json.loads((tmp_path / "out/poolfix.json").read_text())
    assert [each["file"] for each in report["failures"]] == ["my models/broken.onnx"]
    assert [each["output"] for each in report["files"]] == ["out/deep/net.onnx"]


def test_the_gate_example_fails_until_the_model_is_fixed(prefix, tmp_path):
    def errors_at_the_gate(status):
        gate = [EXAMPLES / "ci_gate.sh", "report.sarif", "net.onnx"]
        run(*gate, cwd=tmp_path, path=[prefix / "bin"], status=status)
        (only_run,) = json.loads((tmp_path / "report.sarif").read_text())["runs"]
        return {each["ruleId"] for each in only_run["results"] if each["level"] == "error"}

    shutil.copy(EXAMPLE, tmp_path / "net.onnx")
    assert {"extra-window", "wrong-divisor"} <= errors_at_the_gate(status=1)
    run(prefix / "bin/poolfix", "fix", "--in-place", "net.onnx", cwd=tmp_path)
    assert errors_at_the_gate(status=0) == set()
