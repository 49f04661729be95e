"""The test models that come with the onnx package, fixed in one batch."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from on_disk import run
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as LacksKernel

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


@pytest.fixture(scope="module", params=["auto", "pad"])
def results(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("onnx")
    done = run(
        "fix", DATA, "--out-dir", out, "--strategy", request.param, "--format=json", expect=None
    )
    report = json.loads(done.stdout)
    assert report["failures"] == []
    assert len(report["files"]) == len(list(DATA.rglob("*.onnx"))) > 1800
    return [
        (Path(entry["file"]), Path(entry["output"]), any(f["fixed"] for f in entry["findings"]))
        for entry in report["files"]
    ]


@pytest.mark.many_starts
def test_models_with_nothing_to_fix_come_back_byte_for_byte(results):
    plain = [(source, output) for source, output, is_fixed in results if not is_fixed]
    assert len(plain) > 1600
    assert [source for source, output in plain if source.read_bytes() != output.read_bytes()] == []


def tensors(folder, pattern):
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(pattern))]


def session_for(path, original):
    """ONNX's evaluator stands in where ONNX Runtime cannot load the original either."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnxruntime.InferenceSession(original, options)
    except (Fail, InvalidGraph, LacksKernel):
        return ReferenceEvaluator(str(path))
    return onnxruntime.InferenceSession(path, options)


@pytest.mark.many_starts
def test_fixed_models_keep_their_expected_outputs(results):
    changed = [(source, output) for source, output, is_fixed in results if is_fixed]
    assert len(changed) >= 70
    for source, output in changed:
        onnx.checker.check_model(output, full_check=True)
        session, graph = session_for(output, source), onnx.load(output).graph
        weights = {each.name for each in graph.initializer}
        fed = [value for value in graph.input if value.name not in weights]
        names = [value.name for value in fed]
        stored = source.parent / "test_data_set_0"
        inputs, expected = tensors(stored, "input_*.pb"), tensors(stored, "output_*.pb")
        if not stored.exists():
            # The light networks have one stored output, for an input of evenly rising values.
            shape = [axis.dim_value for axis in fed[0].type.tensor_type.shape.dim]
            inputs = [np.linspace(0, 1, np.prod(shape), False, dtype=np.float32).reshape(shape)]
            expected = tensors(source.parent, f"{source.stem}_output_*.pb")
        actual = session.run(None, dict(zip(names, inputs, strict=True)))
        for ours, theirs in zip(actual, expected, strict=True):
            assert ours.shape == theirs.shape, source
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5, err_msg=str(source))
