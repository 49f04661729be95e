"""Export each network at its first size with both exporters, beside PyTorch's outputs at all.

Needs PyTorch, torchvision, timm, transformers and onnxscript. Weights are random, but for those of
the pretrained networks, which are exported only when they are named.

    PYTHONPATH=scripts python -m reshaping.export DIR [NAME...]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from reshaping.networks import NETWORKS, Network, torch
from reshaping.tabled import PRETRAINED, TABLED


def build(network: Network) -> Any:
    """The network with batch statistics under which every layer shows in the output."""
    torch.manual_seed(0)
    model = network.build()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(module.weight)
            module.momentum = None
    model.train()(torch.randn(4, *network.shapes[0][1:]))
    return model.eval()


def export(name: str, network: Network, root: Path) -> None:
    model = build(network)
    inputs = [torch.randn(*shape) for shape in network.shapes]
    results = [model(x) for x in inputs]
    for exporter in ("torchscript", "dynamo"):
        folder = root / f"{name}-{exporter}"
        folder.mkdir(parents=True, exist_ok=True)
        options: dict[str, Any] = {"opset_version": 17, "dynamo": False}
        if exporter == "dynamo":
            options = {"opset_version": 18, "external_data": False, "verbose": False}
        torch.onnx.export(model, (inputs[0],), folder / "model.onnx", input_names=["x"], **options)
        for index, (x, result) in enumerate(zip(inputs, results, strict=True)):
            outputs = result if isinstance(result, tuple) else (result,)
            io = {f"out:{i}": output.numpy() for i, output in enumerate(outputs)}
            np.savez(folder / f"io_{index}.npz", **io, **{"in:x": x.numpy()})


if __name__ == "__main__":
    torch.set_num_threads(1)
    with torch.no_grad():
        for chosen in sys.argv[2:] or NETWORKS | TABLED:
            print(chosen, flush=True)
            export(chosen, (NETWORKS | TABLED | PRETRAINED)[chosen], Path(sys.argv[1]))
