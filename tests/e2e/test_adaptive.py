"""Adaptive pools, from both exporters, give PyTorch's outputs once they are fixed."""

import numpy as np
import onnx
import pytest
from conformance.adaptive import ATEN, AdaptiveLayer, adaptive_pool, random_adaptive_layers
from conformance.cases import load_case
from on_disk import CASES, run
from onnx import helper, numpy_helper
from support import (
    as_bytes,
    assert_right,
    assert_settled,
    check,
    codes,
    fix,
    make_model,
    noise,
    operators,
    tensor,
)

EXPORTS = CASES / "adaptive"
GUESSED = {"dynamo-head-2d-dynamic": "(3, 3)", "dynamo-pyramid-dynamic": "(6, 6)"}
LONE_KERNEL = "dynamo2.10-avg-div-opset18-dynamic"
# OpenCV 5.0 numbers them anew in each image, which no form mends.
BATCH_OF_INDICES = "dynamo-literal-indices-dynamic"
# For nodes of the exporter's own that stay: a ReduceMean, and a Squeeze without axes.
BEYOND_OLD_OPENVINO = {"psp-head-dynamo-static", "dynamo-computed-dynamic"}


def export(name):
    return onnx.load(EXPORTS / name / "model.onnx")


def forms(model):
    return [node.doc_string.split("form=")[1] for node in model.graph.node if node.doc_string]


def assert_layer_right(runtimes, layer, model, tolerance=1e-4):
    inputs = layer.inputs()
    expected = [layer.expected(x) for x in inputs]
    assert_right(runtimes, model, [{"x": x} for x in inputs], expected, tolerance)


def loading_dynamo(runtimes):
    return [runtime for runtime in runtimes if runtime.name != "onnxruntime@1.15"]


def reshaped(model, shape, *options):
    arguments = ("reshape", "-", "-o", "-", "--input-shape", shape, *options)
    return onnx.load_from_string(run(*arguments, input=as_bytes(model)).stdout)


def test_overlapping_windows(runtimes):
    x = np.arange(10, 22, dtype=np.float32).reshape(1, 1, 3, 4)
    expected = np.array([[[[12.5, 14.5], [16.5, 18.5]]]], np.float32)
    model = fix(export("overlapping-windows"))
    assert operators(model) == ["Expand", "AveragePool"]
    assert_right(runtimes, model, [{"x": x}], [[expected]], tolerance=0)


@pytest.mark.parametrize(
    ("name", "counts", "is_max"),
    [
        ("dynamo-uneven-dynamic", (5, 4), False),
        ("torchscript-none-dynamic", (None, 4), False),
        ("torchscript-max-indices-dynamic", (3, 4), True),
    ],
)
def test_the_oracle_agrees_with_pytorch(name, counts, is_max):
    case = load_case(EXPORTS / name)
    for feed, expected in zip(case.feeds, case.expected, strict=True):
        for got, want in zip(adaptive_pool(feed["x"], counts, is_max), expected, strict=False):
            np.testing.assert_allclose(got, want, atol=1e-6)


@pytest.mark.parametrize("name", sorted(path.name for path in EXPORTS.iterdir()))
def test_exports(six, name):
    case = load_case(EXPORTS / name)
    options = ["--guess"] * (name in GUESSED) + ["--traced-shape=1,2,4,6"] * (name == LONE_KERNEL)
    model = fix(case.model, *options, expect=int(name == BATCH_OF_INDICES))
    able = loading_dynamo(six) if "dynamo" in name else six
    able = [r for r in able if name not in BEYOND_OLD_OPENVINO or r.name != "openvino@2023.1"]
    assert_right(able, model, case.feeds, case.expected, 1e-3 if "psp" in name else 1e-5)
    assert "GatherND" not in operators(model)
    assert [entry.domain for entry in model.opset_import] == [""]
    assert_settled(model, *options)


@pytest.mark.parametrize("layer", random_adaptive_layers(40, seed=4), ids=lambda _: "layer")
def test_random_layers(runtimes, six, layer):
    model = fix(layer.model())
    assert_layer_right(six if layer.dynamic or layer.indices else runtimes, layer, model)
    assert_settled(model)
    errors = [f for f in check(model, "--target=onnxruntime,openvino") if f["level"] == "error"]
    failing = {name for f in errors for way in f["deviations"] for name in way["targets"]}
    # ONNX Runtime 1.15 loads opset 19 but lacks its AveragePool, so naming it asks for a lower one.
    assert not errors or (layer.opset, failing) == (19, {"onnxruntime@1.15"})


