"""Detectors and transformers, which hold tables with an entry for each place."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .parts import F, Network, Shape, by_both, conv, nn, timm, torch, wrap
from .sized import retinanet_backbone


def sizes(traced: tuple[int, int], larger: tuple[int, int], small: tuple[int, int]) -> list[Shape]:
    """The traced size, a larger one, a smaller one, the sides swapped, and a batch of 2."""
    return [
        (1, 3, *traced),
        (1, 3, *larger),
        (1, 3, *small),
        (1, 3, *traced[::-1]),
        (2, 3, *traced),
    ]


DETECTED = sizes((96, 128), (160, 224), (64, 32))
PATCHED = sizes((48, 64), (80, 112), (32, 24))
WINDOWED = sizes((64, 96), (128, 160), (64, 64))


def stages(strides: int = 3) -> Any:
    """Features at strides 8, 16, 32 and so on."""
    first = nn.Sequential(conv(3, 4, 2), conv(4, 8, 2), conv(8, 8, 2))
    return nn.ModuleList([first, *(conv(8, 8, 2) for _ in range(strides - 1))])


def levels(x: Any, body: Any) -> list[Any]:
    found = []
    for stage in body:
        x = stage(x)
        found.append(x)
    return found


def neck(maps: list[Any]) -> list[Any]:
    """Each level with the coarser ones added."""
    for index in reversed(range(len(maps) - 1)):
        maps[index] = F.interpolate(maps[index + 1], scale_factor=2) + maps[index]
    return maps


def cells(height: Any, width: Any) -> Any:
    """The (x, y) of each cell."""
    rows, columns = torch.arange(height).float(), torch.arange(width).float()
    return torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], -1)


def anchor_free() -> Any:
    """As in YOLOv8: distances from the centres of the cells of three levels."""

    def forward(x: Any, body: Any, head: Any, bins: Any) -> Any:
        maps = [head(level) for level in neck(levels(x, body))]
        points = torch.cat([cells(*m.shape[2:]).view(-1, 2) + 0.5 for m in maps])
        strides = torch.cat(
            [torch.full((m.shape[2] * m.shape[3], 1), 8.0 * 2**i) for i, m in enumerate(maps)]
        )
        points, strides = points.transpose(0, 1), strides.transpose(0, 1)
        batch = x.shape[0]
        box, scores = torch.cat([m.view(batch, 19, -1) for m in maps], 2).split((16, 3), 1)
        count = box.shape[2]
        distances = bins(box.view(batch, 4, 4, count).transpose(2, 1).softmax(1))
        before, after = distances.view(batch, 4, count).chunk(2, 1)
        low, high = points.unsqueeze(0) - before, points.unsqueeze(0) + after
        return torch.cat([(low + high) / 2, high - low], 1) * strides, scores.sigmoid()

    return wrap(forward, stages(), nn.Conv2d(8, 19, 1), nn.Conv2d(4, 1, 1, bias=False))


def anchored() -> Any:
    """As in YOLOv5: a grid and three anchors on each level."""

    def forward(x: Any, body: Any, head: Any) -> Any:
        found = []
        for index, level in enumerate(neck(levels(x, body))):
            batch, _, height, width = level.shape
            y = head(level).view(batch, 3, 7, height, width).permute(0, 1, 3, 4, 2).contiguous()
            shape = (1, 3, height, width, 2)
            grid = cells(height, width).expand(shape) - 0.5
            anchors = torch.tensor([10.0, 13, 16, 30, 33, 23]).view(1, 3, 1, 1, 2) * (index + 1)
            centre, extent, scores = y.sigmoid().split((2, 2, 3), 4)
            centre = (centre * 2 + grid) * (8.0 * 2**index)
            y = torch.cat([centre, (extent * 2) ** 2 * anchors.expand(shape), scores], 4)
            found.append(y.view(batch, 3 * height * width, 7))
        return torch.cat(found, 1)

    return wrap(forward, stages(), nn.Conv2d(8, 21, 1))


def retinanet(decodes: bool) -> Any:
    """With its anchors, which it applies or gives as an output."""
    detection = import_module("torchvision.models.detection.retinanet")
    images = import_module("torchvision.models.detection.image_list")

    def forward(x: Any, net: Any) -> Any:
        features = list(net.backbone(x).values())
        found = net.head(features)
        batch = images.ImageList(x, [x.shape[2:]])
        anchors, deltas = net.anchor_generator(batch, features)[0], found["bbox_regression"]
        if not decodes:
            return found["cls_logits"], deltas, anchors
        extent = anchors[:, 2:] - anchors[:, :2]
        centre = deltas[..., :2] * extent + (anchors[:, :2] + 0.5 * extent)
        half = deltas[..., 2:].exp() * extent / 2
        return found["cls_logits"], torch.cat([centre - half, centre + half], -1)

    return wrap(forward, detection.RetinaNet(retinanet_backbone(), 3))


def coordinate_channels() -> Any:
    def forward(x: Any, stem: Any, head: Any) -> Any:
        x = stem(x)
        batch, _, height, width = x.shape
        rows, columns = torch.linspace(-1, 1, height), torch.linspace(-1, 1, width)
        grid = torch.stack(torch.meshgrid(rows, columns, indexing="ij"))
        return head(torch.cat([x, grid.expand(batch, -1, -1, -1)], 1))

    return wrap(forward, conv(3, 4, 2), conv(6, 2))


def warp() -> Any:
    def forward(x: Any, stem: Any, flow: Any) -> Any:
        x = stem(x)
        height, width = x.shape[2:]
        rows, columns = (
            (torch.arange(n).float() + 0.5) / float(n) * 2 - 1 for n in (height, width)
        )
        grid = torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], -1)
        return F.grid_sample(x, grid + flow(x).permute(0, 2, 3, 1), align_corners=False)

    return wrap(forward, conv(3, 4, 2), nn.Conv2d(4, 2, 1))


def sinusoids() -> Any:
    def forward(x: Any, stem: Any, encoder: Any) -> Any:
        x = stem(x)
        rates = torch.exp(torch.arange(4) * -math.log(10000) / 4)
        angles = cells(*x.shape[2:]).view(-1, 2, 1) * rates
        table = torch.cat([angles.sin(), angles.cos()], 2).flatten(1)
        return encoder(x.flatten(2).permute(2, 0, 1) + table[:, None])

    encoder = nn.TransformerEncoderLayer(16, 2, 16, 0.0)
    return wrap(forward, nn.Conv2d(3, 16, 8, 8), encoder)


def torchvision_swin() -> Any:
    swin = import_module("torchvision.models.swin_transformer")
    return swin.SwinTransformer([4, 4], 12, [2, 2], [1, 2], [4, 4], num_classes=10)


def transformer(
    kind: str, source: str | dict[str, Any], *outputs: str, **call: Any
) -> Callable[[], Any]:
    """A class of transformers, with the weights of that name or a configuration and random ones."""

    def forward(x: Any, net: Any) -> Any:
        result = net(x, **call)
        return tuple(result[name] for name in outputs or ["last_hidden_state"])

    def build() -> Any:
        model = getattr(import_module("transformers"), kind)
        if isinstance(source, str):
            return wrap(forward, model.from_pretrained(source))
        return wrap(forward, model(model.config_class(**source)))

    return build


SWIN = {"embed_dim": 12, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4}
TINY = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
ANY_SIZE = {"interpolate_pos_encoding": True}

_TABLED = {
    "anchor-free": Network(anchor_free, DETECTED),
    "anchored": Network(anchored, DETECTED),
    "retinanet-boxes": Network(lambda: retinanet(True), sizes((256, 384), (300, 500), (128, 160))),
    "retinanet-anchors": Network(lambda: retinanet(False), DETECTED),
    "coordinate-channels": Network(coordinate_channels, PATCHED),
    "warp": Network(warp, PATCHED),
    "sinusoids": Network(sinusoids, PATCHED),
    "swin-torchvision": Network(torchvision_swin, WINDOWED),
    "swin-transformers": Network(transformer("SwinModel", SWIN), WINDOWED),
    "swin-timm": Network(
        timm("swin_tiny_patch4_window7_224", **SWIN, img_size=(64, 96), strict_img_size=False),
        WINDOWED,
    ),
    "deit": Network(transformer("DeiTModel", TINY | {"image_size": 32}, **ANY_SIZE), PATCHED),
}

_PRETRAINED = {
    "vit-base": Network(
        transformer(
            "ViTForImageClassification", "google/vit-base-patch16-224", "logits", **ANY_SIZE
        ),
        sizes((160, 224), (256, 288), (96, 128)),
    ),
    "vit-base-224": Network(
        transformer(
            "ViTForImageClassification", "google/vit-base-patch16-224", "logits", **ANY_SIZE
        ),
        [(1, 3, 224, 224), (1, 3, 256, 288), (1, 3, 96, 128), (2, 3, 448, 112)],
    ),
    "dinov2-small": Network(
        transformer("Dinov2Model", "facebook/dinov2-small"),
        sizes((168, 224), (252, 280), (98, 126)),
    ),
    "detr-resnet-50": Network(
        transformer("DetrForObjectDetection", "facebook/detr-resnet-50", "logits", "pred_boxes"),
        sizes((192, 256), (260, 330), (128, 160)),
    ),
}
TABLED, PRETRAINED = by_both(_TABLED), by_both(_PRETRAINED)
