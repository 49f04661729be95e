"""A device with some faults, and the draw of faults that matter to a network."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import onnx
from poolfix_runtimes.difference import judge

from ..worker import Array, Feed
from .faults import HALF, HINDRANCES, KINDS
from .sites import View, compute

TOLERANCE, HALF_TOLERANCE = 1e-3, 5e-2
_MARGIN = 5  # a fault counts from this many tolerances, and a hindrance up to that share of one


@dataclass(frozen=True)
class Device:
    """It is a runner for `poolfix.fix` and `poolfix.compare`."""

    faults: tuple[str, ...] = ()
    hindrances: tuple[str, ...] = ()  # limits that the network itself is within

    def __post_init__(self) -> None:
        for fault in self.words:
            if fault.partition(":")[0] not in KINDS:
                raise ValueError(f"'{fault}' is no KIND:MARK; the kinds are {', '.join(KINDS)}")

    @property
    def words(self) -> tuple[str, ...]:
        return self.faults + self.hindrances

    @property
    def tolerance(self) -> float:
        return HALF_TOLERANCE if HALF in self.words else TOLERANCE

    def __call__(self, path: str, feed: Feed) -> list[Array]:
        return self.run(onnx.load(path), feed)

    def run(self, model: onnx.ModelProto, feed: Feed) -> list[Array]:
        view = View(model, feed)
        for fault in self.words:
            kind, _, mark = fault.partition(":")
            KINDS[kind].strike(view, mark)
        return compute(view.spoilt(), feed)

    def error(self, model: onnx.ModelProto, feed: Feed, expected: Sequence[Array]) -> float:
        """By the rule of `compare`. It is infinite for a refusal or a wrong shape."""
        try:
            result = self.run(model, feed)
        except Exception:
            return math.inf
        wanted = {str(index): array for index, array in enumerate(expected)}
        error = judge(result, list(wanted), wanted, 0).error
        return math.inf if error is None else error


@dataclass(frozen=True)
class Subject:
    """A network with one input, and PyTorch's outputs for it."""

    model: onnx.ModelProto
    feed: Feed
    expected: Sequence[Array]

    def bears(self, hindrances: tuple[str, ...]) -> bool:
        device = Device((), hindrances)
        return device.error(self.model, self.feed, self.expected) < device.tolerance / _MARGIN

    def suffers(self, fault: str, hindrances: tuple[str, ...]) -> bool:
        device = Device((fault,), hindrances)
        return device.error(self.model, self.feed, self.expected) > device.tolerance * _MARGIN


def _hindrances(subject: Subject, rng: random.Random) -> tuple[str, ...]:
    drawn = [each for each in HINDRANCES if rng.random() < 0.2] + [HALF] * (rng.random() < 0.15)
    return tuple(each for each in drawn if subject.bears((each,)))


def draw(subject: Subject, seed: str, count: int) -> Device:
    """Each of its faults alone spoils the network. Several are each of another kind."""
    if not subject.bears(()):
        raise ValueError("ONNX Runtime itself gets this network wrong")
    rng = random.Random(seed)
    hindrances = _hindrances(subject, rng)
    view = View(subject.model, subject.feed)
    left = {name: sorted(kind.marks(view)) for name, kind in KINDS.items() if kind.weight}
    faults: list[str] = []
    while len(faults) < count:
        if not (kinds := [name for name, marks in left.items() if marks]):
            raise ValueError(f"fewer than {count} faults matter to this network")
        (kind,) = rng.choices(kinds, [KINDS[name].weight for name in kinds])
        fault = f"{kind}:{left[kind].pop(rng.randrange(len(left[kind])))}"
        if subject.suffers(fault, hindrances):
            faults.append(fault)
            del left[kind]
    return Device(tuple(faults), hindrances)
