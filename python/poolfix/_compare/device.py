"""A runtime under examination: how often it has run, and which inputs and outputs it takes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper
from poolfix_runtimes.difference import Difference, judge
from poolfix_runtimes.process import Refusal, Result
from poolfix_runtimes.worker import Array, Feed

from .graph import Graph
from .runtimes import Runtime

# Of an input or an output: the type, the rank, and whether the first axis is longer than 1.
Port = tuple[np.dtype[Any], int, bool]
Level = tuple[int, int]  # an opset and an IR version
_CONTROL_TOLERANCE = 5e-2
_MEANING: dict[str, Callable[[Array], Array]] = {
    "Add": lambda x: x + x,
    "Mul": lambda x: x * x,
    "Relu": lambda x: np.maximum(x, 0),
    "Identity": lambda x: x,
    "Flatten": lambda x: x.astype(np.float32).reshape(1, -1),
}
# A device may fail on any one operator or rank, so there is a choice.
_IMAGE, _ROW = (1, 4, 6, 8), (1, 64)
_SIMPLEST: list[tuple[str, tuple[int, ...]]] = [
    ("Add", _IMAGE),
    ("Relu", _ROW),
    ("Relu", _IMAGE),
    ("Mul", _ROW),
]


class BudgetError(Exception):
    """No run is left."""


def port_of(array: Array) -> Port:
    return array.dtype, array.ndim, array.shape[:1] > (1,)


class Device:
    def __init__(
        self, runtime: Runtime, progress: Callable[[str], object], budget: float = np.inf
    ) -> None:
        self.runtime = runtime
        self.name = runtime.name
        self.runs = 0
        self.seconds = 0.0
        self.budget = budget
        self.timeout = runtime.timeout
        self.is_hurried = False  # a hang is being searched for
        self.complaint: str | None = None  # about the first of the simplest models that failed
        self._simplest = _SIMPLEST[0]
        self._progress = progress
        self._slowest = 0.0
        self._inputs: dict[Port, bool] = {}
        self._outputs: dict[Port, bool] = {}
        self._takes_several: bool | None = None

    def run(
        self, path: Path, outputs: Sequence[str], feed: Feed, what: str, is_part: bool = True
    ) -> Result:
        if self.runs >= self.budget:
            raise BudgetError
        self.runs += 1
        self._progress(f"{self.name}, run {self.runs}: {what}")
        hurried = min(self.timeout, max(self.timeout / 10, 4 * self._slowest))
        self.runtime.timeout = hurried if is_part and self.is_hurried else self.timeout
        start = time.monotonic()
        result = self.runtime.run(str(path), outputs, feed)
        seconds = time.monotonic() - start
        self.seconds += seconds
        if not (isinstance(result, Refusal) and result.is_hang):
            self._slowest = max(self._slowest, seconds)
        elif not is_part:
            self.is_hurried = True
        return result

    @contextmanager
    def allowing(self, runs: float) -> Iterator[None]:
        """Ends the body quietly after so many runs, unless the whole budget is spent."""
        budget, self.budget = self.budget, min(self.budget, self.runs + runs)
        try:
            yield
        except BudgetError:
            if self.runs >= budget:
                raise
        finally:
            self.budget = budget

    def note_agreement(self, feed: Feed, outputs: Sequence[Array]) -> None:
        """A model that ran right is a control for its own inputs and outputs."""
        self._inputs |= {port_of(array): True for array in feed.values()}
        self._outputs |= {port_of(array): True for array in outputs}
        self._takes_several = len(feed) > 1 or self._takes_several

    def may_give(self, port: Port) -> bool:
        return self._outputs.get(port, True)

    def may_take(self, port: Port) -> bool:
        return self._inputs.get(port, True)

    def is_known_to_give(self, port: Port) -> bool:
        return self._outputs.get(port, False)

    def gives(self, like: Array, graph: Graph) -> bool:
        """Whether such an output comes back as it should. It may take two runs to tell."""
        if port_of(like) not in self._outputs:
            # The fault may be the first operator's own, at this rank.
            floats = self._simplest[0], "Mul" if self._simplest[0] == "Relu" else "Relu"
            operators = floats if like.dtype == np.float32 else ["Identity"]
            self._outputs[port_of(like)] = any(self._passes(op, like, graph) for op in operators)
        return self._outputs[port_of(like)]

    def takes(self, feed: Feed, graph: Graph) -> bool:
        for like in feed.values():
            if port_of(like) not in self._inputs:
                is_taken = self.gives(like, graph) and self._inputs.get(port_of(like), False)
                self._inputs[port_of(like)] = is_taken or self._passes("Flatten", like, graph)
            if not self._inputs[port_of(like)]:
                return False
        if len(feed) > 1 and self._takes_several is None:
            self._takes_several = any(
                self._passes(operator, np.zeros(self._simplest[1], np.float32), graph, inputs=2)
                for operator in ("Add", "Mul")
            )
        return len(feed) <= 1 or bool(self._takes_several)

    def find_simplest(
        self, level: Level, folder: Path, among: slice | None = slice(None)
    ) -> Result | None:
        """The result of the first of the simplest models that runs right.

        With None it tries only the one that has run last.
        """
        for operator, shape in _SIMPLEST[among] if among else [self._simplest]:
            difference, result = self._control(operator, np.zeros(shape, np.float32), level, folder)
            if difference.agrees:
                self._simplest = operator, shape
                return result
            self.complaint = self.complaint or difference.detail
        return None

    def _passes(self, operator: str, like: Array, graph: Graph, inputs: int = 1) -> bool:
        return self._control(operator, like, graph.level, graph.path.parent, inputs)[0].agrees

    def _control(
        self, operator: str, like: Array, level: Level, folder: Path, inputs: int = 1
    ) -> tuple[Difference, Result]:
        """Runs one operator on a tensor of this type and shape."""
        x = np.asarray(np.random.default_rng(0).uniform(0, 2, like.shape), like.dtype)
        feed, wanted = (
            {f"x{index}": x for index in range(inputs)},
            np.asarray(_MEANING[operator](x)),
        )
        path = folder / f"poolfix-control-{self.runs}.onnx"
        path.write_bytes(_one_node(operator, feed, wanted, level).SerializeToString())
        result = self.run(path, ["y"], feed, f"one {operator} at opset {level[0]}, as a control")
        path.unlink()
        if isinstance(result, list):
            result = [as_inner(got, wanted) for got in result]
        difference = judge(result, ["y"], {"y": wanted}, _CONTROL_TOLERANCE)
        if difference.agrees:
            self.note_agreement(feed, [wanted])
        return difference, result


def _one_node(operator: str, feed: Feed, wanted: Array, level: Level) -> ModelProto:
    operands = [*feed, *feed][: 2 if operator in ("Add", "Mul") else 1]
    nodes = [helper.make_node(operator, operands, ["y"])]
    if operator == "Flatten":
        nodes = [helper.make_node(operator, ["cast"], ["y"], axis=0)]
        nodes.insert(0, helper.make_node("Cast", operands, ["cast"], to=TensorProto.FLOAT))
    *inputs, output = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in (feed | {"y": wanted}).items()
    )
    return helper.make_model(
        helper.make_graph(nodes, "control", inputs, [output]),
        ir_version=level[1],
        opset_imports=[helper.make_opsetid("", level[0])],
    )


def as_inner(got: Array, wanted: Array | None) -> Array:
    """Some runtimes hand out a vector as a matrix, or add a batch. That harms nothing inside."""
    if wanted is None or got.size != wanted.size:
        return got
    has_other_batch = _without_batch(got.shape) == _without_batch(wanted.shape)
    return got.reshape(wanted.shape) if wanted.ndim < 2 or has_other_batch else got


def _without_batch(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _without_batch(shape[1:]) if shape[:1] == (1,) else shape
