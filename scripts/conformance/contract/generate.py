"""Draw a small network from a seed, as the text of a Python module. Needs no PyTorch.

The text is what gets exported, so every network is its own reproducer, and dynamo records the
same source lines as it would for a user's model.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

Shape = tuple[int, int, int, int]

MODULE = '''\
"""Seed {seed}, attempt {attempt}."""

import torch
from torch import nn
from torch.nn import functional as F

EXPORTER = {exporter!r}
OPSET = {opset}
DYNAMIC_AXES = {dynamic_axes}
SHAPES = {shapes}  # the first is traced
BLOCKS = {blocks}


class Network(nn.Module):
    def __init__(self):
        super().__init__()
{layers}
    def forward(self, x):
{statements}        return x
'''
# Adaptive pools export as one node only where the sizes divide.
ROUND_SIDES = (12, 16, 24, 24, 32)
ATTEMPTS = 30


@dataclass
class Draft:
    """A forward method under way. Each block reads `x` and leaves its result there."""

    rng: random.Random
    channels: int
    layers: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    def choose(self, *options: str) -> str:
        return self.rng.choice(options)

    def write(self, statement: str) -> None:
        self.statements.append(statement)

    def call(self, layer: str, operand: str) -> str:
        self.layers.append(f"self.m{len(self.layers)} = nn.{layer}")
        return f"self.m{len(self.layers) - 1}({operand})"

    def conv(self, operand: str, kernel: int = 3, stride: int = 1) -> str:
        sizes = f"{self.channels}, {self.channels}, {kernel}, {stride}, {kernel // 2}"
        return self.call(f"Conv2d({sizes})", operand)

    def pool(self, kind: str, operand: str, arguments: str) -> str:
        """As a module or as a function, which dynamo records differently."""
        if self.rng.random() < 0.5:
            return self.call(f"{kind.title().replace('_', '')}Pool2d({arguments})", operand)
        return f"F.{kind}_pool2d({operand}, {arguments})"

    def window_pool(self, operand: str, kernel: object, stride: object, pad: object) -> str:
        kind = self.choose("max", "avg")
        arguments = f"{kernel}, {stride}, {pad}, ceil_mode=True"
        if kind == "avg" and self.rng.random() < 0.4:
            arguments += ", count_include_pad=False"
        return self.pool(kind, operand, arguments)

    def halving_pool(self, operand: str) -> str:
        kernel, pad = self.rng.choice([(2, 0), (2, 1), (3, 0), (3, 1)])
        if self.rng.random() < 0.25:
            return self.pool(self.choose("max", "avg"), operand, f"{kernel}, 2, {pad}")
        return self.window_pool(operand, kernel, 2, pad)

    def resize(self, operand: str, size: str) -> str:
        return f"F.interpolate({operand}, {size}, mode={self.choose('nearest', 'bilinear')!r})"

    def join(self, *operands: str) -> None:
        if self.rng.random() < 0.4:
            self.write(f"x = {' + '.join(operands)}")
        else:
            self.concatenate(*operands)

    def concatenate(self, *operands: str) -> None:
        mix = f"Conv2d({self.channels * len(operands)}, {self.channels}, 1)"
        self.write(f"x = torch.cat([{', '.join(operands)}], 1)")
        self.write(f"x = {self.call(mix, 'x')}")


def convolution(net: Draft) -> None:
    kernel, stride = net.rng.choice([(3, 1), (3, 1), (3, 2), (1, 1)])
    net.write(f"x = {net.conv('x', kernel, stride)}{net.choose('.relu()', '.sigmoid()', '')}")


def halving(net: Draft) -> None:
    net.write(f"x = {net.halving_pool('x')}")


def uneven_pool(net: Draft) -> None:
    """Another window on each axis, with strides that may skip cells."""
    kernel = (net.rng.randint(1, 4), net.rng.randint(2, 4))
    stride = (net.rng.randint(1, 3), net.rng.randint(1, 3))
    pad = tuple(net.rng.randint(0, side // 2) for side in kernel)
    net.write(f"x = {net.window_pool('x', kernel, stride, pad)}")


def dilated_pool(net: Draft) -> None:
    arguments = f"{net.choose('2', '3')}, 2, 1, dilation=2, ceil_mode=True"
    net.write(f"x = {net.pool('max', 'x', arguments)}")


def padded_pool(net: Draft) -> None:
    net.write(f"x = F.pad(x, {tuple(net.rng.randint(0, 1) for _ in range(3)) + (1,)})")
    halving(net)


def shortcut(net: Draft) -> None:
    """A strided convolution beside a pool, as in ResNet-D."""
    net.write(f"y = {net.window_pool('x', 2, 2, 0)}")
    if net.rng.random() < 0.5:
        net.write(f"y = {net.conv('y', 1)}")
    net.join(net.conv("x", 3, 2), "y")


def twin_pools(net: Draft) -> None:
    kernel, stride, pad = net.rng.choice([(2, 2, 0), (2, 2, 1), (3, 2, 0), (3, 2, 1), (3, 3, 1)])
    arguments = f"{kernel}, {stride}, {pad}, ceil_mode=True"
    net.join(net.pool("max", "x", arguments), net.pool("avg", "x", arguments))


def inception(net: Draft) -> None:
    net.join(net.conv("x", 1), net.window_pool("x", 3, 1, 1))


def _down_and_up(net: Draft) -> None:
    net.write(f"y = {net.conv(net.halving_pool('x'))}")
    if net.rng.random() < 0.3:
        grow = f"ConvTranspose2d({net.channels}, {net.channels}, 2, 2)"
        net.write(f"y = {net.call(grow, 'y')}")
    else:
        net.write(f"y = {net.resize('y', 'scale_factor=2')}")


def padded_skip(net: Draft) -> None:
    _down_and_up(net)
    net.write("h, w = x.size(2) - y.size(2), x.size(3) - y.size(3)")
    amounts = net.choose("(0, w, 0, h)", "(w // 2, w - w // 2, h // 2, h - h // 2)")
    net.join("x", f"F.pad(y, {amounts})")


def cropped_skip(net: Draft) -> None:
    _down_and_up(net)
    net.join("x", "y[:, :, : x.size(2), : x.size(3)]")


def resized_skip(net: Draft) -> None:
    net.write(f"y = {net.conv(net.halving_pool('x'), 1)}")
    net.join("x", net.resize("y", "size=x.shape[2:]"))


def pyramid(net: Draft) -> None:
    bins = sorted(net.rng.sample([1, 2, 3, 4], net.rng.randint(1, 3)))
    pooled = (net.pool("adaptive_avg", "x", str(count)) for count in bins)
    net.concatenate("x", *(net.resize(one, "size=x.shape[2:]") for one in pooled))


def adaptive(net: Draft) -> None:
    size = net.choose("2", "3", "4", "6", "(4, 2)", "(None, 4)", "(1, None)")
    net.write(f"x = {net.pool(net.choose('adaptive_avg', 'adaptive_max'), 'x', size)}")


def _global_pool(net: Draft) -> str:
    spelling = net.rng.randrange(6)
    if spelling < 3:
        return net.pool("adaptive_max" if spelling == 0 else "adaptive_avg", "x", "1")
    return [
        "x.mean((2, 3), keepdim=True)",
        "F.avg_pool2d(x, [int(side) for side in x.shape[2:]])",
        "(x.sum((2, 3), keepdim=True) / (x.size(2) * x.size(3)))",
    ][spelling - 3]


def gate(net: Draft) -> None:
    net.write(f"x = x * {net.conv(_global_pool(net), 1)}.sigmoid()")


def rescaled(net: Draft) -> None:
    size = net.choose("scale_factor=2", "size=(10, 14)", "size=(x.size(2) * 2, x.size(3) * 2)")
    net.write(f"x = {net.resize('x', size)}")


def sliced(net: Draft) -> None:
    rows = net.choose(": x.size(2) - 1", ": x.size(2) // 2", "1:-1", "::2", "1:")
    net.write(f"x = x[:, :, {rows}]" if net.rng.random() < 0.5 else f"x = x[:, :, {rows}, 1:]")


def zeros(net: Draft) -> None:
    plane = f"x.new_zeros(x.size(0), {net.channels}, x.size(2), x.size(3))"
    if net.rng.random() < 0.5:
        net.concatenate("x", net.choose("torch.zeros_like(x)", plane))
    else:
        net.write(f"x = torch.cat([x, torch.zeros_like(x)], {net.choose('2', '3')})")


def divided(net: Draft) -> None:
    net.write(f"x = x / {net.choose('x.size(2)', 'x.size(3)', '(x.size(2) * x.size(3))', '6')}")


def classifier(net: Draft) -> None:
    net.write(f"x = {_global_pool(net)}")
    flat = net.choose("x.flatten(1)", "x.view(x.size(0), -1)")
    net.write(f"x = {net.call(f'Linear({net.channels}, 5)', flat)}")


def binned_classifier(net: Draft) -> None:
    net.write(f"x = {net.pool('adaptive_avg', 'x', '2')}.flatten(1)")
    net.write(f"x = {net.call(f'Linear({net.channels * 4}, 5)', 'x')}")


def tokens(net: Draft) -> None:
    whole = "x.reshape(x.size(0), x.size(1), x.size(2) * x.size(3))"
    net.write(f"x = {net.choose('x.flatten(2)', whole)}.transpose(1, 2)")


def middle_row(net: Draft) -> None:
    net.write("x = x[:, :, x.size(2) // 2]")


Block = Callable[[Draft], None]
# Each block with its weight in the draw.
POOLING: dict[Block, int] = {
    halving: 6,
    uneven_pool: 3,
    dilated_pool: 1,
    padded_pool: 1,
    shortcut: 3,
    twin_pools: 2,
    inception: 1,
    padded_skip: 3,
    cropped_skip: 1,
    resized_skip: 2,
    pyramid: 3,
    adaptive: 2,
}
OTHERS: dict[Block, int] = {convolution: 5, gate: 2, rescaled: 1, sliced: 2, zeros: 2, divided: 2}
HEADS: dict[Block, int] = {classifier: 3, binned_classifier: 1, tokens: 2, middle_row: 1}


def _draw_blocks(rng: random.Random) -> list[Block]:
    def one_of(weights: dict[Block, int]) -> Block:
        return rng.choices(list(weights), list(weights.values()))[0]

    blocks: list[Block] = [convolution] if rng.random() < 0.5 else []
    blocks.append(one_of(POOLING))
    for _ in range(rng.randint(0, 2)):
        blocks.append(one_of(rng.choice([POOLING, OTHERS, OTHERS])))
    return [*blocks, one_of(HEADS)] if rng.random() < 0.35 else blocks


def _draw_shapes(rng: random.Random, channels: int, traced_batch: int) -> list[Shape]:
    """The traced shape, its sides swapped, odd sides, even sides, and another batch."""
    height, width = (
        (rng.choice(ROUND_SIDES), rng.choice(ROUND_SIDES))
        if rng.random() < 0.4
        else (rng.randint(11, 30), rng.randint(11, 30))
    )
    if rng.random() < 0.25:
        width = height
    swapped = (width, height) if height != width else (height + 1, width + 2)
    odd = (rng.randrange(11, 36, 2), rng.randrange(11, 36, 2))
    even = (rng.randrange(12, 37, 2), rng.randrange(12, 37, 2))
    shapes = [(traced_batch, channels, *sides) for sides in ((height, width), swapped, odd, even)]
    return [*shapes, (traced_batch + 1, channels, rng.randint(11, 24), rng.randint(11, 24))]


def source(seed: int, attempt: int) -> str:
    """Seeds go round the two exporters, static and dynamic. An attempt may not run or export."""
    rng = random.Random(f"{seed}/{attempt}")
    exporter = ("torchscript", "dynamo")[seed % 2]
    dynamic_axes = rng.choice([(2, 3), (0, 2, 3)]) if seed // 2 % 2 else ()
    # dynamo takes a traced size of 1 for a constant.
    traced_batch = 2 if exporter == "dynamo" and 0 in dynamic_axes else 1
    net = Draft(rng, channels=rng.choice([3, 4, 4, 8]))
    shapes = _draw_shapes(rng, net.channels, traced_batch)
    blocks = _draw_blocks(rng)
    for block in blocks:
        block(net)
    return MODULE.format(
        seed=seed,
        attempt=attempt,
        exporter=exporter,
        opset=rng.choice([18, 18, 20] if exporter == "dynamo" else [11, 13, 17, 17, 19]),
        dynamic_axes=dynamic_axes,
        shapes=shapes,
        blocks=[block.__name__ for block in blocks],
        layers="".join(f"        {line}\n" for line in net.layers),
        statements="".join(f"        {line}\n" for line in net.statements),
    )
