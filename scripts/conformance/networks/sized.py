"""Networks that bake their input size into an export in many ways."""

from collections import OrderedDict
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .parts import F, Network, by_both, conv, nn, segmenter, timm, torch, vision, wrap

IMAGES = [(1, 3, 96, 128), (1, 3, 160, 96), (1, 3, 75, 101), (2, 3, 130, 66)]
SQUARE_FIRST = [(1, 3, 128, 128), *IMAGES[1:]]
MULTIPLES = [(1, 3, 128, 128), (1, 3, 192, 64), (1, 3, 64, 128), (2, 3, 256, 192)]
SOUNDS = [(1, 1, 400), (1, 1, 333), (1, 1, 801), (2, 1, 250)]


def fpn() -> Any:
    def forward(x: Any, pyramid: Any, *stages: Any) -> Any:
        levels = OrderedDict()
        for index, stage in enumerate(stages):
            levels[str(index)] = x = stage(x)
        return tuple(pyramid(levels).values())

    module = import_module("torchvision.ops.feature_pyramid_network")
    pyramid = module.FeaturePyramidNetwork([8] * 4, 8, module.LastLevelMaxPool())
    return wrap(forward, pyramid, conv(3, 8, 2), conv(8, 8, 2), conv(8, 8, 2), conv(8, 8, 2))


def retinanet_backbone() -> Any:
    levels = import_module("torchvision.ops.feature_pyramid_network").LastLevelP6P7
    return import_module("torchvision.models.detection.backbone_utils").BackboneWithFPN(
        vision("resnet18"),
        {"layer2": "0", "layer3": "1", "layer4": "2"},
        [128, 256, 512],
        16,
        levels(16, 16),
    )


def retinanet() -> Any:
    head = import_module("torchvision.models.detection.retinanet").RetinaNetHead(16, 9, 3)
    return wrap(lambda x, b, h: tuple(h(list(b(x).values())).values()), retinanet_backbone(), head)


def unet(join: Callable[[Any, Any], Any]) -> Any:
    def forward(x: Any, down: Any, up: Any, merge: Any) -> Any:
        skips = []
        for stage in down[:-1]:
            skips.append(stage(x))
            x = F.max_pool2d(skips[-1], 2)
        x = down[-1](x)
        for grow, mix in zip(up, merge, strict=True):
            skip = skips.pop()
            x = mix(torch.cat([skip, join(grow(x), skip)], 1))
        return x

    down = nn.ModuleList([conv(3, 4), conv(4, 4), conv(4, 4), conv(4, 4)])
    up = nn.ModuleList(nn.ConvTranspose2d(4, 4, 2, 2) for _ in range(3))
    return wrap(forward, down, up, nn.ModuleList(conv(8, 4) for _ in range(3)))


def pad_to(x: Any, like: Any) -> Any:
    rows, columns = like.size(2) - x.size(2), like.size(3) - x.size(3)
    return F.pad(x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])


def resize_to(x: Any, like: Any) -> Any:
    return F.interpolate(x, size=like.shape[2:], mode="bilinear", align_corners=False)


def pyramid_pooling() -> Any:
    def forward(x: Any, stem: Any, head: Any) -> Any:
        features = stem(x)
        pooled = [resize_to(F.adaptive_avg_pool2d(features, n), features) for n in (1, 2, 4)]
        return resize_to(head(torch.cat([features, *pooled], 1)), x)

    return wrap(forward, nn.Sequential(conv(3, 4, 2), conv(4, 4, 2)), conv(16, 3))


def coordinate_attention() -> Any:
    def forward(x: Any, stem: Any, mix: Any) -> Any:
        x = stem(x)
        height, width = x.shape[2:]
        strips = torch.cat([x.mean(3, True), x.mean(2, True).transpose(2, 3)], 2)
        rows, columns = mix(strips).sigmoid().split([height, width], 2)
        return x * rows.expand_as(x) * columns.transpose(2, 3)

    return wrap(forward, conv(3, 4, 2), nn.Conv2d(4, 4, 1))


def self_attention() -> Any:
    def forward(x: Any, stem: Any, encoder: Any) -> Any:
        x = stem(x)
        tokens = encoder(x.flatten(2).permute(2, 0, 1))
        return tokens.permute(1, 2, 0).reshape(x.shape)

    return wrap(forward, nn.Conv2d(3, 24, 8, 8), nn.TransformerEncoderLayer(24, 4, 32, 0.0))


def anchor_grid() -> Any:
    def forward(x: Any, stem: Any) -> Any:
        x = stem(x)
        batch, _, height, width = x.shape
        x = x.view(batch, 3, 2, height, width).permute(0, 1, 3, 4, 2)
        grid = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        return (x.sigmoid() + torch.stack(grid, 2)).reshape(batch, -1, 2)

    return wrap(forward, nn.Conv2d(3, 6, 8, 8))


def speech() -> Any:
    def forward(x: Any, stem: Any, lstm: Any) -> Any:
        frames = F.max_pool1d(stem(x).relu(), 3, 2, ceil_mode=True)
        return lstm(frames.transpose(1, 2))[0]

    return wrap(forward, nn.Conv1d(1, 6, 9, 4), nn.LSTM(6, 5, batch_first=True, bidirectional=True))


_NETWORKS = {
    "squeezenet1_1": Network(lambda: vision("squeezenet1_1", num_classes=10), SQUARE_FIRST),
    "fpn": Network(fpn, SQUARE_FIRST),
    "retinanet": Network(retinanet, IMAGES),
    "lraspp": Network(lambda: segmenter("lraspp_mobilenet_v3_large"), SQUARE_FIRST),
    "deeplabv3": Network(lambda: segmenter("deeplabv3_mobilenet_v3_large"), IMAGES),
    "unet-pad": Network(lambda: unet(pad_to), IMAGES),
    "unet-resize": Network(lambda: unet(resize_to), SQUARE_FIRST),
    "pyramid-pooling": Network(pyramid_pooling, IMAGES),
    "coordinate-attention": Network(coordinate_attention, SQUARE_FIRST),
    "self-attention": Network(self_attention, SQUARE_FIRST),
    "anchor-grid": Network(anchor_grid, IMAGES),
    "speech-lstm": Network(speech, SOUNDS),
    "shufflenet_v2": Network(lambda: vision("shufflenet_v2_x0_5", num_classes=10), SQUARE_FIRST),
    "resnest14d": Network(timm("resnest14d"), IMAGES),
    "tf_mobilenetv3": Network(timm("tf_mobilenetv3_small_minimal_100"), SQUARE_FIRST),
    "pvt_v2": Network(timm("pvt_v2_b0", depths=(1, 1, 1, 1)), SQUARE_FIRST),
    "mobilevit": Network(timm("mobilevit_xxs"), MULTIPLES),
    "vit": Network(
        timm("vit_tiny_patch16_224", img_size=128, depth=1, dynamic_img_size=True), MULTIPLES
    ),
}
SIZED = by_both(_NETWORKS)
