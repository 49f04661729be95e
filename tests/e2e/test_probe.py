"""The probe kit, from `probe` through a device's answers to a target that `fix` follows."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import onnx
import pytest
from conformance import probing
from conformance.layers import random_layers, static_layers
from conformance.made_up import MadeUp
from conformance.verdicts import RIGHT
from module import poolfix, site  # noqa: F401
from on_disk import PROGRAM, refusal, run
from support import check, codes, fix, operators, pool_model

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/target.schema.json").read_text())


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    """A kit that ONNX Runtime has answered, and its target file beside it."""
    target = tmp_path_factory.mktemp("answered") / "device.json"
    probing.learn(Path(PROGRAM), MadeUp("opset-13"), target)
    return target.with_suffix(".kit")


@pytest.fixture
def kit(answered, tmp_path):
    return shutil.copytree(answered, tmp_path / "kit")


def case(kit, name):
    (folder,) = kit.glob(f"[0-9][0-9][0-9]-{name}")
    return folder


def learn(kit, *options):
    """What it prints, and the target file."""
    target = kit.parent / "device.json"
    return run("learn", kit, "-o", target, *options).stdout.decode(), target


def assert_learns_the_same(kit, answered, *options):
    assert learn(kit, *options)[1].read_text() == answered.with_suffix(".json").read_text()


def test_the_kit_is_small_and_valid_and_has_every_form(tmp_path):
    run("probe", tmp_path / "new" / "kit")
    paths = sorted(tmp_path.glob("new/kit/*/model.onnx"))
    models = [onnx.load(path) for path in paths]
    assert 300 < len(models) <= 400
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 5e6
    assert sum(model.opset_import[0].version <= 11 for model in models) > 0.7 * len(models)
    for path, model in zip(paths, models, strict=True):
        onnx.checker.check_model(model, full_check=True)
        assert len(list(path.parent.glob("input_*.npy"))) == len(model.graph.input)
    sources = "".join(path.read_text() for path in (ROOT / "src/form").glob("*.c"))
    forms = set(re.findall(r'_form = \{\s*"([\w-]+)"', sources))
    probed = {
        found[1] for path in paths if (found := re.search(r"form-(.*)-of-", path.parent.name))
    }
    # These write one pool node, as most cases do, or are for quantized pools.
    assert forms - probed == {"floor", "sized", "ceil", "regular", "pad-floor", "requantized"}


def test_a_sound_runtime_shows_its_known_faults_and_no_others(tmp_path):
    with probing.Runtime("onnxruntime@1.32") as runtime:
        found = probing.learn(Path(PROGRAM), runtime, tmp_path / "device.json")
    assert found.splitlines()[3:] == [
        "  in MaxPool, works out SAME pads without the dilations",
        "  in MaxPool, refuses a pad as large as the kernel",
        "  in AveragePool, works out SAME pads without the dilations",
    ]


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("opset-11+ignores-ceil+even-pads+finite-fills", "in MaxPool, ignores ceil_mode"),
        ("no-ceil+kernel-3+no-dilations+ir-7", "refuses pools with a kernel of 4 or more"),
        ("never-counts+mirrors-pads+no-edge", "in AveragePool, takes count_include_pad for 0"),
    ],
)
def test_a_learnt_target_makes_new_layers_right(name, finding, tmp_path):
    device, target = MadeUp(name), tmp_path / "device.json"
    assert finding in probing.learn(Path(PROGRAM), device, target)
    jsonschema.validate(json.loads(target.read_text()), SCHEMA)
    layers = static_layers(3, 40)
    attempts = probing.attempt(Path(PROGRAM), device, target, layers)
    assert any(each.before != RIGHT for each in attempts)
    assert [each for each in attempts if each.after != RIGHT or each.is_named] == []


def test_an_operator_that_a_newer_opset_loses_keeps_models_below_it(tmp_path):
    probing.learn(Path(PROGRAM), MadeUp("old-averages"), tmp_path / "device.json")
    fixed = fix(pool_model("AveragePool", opset=20), "--target", tmp_path / "device.json")
    assert (fixed.opset_import[0].version, operators(fixed)) == (18, ["AveragePool"])


def test_a_runtime_is_learnt_as_if_it_were_unknown(tmp_path):
    target = tmp_path / "device.json"
    layers = [layer for layer in random_layers(3, 80) if not layer.indices]
    with probing.Runtime("opencv@4.13") as runtime:
        assert "made-up sizes" in probing.learn(Path(PROGRAM), runtime, target)
        attempts = probing.attempt(Path(PROGRAM), runtime, target, layers)
    assert any(each.before != RIGHT and each.layer.dynamic for each in attempts)
    assert [each for each in attempts if each.after != RIGHT] == []


def test_an_answer_that_fits_no_behaviour_makes_such_nodes_wrong(kit, answered):
    model = pool_model("AveragePool", (1, 2, 20, 20), 13, kernel=13, pad=0, ceil_mode=0)
    assert codes(check(model, "--target", answered.with_suffix(".json")), "error") == set()
    output = case(kit, "average-kernel-13") / "output_0.npy"
    np.save(output, np.load(output) * np.nan)
    found, target = learn(kit)
    assert "miscomputes AveragePool" in found
    assert codes(check(model, "--target", target), "error") == {"miscomputed"}


def test_outputs_are_read_however_numpy_saved_them(kit, answered):
    ways = [
        lambda array: array.astype("f8"),
        lambda array: array.astype("f2") if array.dtype.kind == "f" else array.astype("i4"),
        lambda array: array.astype(array.dtype.newbyteorder(">")),
        np.asfortranarray,
    ]
    for index, path in enumerate(sorted(kit.glob("*/output_*.npy"))):
        array = ways[index % 4](np.load(path))
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version=(index % 3 + 1, 0))
    for path in [*kit.glob("*/model.onnx"), *kit.glob("*/input_*.npy")]:
        path.unlink()
    assert_learns_the_same(kit, answered)


@pytest.mark.many_starts
def test_a_coarse_device_needs_a_tolerance(kit, answered):
    for path in kit.glob("*/output_0.npy"):
        exact = np.load(path)
        step = max(np.abs(exact).max(), 1) / 127
        np.save(path, np.round(exact / step) * step)
    assert "learn again with --tolerance" in learn(kit)[0]
    assert_learns_the_same(kit, answered, "--tolerance", "0.1")


def test_a_damaged_answer_is_an_error(kit):
    path = case(kit, "max-plain") / "output_0.npy"
    whole = path.read_bytes()
    for damaged, cause in [
        (b"", "the file is empty"),
        (whole[128:], "not a .npy file"),
        (whole[:40], "ends inside its header"),
        (whole[:4], "only partway"),
        (whole[:-1], "127 bytes of data, and its shape needs 128; it was saved or copied only"),
        (whole.replace(b"shape", b"shade"), "header cannot be read"),
        (whole.replace(b"'<f4'", b"'|O' "), "dtype '|O'"),
        (whole.replace(b"(1, 2, 4, 4), }" + b" " * 20, b"(" + b"9" * 26 + b", 99), }"), "damaged"),
    ]:
        path.write_bytes(damaged)
        complaint = refusal("learn", kit, "-o", kit / "device.json")
        assert "max-plain/output_0.npy: " in complaint and cause in complaint
    assert not (kit / "device.json").exists()


def channels_last(array):
    return np.moveaxis(array, 1, -1) if array.ndim > 2 else array


def test_answers_in_another_layout_are_no_fault_of_the_device(kit):
    answers = {path: np.load(path) for path in sorted(kit.glob("*/output_0.npy"))[::4]}
    for slip, cause in [
        (np.ravel, "flattened"),
        (lambda array: array.reshape(1, -1), "flattened"),
        (np.squeeze, "squeezed"),
        (lambda array: array[0], "squeezed"),
        (lambda array: [array], "with extra axes"),
        (channels_last, "with the channels last"),
        (lambda array: channels_last(array).reshape(array.shape), "with the channels last"),
    ]:
        for path, array in answers.items():
            np.save(path, slip(array))
        assert f"answers were saved {cause}" in refusal("learn", kit, "-o", kit / "device.json")
    assert not (kit / "device.json").exists()


def test_a_partial_run_is_named(answered, tmp_path):
    folders = sorted(answered.glob("[0-9]*"))
    parts = [folders[:3], folders[:200], folders[:370], folders[200:], folders[::2]]
    for index, part in enumerate(parts):
        (kit := tmp_path / str(index)).mkdir()
        for folder in part:
            (kit / folder.name).symlink_to(folder)
        assert "only partway" in refusal("learn", kit, "-o", kit / "device.json")


def test_a_device_may_refuse_the_last_cases_or_a_second_output(kit):
    for path in [*kit.glob("*-mixed-*/output_0.npy"), *kit.glob("*/output_1.npy")]:
        path.unlink()
    folder = refusal("learn", kit, "-o", kit / "device.json").split()[-1]
    (kit / folder / "refused.txt").touch()
    assert "Only one of two outputs was saved" in learn(kit)[0]


def test_learn_replaces_only_a_target(answered, tmp_path):
    path = tmp_path / "device.json"
    for precious in (b'{"name": "settings"}', pool_model("MaxPool").SerializeToString()):
        path.write_bytes(precious)
        assert "not replaced" in refusal("learn", answered, "-o", path)
        assert path.read_bytes() == precious
    for replaceable in (b"", (ROOT / "targets/tract.json").read_bytes()):
        path.write_bytes(replaceable)
        run("learn", answered, "-o", path)
        assert path.read_text() == answered.with_suffix(".json").read_text()


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", 1),
        (
            "Path.replace = lambda *_: (os.kill(os.getppid(), signal.SIGTERM), signal.pause())",
            128 + signal.SIGTERM,
        ),
    ],
    ids=["no-room", "signal"],
)
def test_the_runner_stops_and_leaves_no_partial_answer(mishap, status, tmp_path):
    run("probe", tmp_path)
    runner = tmp_path / "run_kit.py"
    device = f"import resource; {mishap}; return [np.ones(1000), np.ones(1)]"
    runner.write_text(runner.read_text().replace('os.environ["ORT_DISABLE', f"{device} #"))
    done = subprocess.run([sys.executable, runner], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert ("cannot save the answer" in done.stderr) == (status == 1)
    assert not list(tmp_path.glob("*/output_*"))


def test_a_kit_must_be_answered_once_and_unchanged(kit):
    assert "has answers already" in refusal("probe", kit)
    shutil.copy(case(kit, "relu") / "model.onnx", case(kit, "max-plain"))
    assert "another release" in refusal("learn", kit, "-o", kit / "device.json")
    for path in kit.glob("*/output_*.npy"):
        path.unlink()
    run("probe", kit)
    assert "the kit has no answers" in refusal("learn", kit, "-o", kit / "device.json")


def test_the_runner_fills_in_what_is_missing(kit):
    for path in kit.glob("*/model.onnx"):
        if not (path.parent / "output_0.npy").exists():
            path.unlink()
    indices, broken = case(kit, "max-indices"), case(kit, "relu")
    wanted = np.load(indices / "output_1.npy")
    for path in [*indices.glob("output_*"), *broken.glob("output_*")]:
        path.unlink()
    (broken / "model.onnx").write_text("no model")
    printed = subprocess.check_output([sys.executable, kit / "run_kit.py"], text=True)
    assert [line.split()[:2] for line in printed.splitlines()] == [
        [indices.name, "answered"],
        [broken.name, "refused:"],
    ]
    assert np.array_equal(np.load(indices / "output_1.npy"), wanted)


@pytest.mark.install
def test_the_python_module(poolfix, answered, tmp_path):  # noqa: F811
    assert "cases" in poolfix.probe(tmp_path / "kit")
    with pytest.raises(poolfix.UsageError, match="no answers"):
        poolfix.learn(tmp_path / "kit", tmp_path / "device.json")
    assert "opsets 1 to 13" in poolfix.learn(answered, tmp_path / "device.json", tolerance=0.01)
    assert poolfix.describe_targets([tmp_path / "device.json"])[-1]["name"] == "device"
