"""Small networks of many kinds for `conform repair`.

DEVELOPMENT is for work on the loop and its mends. HELD_OUT is only for the published figures.
"""

from dataclasses import replace
from typing import Any

from .libraries import LAYERS, NETWORKS, first_output, hf, smp, text, timm_models, tokens, vision
from .parts import F, Network, conv, nn, timm, torch, wrap
from .tabled import anchor_free, anchored, coordinate_channels, warp


def upscaler() -> Any:
    def forward(x: Any, body: Any, last: Any) -> Any:
        smooth = F.interpolate(x, scale_factor=2, mode="bilinear")
        return (F.pixel_shuffle(last(body(x)), 2) + smooth).clamp(-1.5, 1.5)

    first = nn.Conv2d(3, 8, 5, padding=2, padding_mode="reflect")
    body = [first, nn.PReLU(8), nn.Conv2d(8, 8, 3, padding=2, dilation=2), nn.LeakyReLU(0.2)]
    return wrap(forward, nn.Sequential(*body), nn.Conv2d(8, 12, 3, padding=1))


def restyler() -> Any:
    return nn.Sequential(
        *(nn.ReflectionPad2d(2), nn.Conv2d(3, 8, 5, 2), nn.InstanceNorm2d(8, affine=True)),
        *(nn.ELU(0.7), nn.Conv2d(8, 8, 3, 2, 1, groups=2), nn.GroupNorm(2, 8), nn.Hardswish()),
        *(nn.ConvTranspose2d(8, 8, 3, 2, 1, 1), nn.LeakyReLU(0.1)),
        *(nn.Upsample(scale_factor=2), nn.Conv2d(8, 3, 3, padding=1), nn.Tanh()),
    )


def vocoder() -> Any:
    def forward(x: Any, first: Any, up: Any, gate: Any, last: Any) -> Any:
        x = up(F.leaky_relu(first(x), 0.1))
        a, b = gate(F.pad(x, (6, 0))).chunk(2, 1)
        return last(x + a.tanh() * b.sigmoid()).tanh()

    up, gate = nn.ConvTranspose1d(16, 8, 8, 4, 2), nn.Conv1d(8, 16, 3, dilation=3)
    return wrap(forward, nn.Conv1d(10, 16, 7, padding=3), up, gate, nn.Conv1d(8, 1, 5, padding=2))


def denoiser() -> Any:
    def forward(x: Any, encode: Any, memory: Any, mask: Any, decode: Any) -> Any:
        coded = F.glu(encode(F.pad(x, (3, 3), mode="replicate")), 1)
        level = coded.abs().cumsum(-1) * 0.1 + 1
        gains = mask(memory((coded / level).permute(2, 0, 1))[0]).permute(1, 2, 0)
        return decode(coded * F.softplus(gains))[..., 2:-2]

    parts = nn.Conv1d(1, 16, 8, 4), nn.LSTM(8, 8), nn.Linear(8, 8), nn.ConvTranspose1d(8, 1, 8, 4)
    return wrap(forward, *parts)


def reader() -> Any:
    """As a CRNN, which reads a line of text."""

    def forward(x: Any, body: Any, memory: Any, head: Any) -> Any:
        return head(memory(body(x).amax(2).permute(2, 0, 1))[0]).log_softmax(-1)

    body = nn.Sequential(conv(3, 8), nn.MaxPool2d(2), conv(8, 12), nn.MaxPool2d((2, 1), (2, 1)))
    return wrap(forward, body, nn.LSTM(12, 8, bidirectional=True), nn.Linear(16, 11))


def spotter() -> Any:
    """It listens for a keyword, and pools statistics as speaker models do."""

    def forward(x: Any, body: Any, memory: Any, head: Any) -> Any:
        steps = memory(body((x * x + 0.1).log()).transpose(1, 2))[0]
        return F.normalize(head(torch.cat([steps.mean(1), steps.std(1), steps[:, -1]], -1)))

    body = [nn.Conv1d(10, 12, 5, 2, 2), nn.SiLU(), nn.Conv1d(12, 12, 3, groups=12, dilation=2)]
    parts = nn.Sequential(*body, nn.AvgPool1d(3, 2, 1)), nn.GRU(12, 8, batch_first=True)
    return wrap(forward, *parts, nn.Linear(24, 6))


def clips() -> Any:
    body = [nn.Conv3d(3, 6, (1, 3, 3), (1, 2, 2), (0, 1, 1)), nn.ReLU6(), nn.MaxPool3d((1, 2, 2))]
    body += [nn.Conv3d(6, 8, (3, 1, 1), padding=(1, 0, 0)), nn.Hardsigmoid()]
    return nn.Sequential(*body, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(8, 5))


