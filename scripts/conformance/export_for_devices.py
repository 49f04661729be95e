"""Export three networks with PyTorch's defaults, as cases for `conform cases` on devices.

Needs what `export_networks` does.

    PYTHONPATH=scripts python -m conformance.export_for_devices DIR
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .export_networks import build, torch

nn = torch.nn


class PyramidHead(nn.Module):  # type: ignore[name-defined,misc]
    """PSPNet's head: averages over 1, 2, 3 and 6 bins a side, scaled up and joined."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, stride=2, padding=1)
        self.branches = nn.ModuleList(
            nn.Sequential(nn.AdaptiveAvgPool2d(bins), nn.Conv2d(16, 4, 1), nn.ReLU())
            for bins in (1, 2, 3, 6)
        )
        self.fuse = nn.Conv2d(32, 40, 3, padding=1)

    def forward(self, x: Any) -> Any:
        x = self.stem(x)
        pyramid = [
            nn.functional.interpolate(branch(x), x.shape[2:], mode="bilinear")
            for branch in self.branches
        ]
        return self.fuse(torch.cat([x, *pyramid], 1))


def export(network: Any, sizes: tuple[int, int], folder: Path) -> None:
    x = torch.randn(1, 3, *sizes)
    with torch.no_grad():
        y = network(x)
    # Tolerances are absolute, so the outputs are brought to a known size.
    last = [m for m in network.modules() if isinstance(m, nn.Conv2d | nn.Linear)][-1]
    with torch.no_grad():
        for parameter in last.parameters():
            parameter /= y.abs().max()
        y = network(x)
    folder.mkdir(parents=True, exist_ok=True)
    model = torch.onnx.export(network, (x,), input_names=["x"], verbose=False).model_proto
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "io_0.npz", allow_pickle=False, **{"in:x": x.numpy(), "out:0": y.numpy()})


def main(folder: Path) -> None:
    for name in ("squeezenet1_1", "resnet10t"):
        export(build(name), (66, 82), folder / name)
    export(PyramidHead().eval(), (49, 65), folder / "pyramid")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
