"""Which form is taken, what is reported, and how the record is read back."""

import pytest
from on_disk import CASES, in_tmp_path, put, refusal, run, tree  # noqa: F401
from onnx import helper, load_from_string, shape_inference
from support import (
    as_bytes,
    assert_right,
    attributes,
    check,
    codes,
    fix,
    noise,
    operators,
    pool_model,
    pooled,
)

RESNET_D = {"shape": (1, 16, "H", "W"), "kernel": 2, "pad": 0, "count_include_pad": 0}
PARTIAL = {"shape": (1, 2, 6, 8), "count_include_pad": 1}  # the last windows stick out


def resized(model, *sizes):
    """As another tool would do it: the input's sizes, and nothing else."""
    for dim, size in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], sizes, strict=True):
        dim.dim_value = size
    return model


def fixed_for_one_size():
    """With stored divisors. For default runtimes alone they are computed, to hold at any size."""
    return fix(pool_model("AveragePool", **PARTIAL), "--target", "openvino,tract")


def test_a_right_pool_is_left_where_dropping_ceil_mode_would_add_nodes():
    model = pool_model("AveragePool", **RESNET_D)
    assert as_bytes(fix(model)) == as_bytes(model)
    (note,) = check(model, expect=0)
    assert (note["code"], note["level"]) == ("ceil-mode", "note")
    assert "--strategy pad" in note["hint"]
    check(model, "--fail-on", "note", expect=1)


def test_a_narrower_target_gives_a_cheaper_file():
    (node,) = fix(pool_model("AveragePool", **RESNET_D), "--target", "onnxruntime").graph.node
    assert "ceil_mode" not in attributes(node)
    assert attributes(node)["pads"] == [0, 0, 1, 1]


def test_a_fixed_model_can_be_fixed_again_for_other_targets(runtimes):
    narrow = fix(pool_model("AveragePool", **RESNET_D), "--target", "onnxruntime")
    assert "wrong-divisor" in codes(check(narrow, expect=1), "error")
    x = noise(1, 16, 7, 9)
    expected = [[pooled("AveragePool", x, kernel=2, pad=0)]]
    assert_right(runtimes, fix(narrow), [{"x": x}], expected)


def test_pad_after_auto_gives_what_pad_alone_does():
    model = pool_model("AveragePool", **PARTIAL)
    again = fix(fix(model), "--strategy", "pad")
    assert operators(again) == operators(fix(model, "--strategy", "pad"))
    assert len(again.graph.initializer) == 3
    assert again.graph.node[1].doc_string.count("poolfix/") == 1


def test_the_record_is_written_as_released():
    (pool, _) = fixed_for_one_size().graph.node
    assert pool.doc_string == (
        "poolfix/1 pool=average kernel=3,3 strides=2,2 pad_begin=1,1 pad_end=1,1 ceil_mode=1"
        " count_include_pad=1 size=6,8 form=counted"
    )


def test_a_changed_input_size_is_warned_of_and_refitted(runtimes):
    model = resized(fixed_for_one_size(), 7, 10)
    assert "stale-size" in codes(check(model), "warning")
    x = noise(1, 2, 7, 10)
    assert_right(
        runtimes, fix(model), [{"x": x}], [[pooled("AveragePool", x, count_include_pad=1)]]
    )


def edit_constant(model):
    model.graph.initializer[0].raw_data = bytes(len(model.graph.initializer[0].raw_data))


def edit_version(model):
    model.graph.node[0].doc_string = model.graph.node[0].doc_string.replace("/1 ", "/2 ")


def add_key(model):
    model.graph.node[0].doc_string += " colour=red"


def edit_operator(model):
    model.graph.node[1].op_type = "Add"


@pytest.mark.parametrize("edit", [edit_constant, edit_version, add_key, edit_operator])
def test_a_record_that_does_not_match_is_not_trusted(edit):
    model = resized(fixed_for_one_size(), 7, 10)
    edit(model)
    assert "stale-size" not in codes(check(model))


def test_a_record_survives_renaming():
    model = resized(fixed_for_one_size(), 7, 10)
    pool, rescale = model.graph.node
    pool.name, rescale.name = "a", "b"
    pool.output[0] = rescale.input[0] = "c"
    model.graph.initializer[0].name = rescale.input[1] = "d"
    assert "stale-size" in codes(check(model))


def test_a_refusal_that_no_form_mends_is_an_error_only_on_a_named_target():
    model = pool_model("MaxPool")
    model.graph.node[0].output.append("indices")
    model.graph.node[0].attribute.append(helper.make_attribute("storage_order", 1))
    model.graph.output.append(helper.make_tensor_value_info("indices", 7, [None] * 4))
    assert "refused" in codes(check(model), "note") - codes(check(model), "error")
    assert "refused" in codes(check(model, "--target", "tvm", expect=1), "error")
    fix(model, "--target", "tvm", expect=1)


def test_a_version_that_cannot_load_the_model_counts_only_if_named():
    model = pool_model("MaxPool", opset=20)
    assert "target-left-out" in codes(check(model, "--target", "onnxruntime", expect=0), "note")
    assert "refused" in codes(check(model, "--target", "onnxruntime@1.15", expect=1), "error")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"strides": [2, 0]}, "strides[1] is 0"),
        ({"pads": [1, 1, 1]}, "pads has length 3"),
        ({"pads": [0, 0, -1, 0]}, "pads[2] is -1"),
        ({"kernel_shape": [3], "strides": [2], "pads": [1, 1]}, "rank 3, not 4"),
        ({"kernel_shape": [2**62, 3]}, "overflow"),
        ({"kernel_shape": [2**30, 3], "dilations": [2**30, 1]}, "overflow"),
        ({"shape": (1, 2, 2**62, 8)}, "overflow"),
        ({"strides": [2.0, 2.0]}, "strides must be a list of integers"),
        ({"auto_pad": "SAME"}, "auto_pad must be"),
        ({"ceil_mode": 2}, "ceil_mode is 2"),
    ],
)
def test_a_bad_pool_is_named_with_its_cause_and_nothing_is_written(settings, cause):
    put("bad.onnx", pool_model("MaxPool", name="stem/pool", **settings))
    message = refusal("fix", "bad.onnx", "-o", "out.onnx")
    assert "bad.onnx: stem/pool (MaxPool): " in message
    assert cause in message
    assert tree() == ["bad.onnx"]


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (helper.make_node("Relu", ["x"], ["y"]), "'y' is defined twice"),
        (helper.make_node("Relu", ["z"], ["z"]), "depends on its own output"),
    ],
)
def test_a_broken_graph_is_refused(node, cause):
    model = pool_model("MaxPool")
    model.graph.node.append(node)
    assert cause in refusal("check", put("bad.onnx", model))


def test_opset19_agrees_with_onnxs_inference_at_every_size():
    model = pool_model("AveragePool", (1, 2, "H", "W"), kernel=2, count_include_pad=1)
    model = resized(fix(model, "--strategy", "opset19"), 5, 6)
    dims = shape_inference.infer_shapes(model).graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_value for dim in dims] == [1, 2, 3, 4]


def test_a_model_keeps_its_only_opset_import():
    path = CASES / "fuzz/only-aten-import.onnx"
    done = run("reshape", path, "--input-shape", "N,2,7,7", "-o", "-")
    assert [entry.domain for entry in load_from_string(done.stdout).opset_import] == [
        "org.pytorch.aten"
    ]
