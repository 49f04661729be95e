"""Store PyTorch's own outputs for the test of the oracle."""

import json
import sys
from dataclasses import asdict, replace

import numpy as np

from ..layers import Layer, random_layers
from ..worker import Array
from .parts import torch

SEED, COUNT = 7, 200


def pytorch_outputs(layer: Layer, x: Array) -> list[Array]:
    options = {
        "kernel_size": [axis.kernel for axis in layer.axes],
        "stride": [axis.stride for axis in layer.axes],
        "padding": [axis.begin for axis in layer.axes],
        "ceil_mode": layer.ceil_mode,
    }
    if layer.op == "AveragePool":
        pool = getattr(torch.nn.functional, f"avg_pool{len(layer.axes)}d")
        return [pool(torch.from_numpy(x), count_include_pad=layer.count_pads, **options).numpy()]
    pool = getattr(torch.nn.functional, f"max_pool{len(layer.axes)}d")
    dilation = [axis.dilation for axis in layer.axes]
    outputs = pool(torch.from_numpy(x), dilation=dilation, return_indices=True, **options)
    return [output.numpy() for output in outputs]


def main(path: str) -> None:
    layers, cells = [], []
    for layer in random_layers(SEED, COUNT):
        x = replace(layer, batch=1, channels=2, dynamic=False).inputs()[0].round(1)
        arrays = [x, *pytorch_outputs(layer, x)]
        layers.append(asdict(layer) | {"shapes": [array.shape for array in arrays]})
        cells += [array.astype(np.float32).ravel() for array in arrays]
    np.savez_compressed(path, layers=json.dumps(layers).encode(), cells=np.concatenate(cells))


if __name__ == "__main__":
    main(sys.argv[1])
