"""How many stock torchvision and timm exports that are right get a finding about a size.

Needs PyTorch, torchvision, timm, onnxscript and ONNX Runtime. Weights are random, so nothing is
downloaded. Exports are kept in DIR, and made only once.

    python scripts/size_warnings.py build/poolfix DIR
"""

import argparse
import json
import subprocess
import sys
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

TORCHVISION = [
    "squeezenet1_1",
    "googlenet",
    "resnet18",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "mnasnet0_5",
    "shufflenet_v2_x0_5",
    "efficientnet_b0",
    "regnet_y_400mf",
    "densenet121",
    "lraspp_mobilenet_v3_large",
    "deeplabv3_mobilenet_v3_large",
]
TIMM = [
    "resnet10t",
    "resnest14d",
    "ese_vovnet19b_dw",
    "hgnetv2_b0",
    "legacy_seresnet18",
    "tf_mobilenetv3_small_075",
    "tf_efficientnet_lite0",
    "convnext_atto",
    "mobilevit_xxs",
    "pvt_v2_b0",
    "poolformer_s12",
    "ghostnet_050",
    "lcnet_035",
    "edgenext_xx_small",
    "resnetblur18",
    "dla34",
    "eca_resnet33ts",
    "starnet_s050",
]
# Dynamo takes minutes over each network's dynamic sizes. It leaks none into a static export.
EXPORTS = {
    "torchscript-static": TORCHVISION + TIMM,
    "torchscript-dynamic": TORCHVISION + TIMM,
    "dynamo-dynamic": [*TORCHVISION[:4], "resnet10t", "ese_vovnet19b_dw", "lcnet_035"],
}
SHAPES = [(2, 3, 224, 224), (1, 3, 96, 160), (3, 3, 97, 75)]  # the first is traced
SIZE_CODES = {"baked-pool", "baked-size", "leaked-size", "unfit-size"}
RELATIVE_TOLERANCE = 2e-3


def build(name: str) -> Any:
    """With batch statistics under which every layer shows in the output."""
    torch = import_module("torch")
    torch.manual_seed(0)
    if name in TIMM:
        network = import_module("timm").create_model(name)
    else:
        options: dict[str, Any] = {"weights_backbone": None} if "_large" in name else {}
        options |= {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
        network = import_module("torchvision.models").get_model(name, **options)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(module.weight)
            module.momentum = None
    network.train()(torch.randn(4, 3, 96, 96))
    return network.eval()


def is_right(network: Any, path: Path, shapes: list[tuple[int, int, int, int]]) -> bool:
    """At each size that PyTorch itself can run."""
    torch, onnxruntime = import_module("torch"), import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    for shape in shapes:
        x = torch.randn(shape)
        try:
            result = network(x)
        except (RuntimeError, AssertionError):
            continue
        wanted = (result["out"] if isinstance(result, dict) else result).numpy()
        try:
            got = session.run(None, {"x": x.numpy()})[0]
        except Exception:  # ONNX Runtime's errors share no other base
            return False
        limit = RELATIVE_TOLERANCE * np.abs(wanted).max()
        if got.shape != wanted.shape or not np.abs(got - wanted).max() <= limit:
            return False
    return True


def export(name: str, kind: str, path: Path) -> str:
    """Returns "right", "wrong" or "not exported"."""
    torch = import_module("torch")
    torch.set_num_threads(1)
    options: dict[str, Any] = {"opset_version": 17, "dynamo": False}
    if kind == "dynamo-dynamic":
        axes = dict.fromkeys((0, 2, 3), torch.export.Dim.AUTO)
        options = {"opset_version": 18, "external_data": False, "verbose": False}
        options["dynamic_shapes"] = (axes,)
    elif kind == "torchscript-dynamic":
        options["dynamic_axes"] = {"x": {0: "N", 2: "H", 3: "W"}}
    with torch.no_grad():
        network = build(name)
        try:
            torch.onnx.export(
                network, (torch.randn(SHAPES[0]),), path, input_names=["x"], **options
            )
        except RuntimeError:
            return "not exported"
        shapes = SHAPES[:1] if kind.endswith("static") else SHAPES
        return "right" if is_right(network, path, shapes) else "wrong"


def size_findings(program: Path, path: Path) -> list[str]:
    command = [str(program), "check", str(path), "--format=json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return [
        f"{finding['level']} at {finding['node']}: {finding['message']}"
        for finding in report["files"][0]["findings"]
        if finding["code"] in SIZE_CODES and finding["level"] != "note"
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("poolfix", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    counts: Counter[tuple[str, bool]] = Counter()
    for kind, names in EXPORTS.items():
        for name in names:
            path = options.folder / f"{name}-{kind}.onnx"
            verdict = path.with_suffix(".txt")
            if not verdict.exists():
                verdict.write_text(export(name, kind, path))
            state = verdict.read_text()
            found = size_findings(options.poolfix, path) if state != "not exported" else []
            counts[state, bool(found)] += 1
            if found or state != "right":
                print(f"{path.stem} is {state}", *found[:1], sep="; ", file=sys.stderr, flush=True)
    for state in ("right", "wrong"):
        total = counts[state, True] + counts[state, False]
        print(f"Of {total} exports that are {state}, {counts[state, True]} get a size finding.")


if __name__ == "__main__":
    main()
