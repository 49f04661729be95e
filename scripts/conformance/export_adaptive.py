"""Export networks and layers with adaptive pools, as cases for `conform cases`.

Needs PyTorch, torchvision and onnxscript. Weights are random, so nothing is downloaded.

    PYTHONPATH=scripts python -m conformance.export_adaptive DIR dynamo-alexnet-static ...
"""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx

torch = import_module("torch")
nn, functional = torch.nn, torch.nn.functional


def module(forward: Any) -> Any:
    """Dynamo's stack traces keep only the functions that are named forward."""
    forward.__code__ = forward.__code__.replace(co_name="forward")
    return type("Call", (nn.Module,), {"forward": staticmethod(forward)})()


def literal_size(x: Any) -> Any:
    return functional.adaptive_avg_pool2d(x, (3, 4))


def literal_indices(x: Any) -> Any:
    return functional.adaptive_max_pool2d(x, 3, return_indices=True)


def computed_size(x: Any) -> Any:
    return functional.adaptive_avg_pool2d(x, (x.shape[2] // 2, x.shape[3] // 3))


def head(pool: Any, features: int) -> Any:
    return nn.Sequential(pool, nn.Flatten(), nn.Linear(features, 2))


def pyramid() -> Any:
    pools = [nn.AdaptiveAvgPool2d(count) for count in (2, 3, 6)]
    network: Any = module(lambda x: tuple(pool(x) for pool in network.pools))
    network.pools = nn.ModuleList(pools)
    return network


def alexnet() -> Any:
    return import_module("torchvision.models").alexnet(num_classes=10)


# How to build each, and its traced input.
NETWORKS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "alexnet": (alexnet, (1, 3, 97, 131)),
    "uneven": (lambda: nn.Sequential(nn.AdaptiveAvgPool2d((5, 4))), (1, 2, 3, 7)),
    "even": (lambda: nn.Sequential(nn.AdaptiveAvgPool2d((3, 4))), (1, 2, 6, 12)),
    "none": (lambda: nn.Sequential(nn.AdaptiveAvgPool2d((None, 4))), (1, 2, 7, 10)),
    "unbatched": (lambda: nn.Sequential(nn.AdaptiveAvgPool2d((3, 4))), (2, 7, 10)),
    "max-indices": (lambda: nn.Sequential(nn.AdaptiveMaxPool2d((3, 4), True)), (2, 2, 7, 10)),
    "literal": (lambda: module(literal_size), (1, 2, 6, 12)),
    "literal-indices": (lambda: module(literal_indices), (2, 2, 6, 12)),
    "computed": (lambda: module(computed_size), (1, 2, 7, 10)),
    "head-1d": (lambda: head(nn.AdaptiveMaxPool1d(4), 8), (1, 2, 12)),
    "head-2d": (lambda: head(nn.AdaptiveAvgPool2d(3), 18), (1, 2, 3, 3)),
    "pyramid": (pyramid, (1, 2, 12, 18)),
}


def export(network: Any, x: Any, path: Path, exporter: str, axes: range) -> None:
    options: dict[str, Any] = {"dynamo": exporter == "dynamo", "opset_version": 18}
    if exporter == "dynamo":
        dims = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        options |= {"external_data": False, "verbose": False, "dynamic_shapes": (dims,)}
    else:
        options["operator_export_type"] = torch.onnx.OperatorExportTypes.ONNX_ATEN_FALLBACK
        options["dynamic_axes"] = {"x": {axis: f"size{axis}" for axis in axes}}
    torch.onnx.export(network, (x,), str(path), input_names=["x"], **options)


def forget_folders(path: Path) -> None:
    """Stack traces name the files of the machine that exported."""
    model = onnx.load(path)
    for node in model.graph.node:
        for entry in node.metadata_props:
            entry.value = re.sub(r'File "[^"]*/', 'File "', entry.value)
    onnx.save(model, path)


def export_case(case: str, root: Path) -> None:
    """`case` is such as dynamo-alexnet-static or torchscript-none-dynamic."""
    exporter, *words, sizing = case.split("-")
    build, shape = NETWORKS["-".join(words)]
    torch.manual_seed(0)
    network = build().eval()
    axes = range(1 if "unbatched" in words else 2, len(shape) if sizing == "dynamic" else 0)
    folder = root / case
    folder.mkdir(parents=True, exist_ok=True)
    export(network, torch.randn(shape), folder / "model.onnx", exporter, axes)
    forget_folders(folder / "model.onnx")
    for index, growth in enumerate((0, 1, shape[-1]) if axes else (0,)):
        x = torch.randn([size + growth * (i in axes) for i, size in enumerate(shape)])
        result = network(x)
        outputs = result if isinstance(result, tuple) else (result,)
        io = {f"out:{i}": output.numpy() for i, output in enumerate(outputs)}
        np.savez_compressed(folder / f"io_{index}.npz", **{"in:x": x.numpy()}, **io)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with torch.no_grad():
        for name in sys.argv[2:]:
            export_case(name, Path(sys.argv[1]))
