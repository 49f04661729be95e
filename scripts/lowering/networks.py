"""Thirty small networks with random weights, and variants with other options or published sizes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

torch: Any = import_module("torch")
timm: Any = import_module("timm")
vision: Any = import_module("torchvision.models")
hf: Any = import_module("transformers")
smp: Any = import_module("segmentation_models_pytorch")

LAYERS = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
}
# The sizes of all-MiniLM-L6-v2 and SmolLM2-135M.
MINI_LM = {
    "hidden_size": 384,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
    "intermediate_size": 1536,
}
SMOL_LM = {
    "hidden_size": 576,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "intermediate_size": 1536,
    "num_key_value_heads": 3,
}
DISTIL_GPT2 = {"hidden_size": 768, "num_hidden_layers": 6, "num_attention_heads": 12}


def images(size: int = 64, batch: int = 1) -> Callable[[], tuple[Any, ...]]:
    return lambda: (torch.randn(batch, 3, size, size),)


def tokens(count: int = 12) -> tuple[Any, ...]:
    return torch.randint(3, 100, (1, count)), torch.tensor([[1] * (count - 2) + [0] * 2])


@dataclass(frozen=True)
class Network:
    build: Callable[[], Any]
    inputs: Callable[[], tuple[Any, ...]] = field(default_factory=images)
    options: dict[str, Any] = field(default_factory=dict)
    has_twin: bool = True


class Wrapped(torch.nn.Module):  # type: ignore[misc]
    """A network that is called in its own way, and gives plain tensors."""

    def __init__(self, network: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: Any) -> Any:
        return self.call(self.network, *inputs)


def first_output(network: Any) -> Wrapped:
    return Wrapped(network, lambda net, x: net(x)[0])


def text(network: Any) -> Wrapped:
    return Wrapped(network, lambda net, ids, mask: net(input_ids=ids, attention_mask=mask)[0])


def from_timm(name: str, **options: Any) -> Callable[[], Any]:
    return lambda: timm.create_model(name, num_classes=10, **options)


def convnext() -> Any:
    stages = [vision.convnext.CNBlockConfig(16, 32, 1), vision.convnext.CNBlockConfig(32, None, 1)]
    return vision.ConvNeXt(stages, layer_scale=0.5, num_classes=10)


def lraspp() -> Wrapped:
    network = vision.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=4)
    return Wrapped(network, lambda net, x: net(x)["out"])


def ssdlite() -> Wrapped:
    def boxes_and_scores(network: Any, x: Any) -> Any:
        found = network.head(list(network.backbone(x).values()))
        return found["bbox_regression"], found["cls_logits"].softmax(-1)

    network = vision.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=4)
    return Wrapped(network, boxes_and_scores)


def bert(layers: dict[str, int] = LAYERS) -> Wrapped:
    return text(hf.BertModel(hf.BertConfig(vocab_size=100, **layers)))


def llama(layers: dict[str, int] = LAYERS) -> Wrapped:
    config = hf.LlamaConfig(vocab_size=100, use_cache=False, **{"num_key_value_heads": 2} | layers)
    return text(hf.LlamaForCausalLM(config))


def gpt2(layers: dict[str, int] = LAYERS) -> Wrapped:
    config = hf.GPT2Config(
        vocab_size=100,
        n_embd=layers["hidden_size"],
        n_layer=layers["num_hidden_layers"],
        n_head=layers["num_attention_heads"],
        n_positions=128,
        use_cache=False,
    )
    return text(hf.GPT2LMHeadModel(config))


def deberta() -> Wrapped:
    config = hf.DebertaV2Config(
        vocab_size=100,
        relative_attention=True,
        position_buckets=8,
        pos_att_type=["p2c", "c2p"],
        **LAYERS,
    )
    return text(hf.DebertaV2Model(config))


def wav2vec2() -> Wrapped:
    config = hf.Wav2Vec2Config(
        conv_dim=(16, 16),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
        **LAYERS,
    )
    return first_output(hf.Wav2Vec2Model(config))


def whisper_encoder() -> Wrapped:
    config = hf.WhisperConfig(
        d_model=32,
        encoder_layers=2,
        decoder_layers=1,
        encoder_attention_heads=4,
        decoder_attention_heads=4,
        encoder_ffn_dim=64,
        decoder_ffn_dim=64,
        num_mel_bins=16,
        max_source_positions=20,
    )
    return first_output(hf.WhisperModel(config).encoder)


def segformer() -> Wrapped:
    config = hf.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8, 16, 20, 32], decoder_hidden_size=16
    )
    return first_output(hf.SegformerForSemanticSegmentation(config))


def yolos() -> Wrapped:
    config = hf.YolosConfig(image_size=[64, 64], num_detection_tokens=5, **LAYERS)
    return Wrapped(hf.YolosForObjectDetection(config), lambda net, x: net(x)[:2])


ANY_LENGTH = {"dynamic_shapes": (({1: torch.export.Dim.DYNAMIC},) * 2,)}
ANY_BATCH = {"dynamic_shapes": ({0: torch.export.Dim.DYNAMIC},)}

NETWORKS = {
    "tv_resnet18": Network(lambda: vision.ResNet(vision.resnet.BasicBlock, [1] * 4, 10)),
    "tv_mobilenet_v3": Network(lambda: vision.mobilenet_v3_small(num_classes=10)),
    "tv_squeezenet": Network(lambda: vision.squeezenet1_1(num_classes=10), images(96)),
    "tv_convnext": Network(convnext),
    "tv_vit": Network(
        lambda: vision.VisionTransformer(32, 8, 2, 4, 32, 64, num_classes=10), images(32)
    ),
    "tv_swin": Network(
        lambda: vision.SwinTransformer([4, 4], 16, [2, 2], [2, 4], [4, 4], num_classes=10)
    ),
    "tv_shufflenet": Network(lambda: vision.shufflenet_v2_x0_5(num_classes=10)),
    "tv_googlenet": Network(
        lambda: vision.googlenet(num_classes=10, aux_logits=False, init_weights=False), images(96)
    ),
    "tv_lraspp": Network(lraspp),
    "tv_ssdlite": Network(ssdlite, images(160)),
    "timm_efficientnet": Network(from_timm("test_efficientnet")),
    "timm_efficientnet_gn": Network(from_timm("test_efficientnet_gn")),
    "timm_resnet_d": Network(from_timm("test_resnet", act_layer="mish"), images(72)),
    "timm_vit": Network(from_timm("test_vit", img_size=64)),
    "timm_poolformer": Network(
        lambda: timm.models.MetaFormer(
            depths=[1, 1], dims=[16, 32], num_classes=10, layer_scale_init_values=0.5
        )
    ),
    "timm_mobilevit": Network(from_timm("mobilevit_xxs")),
    "timm_nfnet": Network(from_timm("test_nfnet")),
    "timm_mixer": Network(
        lambda: timm.models.MlpMixer(
            num_classes=10, img_size=32, patch_size=8, num_blocks=2, embed_dim=32
        ),
        images(32),
    ),
    "smp_unet": Network(
        lambda: smp.Unet(
            "resnet18", encoder_weights=None, encoder_depth=3, decoder_channels=(32, 16, 8)
        )
    ),
    "smp_fpn": Network(
        lambda: smp.FPN(
            "mobilenet_v2",
            encoder_weights=None,
            decoder_pyramid_channels=32,
            decoder_segmentation_channels=32,
        )
    ),
    "smp_deeplabv3plus": Network(
        lambda: smp.DeepLabV3Plus("mobilenet_v2", encoder_weights=None, decoder_channels=32)
    ),
    "smp_pspnet": Network(
        lambda: smp.PSPNet("resnet18", encoder_weights=None, psp_out_channels=32), images(96)
    ),
    "hf_bert": Network(bert, tokens),
    "hf_llama": Network(llama, tokens),
    "hf_gpt2": Network(gpt2, tokens),
    "hf_deberta": Network(deberta, tokens),
    "hf_wav2vec2": Network(wav2vec2, lambda: (torch.randn(1, 800),)),
    "hf_whisper_encoder": Network(whisper_encoder, lambda: (torch.randn(1, 16, 40),)),
    "hf_segformer": Network(segformer),
    "hf_yolos": Network(yolos),
    "full_bert": Network(lambda: bert(MINI_LM), lambda: tokens(64)),
    "full_gpt2": Network(lambda: gpt2(DISTIL_GPT2), lambda: tokens(64)),
    "full_llama": Network(lambda: llama(SMOL_LM), lambda: tokens(64)),
    "full_vit": Network(from_timm("vit_tiny_patch16_224"), images(224)),
    "full_wav2vec2": Network(
        lambda: first_output(hf.Wav2Vec2Model(hf.Wav2Vec2Config())),
        lambda: (torch.randn(1, 32000),),
    ),
    "x_bert_dynamic": Network(bert, tokens, ANY_LENGTH),
    "x_llama_dynamic": Network(llama, tokens, ANY_LENGTH),
    "x_llama_opset23": Network(llama, tokens, {"opset_version": 23}),
    "x_vit_dynamic": Network(from_timm("test_vit", img_size=64), images(64, 2), ANY_BATCH),
    "x_efficientnet_gn_dynamic": Network(
        from_timm("test_efficientnet_gn"), images(64, 2), ANY_BATCH
    ),
}