def points() -> Any:
    """As PointNet."""

    def forward(x: Any, turn: Any, body: Any, head: Any) -> Any:
        matrix = turn(x.amax(-1)).view(-1, 3, 3) + torch.eye(3)
        local = body(matrix @ x)
        both = torch.cat([local, local.max(2, keepdim=True)[0].expand_as(local)], 1)
        return head(both).softmax(1)

    body = nn.Sequential(nn.Conv1d(3, 8, 1), nn.ReLU(), nn.BatchNorm1d(8), nn.Conv1d(8, 8, 1))
    return wrap(forward, nn.Linear(3, 9), body, nn.Conv1d(16, 4, 1))


def encoder(name: str, **options: Any) -> Network:
    model = getattr(hf, f"{name}Model")
    return Network(lambda: text(model(model.config_class(vocab_size=100, **options))), tokens())


def looker(name: str, **options: Any) -> Network:
    model = getattr(hf, f"{name}Model")
    return Network(lambda: first_output(model(model.config_class(**options))), [(1, 3, 32, 32)])


def shufflenet() -> Any:
    return vision.ShuffleNetV2([2, 1, 1], [8, 16, 24, 32, 32], 10)


def mobilenet() -> Any:
    return vision.MobileNetV2(10, 0.25, [[1, 16, 1, 1], [4, 24, 2, 2], [4, 32, 2, 2]])


def linknet() -> Any:
    return smp.Linknet("tu-test_resnet", encoder_weights=None, classes=2)


def edgenext() -> Any:
    sizes = {"dims": (8, 16, 24, 32), "depths": (1, 2, 1, 1), "heads": (2, 2, 2, 2)}
    return timm_models.EdgeNeXt(num_classes=10, global_block_counts=(0, 1, 0, 1), **sizes)


def exported(network: Network | str, opset: int, *axes: int, dynamo: bool = False) -> Network:
    found = NETWORKS[network] if isinstance(network, str) else network
    options = {"dynamo": dynamo, "opset_version": opset}
    return replace(found, axes=axes, options=options, has_twin=False)


def by_dynamo(network: Network | str, opset: int, *axes: int) -> Network:
    return exported(network, opset, *axes, dynamo=True)


IMAGE, BATCH = [(1, 3, 32, 48)], [(2, 3, 32, 48)]
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
DECODER = LAYERS | {"num_key_value_heads": 2, "use_cache": False, "pad_token_id": 0}

DEVELOPMENT = {
    "bert": exported("hf_bert", 14, 1),
    "convnext": by_dynamo("tv_convnext", 20),
    "detector": exported(Network(anchor_free, [(1, 3, 64, 96)]), 12),
    "efficientnet": exported("timm_efficientnet", 11, 0),
    "gpt2": by_dynamo("hf_gpt2", 18),
    "llama": by_dynamo("hf_llama", 23),
    "mixer": exported("timm_mixer", 13),
    "points": by_dynamo(Network(points, [(2, 3, 20)]), 18),
    "poolformer": exported("timm_poolformer", 17),
    "reader": exported(Network(reader, [(1, 3, 16, 40)]), 13, 3),
    "resnet": by_dynamo("timm_resnet_d", 20),
    "segformer": by_dynamo("hf_segformer", 21),
    "shufflenet": exported(Network(shufflenet, BATCH), 13, 0),
    "upscaler": exported(Network(upscaler, IMAGE), 11, 2, 3),
    "vit": exported("timm_vit", 17),
    "vocoder": by_dynamo(Network(vocoder, [(2, 10, 24)]), 20, 0, 2),
    "warp": exported(Network(warp, IMAGE), 16),
    "wav2vec2": by_dynamo("hf_wav2vec2", 20),
}
HELD_OUT = {
    "anchors": by_dynamo(Network(anchored, [(1, 3, 64, 96)]), 18),
    "clips": exported(Network(clips, [(2, 3, 4, 16, 16)]), 13, 0),
    "coordinates": exported(Network(coordinate_channels, IMAGE), 11, 2, 3),
    "denoiser": exported(Network(denoiser, [(1, 1, 160)]), 14, 2),
    "dinov2": by_dynamo(looker("Dinov2", image_size=32, patch_size=8, **LAYERS), 20),
    "distilbert": exported(encoder("DistilBert", dim=32, n_layers=2, n_heads=4, hidden_dim=64), 17),
    "edgenext": exported(Network(edgenext), 17),
    "efficientnet-gn": by_dynamo("timm_efficientnet_gn", 21),
    "linknet": exported(Network(linknet), 12, 0),
    "mobilenet": by_dynamo(Network(mobilenet, BATCH), 18, 0),
    "nfnet": exported("timm_nfnet", 13),
    "qwen": by_dynamo(encoder("Qwen2", **DECODER), 20),
    "restyler": by_dynamo(Network(restyler, IMAGE), 20),
    "spotter": exported(Network(spotter, [(2, 10, 40)]), 15),
    "swin": by_dynamo("tv_swin", 20),
    "t5": by_dynamo(encoder("T5Encoder", **T5), 18),
    "vit-timm": by_dynamo(Network(timm("test_vit2", img_size=32), [(1, 3, 32, 32)]), 23),
    "whisper": exported("hf_whisper_encoder", 14),
}
