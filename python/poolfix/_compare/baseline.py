"""A baseline is the fixed model on some runtime. It tells what any tensor should hold."""

import filecmp
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import onnx
from poolfix_runtimes.process import Refusal, Result
from poolfix_runtimes.worker import Array, Feed

from .._commands import fix
from .._errors import RefusedError
from .._options import Options
from .._report import Finding
from . import runtimes
from .graph import Graph
from .runtimes import Installed, Runtime

_LOST_IN_EXPORT = ("baked-pool", "leaked-size", "lost-divisor", "training-mode")


@dataclass(frozen=True)
class Baseline:
    graph: Graph
    runtime: Runtime
    description: str
    doubt: str | None  # an error of the export that `fix` has left in it

    def run(self, feed: Feed) -> Result:
        return self.runtime.run(str(self.graph.path), self.graph.outputs, feed)

    def values(self, names: Sequence[str], feed: Feed) -> dict[str, Array]:
        """Those of the tensors that the fixed model still has, and can give."""
        known = [name for name in names if name in self.graph.producers]
        if not known:
            return {}
        indices, inputs = self.graph.ancestry(known)
        needed = {name: feed[name] for name in inputs}
        part = self.graph.cut([self.graph.nodes[index] for index in indices], needed, known, {})
        path = self.graph.write_beside(part)
        result = self.runtime.run(str(path), known, needed)
        path.unlink()
        return {} if isinstance(result, Refusal) else dict(zip(known, result, strict=True))


class Baselines:
    """Makes each baseline when it is first asked for."""

    def __init__(
        self, stack: ExitStack, graph: Graph, chosen: Sequence[Installed], timeout: float
    ) -> None:
        self._stack = stack
        self._graph = graph
        self._chosen = chosen
        self._timeout = timeout
        self._runtimes: dict[Installed, Runtime] = {}
        self._made: dict[tuple[Installed, bool], Baseline | None] = {}

    def neutral(self) -> Baseline | None:
        """One that can stand as the reference: no optimiser, and no guess."""
        return next(self._each([*self._onnxruntime, _EVALUATOR], guess=False), None)

    def all(self) -> Iterator[Baseline]:
        """Any of these will do, once it has given the right outputs."""
        others = [r for r in self._chosen if r.family in runtimes.PACKAGES.keys() - {"onnxruntime"}]
        installed = [*self._onnxruntime, *others, _EVALUATOR]
        yield from self._each(installed, guess=False)
        yield from self._each(installed, guess=True)

    @cached_property
    def _onnxruntime(self) -> list[Installed]:
        here = runtimes.find("onnxruntime")
        found = [here] if here else []
        return found + [r for r in self._chosen if r.family == "onnxruntime" and r != here]

    def _each(self, installed: Sequence[Installed], guess: bool) -> Iterator[Baseline]:
        for each in installed:
            if (each, guess) not in self._made:
                self._made[each, guess] = self._make(each, guess)
            if baseline := self._made[each, guess]:
                yield baseline

    def _make(self, installed: Installed, guess: bool) -> Baseline | None:
        options: Options = (
            {"strategy": "pad"} if installed == _EVALUATOR else {"targets": installed.family}
        )
        path = self._graph.path.with_name(f"{self._graph.path.stem}-fixed-{len(self._made)}.onnx")
        try:
            result = fix(self._graph.path, path, **options | {"guess": guess})
        except RefusedError:
            return None
        plain = self._made.get((installed, False))
        if guess and plain and filecmp.cmp(plain.graph.path, path, shallow=False):
            return None
        what = "the model after `poolfix fix`" if result.changed else "the model"
        if installed.family == "onnxruntime":
            adapter, where = "onnxruntime-unoptimised", f"{installed.name} without its optimiser"
        else:
            adapter, where = installed.family, installed.name
        if installed not in self._runtimes:
            runtime = Runtime(installed, self._timeout, adapter)
            self._runtimes[installed] = self._stack.enter_context(runtime)
        return Baseline(
            Graph(path), self._runtimes[installed], f"{what}, on {where}", _doubt(result.errors)
        )


def _doubt(errors: Sequence[Finding]) -> str | None:
    """Every runtime follows such a file, and so they agree with each other but not with PyTorch."""
    for error in errors:
        if error.guess or error.code in _LOST_IN_EXPORT:
            return f"{error.node or 'the model'}: {error.message}; give PyTorch's outputs as data"
    return None


_EVALUATOR = Installed("onnx", onnx.__version__)
