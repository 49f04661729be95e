"""Networks and layers with adaptive pools. TorchScript exports them with its ATen fallback."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .parts import F, Network, Shape, by_both, nn, torch, vision


def module(forward: Any) -> Any:
    """Dynamo's stack traces keep only the functions that are named forward."""
    forward.__code__ = forward.__code__.replace(co_name="forward")
    return type("Call", (nn.Module,), {"forward": staticmethod(forward)})()


def literal_size(x: Any) -> Any:
    return F.adaptive_avg_pool2d(x, (3, 4))


def literal_indices(x: Any) -> Any:
    return F.adaptive_max_pool2d(x, 3, return_indices=True)


def computed_size(x: Any) -> Any:
    return F.adaptive_avg_pool2d(x, (x.shape[2] // 2, x.shape[3] // 3))


def head(pool: Any, features: int) -> Any:
    return nn.Sequential(pool, nn.Flatten(), nn.Linear(features, 2))


def pyramid() -> Any:
    pools = [nn.AdaptiveAvgPool2d(count) for count in (2, 3, 6)]
    network: Any = module(lambda x: tuple(pool(x) for pool in network.pools))
    network.pools = nn.ModuleList(pools)
    return network


# How to build each, and its traced input.
_NETWORKS: dict[str, tuple[Callable[[], Any], Shape]] = {
    "alexnet": (partial(vision, "alexnet", num_classes=10), (1, 3, 97, 131)),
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


def _network(build: Callable[[], Any], shape: Shape, first_axis: int) -> Network:
    """Its other inputs grow by one cell, and by the length of the last axis."""
    grown = [
        (*shape[:first_axis], *(side + growth for side in shape[first_axis:]))
        for growth in (0, 1, shape[-1])
    ]
    fallback = torch.onnx.OperatorExportTypes.ONNX_ATEN_FALLBACK  # which dynamo ignores
    options = {"opset_version": 18, "operator_export_type": fallback}
    return Network(build, grown, range(first_axis, len(shape)), options, tolerance=1e-4)


ADAPTIVE = by_both(
    {name: _network(*each, 1 if name == "unbatched" else 2) for name, each in _NETWORKS.items()},
    sizing=True,
)
