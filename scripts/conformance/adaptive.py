"""Random adaptive pools, as the ATen fallback writes them, on real runtimes after `fix`."""

import argparse
import itertools
import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from tqdm import tqdm

from . import verdicts
from .cases import Case
from .markdown import print_head, print_row
from .runtimes import Runtime
from .worker import Array

ATEN = "org.pytorch.aten"
OPSETS = (9, 10, 11, 12, 13, 17, 18, 19, 20)


def adaptive_pool(x: Array, counts: Sequence[int | None], is_max: bool) -> tuple[Array, Array]:
    """PyTorch's values, and for a maximum its indices. The last axes of `x` are pooled."""
    outer, sizes = x.shape[: -len(counts)], x.shape[-len(counts) :]
    shape = [count or size for count, size in zip(counts, sizes, strict=True)]
    values, indices = np.empty((*outer, *shape), x.dtype), np.zeros((*outer, *shape), np.int64)
    numbers = np.arange(math.prod(sizes)).reshape(sizes)
    for at in itertools.product(*map(range, shape)):
        window = tuple(
            slice(i * size // count, -(-(i + 1) * size // count))
            for i, size, count in zip(at, sizes, shape, strict=True)
        )
        source: tuple[Any, ...] = (..., *window)
        target: tuple[Any, ...] = (..., *at)
        cells = x[source].reshape(*outer, -1)
        values[target] = cells.max(-1) if is_max else cells.mean(-1, dtype=float)
        indices[target] = numbers[window].ravel()[cells.argmax(-1)]
    return values, indices


@dataclass(frozen=True)
class AdaptiveLayer:
    shape: tuple[int, ...]
    counts: tuple[int | None, ...]
    is_max: bool = False
    indices: bool = False
    dynamic: tuple[int, ...] = ()  # dimensions of the input
    opset: int = 17
    by_attribute: bool = False  # the node is "ATen", with the operator in an attribute
    dtype: str = "float32"

    def model(self) -> onnx.ModelProto:
        nodes, constants = self._output_size()
        operator = f"adaptive_{'max' if self.is_max else 'avg'}_pool{len(self.counts)}d"
        node = helper.make_node(
            "ATen" if self.by_attribute else operator,
            ["x", "size"],
            ["y", "indices"][: 1 + self.is_max],
            name="pool",
            domain=ATEN,
        )
        if self.by_attribute:
            node.attribute.append(helper.make_attribute("operator", operator))
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        declared = [f"d{i}" if i in self.dynamic else n for i, n in enumerate(self.shape)]
        outputs = [("y", element), ("indices", onnx.TensorProto.INT64)][: 1 + self.indices]
        graph = helper.make_graph(
            [*nodes, node],
            "adaptive",
            [helper.make_tensor_value_info("x", element, declared)],
            [helper.make_tensor_value_info(*one, [None] * len(self.shape)) for one in outputs],
            constants,
        )
        imports = [helper.make_opsetid("", self.opset), helper.make_opsetid(ATEN, 1)]
        return helper.make_model(
            graph, opset_imports=imports, ir_version=8, producer_name="pytorch"
        )

    def _output_size(self) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
        """A constant, unless None makes the exporter read the input's shape."""
        if None not in self.counts:
            return [], [numpy_helper.from_array(np.array(self.counts, np.int64), "size")]
        nodes, constants = [helper.make_node("Shape", ["x"], ["shape"])], []
        first = len(self.shape) - len(self.counts)
        for axis, count in enumerate(self.counts):
            name = f"item{axis}" if count else f"dimension{axis}"
            constants.append(numpy_helper.from_array(np.array([count or first + axis]), name))
            if not count:
                nodes.append(helper.make_node("Gather", ["shape", name], [f"item{axis}"]))
        items = [f"item{axis}" for axis in range(len(self.counts))]
        return [*nodes, helper.make_node("Concat", items, ["size"], axis=0)], constants

    def inputs(self) -> list[Array]:
        """One input, or three of different sizes. With indices they are full of ties."""
        rng = np.random.default_rng(self.shape)
        shapes = [self.shape] + [
            tuple(
                int(rng.integers(1, 2 * size + 2)) if i in self.dynamic else size
                for i, size in enumerate(self.shape)
            )
            for _ in range(2 if self.dynamic else 0)
        ]
        arrays = [rng.standard_normal(shape) - 1 for shape in shapes]
        return [(x.round() if self.indices else x).astype(self.dtype) for x in arrays]

    def expected(self, x: Array) -> list[Array]:
        return list(adaptive_pool(x, self.counts, self.is_max)[: 1 + self.indices])

    def case(self) -> Case:
        inputs, model = self.inputs(), self.model().SerializeToString()
        feeds, expected = [{"x": x} for x in inputs], [self.expected(x) for x in inputs]
        tolerance = 2e-3 if self.dtype == "float16" else verdicts.TOLERANCE
        return Case(str(self), model, feeds, expected, tolerance)


def random_adaptive_layers(count: int, seed: int) -> list[AdaptiveLayer]:
    rng = random.Random(seed)
    return [_random_layer(rng) for _ in range(count)]


def _random_layer(rng: random.Random) -> AdaptiveLayer:
    rank = rng.choice((1, 2, 2, 3))
    largest = (60, 24, 9)[rank - 1]
    sizes = [rng.randint(1, largest) for _ in range(rank)]
    counts: list[int | None] = [rng.randint(1, largest // 3 + 2) for _ in range(rank)]
    if rank > 1 and rng.random() < 0.2:
        counts[rng.randrange(rank)] = None
    pooled = list(range(2, 2 + rank))
    dynamic = rng.choice(([], [], [], pooled, [0, *pooled], [rng.choice([0, *pooled])]))
    is_max = rng.random() < 0.5
    return AdaptiveLayer(
        (rng.choice((1, 2)), rng.choice((1, 2, 3, 16)), *sizes),
        tuple(counts),
        is_max,
        is_max and rng.random() < 0.3,
        tuple(dynamic),
        rng.choice(OPSETS),
        rng.random() < 0.5,
    )


def main(arguments: argparse.Namespace) -> int:
    """Fails if a result is wrong or refused, and `check` has not said so."""
    layers = random_adaptive_layers(arguments.layers, arguments.seed)
    program = arguments.program
    fixed = program.fix_all([layer.model().SerializeToString() for layer in layers])
    names = [release.name for release in arguments.runtimes]
    predictions = program.predict_all(fixed, names)
    print_head("Runtime", "Right, static", "Right, dynamic", "Missed by `check`", "Flagged in vain")
    all_missed = 0
    for release in arguments.runtimes:
        tally: Counter[str] = Counter()
        with Runtime(release) as runtime:
            trials = list(zip(layers, fixed, predictions[release.name], strict=True))
            for layer, model, predicted in tqdm(trials, release.name, leave=False, disable=None):
                if not release.loads(layer.opset):
                    continue
                verdict = layer.case().judge(runtime, model)
                right, foreseen = verdict == verdicts.RIGHT, predicted != verdicts.RIGHT
                kind = "dynamic" if layer.dynamic else "static"
                tally.update({kind: 1, f"right {kind}": right})
                tally.update(missed=not right and not foreseen, vain=right and foreseen)
                if not right and not foreseen:
                    tqdm.write(f"{release.name}: {verdict} {layer}")
        shares = [f"{tally[f'right {kind}']} of {tally[kind]}" for kind in ("static", "dynamic")]
        print_row(release.name, *shares, tally["missed"], tally["vain"])
        all_missed += tally["missed"]
    return int(all_missed > 0)
