"""Stored target files, records and marks keep the meaning that a release gave them."""

import json
import re
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import onnx
import pytest
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path, run  # noqa: F401
from released import FOLDER, INPUT, OUTPUT, contents, outcomes_in, read_archive

CASES = {case.name: case for case in read_archive(FOLDER / "formats-1.tar.xz")}
FORMS = "reweighed cropped replicated finite finite-shifted framed taps joined masked subsampled"
FORMS += " sliced sliced-framed gathered"
# The release overlooked the MatMul in front of a call, although neighbours are seen through calls.
CORRECTED = "line168.onnx BatchNormalization"


def each(kind):
    chosen = [case for name, case in CASES.items() if name.startswith(f"{kind}/")]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


def matches(outcomes):
    """A report tells a Shape at a made-up size as a refusal where it cannot pass in silence."""
    return {
        f"{key.replace('Shape wrong-shape', 'Shape refused')} on {target}"
        for key, targets in outcomes.items()
        for target in targets
        if not key.startswith(CORRECTED)
    }


def test_the_archive_shows_each_condition_behaviour_and_newer_form():
    for kind, count in [("conditions", 83), ("behaviours", 31)]:
        files = CASES[f"targets/{kind}"].files
        named = {
            target.split("@")[0]
            for each in json.loads(files["outcomes"]).values()
            for target in each
        }
        assert len(named) == len(files) - 1 == count
    stored = b"".join(case.files.get(OUTPUT, b"") for case in CASES.values())
    assert set(re.findall(rb"form=([a-z-]+)", stored)) >= set(FORMS.encode().split())


def without_mends(module, name, targets):
    """What the targets say of the model's own nodes, at the opset that they get."""
    native, rewriting = (import_module(f"poolfix.{each}") for each in ("_native", "_rewriting"))
    with ExitStack() as stack:
        lowered = module.fix(name, targets=targets).to_proto().opset_import[0].version
        options = {"targets": targets, "max_opset": max(lowered, 11)}
        made = rewriting.rewritten(stack, "check", name, options, trust=native.TRUST_PROVED)
        return matches(outcomes_in(json.loads(native.render(made.report, None)["json"])))


def is_about_own_node(match):
    name, operator = match.split()[:2]
    return operator in {node.op_type for node in onnx.load(f"models/{name}").graph.node}


@pytest.mark.install
@each("targets")
def test_the_same_clauses_match(case, poolfix):  # noqa: F811
    """`check` also judges what mends write, and those change. So where it differs from the release,
    the model's own nodes decide."""
    CASES["models"].unpack("models")
    case.unpack(".")
    files = [name for name in case.files if name.endswith(".json")]
    targets = [f"--target={name}" for name in files]
    report = json.loads(run("check", "models", "--format=json", *targets, expect=1).stdout)
    assert not [
        f for file in report["files"] for f in file["findings"] if f["code"] == "dead-clause"
    ]
    stored = matches(json.loads(case.files["outcomes"]))
    differing = set(filter(is_about_own_node, matches(outcomes_in(report)) ^ stored))
    names = {match.split()[0] for match in differing}
    unmended = set().union(*(without_mends(poolfix, f"models/{name}", files) for name in names))
    assert unmended & differing == stored & differing


def test_the_keys_that_steer_fix_still_do():
    CASES["targets/keys"].unpack(".")
    file = json.loads(Path("releases.json").read_text())
    Path("two.json").write_text(json.dumps(file | {"releases": file["releases"][-2:]}))
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[4] x) => (float[4] y)'
        "{ s = Add (x, w) y = Tanh (s) }"
    )
    model.graph.initializer.append(onnx.helper.make_tensor("w", 1, [4], bytes(16), raw=True))
    onnx.save(model, INPUT, save_as_external_data=True, size_threshold=0)
    run("fix", INPUT, "-o", OUTPUT, "--target=two.json")
    fixed = onnx.load(OUTPUT, load_external_data=False)
    assert (fixed.opset_import[0].version, fixed.graph.initializer[0].raw_data) == (13, bytes(16))


@each("records")
def test_a_record_is_trusted(case):
    case.unpack(".")
    (form,) = re.findall(r"wrote it in the form '(.*)'", run("explain", OUTPUT).stdout.decode())
    assert case.name.startswith(f"records/{form}-")
    run("verify", INPUT, OUTPUT)
    again = run("fix", OUTPUT, "-o", "-", "--target=device.json", expect=case.json("run")["status"])
    assert again.stdout == case.files[OUTPUT]
    shape = case.json("run")["resized"]
    done = run("reshape", OUTPUT, "-o", "-", "--input-shape", shape, "--target=onnxruntime@1.16+")
    assert case.is_right_resized(done.stdout)


@each("marks")
def test_a_marked_model_is_repaired_as_it_was(case):
    case.unpack(".")
    command, *options = case.json("run")["command"]
    done = run(command, OUTPUT, "-o", "-", *options, expect=case.json("run")["status"])
    assert contents(done.stdout) == contents(case.files["again.onnx"])
