"""The test models that come with the onnx package, fixed in one batch."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from on_disk import run
from onnx import numpy_helper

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
    return [(Path(entry["file"]), Path(entry["output"])) for entry in report["files"]]


def has_pool(path):
    return b"Pool" in path.read_bytes()


def test_models_without_a_pool_come_back_byte_for_byte(results):
    plain = [(source, output) for source, output in results if not has_pool(source)]
    assert len(plain) > 1700
    assert [source for source, output in plain if source.read_bytes() != output.read_bytes()] == []


def tensors(folder, pattern):
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(pattern))]


def test_rewritten_pools_keep_their_expected_outputs(results):
    changed = [pair for pair in results if pair[0].read_bytes() != pair[1].read_bytes()]
    assert len(changed) >= 3
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for source, output in changed:
        onnx.checker.check_model(output, full_check=True)
        session = onnxruntime.InferenceSession(output, options)
        names = [value.name for value in session.get_inputs()]
        stored = source.parent / "test_data_set_0"
        inputs, expected = tensors(stored, "input_*.pb"), tensors(stored, "output_*.pb")
        if not stored.exists():
            # The light networks have one stored output, for an input of evenly rising values.
            shape = session.get_inputs()[0].shape
            inputs = [np.linspace(0, 1, np.prod(shape), False, dtype=np.float32).reshape(shape)]
            expected = tensors(source.parent, f"{source.stem}_output_*.pb")
        actual = session.run(None, dict(zip(names, inputs, strict=True)))
        for ours, theirs in zip(actual, expected, strict=True):
            assert ours.shape == theirs.shape, source
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5, err_msg=str(source))
