"""`fix --run` from start to end: the samples, the loop, the final test, and the report."""

import itertools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ctypes import byref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from .. import _native as native
from .. import _sources as sources
from .._compare.baseline import Baselines, Hosts
from .._compare.device import BudgetError, Device
from .._compare.graph import Graph
from .._compare.inputs import Trial, require_plain_tensors
from .._compare.run import fault_name, save_part, scratch_folder
from .._compare.runtimes import Runtime
from .._compare.samples import Request, Samples
from .._options import Options
from .._report import Repair, Result
from .._rewriting import Rewritten
from . import admission, lessons, moves, sampling, targets, verdict
from .knowledge import Knowledge, start_from
from .loop import Loop, StuckError
from .original import Original
from .sampling import NoReferenceError
from .tasks import Whole, graph_of
from .verdict import Verdict
from .workshop import Workshop, differs

_MAX_HELD_OUT = 4  # samples that fail in turn, each after the last one's repair
_MORE_ERROR = 3  # times the error, which other rounding may bring
_BOLDNESS, _LOUDNESS = 4, 128  # times a seeded sample
_MEANING = ("guess", "traced_shapes", "keep", "resample")


@dataclass(frozen=True)
class Job:
    source: sources.Source
    destination: sources.Destination
    request: Request
    options: Options
    budget: int
    learn: Path | None
    replace_data: bool
    flags: int = 0  # for the report's text
    is_in_place: bool = False


