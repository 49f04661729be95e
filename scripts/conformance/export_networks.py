"""Export real networks that use ceil_mode, as cases for `conform cases` and `conform slowdown`.

Needs PyTorch, torchvision, timm and onnxscript. Weights are random, so nothing is downloaded.

    PYTHONPATH=scripts python -m conformance.export_networks DIR [NAME...]
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

TORCHVISION = {
    "squeezenet1_0": {},
    "squeezenet1_1": {},
    "googlenet": {"aux_logits": False, "init_weights": False},
}
TIMM = [
    "resnet10t",
    "resnet18d",
    "resnest14d",
    "resnetv2_50d",
    "regnetv_064",
    "legacy_seresnet18",
    "ese_vovnet19b_dw",
    "hgnetv2_b0",
    "volo_d1_224",
]
# A table of positions ties this one to one size. At this size its pools meet 25x25 cells.
FIXED_SIZES = {"volo_d1_224": 201}
# The first is the traced size. Halving it gives odd sizes all the way down.
SIZES = [(225, 161), (99, 131), (96, 110)]
RELATIVE_TOLERANCE = 1e-3

torch = import_module("torch")


def sizes_of(name: str) -> list[tuple[int, int]]:
    return [(FIXED_SIZES[name],) * 2] if name in FIXED_SIZES else SIZES


def build(name: str) -> Any:
    """A network whose every branch reaches the output, so that a wrong pool shows there."""
    torch.manual_seed(0)
    if name in TORCHVISION:
        network = import_module("torchvision.models").get_model(name, **TORCHVISION[name])
    else:
        network = import_module("timm").create_model(name, img_size=FIXED_SIZES.get(name))
    if not any(getattr(module, "ceil_mode", False) for module in network.modules()):
        raise ValueError(f"{name} does not use ceil_mode")
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(module.weight)
            module.momentum = None
    network.train()(torch.randn(4, 3, *sizes_of(name)[-1]))
    return network.eval()


def export(network: Any, x: Any, path: Path, dynamo: bool, dynamic: bool) -> None:
    options: dict[str, Any] = {"opset_version": 18 if dynamo else 17}
    if dynamo:
        options |= {"external_data": False, "verbose": False}
    if dynamic and dynamo:
        options["dynamic_shapes"] = ({2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC},)
    elif dynamic:
        options["dynamic_axes"] = {"x": {2: "H", 3: "W"}}
    torch.onnx.export(network, (x,), str(path), input_names=["x"], dynamo=dynamo, **options)


def export_cases(name: str, root: Path) -> dict[str, dict[str, float]]:
    network = build(name)
    inputs = [torch.randn(1, 3, *size) for size in sizes_of(name)]
    outputs = [network(x).numpy() for x in inputs]
    notes = {}
    # Of the two, only dynamo can export VOLO's Fold.
    for exporter in ("dynamo",) if name in FIXED_SIZES else ("torchscript", "dynamo"):
        for axes in ("static",) if name in FIXED_SIZES else ("static", "dynamic"):
            case = f"networks/{name}-{exporter}-{axes}"
            folder = root / case
            folder.mkdir(parents=True, exist_ok=True)
            dynamic = axes == "dynamic"
            export(network, inputs[0], folder / "model.onnx", exporter == "dynamo", dynamic)
            for index in range(len(SIZES) if dynamic else 1):
                io = {"in:x": inputs[index].numpy(), "out:0": outputs[index]}
                np.savez(folder / f"io_{index}.npz", **io)
            notes[case] = {"tol": RELATIVE_TOLERANCE * min(1.0, float(np.abs(outputs[0]).max()))}
    return notes


def main(root: Path, names: list[str]) -> None:
    torch.set_num_threads(1)
    index = root / "cases.json"
    notes = json.loads(index.read_text()) if index.exists() else {}
    for name in names or [*TORCHVISION, *TIMM]:
        print(name, flush=True)
        with torch.no_grad():
            notes |= export_cases(name, root)
        index.write_text(json.dumps(notes, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
