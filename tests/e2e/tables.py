"""Graphs with tables, as functions for `traced.trace`. The tables are computed with NumPy."""

import numpy as np
from onnx import numpy_helper
from traced import half, weights

METHODS = {
    "bicubic": {"mode": "cubic"},
    "antialias": {"mode": "cubic", "cubic_coeff_a": -0.5, "antialias": 1, "exclude_outside": 1},
    "bilinear": {"mode": "linear"},
}


def cells(h, w):
    """The (x, y) of each cell."""
    return np.stack(np.meshgrid(np.arange(w), np.arange(h)), -1).astype(float)


def tokens(g, n, h, w, x="x"):
    return g.Transpose(g.Reshape(x, [n, 4, h * w]), perm=[0, 2, 1])


def pyramid(g, n, h, w):
    """The tokens of three levels, and each level's height, width and stride."""
    x, parts, levels = "x", [], []
    for stride in (2, 4, 8):
        x, h, w = g.conv(x, stride=2), half(h), half(w)
        parts.append(tokens(g, n, h, w, x))
        levels.append((h, w, stride))
    return g.Concat(*parts, axis=1), levels


def twice(points):
    return np.tile(points.reshape(-1, 2), 2)


def grid_by_rows(g, n, h, w):
    return g.Add("x", np.tile(cells(h, w)[..., ::-1] - 0.5, 2).transpose(2, 0, 1))


def grid_by_columns(g, n, h, w):
    return g.Add(tokens(g, n, h, w), twice(cells(w, h)))


def grid_of_fractions(g, n, h, w):
    return g.Add(tokens(g, n, h, w), twice((cells(h, w) + 0.5) / [w, h] * 2 - 1))


def flat_count(g, n, h, w):
    return g.Mul(tokens(g, n, h, w), np.arange(h * w).reshape(-1, 1).astype(float))


def joined_levels(g, n, h, w):
    x, levels = pyramid(g, n, h, w)
    points = np.concatenate([twice(cells(a, b) + 0.5) for a, b, _ in levels])
    strides = np.concatenate([np.full((a * b, 1), float(stride)) for a, b, stride in levels])
    return g.Mul(g.Add(x, points), strides)


def pixel_centres(g, n, h, w):
    x, levels = pyramid(g, n, h, w)
    return g.Add(x, np.concatenate([twice(cells(a, b) + 0.5) * s for a, b, s in levels]))


def box_anchors(g, n, h, w):
    x, levels = pyramid(g, n, h, w)
    boxes = [twice(cells(a, b) * [w // b, h // a]) + [-s, -s, s, s] for a, b, s in levels]
    return g.Add(x, np.concatenate(boxes))


def sizes_in_pixels(g, n, h, w):
    return g.Mul("x", np.tile(np.array([10.0, 13, 16, 30]).reshape(4, 1, 1), (1, h, w)))


def ssd(g, n, h, w):
    """Four deltas for each of four boxes on two levels, and the boxes' centres and sizes."""
    x, parts, centres, sizes, image = "x", [], [], [], np.array([w, h])
    for scale in (0.2, 0.45):
        x, h, w = g.conv(x, stride=2), half(h), half(w)
        deltas = g.Concat(*[tokens(g, n, h, w, x)] * 4, axis=2)
        parts.append(g.Reshape(deltas, [n, h * w * 4, 4]))
        centres.append(np.repeat((cells(h, w).reshape(-1, 2) + 0.5) / [w, h], 4, 0))
        shapes = np.array([[1, 1], [1.5, 1.5], [2**0.5, 0.5**0.5], [0.5**0.5, 2**0.5]])
        sizes.append(np.tile(scale * shapes, (h * w, 1)))
    return g.Concat(*parts, axis=1), np.concatenate(centres) * image, np.concatenate(sizes) * image


def ssd_sizes(g, n, h, w):
    x, centres, sizes = ssd(g, n, h, w)
    return g.Add(x, np.concatenate([centres, sizes], 1))


def ssd_widths(g, n, h, w):
    x, _, sizes = ssd(g, n, h, w)
    return g.Mul(x, sizes[:, :1])


def ssd_corners(g, n, h, w):
    x, centres, sizes = ssd(g, n, h, w)
    return g.Add(x, np.concatenate([centres - sizes / 2, centres + sizes / 2], 1))


def mask_token(g, n, h, w):
    return g.Add(tokens(g, n, h, w), np.tile([0.3, -0.2, 0.7, -1.1], (h * w, 1)))


def coordinate_channels(g, n, h, w):
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, w), np.linspace(0, 1, h)))
    return g.Concat("x", np.tile(grid, (n, 1, 1, 1)), axis=1)


