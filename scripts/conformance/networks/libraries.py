"""Thirty small networks with random weights, and variants with other options or published sizes."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from .parts import Input, Network, googlenet, segmenter, timm, torch, wrap

timm_models: Any = import_module("timm.models")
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


def images(size: int = 64, batch: int = 1) -> list[Input]:
    return [(batch, 3, size, size)]


def tokens(count: int = 12) -> list[Input]:
    mask = torch.tensor([[1] * (count - 2) + [0] * 2])
    return [lambda: (torch.randint(3, 100, (1, count)), mask)]


def first_output(network: Any) -> Any:
    return wrap(lambda x, net: net(x)[0], network)


def text(network: Any) -> Any:
    return wrap(lambda ids, mask, net: net(input_ids=ids, attention_mask=mask)[0], network)


def convnext() -> Any:
    stages = [vision.convnext.CNBlockConfig(16, 32, 1), vision.convnext.CNBlockConfig(32, None, 1)]
    return vision.ConvNeXt(stages, layer_scale=0.5, num_classes=10)


def ssdlite() -> Any:
    def boxes_and_scores(x: Any, network: Any) -> Any:
        found = network.head(list(network.backbone(x).values()))
        return found["bbox_regression"], found["cls_logits"].softmax(-1)

    network = vision.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=4)
    return wrap(boxes_and_scores, network)


def bert(layers: dict[str, int] = LAYERS) -> Any:
    return text(hf.BertModel(hf.BertConfig(vocab_size=100, **layers)))


def llama(layers: dict[str, int] = LAYERS) -> Any:
    config = hf.LlamaConfig(vocab_size=100, use_cache=False, **{"num_key_value_heads": 2} | layers)
    return text(hf.LlamaForCausalLM(config))


def gpt2(layers: dict[str, int] = LAYERS) -> Any:
    config = hf.GPT2Config(
        vocab_size=100,
        n_embd=layers["hidden_size"],
        n_layer=layers["num_hidden_layers"],
        n_head=layers["num_attention_heads"],
        n_positions=128,
        use_cache=False,
    )
    return text(hf.GPT2LMHeadModel(config))


def deberta() -> Any:
    config = hf.DebertaV2Config(
        vocab_size=100,
        relative_attention=True,
        position_buckets=8,
        pos_att_type=["p2c", "c2p"],
        **LAYERS,
    )
    return text(hf.DebertaV2Model(config))


def wav2vec2() -> Any:
    config = hf.Wav2Vec2Config(
        conv_dim=(16, 16),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
        **LAYERS,
    )
    return first_output(hf.Wav2Vec2Model(config))


def whisper_encoder() -> Any:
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


def segformer() -> Any:
    config = hf.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8, 16, 20, 32], decoder_hidden_size=16
    )
    return first_output(hf.SegformerForSemanticSegmentation(config))


def yolos() -> Any:
    config = hf.YolosConfig(image_size=[64, 64], num_detection_tokens=5, **LAYERS)
    return wrap(lambda x, net: net(x)[:2], hf.YolosForObjectDetection(config))


_NETWORKS = {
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
    "tv_googlenet": Network(googlenet, images(96)),
    "tv_lraspp": Network(lambda: segmenter("lraspp_mobilenet_v3_large")),
    "tv_ssdlite": Network(ssdlite, images(160)),
    "timm_efficientnet": Network(timm("test_efficientnet")),
    "timm_efficientnet_gn": Network(timm("test_efficientnet_gn")),
    "timm_resnet_d": Network(timm("test_resnet", act_layer="mish"), images(72)),
    "timm_vit": Network(timm("test_vit", img_size=64)),
    "timm_poolformer": Network(
        lambda: timm_models.MetaFormer(
            depths=[1, 1], dims=[16, 32], num_classes=10, layer_scale_init_values=0.5
        )
    ),
    "timm_mobilevit": Network(timm("mobilevit_xxs")),
    "timm_nfnet": Network(timm("test_nfnet")),
    "timm_mixer": Network(
        lambda: timm_models.MlpMixer(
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
    "hf_bert": Network(bert, tokens()),
    "hf_llama": Network(llama, tokens()),
    "hf_gpt2": Network(gpt2, tokens()),
    "hf_deberta": Network(deberta, tokens()),
    "hf_wav2vec2": Network(wav2vec2, [(1, 800)]),
    "hf_whisper_encoder": Network(whisper_encoder, [(1, 16, 40)]),
    "hf_segformer": Network(segformer),
    "hf_yolos": Network(yolos),
}
_FULL_SIZE = {
    "full_bert": Network(lambda: bert(MINI_LM), tokens(64)),
    "full_gpt2": Network(lambda: gpt2(DISTIL_GPT2), tokens(64)),
    "full_llama": Network(lambda: llama(SMOL_LM), tokens(64)),
    "full_vit": Network(timm("vit_tiny_patch16_224"), images(224)),
    "full_wav2vec2": Network(
        lambda: first_output(hf.Wav2Vec2Model(hf.Wav2Vec2Config())), [(1, 32000)]
    ),
}
NETWORKS = {name: replace(each, has_twin=True) for name, each in _NETWORKS.items()}
VARIANTS = {name: replace(each, has_twin=True) for name, each in _FULL_SIZE.items()} | {
    "x_bert_dynamic": Network(bert, tokens(), [1]),
    "x_llama_dynamic": Network(llama, tokens(), [1]),
    "x_llama_opset23": Network(llama, tokens(), options={"opset_version": 23}),
    "x_vit_dynamic": Network(timm("test_vit", img_size=64), images(64, 2), [0]),
    "x_efficientnet_gn_dynamic": Network(timm("test_efficientnet_gn"), images(64, 2), [0]),
}
