"""Export a small network whose ceil_mode pools most runtimes misread. Needs PyTorch and onnx.

    python export.py MODEL.onnx

Beside the model it writes MODEL.npz, with an input and PyTorch's output, for fix_and_run.py.
This script made ceil_mode.onnx and ceil_mode.npz.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn


def build_network() -> nn.Module:
    network = nn.Sequential()
    network.add_module("stem", nn.Conv2d(3, 8, kernel_size=3, padding=1))
    network.add_module("relu", nn.ReLU())
    # At an odd size the last window would start in the padding, so PyTorch drops it.
    network.add_module("downsample", nn.MaxPool2d(2, stride=2, padding=1, ceil_mode=True))
    network.add_module("mix", nn.Conv2d(8, 4, kernel_size=1))
    # At an even size the last window hangs over the padding, so PyTorch divides it by less.
    network.add_module("smooth", nn.AvgPool2d(3, stride=2, padding=1, ceil_mode=True))
    return network.eval()


def main(model: Path) -> None:
    torch.manual_seed(0)
    network = build_network()
    image = torch.randn(1, 3, 13, 19)
    torch.onnx.export(
        network,
        (image,),
        str(model),
        input_names=["image"],
        output_names=["features"],
        opset_version=17,
        dynamo=False,
    )
    features = network(image).detach()
    np.savez(model.with_suffix(".npz"), image=image.numpy(), features=features.numpy())
    print(f"Wrote {model}. PyTorch's output has shape {tuple(features.shape)}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
