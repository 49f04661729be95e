"""The kinds of fault: which nodes each strikes, and what it does to them."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from . import marks
from .sites import Site, View


class UnsupportedError(Exception):
    """It names no node, as many compilers do not."""


class CrashError(Exception):
    """A runner aborts."""


def refuse(*_: object) -> None:
    raise UnsupportedError("the graph cannot be compiled")


def crash(*_: object) -> None:
    raise CrashError("segmentation fault")


def hang(*_: object) -> None:
    """A runner sleeps. A function says so at once, which keeps the benchmark quick."""
    raise TimeoutError("no answer")


def miscompute(site: Site, mark: str) -> None:
    """The mark settles how: a wrong gain, an offset, or a last column that is never written."""
    result = site.result
    if result.dtype.kind != "f" or result.size == 0:
        return
    way = zlib.crc32(mark.encode()) % 3
    if way == 0 or result.ndim == 0:
        site.pass_through("Mul", np.array(0.75, result.dtype))
    elif way == 1:
        site.pass_through("Add", np.array(0.25, result.dtype))
    else:
        is_written = np.arange(result.shape[-1]) < result.shape[-1] - 1
        site.pass_through("Mul", is_written.astype(result.dtype))


def ignore(site: Site, mark: str) -> None:
    site.set(mark.partition(".")[2], None)


def swap_operands(site: Site, _: str) -> None:
    site.edited.input.reverse()


def count_from_the_front(site: Site, mark: str) -> None:
    name = mark.partition(".")[2]
    site.set(name, np.abs(site.setting(name)))


def clamp_to_zero(site: Site, mark: str) -> None:
    name = mark.partition(".")[2]
    site.set(name, np.maximum(site.setting(name), 0))


def _at_the_end(pads: Any) -> Any:
    begins, ends = pads.reshape(2, -1)
    return np.concatenate([0 * begins, begins + ends])


_MISREADINGS: dict[str, Callable[[Any], Any]] = {
    "Conv.pads": _at_the_end,
    "ConvTranspose.pads": _at_the_end,
    "MaxPool.pads": _at_the_end,
    "AveragePool.pads": _at_the_end,
    "Pad.pads": lambda pads: np.roll(pads, pads.size // 2),
    "Pad.mode": lambda mode: {b"reflect": b"edge", b"edge": b"reflect"}.get(mode.item(), mode),
    "Transpose.perm": np.argsort,
    "Resize.coordinate_transformation_mode": lambda _: b"align_corners",
    "Resize.nearest_mode": lambda _: b"ceil",
    "DepthToSpace.mode": lambda _: b"DCR",
    "GridSample.align_corners": lambda _: 0,
    "GridSample.padding_mode": lambda _: b"reflection",
    "LeakyRelu.alpha": np.negative,
    "Elu.alpha": lambda alpha: 1 / alpha,
    "HardSigmoid.alpha": lambda _: 0.25,
    "LayerNormalization.epsilon": np.cbrt,
    "InstanceNormalization.epsilon": np.cbrt,
    "RMSNormalization.epsilon": np.cbrt,
    "BatchNormalization.epsilon": np.cbrt,
    "Softmax.axis": lambda _: 1,
    "LogSoftmax.axis": lambda _: 1,
    "Trilu.upper": lambda _: 1,
}


def misreadable(site: Site) -> Iterator[str]:
    for mark, read in _MISREADINGS.items():
        op, name = mark.split(".")
        if op == site.op and (value := site.setting(name)).size and np.any(read(value) != value):
            yield mark


def misread(site: Site, mark: str) -> None:
    name = mark.partition(".")[2]
    site.set(name, _MISREADINGS[mark](site.setting(name)))


@dataclass(frozen=True)
class OfNodes:
    marks_of: Callable[[Site], Iterable[str]]
    effect: Callable[[Site, str], None]
    weight: float = 1  # how often it is drawn

    def marks(self, view: View) -> set[str]:
        return {mark for site in view.sites for mark in self.marks_of(site)}

    def strike(self, view: View, mark: str) -> None:
        for site in view.sites:
            if mark in self.marks_of(site):
                self.effect(site, mark)


@dataclass(frozen=True)
class OfModels:
    marks: Callable[[View], set[str]]
    effect: Callable[[View], None] = refuse
    weight: float = 1

    def strike(self, view: View, mark: str) -> None:
        if mark in self.marks(view):
            self.effect(view)


def _below(least: int, value: int) -> set[str]:
    return set(map(str, range(least, value)))


def _output_ranks(view: View) -> set[str]:
    return _below(2, max(np.ndim(view.values[name]) for name in view.outputs))


def _output_types(view: View) -> set[str]:
    return {"float32"} if any(view.values[n].dtype != np.float32 for n in view.outputs) else set()


def round_to_half(view: View) -> None:
    for site in view.sites:
        if site.result.dtype == np.float32 and site.result.size:
            site.pass_through("Cast", to=TensorProto.FLOAT16)
            site.pass_through("Cast", to=TensorProto.FLOAT)


HALF = "computes-in:float16"
KINDS: dict[str, OfNodes | OfModels] = {
    "attribute-ignored": OfNodes(marks.attribute, ignore, 3),
    "attribute-misread": OfNodes(misreadable, misread, 2),
    "attribute-refused": OfNodes(marks.attribute, refuse),
    "attribute-hangs": OfNodes(marks.attribute, hang, 0.3),
    "input-ignored": OfNodes(marks.optional_input, ignore),
    "operator-refused": OfNodes(marks.operator, refuse, 3),
    "operator-wrong": OfNodes(marks.operator, miscompute, 2),
    "operator-hangs": OfNodes(marks.operator, hang, 0.3),
    "rank-refused": OfNodes(marks.rank, refuse),
    "rank-wrong": OfNodes(marks.rank, miscompute),
    "rank-above": OfNodes(marks.rank_above, refuse),
    "type-refused": OfNodes(marks.element_type, refuse, 2),
    "broadcast-wrong": OfNodes(marks.broadcast, miscompute, 2),
    "broadcast-refused": OfNodes(marks.broadcast, refuse, 0.5),
    "operands-swapped": OfNodes(marks.constant_first, swap_operands),
    "fusion-wrong": OfNodes(marks.fusion, miscompute, 2),
    "fusion-crashes": OfNodes(marks.fusion, crash, 0.5),
    "negative-axis-wrong": OfNodes(marks.negative_axis, count_from_the_front),
    "negative-index-wrong": OfNodes(marks.negative_index, clamp_to_zero),
    "shared-constant-wrong": OfNodes(marks.shared_constant, miscompute, 0.5),
    "use-wrong": OfNodes(marks.use, miscompute),
    "use-crashes": OfNodes(marks.use, crash),
    "opset-above": OfModels(lambda view: _below(11, view.opset), weight=0.7),
    "ir-version-above": OfModels(lambda view: _below(7, view.model.ir_version), weight=0.3),
    "computes-in": OfModels(lambda _: {"float16"}, round_to_half),
    # A network that is past these has no repair, so they only hinder the search.
    "outputs-above": OfModels(lambda view: _below(1, len(view.outputs)), weight=0),
    "output-rank-above": OfModels(_output_ranks, weight=0),
    "outputs-only": OfModels(_output_types, weight=0),
}
HINDRANCES = [
    "outputs-above:1",
    "output-rank-above:4",
    "output-rank-above:3",
    "outputs-only:float32",
]
