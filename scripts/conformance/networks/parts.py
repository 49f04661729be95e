"""What to export and how, and the parts that the sets share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

torch: Any = import_module("torch")
nn = torch.nn
F = nn.functional

Shape = tuple[int, ...]
Input = Shape | Callable[[], tuple[Any, ...]]  # of one random tensor, or what makes the arguments


@dataclass(frozen=True)
class Network:
    build: Callable[[], Any]
    inputs: Sequence[Input] = ((1, 3, 64, 64),)  # the first is traced
    axes: Sequence[int] = ()  # those that are dynamic, in every argument
    options: Mapping[str, Any] = field(default_factory=dict)  # of torch.onnx.export
    has_twin: bool = False  # a second export, by TorchScript at opset 13
    is_scaled: bool = False  # to a largest output of 1, which a device's tolerance assumes
    is_trained: bool = False  # so its weights stay as they are
    tolerance: float = 5e-4


EXPORTERS: dict[str, dict[str, Any]] = {
    "torchscript": {"dynamo": False, "opset_version": 17},
    "dynamo": {"opset_version": 18},
}


def by_both(networks: Mapping[str, Network], sizing: bool = False) -> dict[str, Network]:
    """NAME-EXPORTER for each, or with `sizing` NAME-EXPORTER-static and NAME-EXPORTER-dynamic."""
    found = {}
    for name, network in networks.items():
        for exporter, options in EXPORTERS.items():
            kinds = {"-static": (), "-dynamic": network.axes} if sizing else {"": network.axes}
            for suffix, axes in kinds.items():
                chosen = replace(network, axes=axes, options={**options, **network.options})
                found[f"{name}-{exporter}{suffix}"] = chosen
    return found


def wrap(forward: Callable[..., Any], *parts: Any) -> Any:
    """A module that calls `forward(*inputs, *parts)`."""
    call = {"forward": lambda self, *inputs: forward(*inputs, *self.parts)}
    module = type("Wrapped", (nn.Module,), call)()
    module.parts = nn.ModuleList(parts)
    return module


def vision(name: str, **options: Any) -> Any:
    return import_module("torchvision.models").get_model(name, **options)


def timm(name: str, **options: Any) -> Callable[[], Any]:
    return lambda: import_module("timm").create_model(name, num_classes=10, **options)


def segmenter(name: str) -> Any:
    return wrap(lambda x, net: net(x)["out"], vision(name, weights_backbone=None, num_classes=4))


def googlenet() -> Any:
    return vision("googlenet", num_classes=10, aux_logits=False, init_weights=False)


def conv(inputs: int, outputs: int, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU())
