"""The check that `export` makes by default, the opset that it reaches, and training mode."""

import copy
import os
import resource
import signal
import sys

import onnx
import onnxruntime
import poolfix
import pytest
import torch
from exporting import Calls, dynamic
from torch import nn
from torch.nn import functional as F

IMAGE = (1, 3, 11, 11)


def export(module, *args, dynamo=False, **settings):
    return poolfix.export(module, args, dynamo=dynamo, **{"verbose": False} | settings)


def runtimes_of(result):
    return {run.runtime.partition("@")[0] for run in result.comparison.runs}


def test_a_baked_size_fails_by_default():
    module = Calls(lambda x: x + 1 if x.shape[3] > 11 else x - 1)
    settings = dynamic(False, [3])
    result = export(module, torch.randn(IMAGE), **settings)
    assert not result and not result.errors and runtimes_of(result) == {"onnxruntime"}
    assert set(result.verdicts.values()) == {"fails", "not known"}
    assert "stands in" not in result.text
    unchecked = export(module, torch.randn(IMAGE), check=False, **settings)
    assert unchecked and unchecked.comparison is None and unchecked.data == result.data


def without_softplus(path, inputs):
    if any(node.op_type == "Softplus" for node in onnx.load(path).graph.node):
        raise RuntimeError("there is no such layer")
    return onnxruntime.InferenceSession(path).run(None, inputs)


def test_an_export_is_repaired_on_a_device_against_the_module(dynamo, tmp_path):
    x, path = torch.randn(IMAGE), tmp_path / "m.onnx"
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Softplus()).eval()
    result = poolfix.export(module, (x,), path, dynamo=dynamo, run=without_softplus)
    assert result and result.verdicts == {"runner": "ran right"}, result.text
    (y,) = without_softplus(str(path), {onnx.load(path).graph.input[0].name: 3 * x.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), module(3 * x))
    baked = Calls(lambda x: x + 1 if x.shape[3] > 11 else x - 1)
    assert not export(baked, x, run=without_softplus, **dynamic(False, [3]))


def test_a_run_at_other_sizes_settles_a_doubt():
    x, settings = torch.randn(1, 3, 10, 10), dynamic(False, [2, 3])
    literal = Calls(lambda x: F.interpolate(x, size=(20, 20), mode="bilinear"))
    baked = Calls(lambda x: F.interpolate(x, [2 * int(n) for n in x.shape[2:]], mode="bilinear"))
    assert not export(literal, x, check=False, **settings)
    result = export(literal, x, **settings)
    assert result and not result.errors, result.text
    result = export(baked, x, **settings)
    assert not result and not result.comparison and result.errors


@pytest.mark.parametrize("target", ["opencv", "qnn", "onnxruntime@1.15"])
def test_onnxruntime_stands_in_for_a_target_that_is_not_here(target):
    result = export(
        Calls(nn.MaxPool2d(2, 2, 1, ceil_mode=True)), torch.randn(IMAGE), targets=target
    )
    assert result and runtimes_of(result) == {"onnxruntime"}, result.text
    assert "was not run" in result.text and "stands in" in result.text


def test_a_named_target_is_run_itself():
    result = export(Calls(nn.ReLU()), torch.randn(IMAGE), targets=iter(["onnxruntime"]))
    assert result and result.comparison and "stands in" not in result.text


def test_a_check_that_cannot_be_made_is_a_warning_unless_it_was_asked_for(monkeypatch):
    module, x = Calls(nn.ReLU()), torch.randn(IMAGE)
    with pytest.warns(UserWarning, match="not checked: .* NumPy"):
        assert export(module, x.bfloat16())
    with pytest.warns(UserWarning, match="not checked: .*NOT_IMPLEMENTED"):
        assert export(Calls(nn.Conv2d(3, 3, 1).double()), x.double())
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.warns(UserWarning, match="pip install onnxruntime"):
        result = export(module, x)
    assert result and result.comparison is None and "not checked" in result.text
    with pytest.raises(poolfix.UsageError, match="no runtime"):
        export(module, x, check=True)


def test_of_a_random_module_only_the_random_values_are_spared():
    def noisy(x):
        return x + torch.randn_like(x)

    x, settings = torch.randn(IMAGE), dynamic(False, [3])
    result = export(Calls(noisy, torch.relu), x, **settings)
    assert result and "random nodes" in result.text and "only their shapes" in result.text
    assert not export(Calls(noisy, lambda x: x + float(x.shape[3] > 11)), x, **settings)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))
        self.seen, self.calls = [], 0

    def forward(self, x):
        if not torch.jit.is_tracing():
            self.total += torch.rand(())
            self.seen.append(x.shape)
            self.calls += 1
        return x.relu_()


