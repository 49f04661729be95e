"""What `export` promises beyond the pools: arguments, files, `check`, and leaving no trace."""

import gzip
import io

import numpy as np
import onnx
import poolfix
import pytest
import torch
from exporting import TARGETS, Calls, assert_right, dynamic
from torch import nn
from torch.nn import functional as F

IMAGE = (1, 3, 12, 8)


def head():
    return Calls(nn.Sequential(nn.Conv2d(3, 64, 3), nn.AdaptiveAvgPool2d((2, 3))))


def test_check_runs_other_sizes_against_the_module(dynamo, tmp_path):
    path = tmp_path / "head.onnx"
    settings = {"check": True, "targets": "onnxruntime", **dynamic(dynamo, [2, 3])}
    result = poolfix.export(head(), (torch.randn(IMAGE),), path, **settings)
    assert result and result.comparison
    assert (result.file, result.output, result.data) == (str(path), str(path), None)
    assert ".poolfix-" not in result.text + result.json + result.sarif
    assert {file.name for file in tmp_path.iterdir()} <= {"head.onnx", "head.onnx.data"}
    assert len({sample.size for sample in result.comparison.samples} - {"1x3x12x8"}) == 3
    assert {sample.reference for sample in result.comparison.samples} == {"the PyTorch module"}
    assert "4 of 4 runs agree" in str(result)


def test_check_finds_a_size_that_python_baked_in():
    module = Calls(lambda x: x.sum(3) / int(x.shape[3]))
    result = poolfix.export(module, torch.randn(IMAGE), check=True, **dynamic(False, [3]))
    assert not result
    assert [run.outcome for run in result.comparison.runs] == ["agrees", *["wrong-values"] * 3]


def test_the_traced_shape_lets_fix_repair_a_baked_size(runtimes):
    module = Calls(lambda x: x.relu().reshape(1, 3, int(x.shape[2]) * int(x.shape[3])))
    result = poolfix.export(module, torch.randn(IMAGE), targets=TARGETS, **dynamic(False, [2, 3]))
    assert result, result.text
    assert_right(result.data, module, [(1, 3, 7, 5)], runtimes)


class Nested(nn.Module):
    def forward(self, unused, pair, scale=None, mask=None):
        return {"y": F.adaptive_max_pool2d(pair[0] * mask, 3) * scale + pair[1]}


def test_check_follows_nested_keyword_and_unused_arguments(dynamo):
    args = (torch.zeros(5), [torch.randn(IMAGE), torch.randn(3, 3)])
    kwargs = {"mask": torch.tensor([[[1]], [[0]], [[1]]]), "scale": torch.randn(3, 1, 1)}
    module = Nested().eval()
    result = poolfix.export(module, args, kwargs=kwargs, dynamo=dynamo, check="onnxruntime")
    assert result.comparison.ok, result.text


def test_exporting_again_replaces_the_weights(runtimes, tmp_path):
    path = tmp_path / "head.onnx"
    for module in (head(), head()):
        assert poolfix.export(module, torch.randn(IMAGE), f=path, dynamo=True, targets=TARGETS)
    assert (tmp_path / "head.onnx.data").stat().st_size > 6000
    assert_right(onnx.load(path).SerializeToString(), module, [IMAGE], runtimes)


def test_options_of_fix_and_every_kind_of_destination(tmp_path):
    module, x = Calls(nn.MaxPool2d(3, 2, ceil_mode=True)), torch.randn(IMAGE)
    settings = {"dynamo": False, "opset_version": 13, "strategy": "pad", "opset": 19}
    result = poolfix.export(module, x, **settings)
    assert result.to_proto().opset_import[0].version == 19
    assert "Pad" in [node.op_type for node in result.to_proto().graph.node]
    poolfix.export(model=module, args=x, f=(file := io.BytesIO()), **settings)
    poolfix.export(module, x, packed := tmp_path / "m.onnx.gz", **settings)
    assert file.getvalue() == gzip.decompress(packed.read_bytes()) == result.data


def state_of_pytorch():
    from poolfix._export.torchscript import _registry

    symbolics = {name: group for name, group in _registry()._registry.items() if "pool" in name}
    return symbolics, dict(vars(F)), torch._C._len_torch_function_stack()


def fail(x):
    F.adaptive_avg_pool2d(x, 2)
    raise ZeroDivisionError("in the model")


@pytest.mark.parametrize("fails", [False, True], ids=["succeeds", "fails"])
def test_the_module_and_pytorch_are_left_as_they_were(fails, dynamo, tmp_path):
    module = Calls(nn.BatchNorm2d(3), nn.AdaptiveAvgPool2d(5), *[fail] * fails).train()
    module.parts[0].eval()
    weights = {name: value.clone() for name, value in module.state_dict().items()}
    before, attributes = state_of_pytorch(), dict(vars(module))
    path = tmp_path / "model.onnx"
    path.write_bytes(b"an earlier model")
    if fails:
        with pytest.raises(Exception, match="in the model"):
            poolfix.export(module, torch.randn(IMAGE), path, dynamo=dynamo)
        assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {
            path: b"an earlier model"
        }
    else:
        assert poolfix.export(
            module, torch.randn(IMAGE), path, dynamo=dynamo, check=True
        ).comparison
    assert state_of_pytorch() == before and vars(module) == attributes
    assert [part.training for part in module.modules()] == [True, True, False, True]
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "exception", "words"),
    [
        ({"targets": "onnxrumtime"}, poolfix.UsageError, "onnxruntime"),
        ({"check": "tvm"}, poolfix.UsageError, "pip install apache-tvm"),
        ({"path": "absent/model.onnx"}, poolfix.FileError, "absent/model.onnx: No such"),
        ({"path": "."}, poolfix.FileError, "folder"),
    ],
)
def test_a_mistake_is_named_before_the_model_is_traced(settings, exception, words):
    with pytest.raises(exception, match=words):
        poolfix.export(Calls(fail), torch.randn(IMAGE), **settings)


def test_an_onnx_program_is_a_source(runtimes):
    module = Calls(nn.AvgPool2d(3, 2, 1, ceil_mode=True, divisor_override=2))
    program = torch.onnx.export(module, (torch.randn(IMAGE),), dynamo=True, verbose=False)
    assert not poolfix.check(program)
    fixed = poolfix.fix(program, targets=TARGETS)
    assert poolfix.verify(program, fixed.data, targets=TARGETS)
    assert_right(fixed.data, module, [IMAGE], runtimes)
    (fault,) = poolfix.compare(program, reference=module).faults
    assert fault.op_type == "AveragePool"


def test_compare_passes_over_sizes_that_the_module_refuses():
    module = Calls(nn.PixelUnshuffle(2))
    model = poolfix.export(module, torch.randn(IMAGE), **dynamic(False, [2, 3])).data
    comparison = poolfix.compare(model, reference=module)
    assert comparison and "not tried at 1x3x65x83" in comparison.text
    with pytest.raises(poolfix.UsageError, match="module fails at 1x3x5x5"):
        poolfix.compare(model, {"x": np.ones((1, 3, 5, 5))}, reference=module)
    assert poolfix.compare(model, {"x": torch.ones(IMAGE, requires_grad=True)}, reference=module)
