"""Stores the target files, records and marks that a release understands, for test_formats.py.

    PYTHONPATH=scripts:python .venv/bin/python tests/e2e/freeze_targets.py PROGRAM COMMIT ARCHIVE

PROGRAM is built from COMMIT, which gives the conditions, the behaviours and the built-in files.
"""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import onnx
from conformance import probing
from conformance.adaptive import random_adaptive_layers
from conformance.layers import random_layers
from conformance.made_up import MadeUp
from freeze_release import Freezer, Sample, records
from released import FOLDER, INPUT, OUTPUT, Case, outcomes_in, write_archive
from text_models import model_of, texts_in

NUMBERS = [True, False, [2, 3], {"min": 1, "max": 4}, {"not": {"multiple_of": 2}}]
WORDS = {
    "after": ["input", "Pad", "Concat"],
    "before": ["output", "several", "Mul"],
    "producer": ["pytorch", "other"],
}
RELEASES = [
    {"opset": [11, 17]},
    {"opset": 13, "groups": "mine"},
    {"ir_version": [3, 8], "abstains": True},
    {"domains": {"ai.onnx.ml": 2}},
    {"tries_sizes": True},
    {"tries_sizes": True, "tries_products": True},
    {"needs_inline_data": True},
    {"best_opset": 13},
]
OUTCOMES = "right fallback unknown wrong-values wrong-shape refused"
NEW_FORMS = "reweighed cropped replicated finite finite-shifted framed taps joined masked"
NEW_FORMS += " subsampled sliced sliced-framed gathered"


def refusing(*conditions):
    return [{"when": when, "is": "refused"} for when in conditions]


ONE_DEVICE = {"pools": refusing({"ceil_mode": 1}, {"padded": True}, {"dilated": True})}
STRIDE_1 = {"pools": refusing({"attributes": {"strides": {"min": 2}}})}
NO_POOLS = {"pools": refusing({})}
# Devices that between them need each of the newer forms.
DEVICES = [
    {"pools": refusing({"ceil_mode": 1}, {"count_include_pad": 1}), "Pad": refusing({})},
    {"pools": refusing({"ceil_mode": 1}, {"uneven_pads": True}), "Pad": refusing({})},
    ONE_DEVICE | {"Pad": refusing({"infinite_fill": True})},
    ONE_DEVICE | {"Pad": refusing({"infinite_fill": True}, {"fill": "edge"})},
    ONE_DEVICE | {"Pad": refusing({"uneven_pads": True})},
    ONE_DEVICE | {"Slice Shape": refusing({}), "Pad": refusing({"fill": ["edge", "positive"]})},
    STRIDE_1,
    NO_POOLS,
    NO_POOLS | {"Pad": refusing({"uneven_pads": True})},
    NO_POOLS | {"Pad Slice": refusing({})},
    {"Gather GatherND MatMul": refusing({})},
]
# A pool that gives 3x4 and is declared 4x4, and a Resize back to the traced size.
LEAKED = """13 (float[1,2,5,6] x) => (y) <int64[3] s = {1,2,16}, float d = {16}> {
    p = MaxPool <kernel_shape = [2,2], strides = [2,2], pads = [1,1,1,1], ceil_mode = 1> (x)
    r = Reshape (p, s) y = Div (r, d) }"""
BAKED = """13 (float[1,2,H,W] x) => (y) <int64[4] s = {1,2,36,44}> {
    p = MaxPool <kernel_shape = [2,2], strides = [2,2]> (x) r = Resize (p, "", "", s)
    y = Add (x, r) }"""
TRACED = "--guess --traced-shape=1,2,36,44"
SMALLER = f"reshape --input-shape=1,2,25,27 {TRACED}"
# A model, the command that marks it, and a later one.
MARKED = {
    "leak-fix": (LEAKED, "fix --guess", "fix --guess"),
    "leak-reshape": (LEAKED, "fix --guess", "reshape --guess --input-shape=1,2,25,27"),
    "fitted-fix": (LEAKED, "reshape --guess --input-shape=1,2,41,45", f"fix {TRACED}"),
    "fitted-reshape": (BAKED, f"reshape --input-shape=1,2,41,45 {TRACED}", SMALLER),
    "dynamic-fix": (BAKED, f"fix {TRACED}", "fix --guess --traced-shape=1,2,18,22"),
}