def test_the_check_changes_neither_module_nor_arguments_nor_generator():
    module, x = Stateful().eval(), torch.rand(IMAGE)
    before, generator = copy.deepcopy(x), torch.get_rng_state()
    assert export(module, x, **dynamic(False, [3])).comparison
    assert (module.total, module.seen, module.calls) == (0, [], 0)
    assert torch.equal(x, before) and torch.equal(generator, torch.get_rng_state())


def test_training_mode_is_an_error_that_names_eval(dynamo):
    layers = [nn.Dropout(), nn.Dropout2d() if dynamo else nn.BatchNorm2d(3)]
    module, x = Calls(*layers).train(), torch.randn(2, 3, 5, 5)
    settings = {"dynamo": True} if dynamo else {"training": torch.onnx.TrainingMode.PRESERVE}
    settings["targets"] = "onnxruntime@1.26+"  # others miscompute a norm that trains
    result = export(module, x, **settings)
    assert not result and len(result.errors) >= 2
    assert all(e.code == "training-mode" and ".eval()" in e.hint for e in result.errors)
    meant = export(module, x, keep=[error.node for error in result.errors], **settings)
    assert meant.comparison and meant, meant.text


def test_norms_that_always_go_by_the_batch_do_not_train(dynamo):
    layers = [nn.BatchNorm2d(3, track_running_stats=False), nn.InstanceNorm2d(3), nn.Dropout()]
    settings = {"dynamo": dynamo, "opset_version": 18, "targets": "onnxruntime@1.26+"}
    result = export(Calls(*layers), torch.randn(2, 3, 5, 5), **settings)
    assert result and result.comparison, result.text


def test_the_opset_is_reached_or_the_export_fails():
    layers = nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LayerNorm(4), nn.GELU()
    x = torch.randn(IMAGE)
    result = export(Calls(nn.Sequential(*layers)), x, dynamo=True, opset_version=11)
    assert result and result.to_proto().opset_import[0].version == 11
    result = export(Calls(nn.ReLU()), x, opset_version=20, targets="onnxruntime@1.15", check=False)
    assert not result and "opset" in result.errors[0].message


class Difference(nn.Module):
    def forward(self, a, b):
        return F.max_pool2d(a, 2) - 2 * F.max_pool2d(b, 2)


class Middle(nn.Module):
    def forward(self, a, b, c=None, scale=2.0):
        return F.max_pool2d(b, 2) * scale


def test_keywords_in_another_order(dynamo):
    x, axes = torch.randn(IMAGE), {name: {2: "h", 3: "w"} for name in "ab"}
    settings = {"kwargs": {"b": x + 1, "a": x}, "input_names": ["a", "b"], "dynamic_axes": axes}
    result = export(Difference().eval(), dynamo=dynamo, check="onnxruntime", **settings)
    assert result, result.text


@pytest.mark.parametrize("count", [2, 3])
def test_unused_arguments_of_the_same_shape(count):
    result = export(Middle().eval(), *(torch.randn(IMAGE) for _ in range(count)))
    assert result and result.comparison, result.text


def test_complex_numbers():
    module = Calls(lambda x: torch.fft.rfft(x.abs()))
    result = export(module, torch.randn(3, 8, dtype=torch.complex64), dynamo=True)
    assert result and result.comparison, result.text


@pytest.mark.skipif(torch.__version__ < "2.11", reason="this PyTorch has no ExportableModule")
def test_a_module_with_its_own_example():
    class Exportable(Difference, torch.onnx.ExportableModule):
        def example_arguments(self):
            return (torch.randn(1, 3, 8, 8),), {"b": torch.randn(1, 3, 8, 8)}

        def dynamic_shapes(self):
            steps = 2 * torch.export.Dim("half", min=2)
            return {name: {3: steps} for name in "ab"}

    result = export(Exportable().eval())
    assert result and len(result.comparison.samples) > 1, result.text


@pytest.mark.parametrize("mishap", ["signal", "no room"])
def test_an_export_that_is_cut_short_leaves_the_earlier_one(mishap, tmp_path, monkeypatch):
    path, x = tmp_path / "model.onnx", torch.randn(IMAGE)
    poolfix.export(Calls(nn.Conv2d(3, 64, 3)), x, path, dynamo=True, check=False)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    if (child := os.fork()) == 0:
        try:
            if mishap == "signal":
                monkeypatch.setattr(
                    "poolfix._export.run.Check.run", lambda *_: signal.raise_signal(signal.SIGTERM)
                )
            else:
                resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
            poolfix.export(Calls(nn.Conv2d(3, 64, 3)), x, path, dynamo=True, verbose=False)
        except poolfix.FileError:
            os._exit(2)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == (-signal.SIGTERM if mishap == "signal" else 2)
    assert len(before) == 2 and {file: file.read_bytes() for file in tmp_path.iterdir()} == before
