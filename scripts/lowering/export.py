"""Write NAME.onnx by the default exporter, its TorchScript twin NAME.ts13.onnx, and NAME.npz with
PyTorch's inputs and outputs. Files that exist are kept.

Needs PyTorch, torchvision, timm, transformers, segmentation-models-pytorch and onnxscript. Weights
are random, so nothing is downloaded.

    PYTHONPATH=scripts python -m lowering.export DIR [NAME...]
"""

import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from lowering.networks import NETWORKS, Network, torch


def build(network: Network) -> tuple[Any, tuple[Any, ...]]:
    """With weights and batch statistics under which every layer shows in the output."""
    torch.manual_seed(0)
    model, inputs = network.build().eval(), network.inputs()
    for weights in model.parameters():
        if weights.numel() == 1 or weights.std() == 0:
            weights.add_(torch.randn_like(weights) * 0.1)
    norms = [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        model(torch.randn(8, *inputs[0].shape[1:]))
    for norm in norms:
        norm.eval().running_var.add_(0.05)
    return model, inputs


def plain_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """TorchScript exports scaled_dot_product_attention only from opset 14."""
    if enable_gqa:
        repeats = int(query.shape[1]) // int(key.shape[1])
        key, value = (each.repeat_interleave(repeats, 1) for each in (key, value))
    scores = query @ key.transpose(-2, -1) * (scale or int(query.shape[-1]) ** -0.5)
    if is_causal:
        attn_mask = torch.arange(key.shape[-2]) <= torch.arange(query.shape[-2])[:, None]
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -torch.inf)
    return (scores if attn_mask is None else scores + attn_mask).softmax(-1) @ value


def export(name: str, network: Network, root: Path) -> None:
    twin, stored = root / f"{name}.ts13.onnx", root / f"{name}.npz"
    wants_twin = network.has_twin and not network.options and not twin.exists()
    if stored.exists() and not wants_twin:
        return
    with torch.no_grad():
        model, inputs = build(network)
        result = model(*inputs)
    names = [f"in_{i}" for i in range(len(inputs))]
    if not stored.exists():
        path = root / f"{name}.onnx"
        torch.onnx.export(model, inputs, path, input_names=names, verbose=False, **network.options)
        outputs = result if isinstance(result, tuple) else (result,)
        arrays = dict(zip(names, inputs, strict=True)) | {
            f"out_{i}": y for i, y in enumerate(outputs)
        }
        np.savez(stored, **{key: each.numpy() for key, each in arrays.items()})
    if wants_twin:
        with mock.patch("torch.nn.functional.scaled_dot_product_attention", plain_attention):
            torch.onnx.export(
                model, inputs, twin, input_names=names, dynamo=False, opset_version=13
            )


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[2:] or NETWORKS:
        try:
            export(chosen, NETWORKS[chosen], folder)
        except torch.onnx.errors.OnnxExporterError as error:
            print(f"{chosen}: {str(error)[:200]}", file=sys.stderr, flush=True)