@pytest.mark.parametrize("dynamic", [(), (2, 3)])
@pytest.mark.parametrize("is_max", [False, True])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_nan_and_infinity_stay_in_their_windows(six, poison, is_max, dynamic):
    layer = AdaptiveLayer((1, 8 * 11, 8, 11), (5, 4), is_max, dynamic=dynamic)
    x = noise(*layer.shape)
    # Each channel has one such cell, in another place.
    x[0].reshape(88, 88)[np.diag_indices(88)] = poison
    (expected,) = layer.expected(x)
    model = as_bytes(fix(layer.model()))
    for runtime in six:
        ((got,),) = runtime.run(model, [{"x": x}])
        # Whether a maximum keeps a NaN is up to the runtime.
        judged = ~np.isnan(expected) if is_max else np.ones_like(expected, bool)
        np.testing.assert_allclose(got[judged], expected[judged], atol=1e-5, err_msg=runtime.name)


@pytest.mark.parametrize(
    ("layer", "form", "nodes"),
    [
        (AdaptiveLayer((1, 2, 7, 9), (1, 1), dynamic=(2, 3)), "global", 1),
        (AdaptiveLayer((1, 2, 512, 512), (64, 7)), "regular", 2),
        (AdaptiveLayer((1, 2, 512, 512), (50, 9)), "tiled", 7),
        (AdaptiveLayer((1, 2, 512, 512), (50, 9), is_max=True), "tiled", 5),
        (AdaptiveLayer((1, 2, 1, 3), (6, 6)), "tiled", 3),
        (AdaptiveLayer((1, 2, 7, 9), (None, 1), dynamic=(2, 3)), "reduced", 1),
        (AdaptiveLayer((1, 2, 7, 9), (64, 64), dynamic=(2, 3)), "reduced", 52),
        (AdaptiveLayer((1, 2, 7, 9), (64, 64), True, dynamic=(2, 3), opset=18), "ranked", 39),
    ],
)
def test_the_cheapest_form_is_taken(layer, form, nodes):
    model = fix(layer.model())
    assert (forms(model), len(operators(model))) == ([form], nodes)


@pytest.mark.parametrize("dynamic", [(), (2, 3)])
@pytest.mark.parametrize("is_max", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-3), ("float64", 1e-12)])
def test_other_types(onnxruntimes, dtype, tolerance, is_max, dynamic):
    layer = AdaptiveLayer((1, 2, 8, 11), (5, 4), is_max, is_max, dynamic, dtype=dtype)
    model = fix(layer.model())
    assert_layer_right(onnxruntimes, layer, model, tolerance)
    assert_settled(model)


@pytest.mark.parametrize("is_max", [False, True])
def test_bfloat16(onnxruntimes, is_max):
    layer = AdaptiveLayer((1, 2, 8, 11), (5, 4), is_max)
    model = layer.model()
    pool = model.graph.node[0]
    pool.input[0], pool.output[0] = "narrow_x", "narrow_y"
    types = onnx.TensorProto
    model.graph.node.insert(0, helper.make_node("Cast", ["x"], ["narrow_x"], to=types.BFLOAT16))
    model.graph.node.append(helper.make_node("Cast", ["narrow_y"], ["y"], to=types.FLOAT))
    assert_layer_right(onnxruntimes, layer, fix(model), tolerance=2e-2)


def test_half_precision_does_not_overflow(onnxruntimes):
    layer = AdaptiveLayer((1, 1, 8), (5,), dtype="float16")
    x = np.full(layer.shape, 60000, np.float16)
    assert_right(onnxruntimes, fix(layer.model()), [{"x": x}], [[x[..., :5]]], tolerance=0)


@pytest.mark.parametrize("is_max", [False, True])
def test_a_whole_axis_at_opset_18(six, is_max):
    """No form suits every target. OpenCV's refusal is better than OpenVINO's wrong result."""
    layer = AdaptiveLayer((1, 2, 7, 9), (None, 1), is_max, dynamic=(2, 3), opset=18)
    assert_layer_right(six, layer, fix(layer.model()))


def test_a_long_signal(six):
    """OpenVINO computes integers in float, and the two sizes multiply to more than 2**24."""
    layer = AdaptiveLayer((1, 1, 160001), (997,), dynamic=(2,))
    assert_layer_right(six, layer, fix(layer.model()))


