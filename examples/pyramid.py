"""Export a pretrained ResNet under a pyramid pooling head, and compare it on real runtimes.

    pip install ".[export,onnxruntime,openvino]" timm
    python pyramid.py FOLDER

It downloads timm/resnet18.a1_in1k (47 MB). The model is exported twice with a dynamic height and
width: by PyTorch alone, which bakes the traced size in, and by poolfix. It exits 1 unless
poolfix's export gives PyTorch's output at every size.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import poolfix
import timm
import torch
from torch import nn
from torch.nn import functional


class PyramidClassifier(nn.Module):  # type: ignore[misc, unused-ignore]
    """ImageNet scores for the whole image, and for each cell of a 2x2 and a 3x3 grid."""

    def __init__(self) -> None:
        super().__init__()
        self.resnet = timm.create_model("resnet18.a1_in1k", pretrained=True)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = self.resnet.forward_features(image)
        cells = [functional.adaptive_avg_pool2d(features, n).flatten(2) for n in (1, 2, 3)]
        return self.resnet.fc(torch.cat(cells, dim=2).transpose(1, 2))


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    module = PyramidClassifier().eval()
    traced = (torch.randn(1, 3, 192, 192),)
    settings: dict[str, Any] = {
        "dynamo": True,
        "input_names": ["image"],
        "output_names": ["scores"],
        "dynamic_shapes": {"image": {2: "height", 3: "width"}},
        "verbose": False,
    }
    # An input of another size with PyTorch's output, for `poolfix compare --data`.
    image = torch.randn(1, 3, 224, 320)
    np.savez(folder / "sample.npz", image=image.numpy(), scores=module(image).detach().numpy())

    print("\nBy PyTorch alone:")
    torch.onnx.export(module, traced, folder / "plain.onnx", **settings)
    print(poolfix.compare(folder / "plain.onnx", folder / "sample.npz"))

    print("\nBy poolfix:")
    targets = ["onnxruntime", "openvino"]
    result = poolfix.export(
        module, traced, folder / "pyramid.onnx", targets=targets, check=True, **settings
    )
    print(result)
    return 0 if result else 1


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