def grid_made_by_nodes(g, n, h, w):
    rows = g.Expand(np.arange(h).reshape(1, h, 1), [2, h, w])
    columns = g.Tile(np.arange(w).reshape(1, 1, w), [2, h, 1])
    return g.Add("x", g.Cast(g.Concat(rows, columns, axis=0), to=1))


def waves(points):
    angles = points.reshape(-1, 2, 1) * [1, 0.01]
    return np.concatenate([np.sin(angles), np.cos(angles)], 2).reshape(-1, 8)


def wide_tokens(g, n, h, w):
    return g.MatMul(tokens(g, n, h, w), weights(4, 8))


def sinusoids(g, n, h, w):
    return g.Add(wide_tokens(g, n, h, w), waves(cells(h, w)))


def sinusoids_over_the_side(g, n, h, w):
    return g.Add(wide_tokens(g, n, h, w), waves((cells(h, w) + 1) / [w, h] * 2 * np.pi))


def sinusoids_of_one_side(g, n, h, w):
    return g.Mul("x", np.sin(np.arange(w) * np.array([1, 0.3, 0.1, 0.03]).reshape(4, 1, 1)))


def rotary(reference=None):
    """Positions count cells, or cover the sides of a reference grid."""

    def forward(g, n, h, w):
        points = cells(h, w) * (np.divide(reference, [w, h]) if reference else 1)
        return g.Mul(wide_tokens(g, n, h, w), waves(points))

    return forward


def half_table(values):
    """Adds `values` of the columns, rounded to half precision."""

    def forward(g, n, h, w):
        table = values(np.arange(w)[:, None]).astype("f2")
        g.constants.append(numpy_helper.from_array(table, "half"))
        x = g.MatMul(g.Transpose("x", perm=[0, 2, 3, 1]), weights(4, table.shape[1]) * 0)
        return g.Add(x, g.Cast("half", to=1))

    return forward


def projected_sinusoids(g, n, h, w):
    x = tokens(g, n, h, w)
    return g.Add(x, g.MatMul(waves(cells(h, w)), weights(8, 4)))


def centred_grid(g, n, h, w):
    return g.Add(tokens(g, n, h, w), twice(cells(h, w) - [(w - 1) / 2, (h - 1) / 2]))


def odd_steps(g, n, h, w):
    return g.Add(tokens(g, n, h, w), twice(cells(h, w) * 0.3))


def sampling_grid(g, n, h, w):
    grid = np.stack(np.meshgrid(np.linspace(1, -1, w), np.linspace(-1, 1, h)), -1)
    return g.GridSample("x", np.tile(grid, (n, 1, 1, 1)), align_corners=1)


def points_of_the_best(g, n, h, w):
    best = g.ArgMax(g.Reshape("x", [n, 4, h * w]), axis=2)
    return g.Gather(cells(h, w).reshape(-1, 2), best)


def sides_of_levels(g, n, h, w):
    x, levels = pyramid(g, n, h, w)
    return g.Div(g.Unsqueeze(x, [3, 4]), [[float(b), float(a)] for a, b, _ in levels[:2]])


