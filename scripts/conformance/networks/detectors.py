"""Detectors with their post-processing. Each gives its 20 best boxes, their scores and classes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from .parts import F, Network, nn, torch, vision, wrap

BOXES = 20
BINS = 16  # of a YOLO's distance from a cell to a side of its box


def calibrated(module: Any, run: Callable[[Any], Any], size: int) -> Any:
    """Norms that keep most cells positive, so that random layers do not magnify rounding."""
    for norm in (each for each in module.modules() if isinstance(each, nn.BatchNorm2d)):
        norm.momentum = 1.0
        nn.init.constant_(norm.weight, 0.5)
        nn.init.constant_(norm.bias, 1.0)
    module.train()
    run(torch.rand(6, 3, size, size))
    return module.eval()


def ssdlite(size: int, classes: int) -> Any:
    options = {"weights_backbone": None, "num_classes": classes, "detections_per_img": BOXES}
    network = vision("ssdlite320_mobilenet_v3_large", **options)
    network.transform.fixed_size = (size, size)
    for _, conv in network.head.classification_head.module_list:
        conv.weight.mul_(2)
        conv.bias[::classes] = 6  # the background
    calibrated(network, lambda x: network.head(list(network.backbone(2 * x - 1).values())), size)
    return wrap(lambda x, ssd: tuple(map(ssd(x)[0].get, ("boxes", "scores", "labels"))), network)


def block(inputs: int, outputs: int, stride: int = 1) -> Any:
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


def yolo(size: int, classes: int = 8) -> Any:
    """A small pyramid with the head of YOLOv8: distances from bins, and NMS by class."""
    strides = (8, 16, 32)
    stages = [nn.Sequential(block(3, 16, 2), block(16, 32, 2), block(32, 32, 2))]
    stages += [block(32, 32, 2), block(32, 32, 2)]
    heads = [nn.Sequential(block(32, 32), nn.Conv2d(32, n, 1)) for n in (4 * BINS, classes) * 3]
    for head in heads[1::2]:
        head[1].weight.mul_(5)
        head[1].bias.fill_(-3)
    mean = nn.Conv2d(BINS, 1, 1, bias=False)
    mean.weight.copy_(torch.arange(BINS).view(1, BINS, 1, 1))
    cells = [
        (x + 0.5, y + 0.5, s) for s in strides for y in range(size // s) for x in range(size // s)
    ]
    centres, scales = torch.tensor(cells).T.split([2, 1])
    parts = nn.ModuleList([*stages, *heads, mean])

    def decode(x: Any) -> tuple[Any, Any]:
        levels = [x := stage(x) for stage in stages]
        levels[0] = levels[0] + F.interpolate(levels[1], scale_factor=2.0)
        found = [head(levels[i // 2]).flatten(2) for i, head in enumerate(heads)]
        bins = torch.cat(found[::2], 2).view(-1, 4, BINS, len(cells)).transpose(1, 2)
        before, after = mean(bins.softmax(1)).view(-1, 4, len(cells)).chunk(2, 1)
        corners = torch.cat([centres - before, centres + after], 1) * scales
        return corners.transpose(1, 2), torch.cat(found[1::2], 2).sigmoid().transpose(1, 2)

    def detect(x: Any, _: Any) -> tuple[Any, Any, Any]:
        boxes, chances = decode(x)
        scores, labels = chances[0].max(1)
        likely = scores > 0.05
        boxes, scores, labels = boxes[0][likely], scores[likely], labels[likely]
        apart = boxes + 4096.0 * labels[:, None]
        kept = import_module("torchvision.ops").nms(apart, scores, 0.7)[:BOXES]
        return boxes[kept], scores[kept], labels[kept]

    return wrap(detect, calibrated(parts, decode, size))


def detector(build: Callable[[int], Any], size: int, dynamo: bool = False) -> Network:
    image = (lambda: (torch.rand(1, 3, size, size),),)
    return Network(lambda: build(size), image, options={"dynamo": dynamo}, is_trained=True)


# dynamo cannot export SSDLite's post-processing.
DETECTORS = {
    "ssdlite-small": detector(lambda size: ssdlite(size, 4), 160),
    "ssdlite-full": detector(lambda size: ssdlite(size, 91), 320),
    "yolo-torchscript": detector(yolo, 128),
    "yolo-dynamo": detector(yolo, 128, dynamo=True),
}
