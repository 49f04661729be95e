"""Graphs as a tracer writes them: each function gives the nodes for an input x of n x 4 x h x w.

A reshaped model must compute what the same function traces at the new size.
"""

import numpy as np
from onnx import helper, numpy_helper
from support import make_model, tensor


class Tracer:
    """`g.Add(a, b)` adds a node and returns its output. Lists and numbers become constants."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            name = f"{op}{sum(node.op_type == op for node in self.nodes)}"
            names = [f"{name}_{i}" for i in range(outputs)]
            inputs = [self.constant(value) for value in inputs]
            self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def conv(self, x, kernel=3, stride=1, pads=(1, 1, 1, 1)):
        return self.Conv(x, weights(4, 4, kernel, kernel), strides=[stride] * 2, pads=pads)

    def resize(self, x, *sizes):
        return self.Resize(x, "", "", sizes, mode="linear")


def weights(*shape):
    return np.random.default_rng(shape).standard_normal(shape) / 4


def trace(forward, shape, opset=17):
    g = Tracer()
    output = tensor(g.Flatten(forward(g, shape[0], *shape[2:])), [None, None])
    domains = sorted({node.domain for node in g.nodes} - {""})
    model = make_model(g.nodes, [tensor("x", shape)], [output], g.constants, opset, (), domains)
    model.producer_version = "2.4.0"
    return model


def half(size):
    return (size + 1) // 2


def two_resizes_meet(g, n, h, w):
    coarse = g.conv(g.conv("x", stride=2), stride=2)
    both = g.Add(g.resize(coarse, n, 4, half(h), half(w)), g.resize("x", n, 4, half(h), half(w)))
    return g.Concat(g.conv(both), g.conv("x", stride=2), axis=1)


def channel_shuffle(g, n, h, w):
    groups = g.Transpose(g.Reshape("x", [n, 2, 2, h, w]), perm=[0, 2, 1, 3, 4])
    return g.Reshape(groups, [n, 4, h, w])


def residual_tokens(g, n, h, w):
    return g.Add("x", g.Reshape(g.Softmax(g.Reshape("x", [n, 4, h * w])), [n, 4, h, w]))


def expanded_mean(g, n, h, w):
    return g.Concat("x", g.Expand(g.GlobalAveragePool("x"), [n, 4, h, w]), axis=1)


def tiled_mean(g, n, h, w):
    return g.Concat("x", g.Tile(g.Expand(g.GlobalMaxPool("x"), [1] * 4), [1, 1, h, w]), axis=1)


def folded_zeros(g, n, h, w):
    return g.Concat("x", np.zeros((n, 2, h, w)), axis=1)


def class_token(g, n, h, w):
    return g.Concat(weights(1, 4, 1).repeat(n, 0), g.Reshape("x", [n, 4, h * w]), axis=2)


def sliced_table(g, n, h, w):
    return g.Add("x", g.Slice(weights(1, 1, 1, 64), [0], [w], [3]))


def centre_crop(g, n, h, w):
    return g.Add(g.conv("x", 5, pads=[0] * 4), g.Slice("x", [2, 2], [h - 2, w - 2], [2, 3]))


def literals_stay(g, n, h, w):
    padded = g.Pad(g.Div("x", 6.0), [0, 0, 1, 1] * 2, mode="reflect")
    pooled = g.MaxPool(
        g.conv(padded, pads=[0] * 4), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=0
    )
    return g.Slice(g.Resize(pooled, "", [1.0, 1.0, 1.5, 2.0]), [1], [-1], [2])


FORCED = [
    two_resizes_meet,
    channel_shuffle,
    residual_tokens,
    expanded_mean,
    tiled_mean,
    folded_zeros,
    class_token,
    sliced_table,
]


def same_pads(h, w):
    return [0, 0, h % 2, w % 2, 0, 0, 1, 1]


def same_pad_node(g, n, h, w):
    return g.conv(g.Pad("x", same_pads(h, w)), stride=2, pads=[0] * 4)


def same_pads_in_conv(g, n, h, w):
    return g.conv("x", stride=2, pads=[h % 2, w % 2, 1, 1])


def same_pads_in_pool(g, n, h, w):
    return g.MaxPool("x", kernel_shape=[3, 3], strides=[2, 2], pads=[h % 2, w % 2, 1, 1])


def padded_windows(g, n, h, w):
    rows, columns = -(-h // 5), -(-w // 5)
    padded = g.Pad("x", [0] * 6 + [5 * rows - h, 5 * columns - w])
    return g.ReduceMax(g.Reshape(padded, [n, 4, rows, 5, columns, 5]), axes=[3, 5])


def gram_matrix(g, n, h, w):
    rows = g.Reshape("x", [n, 4, h * w])
    return g.Mul(g.MatMul(rows, g.Transpose(rows, perm=[0, 2, 1])), 1 / (4 * h * w))


def unbiased_mean_square(g, n, h, w):
    return g.Div(g.ReduceSum(g.Mul("x", "x"), [2, 3]), h * w - 1.0)


def token_count(g, n, h, w):
    return g.Div(g.Reshape("x", [n, 4, h * w]), float(h * w))


def strips_split_again(g, n, h, w):
    strips = g.Concat(*(g.ReduceMean("x", axes=[a], keepdims=0) for a in (3, 2)), axis=2)
    return g.Concat(*g.Split(g.Softmax(strips), [h, w], axis=2, outputs=2)[::-1], axis=2)


def lower_half(g, n, h, w):
    return g.Slice("x", [h // 2], [2**63 - 1], [2])


def last_rows(g, n, h, w):
    return g.Slice(g.Concat("x", g.Neg("x"), axis=2), [-h], [2**63 - 1], [2])


def last_column(g, n, h, w):
    return g.Gather("x", w - 1, axis=3)


def suppressed(g, n, h, w, limit):
    boxes = g.Transpose(g.Reshape("x", [n, 4, h * w]), perm=[0, 2, 1])
    scores = g.Reshape(g.ReduceMax("x", axes=[1]), [n, 1, h * w])
    return g.NonMaxSuppression(boxes, scores, [limit])


def merged_heads(g, n, h, w):
    tokens = g.Transpose(g.Reshape("x", [n, 4, h * w]), perm=[2, 0, 1])
    heads = g.Softmax(g.Reshape(tokens, [h * w, n * 2, 2]), axis=0)
    return g.Reshape(heads, [h * w * n, 4])


GUESSED = [
    same_pad_node,
    same_pads_in_conv,
    same_pads_in_pool,
    padded_windows,
    gram_matrix,
    unbiased_mean_square,
    token_count,
    strips_split_again,
    lower_half,
    last_rows,
    last_column,
    merged_heads,
]


def learned_gate(g, n, h, w):
    return g.Mul("x", weights(1, 1, h, w))


def linear_after_flatten(g, n, h, w):
    return g.Gemm(g.Flatten("x"), weights(4 * h * w, 2))


def traced_box_count(g, n, h, w):
    return g.Reshape(suppressed(g, n, h, w, 1000), [17, 3])


def each_traced_box(g, n, h, w):
    return g.Gather(suppressed(g, n, h, w, 1000), np.arange(17))


def all_of_top_k(g, n, h, w):
    return g.TopK("x", [w], outputs=2)[0]


def index_table(g, n, h, w):
    return g.Gather("x", np.arange(h)[::-1], axis=2)


def sampling_grid(g, n, h, w):
    return g.GridSample("x", weights(n, h, w, 2))


def box_scales(g, n, h, w):
    return g.Mul(g.ReduceMean("x", axes=[2, 3], keepdims=0), np.array([w, h, w, h], float))


def unknown_operator(g, n, h, w):
    return g.Mystery("x", domain="other")


# With the node at fault, and a part of what must be said of it.
REFUSED = [
    (learned_gate, "Mul0", "'c0' (1x1x16x18)"),
    (linear_after_flatten, "Gemm0", "'c0' (1152x2)"),
    (traced_box_count, "Reshape2", "shape=[17,3]"),
    (each_traced_box, "Gather0", "'c3' (17)"),
    (all_of_top_k, "TopK0", "k=18"),
    (index_table, "Gather0", "'c0' (16)"),
    (sampling_grid, "GridSample0", "'c0' (1x16x18x2)"),
    (box_scales, "Mul0", "'c0'"),
    (unknown_operator, "Mystery0", "Mystery"),
]