def zeros_beside(g, n, h, w):
    return g.Concat("x", g.Expand(0.0, [n, 4, h, w]), axis=3)


def window_mask(g, n, h, w):
    x = g.Concat(g.Slice("x", [1], [h], [2]), g.Slice("x", [0], [1], [2]), axis=2)
    x = g.Concat(g.Slice(x, [w - 1], [w], [3]), g.Slice(x, [0], [w - 1], [3]), axis=3)
    x = g.Transpose(g.Reshape(x, [n, 4, h // 4, 4, w // 4, 4]), perm=[0, 2, 4, 3, 5, 1])
    x = g.Reshape(x, [n * (h // 4) * (w // 4), 16, 4])
    zones = 2 * (np.arange(h) >= h - 1)[:, None] + (np.arange(w) >= w - 1)
    zones = zones.reshape(h // 4, 4, w // 4, 4).transpose(0, 2, 1, 3).reshape(-1, 16)
    mask = np.where(zones[:, None] != zones[..., None], -100.0, 0) + weights(16, 16)
    return g.Add(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])), np.tile(mask, (n, 1, 1)))


def proposals(g, n, h, w):
    centres = ((cells(h, w) + 0.5) / [w, h]).reshape(-1, 2)
    boxes = np.concatenate([centres, np.full_like(centres, 0.05)], 1)
    valid = ((boxes > 0.01) & (boxes < 0.99)).all(1, keepdims=True)
    x = tokens(g, n, h, w)
    x = x if valid.all() else g.Mul(x, valid.astype(float))
    return g.Sigmoid(g.Add(x, np.where(valid, np.log(boxes / (1 - boxes)), 1e30)))


def learned(method, source=(16, 24)):
    """Positions between two class tokens and a register. A `method` resizes them in the graph."""

    def forward(g, n, h, w):
        before, patches, after = weights(1, 2, 4), weights(1, 4, *source), weights(1, 1, 4)
        if method:
            resized = g.Resize(patches, "", "", [1, 4, h, w], **METHODS[method])
            table = g.Concat(before, tokens(g, 1, h, w, resized), after, axis=1)
        else:
            table = np.concatenate([before, patches.reshape(1, 4, -1).swapaxes(1, 2), after], 1)
        parts = [np.ones((n, 2, 4)), tokens(g, n, h, w), np.zeros((n, 1, 4))]
        return g.Add(g.Concat(*parts, axis=1), table)

    return forward


def learned_gate(g, n, h, w):
    return g.Mul(tokens(g, n, h, w), weights(h * w, 4))


def grid_with_a_flaw(g, n, h, w):
    points = twice(cells(h, w))
    points[h * w // 2, 1] += 0.25
    return g.Sub(tokens(g, n, h, w), points)


def bias_between_places(g, n, h, w):
    x = tokens(g, n, h, w)
    return g.Add(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])), weights(h * w, h * w))


def linear_after_flatten(g, n, h, w):
    return g.Gemm(g.Reshape(tokens(g, n, h, w), [n, 4 * h * w]), weights(4 * h * w, 2))


FORCED = [
    grid_by_rows,
    grid_by_columns,
    grid_of_fractions,
    flat_count,
    joined_levels,
    pixel_centres,
    coordinate_channels,
    grid_made_by_nodes,
    sinusoids_over_the_side,
    mask_token,
]
GUESSED = [
    sinusoids,
    sinusoids_of_one_side,
    box_anchors,
    sizes_in_pixels,
    ssd_sizes,
    ssd_widths,
    ssd_corners,
    projected_sinusoids,
    centred_grid,
    odd_steps,
    sampling_grid,
    points_of_the_best,
    sides_of_levels,
    zeros_beside,
    window_mask,
]
REFUSED = [
    (learned_gate, "Mul0"),
    (grid_with_a_flaw, "Sub0"),
    (bias_between_places, "Add0"),
    (linear_after_flatten, "Gemm0"),
]
