"""Seeded random pooling layers, their ONNX models, and what PyTorch computes for them."""

import random
import zlib
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from . import oracle
from .cases import Case
from .oracle import Axis
from .worker import Array

Sizes = tuple[int, ...]
AXIS_NAMES = "DHW"
SMALLEST_DYNAMIC_SIZE = 8


@dataclass(frozen=True)
class Padding:
    """A Pad node in front of the pool: data, as far as the pool is concerned."""

    begins: Sizes
    ends: Sizes
    value: float = 0.0


@dataclass(frozen=True)
class Layer:
    op: str
    axes: tuple[Axis, ...]
    sizes: Sizes
    ceil_mode: bool = True
    count_pads: bool = False
    indices: bool = False
    storage_order: int = 0
    auto_pad: str = ""
    padding: Padding | None = None
    batch: int = 1
    channels: int = 2
    dynamic: bool = False
    opset: int = 17
    dtype: str = "float32"
    producer: str = "pytorch"
    terse: bool = field(default=False, repr=False)  # leaves out count_include_pad=0
    embedded: bool = field(default=False, repr=False)  # stands between two convolutions
    slack: float = field(default=0.0, repr=False)  # the tolerance of the device that it runs on

    @property
    def dilated(self) -> bool:
        return any(axis.dilation > 1 for axis in self.axes)

    @property
    def plain(self) -> bool:
        """What every default runtime can load some form of."""
        return (
            len(self.axes) > 1
            and not (self.dilated or self.indices or self.auto_pad or self.padding)
            and self.op != "LpPool"
            and self.dtype == "float32"
        )

    @property
    def packable(self) -> bool:
        """Whether it can share a model with the layers that devices get."""
        is_static_plane = len(self.axes) == 2 and not self.dynamic and not self.indices
        return is_static_plane and self.batch == 1 and self.opset == 20

    def __str__(self) -> str:
        axes = (
            f"{size}:k{a.kernel}s{a.stride}p{a.begin},{a.end}d{a.dilation}"
            for a, size in zip(self.axes, self.sizes, strict=True)
        )
        settings = (
            f"{setting.name}={getattr(self, setting.name)}"
            for setting in fields(self)
            if setting.default not in (MISSING, getattr(self, setting.name))
        )
        return " ".join([self.op, *axes, *settings])

    def is_small(self, sizes: Sizes) -> bool:
        return any(size < axis.span for axis, size in zip(self.axes, sizes, strict=True))

    def axes_at(self, sizes: Sizes) -> tuple[Axis, ...]:
        """The axes with `auto_pad` worked out for the pool's input sizes."""
        if not self.auto_pad.startswith("SAME"):
            return self.axes
        axes = []
        for axis, size in zip(self.axes, sizes, strict=True):
            total = max(0, (size - 1) // axis.stride * axis.stride + axis.span - size)
            begin = (total + (self.auto_pad == "SAME_LOWER")) // 2
            axes.append(replace(axis, begin=begin, end=total - begin))
        return tuple(axes)

    def accepts(self, sizes: Sizes) -> bool:
        """Whether every axis has a window, and every window some data."""
        if self.padding:
            sizes = tuple(map(sum, zip(sizes, self.padding.begins, self.padding.ends, strict=True)))
        for axis, size in zip(self.axes_at(sizes), sizes, strict=True):
            count = axis.count(size, self.ceil_mode)
            if count < 1 or not all(axis.cells(window, size) for window in range(count)):
                return False
        return True

    @property
    def tolerance(self) -> float:
        return max(self.slack, 1e-2 if self.dtype == "float16" else 1e-4)

    def run_sizes(self) -> list[Sizes]:
        """Its own size, and for a dynamic layer every remainder of every stride as well."""
        if not self.dynamic:
            return [self.sizes]
        period = max(2, *(axis.stride for axis in self.axes))
        bases = [max(SMALLEST_DYNAMIC_SIZE, axis.span + axis.stride) for axis in self.axes]
        others = [
            tuple(
                base + (size + step) % period for base, size in zip(bases, self.sizes, strict=True)
            )
            for step in range(period)
        ]
        return [sizes for sizes in dict.fromkeys([self.sizes, *others]) if self.accepts(sizes)]

    def inputs(self) -> list[Array]:
        """Negative cells expose zero padding; distinct ones leave no tie for Indices."""
        rng = np.random.default_rng(zlib.crc32(repr(self).encode()))
        arrays = []
        for sizes in self.run_sizes():
            shape = (self.batch, self.channels, *sizes)
            count = int(np.prod(shape))
            values = (rng.permutation(count).reshape(shape) + 0.5) / count
            if np.issubdtype(self.dtype, np.integer):
                values = values * 255 + np.iinfo(self.dtype).min
            else:
                values = values * 8 - 4
                values[:, 0] -= 5
            arrays.append(values.astype(self.dtype))
        return arrays

    def expected(self, x: Array) -> list[Array]:
        if self.padding:
            widths = [(0, 0), (0, 0), *zip(self.padding.begins, self.padding.ends, strict=True)]
            x = np.pad(x, widths, constant_values=self.padding.value)
        axes = self.axes_at(x.shape[2:])
        if self.op == "AveragePool":
            return [oracle.average_pool(x, axes, self.ceil_mode, self.count_pads)]
        if self.op == "LpPool":
            return [oracle.lp_pool(x, axes, self.ceil_mode, 2)]
        values, indices = oracle.max_pool(x, axes, self.ceil_mode)
        if not self.indices:
            return [values]
        return [values, oracle.onnx_indices(indices, x.shape, self.storage_order == 1)]

    def case(self, gain: int = 1) -> Case:
        inputs, model = [gain * x for x in self.inputs()], self.model().SerializeToString()
        feeds, expected = [{"x": x} for x in inputs], [self.expected(x) for x in inputs]
        return Case(
            f"{self} gain={gain}" if gain > 1 else str(self), model, feeds, expected, self.tolerance
        )

    def model(self) -> onnx.ModelProto:
        """Input `x`; outputs `y` and perhaps `indices`, declared as ONNX infers them."""
        rank = len(self.axes)
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        sizes = AXIS_NAMES[-rank:] if self.dynamic else self.sizes
        x = helper.make_tensor_value_info("x", element, [self.batch, self.channels, *sizes])
        outputs = {"y": element} | ({"indices": onnx.TensorProto.INT64} if self.indices else {})
        nodes = self._pad_nodes()
        source = "padded" if nodes else "x"
        nodes.append(helper.make_node(self.op, [source], [*outputs], "pool", **self._attributes()))
        if self.embedded:
            nodes[0 if source == "x" else -2].input[0], nodes[-1].output[0] = "features", "pooled"
            nodes = [*self._identity("x", "features"), *nodes, *self._identity("pooled", "y")]
        declared = [
            helper.make_tensor_value_info(name, kind, [None] * (rank + 2))
            for name, kind in outputs.items()
        ]
        model = helper.make_model_gen_version(
            helper.make_graph(nodes, "layer", [x], declared),
            opset_imports=[helper.make_opsetid("", self.opset)],
            producer_name=self.producer,
        )
        model.ir_version = max(model.ir_version, 4)
        return onnx.shape_inference.infer_shapes(model)

    def _attributes(self) -> dict[str, Any]:
        attributes: dict[str, Any] = {
            "kernel_shape": [axis.kernel for axis in self.axes],
            "strides": [axis.stride for axis in self.axes],
            "dilations": [axis.dilation for axis in self.axes] if self.dilated else None,
            "auto_pad": self.auto_pad,
            "ceil_mode": int(self.ceil_mode),
            "count_include_pad": int(self.count_pads),
            "storage_order": self.storage_order,
        }
        if not self.auto_pad:
            attributes["pads"] = [a.begin for a in self.axes] + [a.end for a in self.axes]
        stated = ["count_include_pad"] if self.op == "AveragePool" and not self.terse else []
        return {name: value for name, value in attributes.items() if value or name in stated}

    def _identity(self, source: str, result: str) -> list[onnx.NodeProto]:
        """A convolution that changes nothing, yet invites a runtime's fusions and layouts."""
        rank = len(self.axes)
        centre = np.eye(self.channels, dtype=self.dtype).reshape(-1, self.channels, *[1] * rank)
        weights = np.pad(centre, [(0, 0), (0, 0), *[(1, 1)] * rank])
        name = f"{result}_weights"
        shape: dict[str, Any] = {
            "kernel_shape": [3] * rank,
            "pads": [1] * (2 * rank),
            "strides": [1] * rank,
        }
        return [
            _constant(name, weights),
            helper.make_node("Conv", [source, name], [result], **shape),
        ]

    def _pad_nodes(self) -> list[onnx.NodeProto]:
        if not self.padding:
            return []
        pads, value = [0, 0, *self.padding.begins, 0, 0, *self.padding.ends], self.padding.value
        if self.opset < 11:
            return [helper.make_node("Pad", ["x"], ["padded"], "user/Pad", pads=pads, value=value)]
        constants = {"pads": np.array(pads, np.int64), "value": np.array(value, self.dtype)}
        nodes = [_constant(name, array) for name, array in constants.items()]
        pad = helper.make_node("Pad", ["x", *constants], ["padded"], "user/Pad", mode="constant")
        return [*nodes, pad]


def _constant(name: str, array: Array) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], name, value=numpy_helper.from_array(array))


