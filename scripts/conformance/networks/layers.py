"""Single layers at each rank, which reach operators and shapes that networks do not."""

import re
from functools import partial

from .idioms import Idiom
from .parts import Network, torch

ROWS, TOKENS, IMAGE, VOLUME = (3, 8), (2, 6, 8), (2, 4, 6, 8), (2, 4, 3, 6, 8)
ONE_IMAGE = (1, 4, 6, 8)
LINEAR = ("linear", "bilinear", "trilinear")
# Expressions of x. `w(...)` is a weight of that shape, and `m(...)` holds a module.
ANY_RANK = """
x.sum(0); x.sum(1); x.mean(-1); x.amax(1); x.amin(-1, keepdim=True); x.var(-1); x.std(1)
x.mean(); x.norm(dim=1); x.abs().sum(-1); x.logsumexp(-1); x.prod(-1); x.max(1)[0]; x.cumsum(-1)
x.cumsum(1); x.softmax(1); x.softmax(-1); x.log_softmax(1); F.normalize(x, dim=1); x.argmax(1) * 1.0
x.flip(-1); x.roll(1, -1); x[..., ::2]; x[:, 1:]; x[:, 0]; x[..., -1]; x[:, [1, 0]]; x[None]
x.chunk(2, -1)[1]; x.split([3, 5], -1)[1]; x.unbind(1)[1]; torch.stack([x, x.exp()], -1)
torch.stack([x, x.exp()], 1); torch.cat([x, x.exp()], -1); x.transpose(0, -1); x.flatten(1)
x.repeat_interleave(2, 1); x.repeat_interleave(2, -1); x.tile(2); x[:, :1].expand_as(x) * x
x[..., :1].expand_as(x) * x; x * w(8); x + w(8); w(8) - x; w(8) / x.exp(); x @ w(8, 5)
x @ x.transpose(-1, -2); m(nn.Linear(8, 5))(x); m(nn.LayerNorm(8))(x); m(nn.RMSNorm(8))(x)
m(nn.LayerNorm(x.shape[1:]))(x); m(nn.LayerNorm(8, elementwise_affine=False))(x); F.glu(x)
x.masked_fill(x > 0.5, -1.0); torch.where(x > 0, x, x.exp()); x.tril(); x.topk(2)[0]; x.sort()[0]
F.pad(x, (1, 2)); F.pad(x, (1, 2), value=3.0); x - x.mean(1, keepdim=True); x.diff()
torch.maximum(x, x.mean(-1, keepdim=True)); x * (x > 0); m(nn.PReLU())(x); x.unfold(-1, 4, 2)
"""
ELEMENTWISE = """
F.gelu(x, approximate='tanh'); F.softplus(x, 2.0); F.elu(x, 0.5); F.selu(x); F.celu(x, 2.0)
F.hardtanh(x); F.hardshrink(x); F.softshrink(x); F.tanhshrink(x); F.logsigmoid(x); F.softsign(x)
F.hardsigmoid(x); F.leaky_relu(x, 0.2); F.threshold(x, 0.1, 2.0); x.clamp(min=0.1); x**3; 2.0**x
x.abs() ** 0.5; x.exp().rsqrt(); x.exp().log1p(); x.expm1(); x.sign(); x.round(); x.trunc(); x % 2
x // 0.3; x.erf(); x.atan2(x.exp()); x.nan_to_num(); x.lerp(x.exp(), 0.3); x.long() * 1.5; 1 - x
"""
MAPS = """
x.mean(tuple(range(1, x.dim()))); x.sum(tuple(range(2, x.dim()))); x.amax((0, 2)); x.mean((1, -1))
x.var(tuple(range(1, x.dim())), keepdim=True); m(nn.GroupNorm(2, x.shape[1]))(x)
m(nn.GroupNorm(1, x.shape[1]))(x); F.instance_norm(x); F.local_response_norm(x, 3)
m(nn.PReLU(x.shape[1]))(x); F.interpolate(x, scale_factor=2); F.interpolate(x, size=7)
F.interpolate(x, scale_factor=0.5); F.interpolate(x, scale_factor=1.5, mode='nearest-exact')
F.interpolate(x, size=11, mode=linear); F.interpolate(x, size=5, mode=linear, align_corners=True)
F.interpolate(x, scale_factor=1.5, mode=linear); F.interpolate(x, size=1, mode=linear)
m(Conv(x.shape[1], 6, 3, padding='same', dilation=2))(x)
m(Conv(x.shape[1], 6, 2, padding='same'))(x)
m(Conv(x.shape[1], 6, 3, 2, 1, groups=2))(x); m(Conv(x.shape[1], 6, 3, padding=1, bias=False))(x)
m(Conv(x.shape[1], 6, 3, padding=1, padding_mode='reflect'))(x)
m(Conv(x.shape[1], 6, 3, padding=1, padding_mode='replicate'))(x)
m(Conv(x.shape[1], 6, 3, padding=1, padding_mode='circular'))(x)
m(Conv(x.shape[1], 6, 3, 1, 1))(x) + m(Conv(x.shape[1], 6, 1))(x)
m(Up(x.shape[1], 6, 2, 2))(x); m(Up(x.shape[1], 6, 3, 2, 1, 1))(x)
m(Up(x.shape[1], 6, 4, 2, 1, groups=2))(x)
m(Up(x.shape[1], 6, 3, 1, dilation=2))(x)
"""
IMAGES = """
F.pixel_shuffle(x, 2); F.pixel_unshuffle(x, 2); F.channel_shuffle(x, 2); F.unfold(x, 3, padding=1)
F.fold(F.unfold(x, 2, stride=2), (6, 8), 2, stride=2); F.interpolate(x, size=9, mode='bicubic')
F.grid_sample(x, w(x.shape[0], 3, 3, 2).tanh(), align_corners=False); F.lp_pool2d(x.abs(), 2, 2)
F.conv2d(x, w(4, 1, 3, 3).softmax(-1), groups=4); F.conv2d(x, x[:1, :, :3, :3])
F.scaled_dot_product_attention(x, x.sin(), x.cos())
F.scaled_dot_product_attention(x, x, x, is_causal=True)
torch.einsum('bchw,bdhw->bcd', x, x.sin()); F.cosine_similarity(x, x.exp()); x[:, :, ::2, 1::2]
"""
SEQUENCES = """
m(nn.LSTM(8, 5))(x)[0]; m(nn.LSTM(8, 5, 2, batch_first=True, bidirectional=True))(x)[0]
m(nn.GRU(8, 5))(x)[0]; m(nn.RNN(8, 5))(x)[0]; m(nn.MultiheadAttention(8, 2))(x, x, x)[0]
m(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True))(x)
m(nn.Bilinear(8, 8, 3))(x, x.sin()); torch.baddbmm(x, x, w(2, 8, 8), alpha=2.0)
"""
MATRICES = """
torch.addmm(w(5), x, w(8, 5), beta=2.0); torch.addmm(x[:1, :5], x, w(8, 5)); x.t() @ w(3, 5)
F.linear(x.t(), w(5, 3), w(5)); w(5, 3) @ x; torch.outer(x[0], x[1]); m(nn.BatchNorm1d(8))(x)
"""
SUITES: list[tuple[str, list[tuple[int, ...]]]] = [
    (ANY_RANK, [ROWS, TOKENS, IMAGE, VOLUME]),
    (ELEMENTWISE, [ONE_IMAGE]),
    (MAPS, [TOKENS, ONE_IMAGE, IMAGE, VOLUME]),
    (IMAGES, [ONE_IMAGE, IMAGE]),
    (SEQUENCES, [TOKENS]),
    (MATRICES, [ROWS]),
]


def _layer(expression: str, shape: tuple[int, ...]) -> Idiom:
    """With a node on each side, as in a network."""
    sides = max(len(shape) - 2, 1)
    kinds = f"Conv=nn.Conv{sides}d, Up=nn.ConvTranspose{sides}d, linear='{LINEAR[sides - 1]}'"
    return Idiom(f"(lambda x, {kinds}: {expression})(x * 1.5) * 0.5", {"x": torch.randn(shape)})


def layers() -> dict[str, Network]:
    found: dict[str, Network] = {}
    for text, shapes in SUITES:
        for expression in re.split(r"; |\n", text.strip()):
            for shape in shapes:
                words = "_".join(re.findall(r"\w+", expression))[:40]
                found[f"{len(found):03}_{words}_{'x'.join(map(str, shape))}"] = Network(
                    partial(_layer, expression, shape), [shape]
                )
    return found


LAYERS = layers()
