"""`fix --run` from start to end: the samples, the loop, the final test, and the report."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import byref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
from onnx import defs, helper
from poolfix_runtimes.process import Refusal

from .. import _native as native
from .. import _sources as sources
from .._compare import inputs
from .._compare.baseline import Baseline, Baselines, Hosts
from .._compare.device import BudgetError, Device
from .._compare.inputs import Trial
from .._compare.run import fault_name, save_part, scratch_folder
from .._compare.runtimes import Runtime
from .._compare.samples import Request, Samples
from .._errors import UsageError
from .._options import Options
from .._report import Repair, Result
from . import moves, targets, verdict
from .knowledge import Knowledge, Move, start_from
from .loop import Loop, StuckError
from .tasks import Whole, graph_of, variations
from .verdict import Verdict
from .workshop import Workshop, differs

_SAFE_OPSETS = (13, 11)
_MAX_HELD_OUT = 4  # samples that fail in turn, each after the last one's repair
_MORE_ERROR = 3  # times the error, which other rounding may bring
_LOUDNESS = 128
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


class _NoReferenceError(Exception):
    pass


def _level(opset: int) -> tuple[int, int]:
    """With the lowest IR version that has the opset, as far as the onnx package knows."""
    known = min(opset, defs.onnx_opset_version())
    return opset, helper.find_min_ir_version_for([helper.make_opsetid("", known)])


class _Repairer:
    def __init__(self, stack: ExitStack, job: Job) -> None:
        self.job = job
        request, (installed,) = job.request, job.request.runtimes.chosen
        self.folder = scratch_folder(stack)
        self.source = _readable_twice(job.source)
        runtime = stack.enter_context(Runtime(installed, request.timeout))
        self.device = Device(runtime, request.progress, job.budget)
        self.hosts = Hosts(stack, [installed], request.timeout)
        self.named = targets.divide(job.options, installed, job.learn)
        self.workshop = Workshop(self.folder, job.options | {"targets": self.named.others})
        self.whole = Whole(self.source, self.workshop, self.device)
        self.whole.is_half = installed.computes_in_half
        knowledge = start_from(job.learn, installed.family, self.named.extends)
        if self.named.is_assumed and self.whole.make(knowledge) is None:
            knowledge = start_from(job.learn, installed.family, [])
        self.loop = Loop(self.whole, self.hosts, knowledge, f"a run on {installed.name}")
        self.saved: str | None = None

    # ---- Samples ----

    def _prepare(self) -> Iterator[Trial]:
        """Gives the search its samples, and returns those that it must not see."""
        with ExitStack() as stack:  # it raises the library's refusal
            if (first := self.whole.make(self.loop.knowledge)) is None:
                self.workshop.fix(stack, self.source, self.loop.knowledge, native.TRUST_RUN, False)
        graph = graph_of(first)
        inputs.require_plain_tensors(graph)
        options = self.job.options
        meaning = cast(Options, {key: value for key, value in options.items() if key in _MEANING})
        baselines = Baselines(self.hosts, self.source, self.folder, meaning)
        samples = self.whole.samples = Samples(graph, baselines, self.job.request)
        if samples.chance.outputs and not (self.job.request.data or self.job.request.oracle):
            raise _NoReferenceError(samples.chance.note)
        trials = samples.trials()
        for trial in trials:
            why = samples.judge([trial.wanted.get(n, np.zeros(0)) for n in graph.outputs], trial)
            if why.outcome == "no-reference":
                raise _NoReferenceError(why.detail or trial.doubt or "; ".join(samples.notes))
        spare = trials[-1:] if len(self.job.request.data) > 1 else []
        self.whole.trials = trials[: len(trials) - len(spare)]
        return itertools.chain(spare, self._drawn(trials[0]))

    def _vouching(self, trial: Trial) -> Baseline | None:
        """For outputs from data: a model that gives them, and so can be asked for others."""
        arguments = trial.feed, trial.wanted, self.whole.tolerance
        path = graph_of(self.whole.make(self.loop.knowledge)).path
        return self.whole.samples.baselines.agreeing(*arguments) or Baselines(
            self.hosts, path, self.folder
        ).agreeing(*arguments)

    def _drawn(self, like: Trial) -> Iterator[Trial]:
        samples = self.whole.samples
        baseline = None if samples.has_reference else self._vouching(like)
        if not (samples.has_reference or baseline):
            raise _NoReferenceError(
                "the model runs right on the data, but nothing here can make another sample to "
                "test it on; give a second file"
            )
        for seed in itertools.count(1):
            feeds = variations(like.feed, seed)
            for feed in feeds:
                result = baseline.run(feed) if baseline else samples.ask_reference(feed)
                if not isinstance(result, Refusal):
                    wanted = dict(zip(samples.graph.outputs, result, strict=True))
                    trial = Trial(feed, None, {name: wanted[name] for name in like.wanted})
                    if samples.judge(result, trial).agrees:
                        yield trial
                        break
            else:
                if feeds:
                    raise _NoReferenceError("the reference refuses every other sample")
                return

    # ---- The device itself ----

    def _examine(self) -> None:
        """Before a search: whether the device runs anything, at which opsets, and in what bits."""
        candidate = self.whole.make(self.loop.knowledge)
        assert candidate
        if self.whole.failure(candidate, "the whole model") is None:
            return
        if self.device.runtime.failed_start:
            raise UsageError(f"{self.device.name}: {self.device.runtime.failed_start.message}")
        level = candidate.graph.level
        if self._takes(level, tries_all=False):
            return
        safe = next((each for each in _SAFE_OPSETS if self._takes(_level(each), True)), None)
        if safe is None:
            raise UsageError(
                f"{self.device.name} fails on the simplest model: {self.device.complaint}"
            )
        if not self._takes(level, tries_all=False):
            limited = self.loop.knowledge.adding(self._limits(safe, *level))
            self.loop.knowledge = limited if self.whole.make(limited) else self.loop.knowledge

    def _takes(self, level: tuple[int, int], tries_all: bool) -> bool:
        result = self.device.find_simplest(level, self.folder, tries_all)
        if result is not None:
            self.whole.note_precision(result)
        return result is not None

    def _limits(self, safe: int, opset: int, ir_version: int) -> Move:
        """The highest opset that it loads, by halves."""
        if opset < safe:
            return moves.raised_to(19)
        taken, refused = safe, opset + (_level(opset)[1] < ir_version)
        while refused - taken > 1:
            middle = (taken + refused) // 2
            taken, refused = (
                (middle, refused) if self._takes(_level(middle), False) else (taken, middle)
            )
        is_known = taken <= defs.onnx_opset_version()
        return moves.limited_to(taken, _level(taken)[1] if is_known else None)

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
            narrow = tuple(moves.narrowed(move, right) for move in loop.knowledge.moves)
            narrower = replace(loop.knowledge, moves=narrow)
            if differs(self.whole.make(narrower), self.whole.make(loop.knowledge)):
                self._prefer(narrower, "with fewer nodes rewritten")

    def _guard_against_overflow(self) -> None:
        """Seeded inputs are small, and real ones may be pixels. If norms that cannot overflow make
        the model right on large ones too, it gets those. Else it may never meet such inputs."""
        whole, request = self.whole, self.job.request
        if not whole.is_half or request.data or request.oracle:
            return
        feed = whole.trials[0].feed
        loud = {name: x * _LOUDNESS if x.dtype.kind == "f" else x for name, x in feed.items()}
        scaled = self.loop.knowledge.adding(moves.scaled_norms(self.loop.evidence))
        if not differs(whole.make(scaled), whole.make(self.loop.knowledge)):
            return
        if isinstance(wanted := whole.samples.ask_reference(loud), Refusal):
            return
        trial = Trial(loud, None, dict(zip(whole.samples.graph.outputs, wanted, strict=True)))
        whole.trials.insert(0, trial)
        if not self._holds(self.loop.knowledge, "large inputs"):
            if self._holds(scaled, "large inputs and scaled norms"):
                self.loop.knowledge = scaled
            else:
                whole.trials = [each for each in whole.trials if each is not trial]

    def _search(self) -> Verdict:
        held_out = self._prepare()
        self._examine()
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
            name = os.fsdecode(path or sources.path_of(self.job.source) or "model")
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
        except _NoReferenceError as error:
            return verdict.without_reference(str(error))

    def remember(self, agrees: bool) -> None:
        knowledge = self.loop.knowledge
        if self.job.learn and (agrees or knowledge.moves):
            nodes = graph_of(self.whole.make(knowledge)).described["nodes"] if agrees else ()
            knowledge.write(self.job.learn, (node["operator"] for node in nodes))

    def deliver(self, ending: Verdict) -> Result:
        """`fix` gives the bytes that were run again. Without a run that agrees, none is lossy."""
        job, knowledge, device = self.job, self.loop.knowledge, self.device
        trust = native.TRUST_RUN if ending.agrees else native.TRUST_TESTED
        with ExitStack() as stack:
            made = self.workshop.fix(stack, self.source, knowledge, trust, is_part=False)
            names = ",".join([*self.named.stand_for_it, *targets.names_in(knowledge.document)])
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
            return replace(
                made.deliver(job.destination, job.replace_data, job.flags), repair=repair
            )


def _readable_twice(source: sources.Source) -> sources.Source:
    path = sources.path_of(source)
    return path if path is not None and os.path.isfile(path) else sources.content(source)


def repair(job: Job) -> Result:
    with ExitStack() as stack:
        repairer = _Repairer(stack, job)
        ending = None
        try:
            ending = repairer.conclude()
        finally:  # also on Ctrl-C
            repairer.remember(agrees=ending is not None and ending.agrees)
        return repairer.deliver(ending)