def target(name, **fields):
    whole = {"format": "poolfix-target/1", "name": name, "unlisted": "right"} | fields
    return json.dumps(whole).encode()


def one_release_each(name, clauses):
    """The report then names each clause that matches. `clauses` has pairs of key and clause."""
    versions = [f"1.{minor}" for minor in range(len(clauses))]
    operators = {}
    for version, (key, clause) in zip(versions, clauses, strict=True):
        operators.setdefault(key, []).append(clause | {"versions": version})
    return target(name, releases=[{"versions": each} for each in versions], operators=operators)


def tests_of(key, words):
    if key == "opset":
        return [13, [9, 18], {"min": 14}, {"not": {"max": 12}}]
    if words == ["dynamic"]:
        return [*NUMBERS, "dynamic", {"not": ["dynamic", 2]}]
    words = WORDS.get(key, words)
    return [*words, words[:2], {"not": words[1:]}] if words else NUMBERS


def condition_files(source, operators):
    header = source("src/target/fact.h").replace("\\\n", " ")
    header = header.replace("PF_INPUT_WORDS)", '"absent constant computed dynamic")')
    rows = re.findall(r'X\(\w+,\s+"(\w+)",([^)]*)\)', header)
    tests = {key: tests_of(key, "".join(re.findall('"(.*?)"', rest)).split()) for key, rest in rows}
    tests["attributes"] = [
        {"axis": "absent"},
        {"axes": {"min": 1}},
        {"alpha": "0.5"},
        {"mode": ["edge", "wrap"]},
        {"strides": {"not": ["absent", 1]}, "kernel_shape": 3},
    ]
    for key, listed in tests.items():
        places = [*((operators, test) for test in listed), *(("*", test) for test in listed[:2])]
        clauses = [(place, refusing({key: test})[0]) for place, test in places]
        yield f"{key}.json", one_release_each(key, clauses)


def behaviour_files(source):
    for name in re.findall(r'X\(\w+,\s+"([\w-]+)"', source("src/target/behaviour.h")):
        # Some only qualify another.
        sets = [[name], [name, "fuses-zero-pad"], [name, "keeps-last-window"]]
        sets.append([name, "ignores-ceil-mode"])
        yield f"{name}.json", one_release_each(name, [("pools", {"behaves": s}) for s in sets])


def key_files():
    releases = [each | {"versions": f"2.{minor}"} for minor, each in enumerate(RELEASES)]
    top = dict.fromkeys(["$schema", "title", "comment", "alias", "spared_by"], "text")
    top |= {"order": 7, "inferred": True, "measured": ["2.0", "2.5"], "ir_version": 9}
    operators = {"Tanh": refusing({"opset": {"min": 18}})}
    yield "releases.json", target("releases", releases=releases, operators=operators, **top)
    notes = {"finding": "misread-pads", "says": "errs", "evidence": "run 17"}
    clauses = [("Pad Slice", {"is": outcome} | notes) for outcome in OUTCOMES.split()]
    yield "outcomes.json", one_release_each("outcomes", clauses)
    for outcome in ["unknown", "fallback", "refused"]:
        listed = {"Relu pools": {"is": "right"}}
        yield f"{outcome}.json", target(outcome, unlisted=outcome, versions="3+", operators=listed)


def sample_models():
    for line, text in texts_in(FOLDER / "conditions.txt").items():
        yield f"line{line}.onnx", model_of(text)
    for index, layer in enumerate([*random_layers(5, 25), *random_layers(6, 35, unusual=True)]):
        model = layer.model()
        model.producer_name = "pytorch" if index % 3 else "other"
        yield f"layer{index}.onnx", model


