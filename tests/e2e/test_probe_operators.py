"""`probe -o`: one command measures a device, and writes a target that covers its operators."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path, put, refusal  # noqa: F401
from text_models import feed_for, model_of

# ruff: noqa: F811
pytestmark = pytest.mark.install

FAULTY = model_of("""13 (float[1,2,3,4,5] x, int32[1,6] n) => (float[1,2,3,4,5] y, int32[1,6] m) {
    e = Elu <alpha = 0.3> (x)
    y = Tanh (e)
    m = Neg (n)
}""")
SOUND = model_of("13 (float[1,3,5,5] x) => (y) { e = Elu (x)  t = Tanh (e)  y = Neg (t) }")


def compute(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


class Board:
    """It has no Neg of int32 and no Tanh of five axes or more, and ignores the alpha of an Elu."""

    def __init__(self, lasts=np.inf):
        self.runs, self.lasts = 0, lasts

    def __call__(self, path, feed):
        self.runs += 1
        if self.runs > self.lasts:
            raise OSError("no carrier")
        model = onnx.load(path)
        graph = onnx.shape_inference.infer_shapes(model).graph
        types = {v.name: v.type.tensor_type for v in (*graph.value_info, *graph.output)}
        for node in model.graph.node:
            made = types.get(node.output[0])
            if node.op_type == "Neg" and made.elem_type == onnx.TensorProto.INT32:
                raise ValueError("no such type")
            if node.op_type == "Tanh" and len(made.shape.dim) >= 5:
                raise ValueError("too many axes")
            if node.op_type == "Elu":
                del node.attribute[:]
        return compute(model, feed)


def measure(poolfix, folder, board, model=FAULTY):
    onnx.save(model, folder / "model.onnx")
    given = {"runner": board, "operators_of": folder / "model.onnx"}
    return poolfix.probe(folder / "kit", folder / "board.json", **given)


@pytest.fixture(scope="module")
def measured(poolfix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    assert "Right in part: " in measure(poolfix, folder, Board())
    return folder


def test_faults_of_type_attribute_and_rank_are_learnt(measured):
    learnt = json.loads((measured / "board.json").read_text())["learnt"]
    faults = {
        operator: (clause["is"], clause["when"])
        for names, clauses in learnt.items()
        for operator in names.split()
        for clause in clauses
        if clause["is"] != "right" and clause["when"].get("type") in (None, ["int32"])
    }
    alpha = {"attributes": {"alpha": {"not": ["absent", "1"]}}}
    assert faults["Elu"] == ("wrong-values", {"on_data": True} | alpha)
    assert faults["Neg"] == ("refused", {"on_data": True, "type": ["int32"]})
    assert faults["Tanh"] == ("refused", {"on_data": True, "rank": {"min": 5}})
    assert "LSTM" not in " ".join(learnt)


def test_fix_then_makes_a_model_right_and_leaves_a_sound_one(poolfix, measured):
    options, feed = {"targets": measured / "board.json", "fail_on": "warning"}, feed_for(FAULTY)
    with pytest.raises(ValueError):
        Board()(measured / "model.onnx", feed)
    assert poolfix.fix(FAULTY, "fixed.onnx", **options)
    for got, wanted in zip(Board()("fixed.onnx", feed), compute(FAULTY, feed), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)
    assert poolfix.check(SOUND, **options)


def test_it_learns_nothing_from_a_board_that_is_gone_and_goes_on_later(poolfix, measured):
    shutil.copytree(measured / "kit", "kit")
    (answers,) = Path("kit").glob("operators-*.jsonl")
    lines = answers.read_text().splitlines(keepends=True)
    answers.write_text("".join(lines[:-60]) + lines[-60][:9] + "\n")
    with pytest.raises(poolfix.UsageError, match="no longer runs.*no carrier"):
        measure(poolfix, Path(), Board(lasts=2))
    assert "no carrier" not in answers.read_text()
    assert not Path("board.json").exists()

    measure(poolfix, Path(), board := Board())
    assert 0 < board.runs < 60
    assert Path("board.json").read_text() == (measured / "board.json").read_text()
    assert "in 0 new runs" in measure(poolfix, Path(), Board(lasts=0))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"destination": "board.txt"}, "ends in .json"),
        ({"destination": "absent/board.json"}, "no such folder"),
        ({"destination": "notes.json"}, "notes.json"),
        ({"operators_of": "notes.json"}, "notes.json"),
        ({"operators_of": ["absent.onnx"]}, "absent.onnx"),
        ({"tolerance": float("nan")}, "between 0 and 0.5"),
        ({"destination": None, "tolerance": 0.1}, "name it with -o"),
        ({"runner": None}, "needs a device"),
    ],
)
def test_bad_input_is_refused_before_any_run(poolfix, options, complaint):
    notes, board = put("notes.json", b'{"mine": 1}'), Board()
    with pytest.raises(poolfix.PoolfixError, match=complaint):
        poolfix.probe("kit", **{"destination": "board.json", "runner": board} | options)
    assert (board.runs, os.listdir(), notes.read_bytes()) == (0, ["notes.json"], b'{"mine": 1}')


def test_the_command(site, measured):
    onnx.save(model_of("13 (int32[1,6] n) => (int32[1,6] m) { m = Neg (n) }"), "neg.onnx")
    words = ["probe", measured / "kit", "-o", "board.json", "--operators-of", "neg.onnx"]
    assert "goes with --run" in refusal(*words)
    assert "needs a device" in refusal(*words[:4])
    assert "--runner needs Python" in refusal(*words, "--runner", "false")
    command = [sys.executable, "-m", "poolfix", *words, "--runner", "false"]  # all is answered
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True)
    assert done.returncode == 0 and b"operator 1 of " in done.stderr
    assert "Neg" in " ".join(json.loads(Path("board.json").read_text())["learnt"])
