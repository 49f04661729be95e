"""Real exports give PyTorch's stored outputs once they are fixed."""

import json

import numpy as np
import onnx
import pytest
from conformance.cases import load_case
from conformance.environments import select
from on_disk import CASES
from support import as_bytes, attributes, check, codes, fix

NOTES = json.loads((CASES / "cases.json").read_text())
COLUMNS = [release.name for release in select("eight")]


def names(*groups):
    return [
        f"{group}/{path.name}" for group in groups for path in sorted((CASES / group).iterdir())
    ]


def refused_for_another_reason(name, runtime):
    """An IR version, an element type or an operator that the runtime lacks."""
    was_refused = NOTES[name]["before"][COLUMNS.index(runtime.name)] == "R"
    return was_refused and (
        runtime.release.family == "opencv"
        or (runtime.name == "onnxruntime@1.15" and "dynamo" in name)
        or (runtime.name == "openvino@2023.1" and name.startswith("quantized"))
    )


def assert_fixed(runtimes, name, *options):
    case = load_case(CASES / name)
    options = [*options, *case.needs]
    model = fix(case.model, *options)
    for runtime in runtimes:
        if not refused_for_another_reason(name, runtime):
            assert case.judge(runtime, as_bytes(model), explain=True) == ".", runtime.name
    assert as_bytes(fix(model, *options)) == as_bytes(model)
    if "fp16" not in name:  # its converter leaves the nodes out of order
        onnx.checker.check_model(model, full_check=True)
    return model


@pytest.mark.parametrize("name", names("core", "networks", "exporters", "quantized"))
def test_auto(runtimes, name):
    assert_fixed(runtimes, name)


@pytest.mark.parametrize("name", names("core", "networks", "quantized"))
def test_pad(runtimes, onnxruntimes, name):
    model = assert_fixed(runtimes, name, "--strategy", "pad")
    if "qop" in name:  # a Pad of integers can break OpenCV
        model = assert_fixed(onnxruntimes, name, "--strategy=pad", "--target=onnxruntime")
    for node in model.graph.node:
        if "Pool" in node.op_type:
            assert not attributes(node).get("ceil_mode")
            assert not any(attributes(node)["pads"])


@pytest.mark.parametrize("strategy", ["auto", "pad"])
def test_pinned_values(runtimes, strategy):
    def outputs(name):
        case = load_case(CASES / "core" / name)
        model = as_bytes(fix(case.model, "--strategy", strategy))
        return [runtime.run(model, case.feeds)[0][0] for runtime in runtimes]

    assert {output.shape for output in outputs("extra-row")} == {(1, 16, 2, 3)}
    for output in outputs("last-divisor"):
        np.testing.assert_allclose(output.squeeze(), [[6, 7.5], [12, 13.5]], rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in names("exporters") if "needs" in NOTES[name]])
def test_a_guess_is_an_error_without_the_flag(name):
    model = load_case(CASES / name).model
    assert codes(check(model, expect=1), "error") == {"baked-pool"}
    assert as_bytes(fix(model, expect=1)) == model


@pytest.mark.parametrize("strategy", ["auto", "pad"])
@pytest.mark.parametrize("name", [name for name in names("quantized") if "qdq" in name])
def test_a_quantized_pool_stays_between_dequantize_and_quantize(name, strategy):
    graph = fix(load_case(CASES / name).model, "--strategy", strategy).graph
    (pool,) = [node for node in graph.node if "Pool" in node.op_type]
    assert [n.op_type for n in graph.node if pool.input[0] in n.output] == ["DequantizeLinear"]
    assert [n.op_type for n in graph.node if pool.output[0] in n.input] == ["QuantizeLinear"]


def test_the_exporters_pad_stays_for_another_consumer(onnxruntimes):
    case = load_case(CASES / "exporters/torch1.13-avg-cip1-drop-opset13")
    model = onnx.load_from_string(case.model)
    (pad,) = [node for node in model.graph.node if node.op_type == "Pad"]
    assert pad.name not in [node.name for node in fix(model).graph.node]

    model.graph.output.append(onnx.helper.make_tensor_value_info(pad.output[0], 1, [1, 2, 7, 8]))
    pooled, padded = onnxruntimes[-1].run(as_bytes(fix(model)), case.feeds)[0]
    np.testing.assert_allclose(pooled, case.expected[0][0], atol=1e-5)
    np.testing.assert_array_equal(padded[:, :, 1:-1, 1:-1], case.feeds[0]["x"])


def test_a_divisor_is_not_applied_again_after_the_record_is_stripped():
    model = fix(load_case(CASES / "exporters/dynamo2.10-divisor-opset18").model)
    for node in model.graph.node:
        node.ClearField("doc_string")
    assert "lost-divisor" not in codes(check(model))