def test_a_convolution_may_follow(six):
    """OpenVINO would fold a closing Mul or Div into its weights."""
    layer = AdaptiveLayer((1, 1, 8, 11), (3, 3))
    model = layer.model()
    model.graph.node.append(helper.make_node("Conv", ["y", "weights"], ["z"]))
    model.graph.initializer.append(numpy_helper.from_array(np.ones((1, 1, 3, 3), "f"), "weights"))
    model.graph.output[0].name = "z"
    x = noise(*layer.shape)
    assert_right(six, fix(model), [{"x": x}], [[layer.expected(x)[0].sum(keepdims=True)]])


@pytest.mark.parametrize(("name", "guess"), GUESSED.items())
def test_an_unknown_output_size_is_only_guessed(name, guess):
    model = export(name)
    errors = [finding for finding in check(model) if finding["level"] == "error"]
    assert codes(errors) == {"baked-pool"}
    assert guess in errors[-1]["message"] and "--traced-shape" in errors[-1]["hint"]
    assert fix(model, expect=1) == model


def test_a_kernel_that_nothing_explains_is_left_even_with_guess():
    ones = export("dynamo-head-2d-dynamic")
    del ones.graph.node[1:]
    ones.graph.output[0].CopyFrom(tensor(ones.graph.node[0].output[0], [None] * 4))
    for model in (ones, export(LONE_KERNEL)):
        assert codes(check(model, "--guess"), "error") == {"baked-pool"}
        assert fix(model, "--guess", expect=1) == model


def test_a_kernel_that_is_right_stays_and_can_be_reshaped(six):
    model = export("dynamo-even-static")
    assert fix(model) == model
    for shape, size in [("x:1,2,7,10", (7, 10)), ("x:1,2,H,W", (2, 31))]:
        x = noise(1, 2, *size)
        expected = [[adaptive_pool(x, (3, 4), False)[0]]]
        assert_right(loading_dynamo(six), reshaped(model, shape), [{"x": x}], expected)


def test_the_traced_size_settles_a_baked_kernel(six):
    model = export(LONE_KERNEL)
    run("reshape", "-", "-o", "-", "--input-shape=1,2,6,9", input=as_bytes(model), expect=1)
    x = noise(1, 2, 7, 5)
    expected = [[adaptive_pool(x, (3, 3), False)[0]]]
    traced = "--traced-shape=1,2,6,9"
    for settled in (fix(model, traced), reshaped(model, "1,2,7,5", traced)):
        assert_right(loading_dynamo(six), settled, [{"x": x}], expected)


@pytest.mark.parametrize("shape", [(1, 2, 8, 11), (2, 8, 11)])
def test_a_fixed_model_can_be_reshaped(six, shape):
    x = noise(*shape[:-2], 13, 6)
    model = reshaped(fix(AdaptiveLayer(shape, (5, 4)).model()), ",".join(map(str, x.shape)))
    assert_right(six, model, [{"x": x}], [[adaptive_pool(x, (5, 4), False)[0]]])


@pytest.mark.parametrize("dynamic", [(), (2, 3)])
def test_the_record_survives_a_higher_opset(dynamic):
    model = fix(AdaptiveLayer((1, 2, 8, 11), (5, 4), True, True, dynamic, opset=11).model())
    raised = reshaped(fix(model, "--opset=19"), "1,2,10,8")
    assert [dim.dim_value for dim in raised.graph.output[0].type.tensor_type.shape.dim][2:] == [
        5,
        4,
    ]
    assert len(forms(raised)) == 1


def operand(model, op_type, slot):
    name = next(node for node in model.graph.node if node.op_type == op_type).input[slot]
    return next(constant for constant in model.graph.initializer if constant.name == name)


@pytest.mark.parametrize(
    ("op_type", "slot"), [("GatherND", 1), ("Where", 0), ("Where", 1), ("Gather", 1), ("Div", 1)]
)
def test_a_chain_that_computes_something_else_stays(op_type, slot):
    model = export("dynamo-uneven-static")
    constant = operand(model, op_type, slot)
    values = numpy_helper.to_array(constant).copy()
    values.flat[-1] = values.flat[-1] == 0
    constant.CopyFrom(numpy_helper.from_array(values, constant.name))
    assert fix(model) == model


@pytest.mark.parametrize(("sizing", "form"), [("static", "tiled"), ("dynamic", "reduced")])
def test_a_chain_needs_no_metadata(sizing, form):
    model = export(f"dynamo-uneven-{sizing}")
    for node in model.graph.node:
        del node.metadata_props[:]
    assert forms(fix(model)) == [form]


