"""`explain`, for models and for codes."""

import json
import re

import pytest
from on_disk import CASES, in_tmp_path, put, refusal, run, sound_model  # noqa: F401
from support import fix, pool_model


def explain(*arguments):
    return run("explain", *arguments).stdout.decode()


def case(name):
    return CASES / "core" / name / "model.onnx"


def test_an_extra_window_is_drawn_under_pytorchs():
    put("m.onnx", pool_model("MaxPool", (1, 2, 5, 6), kernel=2))
    picture = """\
  H = 5
    cells         o # # # # # o +
  PyTorch: 3 windows
    window 0      o #
    window 1          # #
    window 2              # #
  onnxruntime <=1.20: 4 windows
    window 3                  o +  extra

  W = 6
"""
    text = explain("m.onnx", "--target=onnxruntime")
    assert picture in text
    assert text.count("onnxruntime <=1.20: ") == 1
    assert "right on onnxruntime >=1.21\n" in text


def test_a_wrong_divisor_stands_under_the_right_one():
    rows = re.findall(r"window 2 +# o \+ +(/\d.*)", explain(case("pytorch-183528")))
    assert rows == ["/2", "/3   other divisor"] * 2


def test_a_dynamic_axis_is_drawn_at_a_size_that_shows_the_fault():
    put("m.onnx", pool_model("MaxPool", (1, 2, "H", "W"), kernel=2))
    text = explain("m.onnx", "--target=onnxruntime@1.20")
    assert "H = 5, as an example" in text
    assert text.count("extra\n") == 2


@pytest.mark.parametrize(("size", "kernel"), [(100_001, 2), (2**40 + 1, 2), (2**31, 2**30)])
def test_a_long_axis_is_shortened_to_its_ends(size, kernel):
    put("m.onnx", pool_model("AveragePool", (1, 2, size, 5), kernel=kernel))
    text = explain("m.onnx")
    drawn = [line for line in text.splitlines() if re.match(r"    (window|cells)", line)]
    assert len(drawn) < 60 and max(map(len, drawn)) < 130
    assert " ... " in text and f"..{size - 1}" in text


def test_a_fixed_pool_is_drawn_as_it_was_meant():
    put("m.onnx", fix(case("last-divisor").read_bytes(), "--strategy=pad"))
    text = explain("m.onnx")
    assert "ceil_mode" in text.splitlines()[0] and "poolfix wrote it" in text
    assert "error[" not in text


def test_one_node_can_be_chosen():
    path = CASES / "networks" / "audio1d-legacy-static" / "model.onnx"
    names = re.findall(r"^(\S+): ", explain(path), re.MULTILINE)
    assert len(names) > 1
    assert re.findall(r"^(\S+): ", explain(path, names[1]), re.MULTILINE) == [names[1]]
    assert f"no pool is named 'typo'; the pools are {names[0]}" in refusal("explain", path, "typo")


def test_a_model_without_pools_says_so():
    assert explain(put("m.onnx", sound_model())) == "The model has no pools.\n"


def test_every_code_has_a_cause_and_a_cure():
    sarif = json.loads(run("check", case("extra-row"), "--format=sarif", expect=1).stdout)
    everything = explain()
    for rule in sarif["runs"][0]["tool"]["driver"]["rules"]:
        text = explain(rule["id"])
        assert text in everything
        assert f"Cause: {rule['fullDescription']['text']} Cure: {rule['help']['text']}" in " ".join(
            text.split()
        )
    assert "https://github.com/onnx/onnx/issues/5711" in explain("extra-window")
    assert "extra-window" in refusal("explain", "extra-windows")