class _Repairer:
    def __init__(self, stack: ExitStack, job: Job) -> None:
        self.job = job
        request, (installed,) = job.request, job.request.runtimes.chosen
        self.folder = scratch_folder(stack)
        self.original = Original(job.source, self.folder)
        runtime = stack.enter_context(Runtime(installed, request.timeout))
        self.device = Device(runtime, request.progress, job.budget)
        self.hosts = Hosts(stack, [installed], request.timeout)
        self.named = targets.divide(job.options, installed, job.learn)
        self.workshop = Workshop(self.folder, job.options | {"targets": self.named.others})
        self.whole = Whole(self.original.source, self.workshop, self.device)
        self.whole.is_half = installed.computes_in_half
        knowledge = start_from(job.learn, installed.family, self.named.extends)
        self.loop = Loop(self.whole, self.hosts, knowledge, f"a run on {installed.name}")
        self.saved: str | None = None
        self.was_refused = False  # before any move

    # ---- Before the loop ----

    def _make_first(self) -> None:
        """A built-in target that the user has not named must not be why the model is refused."""
        loop = self.loop
        if self.named.is_assumed and self.whole.make(loop.knowledge) is None:
            loop.knowledge = self._without_built_in()
        if self.whole.make(loop.knowledge) is None:
            with ExitStack() as stack:
                self._fix(stack, native.TRUST_RUN)  # it raises the refusal

    def _without_built_in(self) -> Knowledge:
        return start_from(self.job.learn, self.device.runtime.installed.family, [])

    def _fix(self, stack: ExitStack, trust: int) -> Rewritten:
        source = self.original.source
        return self.workshop.fix(stack, source, self.loop.knowledge, trust, is_part=False)

    def _current(self) -> Graph:
        return graph_of(self.whole.make(self.loop.knowledge))

    def _prepare(self) -> Iterator[Trial]:
        """Gives the search its samples, and returns those that it must not see."""
        require_plain_tensors(graph := Graph(self.original.plain))
        options = self.job.options
        meaning = cast(Options, {key: value for key, value in options.items() if key in _MEANING})
        baselines = Baselines(self.hosts, graph, self.folder, meaning)
        samples = self.whole.samples = Samples(graph, baselines, self.job.request)
        # A large model is written while the reference runs.
        with ThreadPoolExecutor(1) as background:
            first = background.submit(self._make_first)
            try:
                self.whole.trials, spare = sampling.divide(samples)
            finally:
                first.result()
        drawn = sampling.drawn(
            samples,
            self.whole.trials[0],
            lambda: Baselines(self.hosts, self._current(), self.folder),
        )
        return itertools.chain(spare, drawn)

    def _admit(self) -> None:
        loop, whole = self.loop, self.whole
        first = whole.make(loop.knowledge)
        if first is None or (failure := whole.failure(first, "the whole model")) is None:
            return
        self.was_refused = failure.difference.outcome == "refused"
        bare = self._without_built_in()
        may_harm = self.named.is_assumed and differs(whole.make(bare), first)
        if may_harm and self._holds(bare, "the model without what the built-in target asks for"):
            loop.knowledge = bare
            return
        limit = admission.limits(whole, self._current().level)
        if limit and whole.make(loop.knowledge.adding(limit)):
            loop.knowledge = loop.knowledge.adding(limit)

    # ---- After the loop ----

    def _holds(self, knowledge: Knowledge, what: str) -> bool:
        candidate = self.whole.make(knowledge)
        return candidate is not None and self.whole.failure(candidate, what) is None

    def _prefer(self, knowledge: Knowledge, what: str) -> None:
        """A fault may hide below the tolerance on these samples, so the error must not grow."""
        if not self._holds(self.loop.knowledge, "the whole model"):
            return
        error = self.whole.error
        if self._holds(knowledge, what) and self.whole.error <= _MORE_ERROR * error:
            self.loop.knowledge = knowledge

    def _trim(self) -> None:
        """Keeps only the moves that are needed, and only for the nodes that may need them."""
        loop, device = self.loop, self.device
        # The sample that the search has not seen must still get its run.
        with device.allowing(device.budget - device.runs - 1):
            for move in loop.knowledge.moves:
                self._prefer(loop.knowledge.without(move), f"without {move.label}")
            right = list(loop.right.values())
            narrow = tuple(lessons.narrowed(move, right) for move in loop.knowledge.moves)
            narrower = replace(loop.knowledge, moves=narrow)
            if differs(self.whole.make(narrower), self.whole.make(loop.knowledge)):
                self._prefer(narrower, "with fewer nodes rewritten")

    def _guard_against_overflow(self) -> None:
        """Seeded inputs are small, and real ones may be pixels. If norms that cannot overflow make
        the model right on large ones too, it gets those. Else it may never meet such inputs."""
        whole, request = self.whole, self.job.request
        if not whole.is_half or request.data or request.oracle:
            return
        scaled = self.loop.knowledge.adding(moves.scaled_norms(self.loop.evidence))
        if not differs(whole.make(scaled), whole.make(self.loop.knowledge)):
            return
        if (trial := sampling.loud(whole.samples, whole.trials[0], _LOUDNESS)) is None:
            return
        whole.trials.insert(0, trial)
        if not self._holds(self.loop.knowledge, "large inputs"):
            if self._holds(scaled, "large inputs and scaled norms"):
                self.loop.knowledge = scaled
            else:
                whole.trials = [each for each in whole.trials if each is not trial]

    def _try_larger_inputs(self) -> None:
        """A seeded sample may never reach a Clip's bound, or an activation's tail. One with larger
        numbers joins the search if the model fails on it by more than their rounding explains."""
        whole, request = self.whole, self.job.request
        if whole.is_half or request.data or request.oracle:
            return
        trial = sampling.loud(whole.samples, whole.trials[0], _BOLDNESS)
        candidate = whole.make(self.loop.knowledge)
        if trial and candidate and whole.is_far_off(candidate, trial, "larger inputs"):
            whole.trials.insert(0, trial)

    def _search(self) -> Verdict:
        held_out = self._prepare()
        self._admit()
        self.loop.run()
        self._try_larger_inputs()
        for _ in range(_MAX_HELD_OUT):
            self.loop.run()
            self._trim()
            self._guard_against_overflow()
            self.whole.trials += itertools.islice(held_out, 1)
            if self._holds(self.loop.knowledge, "a sample that the search has not seen"):
                count = len(self.whole.trials)
                return Verdict(
                    "ran-right",
                    f"it ran right on {self.device.name}, on {count} sample{'s' * (count > 1)}: "
                    f"the largest error is {self.whole.error:.0e}, and "
                    f"{self.whole.tolerance:g} is allowed",
                )
        message = f"each repair for {self.device.name} fails on the next sample"
        return Verdict("unrepaired", message, "give --data that is like the real inputs")

    def _explain(self, is_spent: bool) -> Verdict:
        fault = self.loop.fault
        if fault is None:
            message = f"the budget of {self.device.runs} runs is spent"
            return Verdict("unrepaired", message, "raise --budget")
        path = sources.output_path(self.job.destination)
        folder = self.job.request.save or (path and (os.path.dirname(path) or os.curdir))
        if fault.found and folder and not fault.is_rounding:
            name = os.fsdecode(path or self.original.path or "model")
            name = f"{fault_name(name, self.device.name)}-fault"
            self.saved = save_part(fault.graph, fault.found.probe, os.fsdecode(folder), name)
        return verdict.of_fault(fault, self.device, self.saved, is_spent)

    def conclude(self) -> Verdict:
        try:
            return self._search()
        except StuckError:
            return self._explain(is_spent=False)
        except BudgetError:
            return self._explain(is_spent=True)
        except NoReferenceError as error:
            return verdict.without_reference(str(error))

    def remember(self, agrees: bool) -> None:
        knowledge = self.loop.knowledge
        if self.job.learn and (agrees or knowledge.moves):
            nodes = self._current().described["nodes"] if agrees else ()
            right = [*nodes, *self.loop.right.values()]
            wide = tuple(lessons.widened(move, right) for move in knowledge.moves)
            wider = replace(knowledge, moves=wide)
            if agrees and not differs(self.whole.make(wider), self.whole.make(knowledge)):
                knowledge = wider
            knowledge.write(self.job.learn, (node["operator"] for node in nodes))

    def _keep_the_refusal(self) -> None:
        """A model that fails aloud is better than one that is half repaired, and wrong."""
        fault = self.loop.fault
        if self.was_refused and not (fault and fault.whole.difference.outcome == "refused"):
            self.loop.knowledge = replace(self.loop.knowledge, moves=())

    def deliver(self, ending: Verdict) -> Result:
        """`fix` gives the bytes that were run again. Without a run that agrees, none is lossy."""
        if ending.code in ("unrepaired", "overflow"):
            self._keep_the_refusal()
        job, knowledge, device = self.job, self.loop.knowledge, self.device
        trust = native.TRUST_RUN if ending.agrees else native.TRUST_TESTED
        self.original.require_unchanged()
        with ExitStack() as stack:
            made = self._fix(stack, trust)
            names = ",".join([*self.named.stand_for_it, *knowledge.names])
            texts = (device.name, names, ending.code, ending.message)
            more = (ending.node, ending.op_type, ending.hint)
            encoded = [text and text.encode(errors="replace") for text in (*texts, *more)]
            native.call("report_add_run", made.report, byref(native.Run(*encoded)))
            repair = Repair(
                device.name,
                device.runs,
                tuple(move.label for move in knowledge.moves),
                None if ending.agrees else ending.account,
                self.saved,
                device.seconds,
                self.hosts.seconds,
            )
            if job.flags & native.DRY_RUN or (job.is_in_place and not made.changed):
                return replace(made.result(flags=job.flags), repair=repair)
            path = sources.output_path(job.destination)
            if ending.agrees and path and self.workshop.hand_over(self._current().path, path):
                return replace(made.result(path, flags=job.flags), repair=repair)
            delivered = made.deliver(job.destination, job.replace_data, job.flags)
            return replace(delivered, repair=repair)


def repair(job: Job) -> Result:
    with ExitStack() as stack:
        repairer = _Repairer(stack, job)
        ending = None
        try:
            ending = repairer.conclude()
        finally:  # also on Ctrl-C
            repairer.remember(agrees=ending is not None and ending.agrees)
        return repairer.deliver(ending)
