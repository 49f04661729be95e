"""The oracle of every random test, against outputs that PyTorch itself computed."""

import json
import math
from pathlib import Path

import numpy as np
from conformance import oracle
from conformance.oracle import Axis

STORED = Path(__file__).parents[1] / "cases" / "oracle" / "pytorch.npz"


def stored_layers():
    with np.load(STORED) as stored:
        layers, cells = json.loads(stored["layers"].item()), stored["cells"]
    for layer in layers:
        arrays = []
        for shape in layer["shapes"]:
            array, cells = np.split(cells, [math.prod(shape)])
            arrays.append(array.reshape(shape))
        yield layer, arrays


def test_oracle_gives_pytorchs_outputs():
    kinds = set()
    for layer, (x, *wanted) in stored_layers():
        axes = [Axis(**axis) for axis in layer["axes"]]
        if layer["op"] == "MaxPool":
            got = oracle.max_pool(x, axes, layer["ceil_mode"])
        else:
            got = [oracle.average_pool(x, axes, layer["ceil_mode"], layer["count_pads"])]
        for mine, theirs in zip(got, wanted, strict=True):
            assert mine.shape == theirs.shape, layer
            np.testing.assert_allclose(mine, theirs, atol=1e-5, err_msg=str(layer))
        kinds.add((len(axes), layer["op"], layer["count_pads"]))
    assert len(kinds) == 9


def test_onnx_numbers_indices_through_the_whole_tensor():
    per_channel = np.array([1, 5]).reshape(1, 2, 1, 1)
    assert oracle.onnx_indices(per_channel, (1, 2, 2, 3)).ravel().tolist() == [1, 11]
    assert oracle.onnx_indices(per_channel, (1, 2, 2, 3), True).ravel().tolist() == [2, 11]