def freeze_target_files(freezer, commit):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], text=True, cwd=FOLDER.parents[2])

    def source(path):
        return git("show", f"{commit}:{path}")

    models = dict(sample_models())
    operators = {node.op_type for model in models.values() for node in model.graph.node}
    operators -= {"Twice", "Norm", "Binarizer", "QLinearAveragePool"}
    paths = [Path(path) for path in git("ls-tree", "--name-only", commit, "targets/").split()]
    learnt = freezer.folder / "learnt.json"
    probing.learn(freezer.program, MadeUp("opset-13+ignores-ceil+even-pads+no-steps"), learnt)
    sets = {
        "conditions": dict(condition_files(source, " ".join(["pools", *sorted(operators)]))),
        "behaviours": dict(behaviour_files(source)),
        "keys": dict(key_files()),
        "built-in": {path.name: source(path).encode() for path in paths if path.suffix == ".json"},
        "learnt": {learnt.name: learnt.read_bytes()},
    }
    stored = Case("models", {name: model.SerializeToString() for name, model in models.items()})
    stored.unpack(freezer.folder / "models")
    freezer.cases.append(stored)
    for name, files in sets.items():
        Case(name, files).unpack(freezer.folder)
        done = freezer.call("check", "models", "--format=json", *(f"--target={f}" for f in files))
        outcomes = json.dumps(outcomes_in(json.loads(done.stdout))).encode()
        freezer.cases.append(Case(f"targets/{name}", files | {"outcomes": outcomes}))


def freeze_records(freezer):
    layers = [replace(each, channels=2, embedded=False) for each in random_layers(7, 60)]
    samples = [
        Sample(each.model(), {"indices"} if each.indices else set(), each) for each in layers
    ]
    adaptive = [each for each in random_adaptive_layers(20, 3) if None not in each.counts]
    samples += [Sample(each.model(), set(), each) for each in adaptive]
    models = {f"{i}.onnx": sample.model.SerializeToString() for i, sample in enumerate(samples)}
    Case("layers", models).unpack(freezer.folder / "layers")
    seen = set()
    for turn, operators in enumerate(DEVICES):
        device = target("device", operators=operators)
        (freezer.folder / "device.json").write_bytes(device)
        freezer.call("fix", "layers", "--out-dir", f"out{turn}", "--target", "device.json")
        for index, sample in enumerate(samples):
            path = freezer.folder / f"out{turn}/{index}.onnx"
            for record in records(onnx.load(path)) if path.exists() else []:
                pairs = dict(pair.split("=") for pair in record.split()[1:])
                name = f"{pairs['form']}-{pairs['pool']}-{'static' if 'size' in pairs else 'any'}"
                if pairs["form"] in NEW_FORMS.split() and name not in seen:
                    seen.add(name)
                    options = ["--target", "device.json"]
                    freezer.freeze(f"records/{name}", sample.model, "fix", options, sample)
                    files = freezer.cases[-1].files
                    del files["check.json"], files["fix.json"]
                    files["device.json"] = device


def freeze_marks(freezer):
    """Each with what a later command makes of it."""

    def result(model, command):
        (freezer.folder / INPUT).write_bytes(model)
        done = freezer.call(command[0], INPUT, "-o", "-", *command[1:])
        return done.returncode, done.stdout

    for name, (text, first, later) in MARKED.items():
        _, marked = result(model_of(text).SerializeToString(), first.split())
        status, again = result(marked, later.split())
        assert b"poolfix-sizes/1" in marked, name
        run = json.dumps({"command": later.split(), "status": status}).encode()
        files = {OUTPUT: marked, "again.onnx": again, "run.json": run}
        freezer.cases.append(Case(f"marks/{name}", files))


def main(program, commit, archive):
    with tempfile.TemporaryDirectory() as scratch:
        freezer = Freezer(Path(program).resolve(), Path(scratch))
        freeze_target_files(freezer, commit)
        freeze_records(freezer)
        freeze_marks(freezer)
    write_archive(archive, freezer.cases)
    print(*(case.name for case in freezer.cases))


if __name__ == "__main__":
    main(*sys.argv[1:])
