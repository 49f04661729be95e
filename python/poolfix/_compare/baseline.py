"""A baseline is the model on a runtime that gets it right. It tells what any tensor should hold."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from poolfix_runtimes.difference import judge
from poolfix_runtimes.process import Refusal, Result
from poolfix_runtimes.worker import Array, Feed

from .. import _native as native
from .._errors import RefusedError
from .._options import Options
from .._report import Finding
from .._rewriting import rewritten
from .._sources import save
from . import runtimes
from .chance import Chance
from .graph import Graph
from .runtimes import Installed, Runtime

_LOST_IN_EXPORT = ("baked-pool", "leaked-size", "lost-divisor", "training-mode")
_EVALUATOR = Installed("onnx", onnx.__version__)
_FILE_NUMBERS = itertools.count()


class Hosts:
    """The runtimes that baselines run on, each started once."""

    def __init__(self, stack: ExitStack, chosen: Sequence[Installed], timeout: float) -> None:
        self.seconds = 0.0  # spent on baselines
        self._stack = stack
        self._chosen = chosen
        self._timeout = timeout
        self._runtimes: dict[tuple[Installed, bool], Runtime] = {}

    @cached_property
    def onnxruntime(self) -> list[Installed]:
        named = [each for each in self._chosen if each.family == "onnxruntime"]
        here = next((each for each in named if each.python is None), None)
        here = here or runtimes.find("onnxruntime")
        return ([here] if here else []) + [each for each in named if each != here]

    @property
    def others(self) -> list[Installed]:
        families = runtimes.PACKAGES.keys() - {"onnxruntime"}
        return [each for each in self._chosen if each.family in families]

    def run(
        self,
        host: Installed,
        path: Path,
        outputs: Sequence[str],
        feed: Feed,
        optimise: bool = False,
    ) -> Result:
        key = host, optimise
        if key not in self._runtimes:
            is_plain = host.family == "onnxruntime" and not optimise
            runtime = Runtime(host, self._timeout, "onnxruntime-unoptimised" if is_plain else None)
            self._runtimes[key] = self._stack.enter_context(runtime)
        start = time.monotonic()
        result = self._runtimes[key].run(str(path), outputs, feed)
        self.seconds += time.monotonic() - start
        return result


@dataclass(frozen=True)
class Baseline:
    graph: Graph
    hosts: Hosts
    host: Installed
    is_fixed: bool
    doubt: str | None  # an error of the export that `fix` has left in it
    _known: dict[tuple[int, str], tuple[Feed, Array]] = field(default_factory=dict)

    @property
    def description(self) -> str:
        what = "the model after `poolfix fix`" if self.is_fixed else "the model"
        how = " without its optimiser" * (self.host.family == "onnxruntime")
        return f"{what}, on {self.host.name}{how}"

    def run(self, feed: Feed) -> Result:
        return self.hosts.run(self.host, self.graph.path, self.graph.outputs, feed)

    @cached_property
    def _is_random(self) -> bool:
        return bool(Chance(self.graph.model).nodes)

    def values(self, names: Sequence[str], feed: Feed) -> dict[str, Array]:
        """Those of the tensors that the model still has, can give, and gives alike every time."""
        known = [name for name in dict.fromkeys(names) if name in self.graph.producers]
        if missing := [name for name in known if (id(feed), name) not in self._known]:
            found = self._compute(missing, feed)
            again = self._compute(missing, feed) if self._is_random else found
            for name in found.keys() & again.keys():
                if again is found or np.array_equal(found[name], again[name]):
                    self._known[id(feed), name] = feed, found[name]
        keys = ((id(feed), name) for name in known)
        return {key[1]: self._known[key][1] for key in keys if key in self._known}

    def _compute(self, names: Sequence[str], feed: Feed) -> dict[str, Array]:
        start = time.monotonic()
        indices, inputs = self.graph.ancestry(names)
        needed = {name: feed[name] for name in inputs}
        part = self.graph.cut([self.graph.nodes[index] for index in indices], needed, names, {})
        path = self.graph.write_beside(part)
        self.hosts.seconds += time.monotonic() - start
        result = self.hosts.run(self.host, path, names, needed)
        path.unlink()
        return {} if isinstance(result, Refusal) else dict(zip(names, result, strict=True))


class Baselines:
    """Makes each baseline of one model when it is first asked for.

    New files go into `folder`, where the source must be too if `values` is to be asked.
    `meaning` has those options of `fix` that say what the model means, such as a traced shape.
    """

    def __init__(
        self, hosts: Hosts, source: Graph, folder: Path, meaning: Options | None = None
    ) -> None:
        self._hosts = hosts
        self._source = source
        self._folder = folder
        self._meaning = meaning or {}
        self._made: dict[tuple[Installed, bool, bool], Baseline | None] = {}

    def neutral(self) -> Iterator[Baseline]:
        """Those that can stand as the reference: no optimiser, no mend, and no guess of ours."""
        for host in (*self._hosts.onnxruntime, _EVALUATOR):
            yield from self._made_for(host, is_proved=True, guesses=False)

    def optimised(self, feed: Feed) -> Result:
        """The reference's model on ONNX Runtime with its optimiser, which rounds otherwise."""
        for host in self._hosts.onnxruntime[:1]:
            for baseline in self._made_for(host, is_proved=True, guesses=False):
                graph = baseline.graph
                return self._hosts.run(host, graph.path, graph.outputs, feed, optimise=True)
        return Refusal("ONNX Runtime is not at hand")

    def agreeing(
        self, feed: Feed, wanted: Mapping[str, Array], tolerance: float
    ) -> Baseline | None:
        """One that gives these outputs, and so can be believed about others."""
        for baseline in self._all() if wanted else ():
            if judge(baseline.run(feed), baseline.graph.outputs, wanted, tolerance).agrees:
                return baseline
        return None

    def _all(self) -> Iterator[Baseline]:
        hosts = self._hosts
        for host in hosts.onnxruntime[:1]:
            yield from self._made_for(host, is_proved=True, guesses=False)
        for guesses in (False, True):
            for host in (*hosts.onnxruntime, *hosts.others, _EVALUATOR):
                yield from self._made_for(host, host == _EVALUATOR, guesses)

    def _made_for(self, host: Installed, is_proved: bool, guesses: bool) -> list[Baseline]:
        key = host, is_proved, guesses
        if key not in self._made:
            start = time.monotonic()
            self._made[key] = self._make(*key)
            self._hosts.seconds += time.monotonic() - start
        return [baseline] if (baseline := self._made[key]) else []

    def _make(self, host: Installed, is_proved: bool, guesses: bool) -> Baseline | None:
        """None where `fix` refuses the model, or a guess would change nothing."""
        options: Options = {"strategy": "pad"} if host == _EVALUATOR else {"targets": host.family}
        options |= self._meaning | ({"guess": True} if guesses else {})
        trust = native.TRUST_PROVED if is_proved else native.TRUST_RUN
        with ExitStack() as stack:
            try:
                made = rewritten(stack, "fix", self._source.path, options, trust=trust)
            except RefusedError:
                return None
            report = made.result()
            if guesses and not any(finding.guessed for finding in report.findings):
                return None
            graph = self._source
            # Runtimes refuse data files that are links, as in a download cache.
            if made.changed or (graph.has_external_data and graph.path.parent != self._folder):
                path = self._folder / f"poolfix-baseline-{next(_FILE_NUMBERS)}.onnx"
                save(made.model, path)
                graph = Graph(path)
            return Baseline(graph, self._hosts, host, made.changed, _doubt(report.errors))


def _doubt(errors: Sequence[Finding]) -> str | None:
    """Every runtime follows such a file, and so they agree with each other but not with PyTorch."""
    for error in errors:
        if error.guess or error.code in _LOST_IN_EXPORT:
            return f"{error.node or 'the model'}: {error.message}; give PyTorch's outputs as data"
    return None