def test_windows_of_a_fixed_length_are_no_adaptive_pool():
    model = export("dynamo-none-dynamic")
    taps = [node for node in model.graph.node if node.op_type == "Range"][-1]
    taps.input[1] = "three"
    model.graph.initializer.append(numpy_helper.from_array(np.array(3), "three"))
    assert fix(model, expect=1) == model


def test_metadata_that_the_node_contradicts_is_ignored():
    model = export("dynamo-literal-dynamic")
    next(one for one in model.graph.node[0].attribute if one.name == "strides").ints[:] = [1, 1]
    model.graph.output[0].CopyFrom(tensor(model.graph.output[0].name, [None] * 4))
    assert fix(model, "--guess") == model


def test_check_names_an_aten_pool_and_its_shape():
    (finding,) = check(AdaptiveLayer((1, 2, 8, 11), (5, 4)).model(), expect=1)
    assert (finding["code"], finding["expected"]) == ("aten-pool", "1x2x5x4")


def test_check_names_the_runtimes_without_a_dynamic_form():
    model = fix(AdaptiveLayer((1, 2, 8, 11), (5, 4), dynamic=(2, 3)).model())
    for target, status in [("onnxruntime", 0), ("openvino", 0), ("opencv@4.13", 1), ("tvm", 1)]:
        check(model, "--target", target, expect=status)


@pytest.mark.parametrize("counts", [(0, 4), (-1, 4), (2**40, 4), (1, 2, 3)])
def test_an_impossible_output_size_is_reported(counts):
    model = AdaptiveLayer((1, 2, 8, 11), (5, 4)).model()
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.array(counts), "size"))
    assert codes(check(model)) - {"unknown-support"} == {"unreadable-pool"}
    assert fix(model) == model


def test_the_import_stays_while_another_node_needs_it():
    model = AdaptiveLayer((1, 2, 8, 11), (5, 4)).model()
    model.graph.node.append(helper.make_node("erfinv", ["y"], ["z"], domain=ATEN))
    model.graph.output[0].name = "z"
    assert [entry.domain for entry in fix(model).opset_import] == ["", ATEN]


def test_a_pool_in_a_function(onnxruntimes):
    size = helper.make_node("Constant", [], ["size"], value_ints=[5, 4])
    pool = helper.make_node("adaptive_avg_pool2d", ["a", "size"], ["b"], domain=ATEN)
    imports = [helper.make_opsetid("", 17), helper.make_opsetid(ATEN, 1)]
    function = helper.make_function("local", "Pool", ["a"], ["b"], [size, pool], imports)
    calls = [helper.make_node("Pool", [a], [b], domain="local") for a, b in ("xy", "uv")]
    feed = {"x": noise(1, 2, 8, 11), "u": noise(1, 2, 3, 6)}
    inputs = [tensor(name, x.shape) for name, x in feed.items()]
    outputs = [tensor(name, [None] * 4) for name in "yv"]
    model = fix(make_model(calls, inputs, outputs, functions=[function], domains=["local", ATEN]))
    assert ATEN.encode() not in as_bytes(model)
    expected = [adaptive_pool(x, (5, 4), False)[0] for x in feed.values()]
    assert_right(onnxruntimes, model, [feed], [expected])


def shape_of(feed):
    ((name, x),) = feed.items()
    return f"{name}:{','.join(map(str, x.shape))}"


@pytest.mark.parametrize("name", sorted(path.name for path in EXPORTS.glob("*-dynamic")))
def test_the_traced_shape_keeps_what_a_dynamic_export_states(onnxruntimes, name):
    case = load_case(EXPORTS / name)
    traced = f"--traced-shape={shape_of(case.feeds[0])}"
    targets = ["--target=onnxruntime"] * (name == BATCH_OF_INDICES)
    model = fix(case.model, traced, *targets)
    assert_right(onnxruntimes[-1:], model, case.feeds, case.expected)
    assert_settled(model, traced, *targets)
    for options in ([traced], [])[: 1 if name in (*GUESSED, LONE_KERNEL) else 2]:
        pinned = reshaped(case.model, shape_of(case.feeds[-1]), *options, *targets)
        assert_right(onnxruntimes[-1:], pinned, case.feeds[-1:], case.expected[-1:])


def test_none_survives_a_static_size(six):
    layer = AdaptiveLayer(shape=(1, 2, 4, 18), counts=(2, None))
    x = noise(1, 2, 5, 19)
    expected = [[adaptive_pool(x, (2, None), False)[0]]]
    for model in (layer.model(), fix(layer.model())):
        assert_right(six, reshaped(model, "1,2,5,19"), [{"x": x}], expected)
