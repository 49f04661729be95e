"""`fix --run --learn`: the target file that a repair leaves behind."""

import json
import os
from pathlib import Path

import onnx
import pytest
from conformance.invented.device import Device
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path  # noqa: F401
from repairing import ALPHA, assert_gives, assert_runs_right, network, refusing
from support import as_bytes, operators
from text_models import feed_for, model_of

# ruff: noqa: F811
pytestmark = pytest.mark.install


def test_a_learnt_file_repairs_another_model_without_the_device(poolfix):
    first, second = Device((ALPHA,)), Device((ALPHA, "operator-refused:Flatten"))
    assert poolfix.fix(network(), run=first, learn="board.json")
    stored = json.loads(Path("board.json").read_text()) | {"comment": "mine"}
    Path("board.json").write_text("\ufeff" + json.dumps(stored))
    extended = poolfix.fix(network(), run=second, learn="board.json")
    assert extended and len(extended.repair.cures) == 1
    assert json.loads(Path("board.json").read_text())["comment"] == "mine"
    other = network(3, size=9)
    result = poolfix.fix(other, targets="board.json", fail_on="warning")
    assert result and not poolfix.check(other, targets="board.json")
    assert_runs_right(second, result.to_proto(), other)
    assert poolfix.check(result.data, targets="board.json")


@pytest.mark.parametrize(
    ("is_refused", "first", "other"),
    [
        # The mend that helps needs a constant, so the clause must bring in another.
        (lambda node: node.op_type == "Sub", "y = Sub (x, k)", "t = Tanh (x) y = Sub (x, t)"),
        (
            lambda node: node.op_type == "Concat",
            "s = Shape <end = 1> (x) m = Constant <value_ints = [-1]> () l = Neg (m) "
            "n = Mul (s, l) r = Concat <axis = 0> (n, l, m) y = Reshape (x, r)",
            "t = Tanh (x) y = Concat <axis = 1> (x, t)",
        ),
        (
            lambda node: any(each.name == "keepdims" and not each.i for each in node.attribute),
            "y = ReduceMax <axes = [1], keepdims = 0> (x)",
            "y = ReduceMean <axes = [1], keepdims = 0> (x)",
        ),
    ],
    ids=["another mend", "no longer foldable", "a kindred operator"],
)
def test_a_learnt_file_reaches_nodes_unlike_the_cured_one(poolfix, is_refused, first, other):
    first, other = (
        model_of(f"17 (float[2,4,8] x) => (y) <float k = {{2}}> {{ {body} }}")
        for body in (first, other)
    )
    device = refusing(lambda model: any(map(is_refused, model.graph.node)))
    assert poolfix.fix(first, run=device, learn="board.json")
    assert_gives(device, poolfix.fix(other, targets="board.json"), other, feed_for(other))


def test_a_refused_model_is_not_left_half_repaired_and_wrong(poolfix):
    model = network(tail="t = Det (r{n}) y = Flatten (t)", size=8)

    def run(path, feed):
        outputs = Device(("operator-refused:Tanh",))(path, feed)
        return [y + 1 for y in outputs] if "Det" in operators(onnx.load(path)) else outputs

    result = poolfix.fix(model, run=run, learn="board.json", budget=40)
    assert not result and result.data == as_bytes(model)
    assert "Tanh" in json.loads(Path("board.json").read_text())["cures"][0]["operators"]


def test_an_interrupt_keeps_what_was_learnt(poolfix):
    device = Device((ALPHA, "operator-refused:Flatten"))

    def run(path, feed):
        if {"Flatten", "Conv"} <= set(names := operators(onnx.load(path))) and not (
            "LeakyRelu" in names and b"/by-" not in Path(path).read_bytes()
        ):
            raise KeyboardInterrupt
        return device(path, feed)

    with pytest.raises(KeyboardInterrupt):
        poolfix.fix(network(), "out.onnx", run=run, learn="board.json")
    assert os.listdir() == ["board.json"]
    cures = json.loads(Path("board.json").read_text())["cures"]
    assert [cure["operators"] for cure in cures] == ["LeakyRelu"]


@pytest.mark.parametrize("contents", ['{"name": "settings"}', "[1, 2"])
def test_a_file_that_is_no_target_is_not_replaced(poolfix, contents):
    Path("mine.json").write_text(contents)
    with pytest.raises(poolfix.UsageError, match="mine.json"):
        poolfix.fix(network(), run=Device((ALPHA,)), learn="mine.json")
    assert Path("mine.json").read_text() == contents