def _random_axis(rng: random.Random, dilated: bool) -> Axis:
    kernel = rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 5])
    pad = rng.randint(0, kernel // 2)
    dilation = rng.choice([1, 2, 2, 3]) if dilated and kernel > 1 else 1
    return Axis(kernel, rng.choice([1, 2, 2, 2, 3, 3, 4]), pad, pad, dilation)


def random_layer(rng: random.Random) -> Layer:
    """A layer that PyTorch can express; nine in ten have ceil_mode."""
    while True:
        rank = rng.choice([1, 2, 2, 2, 2, 3, 3, 3])
        is_max = rng.random() < 0.45
        dilated = is_max and rng.random() < 0.17
        layer = Layer(
            op="MaxPool" if is_max else "AveragePool",
            axes=tuple(_random_axis(rng, dilated) for _ in range(rank)),
            sizes=tuple(rng.randint(2, 9 if rank == 3 else 14) for _ in range(rank)),
            ceil_mode=rng.random() < 0.9,
            count_pads=not is_max and rng.random() < 0.5,
            indices=is_max and not dilated and rng.random() < 0.15,
            batch=rng.choice([1, 1, 2]),
            channels=rng.choice([2, 3, 16]),
            dynamic=rng.random() < 0.4,
            opset=rng.choice([17, 20]),
        )
        # PyTorch's 3-D average alone refuses an input smaller than its kernel.
        small = any(size < a.kernel for size, a in zip(layer.sizes, layer.axes, strict=True))
        if layer.accepts(layer.sizes) and not (small and rank == 3 and not is_max):
            return layer


def static_layer(rng: random.Random) -> Layer:
    """A 2-D layer at one size and opset 20, as PyTorch exports it for a device."""
    while True:
        is_max = rng.random() < 0.4
        dilated = is_max and rng.random() < 0.15
        down = _random_axis(rng, dilated)
        layer = Layer(
            op="MaxPool" if is_max else "AveragePool",
            axes=(down, down if rng.random() < 0.5 else _random_axis(rng, dilated)),
            sizes=(rng.randint(2, 32), rng.randint(2, 32)),
            ceil_mode=rng.random() < 0.9,
            count_pads=not is_max and rng.random() < 0.5,
            channels=rng.choice([3, 8, 16, 32, 40]),
            opset=20,
        )
        # With as many rows as channels, nothing shows that a converter has moved the channels last.
        rows = down.count(layer.sizes[0], layer.ceil_mode)
        if layer.accepts(layer.sizes) and rows != layer.channels:
            return layer


def static_layers(seed: int, count: int) -> list[Layer]:
    rng = random.Random(seed)
    return [static_layer(rng) for _ in range(count)]


def _random_padding(rng: random.Random, rank: int, is_max: bool, dtype: str) -> Padding:
    begins, ends = (tuple(rng.randint(0, 2) for _ in range(rank)) for _ in range(2))
    values = [0.0, 0.0, -0.0, -100.0 if is_max else 1.0]
    return Padding(begins, ends, rng.choice(values) if "float" in dtype else 0.0)


def unusual_layer(rng: random.Random) -> Layer:
    """Any pool that ONNX can express, as other exporters and other tools write them."""
    while True:
        rank = rng.choice([1, 2, 2, 2, 3])
        op = rng.choice(["MaxPool"] * 5 + ["AveragePool"] * 6 + ["LpPool"])
        is_max = op == "MaxPool"
        opset = rng.choice([9, 10, 11, 12, 13, 17, 17, 17, 18, 19, 20, 20, 21, 22, 22, 23])
        ceil_from, dilations_from = {"MaxPool": (10, 10), "AveragePool": (10, 19)}.get(op, (18, 18))
        dilated = opset >= dilations_from and rng.random() < 0.2
        axes = [_random_axis(rng, dilated) for _ in range(rank)]
        auto_pad = rng.choice([""] * 15 + ["VALID", "SAME_UPPER", "SAME_LOWER"])
        if auto_pad or rng.random() < 0.15:
            axes = [replace(axis, begin=0, end=0) for axis in axes]
        elif rng.random() < 0.5:
            axes = [replace(axis, end=rng.randrange(axis.span)) for axis in axes]
        integers = ["int8", "uint8"] if is_max and opset >= 12 else []
        dtype = rng.choice(["float32"] * 20 + ["float16", "float64", *integers])
        indices = is_max and rng.random() < 0.15
        padded = not indices and rng.random() < 0.25
        layer = Layer(
            op=op,
            axes=tuple(axes),
            sizes=tuple(rng.randint(1, 9 if rank == 3 else 14) for _ in range(rank)),
            ceil_mode=opset >= ceil_from and rng.random() < 0.5,
            count_pads=op == "AveragePool" and rng.random() < 0.5,
            indices=indices,
            storage_order=int(indices and rng.random() < 0.3),
            auto_pad=auto_pad,
            padding=_random_padding(rng, rank, is_max, dtype) if padded else None,
            batch=rng.choice([1, 1, 2]),
            channels=rng.choice([1, 2, 3, 8, 16, 32]),
            dynamic=rng.random() < 0.25,
            opset=opset,
            dtype=dtype,
            producer=rng.choice(["pytorch", "pytorch", "other"]),
            terse=rng.random() < 0.5,
        )
        # Runtimes disagree on SAME with a stride beyond the window, and nothing settles it.
        unsettled = auto_pad.startswith("SAME") and any(a.stride > a.span for a in axes)
        if layer.accepts(layer.sizes) and not unsettled:
            return layer


def random_layers(seed: int, count: int, unusual: bool = False) -> Iterator[Layer]:
    """A longer run begins with the layers of a shorter one."""
    rng = random.Random(seed)
    return ((unusual_layer if unusual else random_layer)(rng) for _ in range(count))
