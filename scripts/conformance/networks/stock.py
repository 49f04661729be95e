"""Networks of torchvision and timm as they come, with random weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .parts import EXPORTERS, Network, by_both, googlenet, nn, segmenter, timm, torch, vision, wrap
from .sized import resize_to

TORCHVISION = """
squeezenet1_1 googlenet resnet18 mobilenet_v2 mobilenet_v3_small mnasnet0_5 shufflenet_v2_x0_5
efficientnet_b0 regnet_y_400mf densenet121 lraspp_mobilenet_v3_large deeplabv3_mobilenet_v3_large
"""
TIMM = """
resnet10t resnest14d ese_vovnet19b_dw hgnetv2_b0 legacy_seresnet18 tf_mobilenetv3_small_075
tf_efficientnet_lite0 convnext_atto mobilevit_xxs pvt_v2_b0 poolformer_s12 ghostnet_050 lcnet_035
edgenext_xx_small resnetblur18 dla34 eca_resnet33ts starnet_s050
"""
# Dynamo takes minutes over each network's dynamic sizes. It leaks none into a static export.
BY_DYNAMO = "squeezenet1_1 googlenet resnet18 mobilenet_v2 resnet10t ese_vovnet19b_dw lcnet_035"
WITH_CEIL_MODE = """
squeezenet1_0 squeezenet1_1 googlenet resnet10t resnet18d resnest14d resnetv2_50d regnetv_064
legacy_seresnet18 ese_vovnet19b_dw hgnetv2_b0
"""
SHAPES = [(2, 3, 224, 224), (1, 3, 96, 160), (3, 3, 97, 75)]
# Halving the first gives odd sizes all the way down.
ODD_SHAPES = [(1, 3, 225, 161), (1, 3, 99, 131), (1, 3, 96, 110)]


def builder(name: str) -> Callable[[], Any]:
    if name == "googlenet":
        return googlenet
    if name in TORCHVISION.split() or name.startswith("squeezenet"):
        return partial(segmenter if name.endswith("_large") else vision, name)
    return timm(name)


def _stock() -> dict[str, Network]:
    names = (TORCHVISION + TIMM).split()
    both = by_both({name: Network(builder(name), SHAPES, (0, 2, 3)) for name in names}, True)
    return {
        name: network
        for name, network in both.items()
        if "torchscript" in name or name.removesuffix("-dynamo-dynamic") in BY_DYNAMO.split()
    }


STOCK = _stock()
CEIL = by_both({n: Network(builder(n), ODD_SHAPES, (2, 3)) for n in WITH_CEIL_MODE.split()}, True)
# Only dynamo can export its Fold. A table ties it to one size, at which its pools meet 25x25 cells.
CEIL["volo_d1_224-dynamo-static"] = Network(
    timm("volo_d1_224", img_size=201), [(1, 3, 201, 201)], options=EXPORTERS["dynamo"]
)


def pyramid_head() -> Any:
    """PSPNet's: averages over 1, 2, 3 and 6 bins a side, scaled up and joined."""

    def forward(x: Any, stem: Any, branches: Any, fuse: Any) -> Any:
        x = stem(x)
        return fuse(torch.cat([x, *(resize_to(branch(x), x) for branch in branches)], 1))

    pools = [nn.AdaptiveAvgPool2d(bins) for bins in (1, 2, 3, 6)]
    branches = [nn.Sequential(pool, nn.Conv2d(16, 4, 1), nn.ReLU()) for pool in pools]
    return wrap(
        forward, nn.Conv2d(3, 16, 3, 2, 1), nn.ModuleList(branches), nn.Conv2d(32, 40, 3, 1, 1)
    )


DEVICES = {
    "squeezenet1_1": Network(builder("squeezenet1_1"), [(1, 3, 66, 82)], is_scaled=True),
    "resnet10t": Network(builder("resnet10t"), [(1, 3, 66, 82)], is_scaled=True),
    "pyramid": Network(pyramid_head, [(1, 3, 49, 65)], is_scaled=True),
}
