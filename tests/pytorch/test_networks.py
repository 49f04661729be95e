"""Whole networks from the libraries that people use, with random weights."""

import pytest
import torch
from exporting import Calls, assert_holds
from torch import nn


def pspnet():
    from segmentation_models_pytorch import PSPNet

    return PSPNet("resnet18", encoder_weights=None, psp_out_channels=16, classes=3)


def upernet():
    from transformers import ConvNextConfig, UperNetConfig, UperNetForSemanticSegmentation

    stages = ["stage1", "stage2", "stage3", "stage4"]
    backbone = ConvNextConfig(depths=[1] * 4, hidden_sizes=[8, 12, 16, 24], out_features=stages)
    config = UperNetConfig(
        backbone_config=backbone, hidden_size=16, use_auxiliary_head=False, initializer_range=0.2
    )
    return UperNetForSemanticSegmentation(config)


def pvt_v2_linear():
    from timm.models.pvt_v2 import PyramidVisionTransformerV2

    sizes = {"depths": (1, 1, 1, 1), "embed_dims": (8, 16, 24, 32), "num_heads": (1, 2, 2, 4)}
    return PyramidVisionTransformerV2(linear=True, num_classes=10, **sizes)


def vgg():
    from torchvision.models.vgg import VGG, make_layers

    network = VGG(make_layers([8, "M", 8, "M", 8, "M", 16, "M"]), init_weights=False)
    network.classifier = nn.Sequential(nn.Linear(16 * 7 * 7, 32), nn.ReLU(), nn.Linear(32, 10))
    return network


# Each is traced at a size that its adaptive pools divide, where an exporter writes a plain pool.
NETWORKS = {
    pspnet: ((96, 96), [(64, 104), (136, 88)]),
    upernet: ((192, 192), [(130, 161), (224, 97)]),
    pvt_v2_linear: ((224, 224), [(130, 161), (256, 97)]),
    vgg: ((224, 224), [(130, 161), (256, 97)]),
}


@pytest.mark.parametrize("build", NETWORKS, ids=lambda build: build.__name__)
def test_network(build, dynamo, runtimes):
    traced, unseen = NETWORKS[build]
    network = build()
    # Without their running means, random weights let the signal fade before the pools.
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.randn(3, 3, *traced))
    shapes = [(1, 3, *size) for size in unseen]
    assert_holds(Calls(network), dynamo, (1, 3, *traced), shapes, runtimes)
