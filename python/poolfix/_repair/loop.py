"""The loop: run, locate, try another way to write those nodes, and run again.

It changes no model itself. Each step adds to a target file, and the ordinary `fix` does the rest.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from .._compare.baseline import Baselines, Hosts
from .._compare.graph import Graph, describe_nodes
from .._compare.locate import Experience, Located, Search
from .._compare.parts import HALF_LIMIT, Parts, Probe, Strictness, inner_tolerance
from .._options import Options
from . import moves
from .knowledge import Entry, Knowledge, Move
from .tasks import Part, Task, Whole
from .workshop import differs

_MAX_DEPTH = 3  # of cures for what other cures have written
_MAX_TRIES = (24, 12, 8)  # of single moves on one small model, by that depth
_TRIES_BEFORE_CHAINS = 10
_MAX_CHAINS = 4
_CHAIN_RUNS = 24
_RETRIED = 4
_MAX_VISITS = 5  # of one tensor, whose cure keeps failing in the whole model
_MAX_RETREATS = 3
_REACHES = (3, 8)  # of the wider models around a fault
_SUMS_SQUARES = re.compile("Normalization|ReduceL2|ReduceSumSquare")


@dataclass
class Fault:
    """One that was located, and is cured or else why the loop has stopped."""

    graph: Graph
    whole: Probe
    found: Located | None = None
    has_baseline: bool = True
    overflows: bool = False
    is_rounding: bool = False
    is_of_inputs: bool = False
    is_of_one_node: bool = False  # which fails whatever is around it
    tried: list[Move] = field(default_factory=list)


class StuckError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Loop:
    def __init__(self, whole: Whole, hosts: Hosts, knowledge: Knowledge, evidence: str) -> None:
        self.whole = whole
        self.hosts = hosts
        self.knowledge = knowledge  # the latest about the whole model
        self.evidence = evidence
        self.experience = Experience()
        self.fault: Fault | None = None  # of the whole model, at which the work is
        self.right: dict[str, Entry] = {}  # by first output: the nodes that have run right
        self._barred: set[Move] = set()

    def run(self) -> None:
        """Ends when the model runs right, or with StuckError."""
        self._repair(self.whole, self.knowledge, 0)

    def _repair(self, task: Task, knowledge: Knowledge, depth: int) -> Knowledge:
        visits: Counter[str] = Counter()
        retreats = 0
        what = "the whole model" if depth == 0 else "the small model"
        while (candidate := task.make(knowledge)) and (whole := task.failure(candidate, what)):
            fault = Fault(candidate.graph, whole)
            self.fault = fault if depth == 0 else self.fault
            search = self._locate(task, fault)
            place = fault.found.node.output[0] if fault.found else ""
            visits[place] += 1
            cured = None
            if search and visits[place] <= _MAX_VISITS and not fault.is_rounding:
                cured = self._cure(task, knowledge, fault, search, depth)
            if cured is None and depth == 0 and retreats < _MAX_RETREATS:
                retreats += 1
                cured = self._retreat(knowledge, fault)
            if cured is None:
                if search and fault.found and depth == 0:
                    fault.is_of_inputs = search.parts.refuses_inputs(fault.found.probe)
                raise StuckError(fault)
            knowledge = cured
            self.knowledge = knowledge if depth == 0 else self.knowledge
        return knowledge

    # ---- Locating ----

    def _locate(self, task: Task, fault: Fault) -> Search | None:
        graph, whole = fault.graph, fault.whole
        baselines = Baselines(self.hosts, graph, graph.path.parent)
        baseline = baselines.agreeing(whole.feed, whole.wanted, task.tolerance)
        is_refusal = whole.difference.outcome == "refused"
        fault.has_baseline = baseline is not None
        if baseline is None and not is_refusal:
            return None
        tolerance = task.tolerance
        if not task.is_part:
            tolerance = inner_tolerance(whole.difference, tolerance)
        strictness = Strictness(tolerance, self.whole.is_half)
        parts = Parts(graph, task.device, whole.feed, baseline, strictness, is_refusal)
        search = Search(parts, whole, self.experience)
        fault.found = search.first_wrong()
        if fault.found is None and self.experience.right_nodes:
            # A node that was right at the end of a cut may be wrong with what follows it.
            self.experience.right_nodes.clear()
            fault.found = search.first_wrong()
        self._note_right(graph)
        if fault.found is None:
            return None
        self.experience.wrong_operators.add(fault.found.node.op_type)
        fault.overflows = self.whole.is_half and _overflows(parts, fault.found)
        fault.is_rounding = not fault.overflows and _is_rounding(fault.found, whole, tolerance)
        nodes = fault.found.probe.model.graph.node
        fault.is_of_one_node = len(nodes) == 1 and not fault.overflows
        return search

    def _note_right(self, graph: Graph) -> None:
        right = {node.output[0] for node in graph.nodes if self.experience.is_right(node)}
        described = (node for node in graph.described["nodes"] if node["output"] in right)
        self.right |= {node["output"]: node for node in described if "/by-" not in node["label"]}

    # ---- Curing ----

    def _cure(
        self, task: Task, knowledge: Knowledge, fault: Fault, search: Search, depth: int
    ) -> Knowledge | None:
        for found, is_retrial in _small_models(fault, search, depth):
            path = fault.graph.write_beside(found.probe.model)
            part = Part(path, found.probe, search.parts.strictness, fault.graph.outputs, task)
            if is_retrial:
                ranked = fault.tried[:_RETRIED]
            else:
                ranked = self._untried(part, knowledge, fault, found, depth)
            current = task.make(knowledge)
            for cured in self._attempts(part, knowledge, ranked, fault, depth, not is_retrial):
                if differs(task.make(cured), current):
                    return cured
        return None

    def _untried(
        self, part: Part, knowledge: Knowledge, fault: Fault, found: Located, depth: int
    ) -> list[Move]:
        """A move on every operator may do more in a wider model, and so is never used up."""
        rules: Options = {"rules": part.workshop.options.get("rules", ())}
        situation = moves.Situation(
            fault.graph,
            found,
            describe_nodes(part.path, rules, with_mends=True)["nodes"],
            self.experience,
            knowledge,
            fault.overflows,
            f"{self.evidence}, at {found.node.op_type}",
        )
        used = self._barred | {move for move in fault.tried if len(move.cures) < 2}
        ranked = moves.ranked(situation, with_opsets=depth == 0 and found is fault.found)
        return [move for move in ranked if move not in used]

    def _attempts(
        self,
        part: Part,
        knowledge: Knowledge,
        ranked: list[Move],
        fault: Fault,
        depth: int,
        chains: bool,
    ) -> Iterator[Knowledge]:
        """Each knowledge with which the small model runs right, or failing that, runs at all."""
        if unchanged := part.make(knowledge):
            part.note_failure(unchanged)
        started: list[Move] = []  # which leave something else to be cured
        loading: list[Move] = []  # after which the model is only wrong, and no longer refused
        tries = 0
        for move in ranked:
            candidate = part.make(knowledge.adding(move))
            if candidate is None or not part.is_new(candidate):
                continue
            if fault.is_of_one_node and not move.limits and _holds(candidate.graph, fault.found):
                continue
            fault.tried += [move] * (move not in fault.tried)
            if (failure := part.failure(candidate, f"trying {move.label}")) is None:
                yield knowledge.adding(move)
            elif (
                chains and not move.is_barrier and _is_another_fault(failure, part.original, fault)
            ):
                started.append(move)
                loading += [move] * (depth == 0 and _has_begun_to_load(failure, part.original))
            tries += 1
            if tries == _TRIES_BEFORE_CHAINS:
                yield from self._chains(part, knowledge, started[:2], depth)
                del started[:2]
                yield from map(knowledge.adding, loading)
            if tries == _MAX_TRIES[depth]:
                break
        yield from self._chains(part, knowledge, started[: _MAX_CHAINS - depth], depth)
        yield from map(knowledge.adding, loading)

    def _chains(
        self, part: Part, knowledge: Knowledge, started: list[Move], depth: int
    ) -> Iterator[Knowledge]:
        for move in started if depth + 1 < _MAX_DEPTH else ():
            cured = None
            with self.whole.device.allowing(_CHAIN_RUNS), suppress(StuckError):
                cured = self._repair(part, knowledge.adding(move), depth + 1)
            if cured:
                yield cured

    def _retreat(self, knowledge: Knowledge, fault: Fault) -> Knowledge | None:
        """Gives up the last move whose own nodes are in a model that nothing cures."""
        nodes = fault.found.probe.model.graph.node if fault.found and not fault.is_rounding else ()
        for move in reversed(knowledge.moves):
            if any(moves.wrote(move, node.name) for node in nodes):
                self._barred.add(move)
                return knowledge.without(move)
        return None


def _holds(graph: Graph, found: Located | None) -> bool:
    """Whether the blamed node is still there, and reads what it read."""
    assert found
    index = graph.producers.get(found.node.output[0])
    return index is not None and graph.nodes[index] == found.node


def _has_begun_to_load(failure: Probe, original: Probe) -> bool:
    return original.difference.outcome == "refused" != failure.difference.outcome


def _is_another_fault(failure: Probe, original: Probe, fault: Fault) -> bool:
    """Whether a move may have cured the fault, and have met another."""
    assert fault.found
    operator = fault.found.node.op_type
    counts = [sum(n.op_type == operator for n in p.model.graph.node) for p in (failure, original)]
    now, before = failure.difference, original.difference
    is_told_apart = now.outcome != before.outcome or (
        now.outcome == "refused"
        and operator in (before.detail or "")
        and operator not in (now.detail or "")
    )
    return counts[0] < counts[1] or is_told_apart


def _small_models(fault: Fault, search: Search, depth: int) -> Iterator[tuple[Located, bool]]:
    """The models to try moves on, and whether each is for a second trial of the first moves.

    The smallest comes first, unless its own output is what the device cannot give. It may fail for
    a reason of its own too, so the last one starts at the model's inputs.
    """
    found = fault.found
    assert found
    needs_more = found.probe.is_flattened or fault.overflows
    if not needs_more:
        yield found, False
    if sizes := search.ending_in_sizes(found):  # what follows the node may have faults of its own
        yield sizes, True
    for reach in _REACHES[::-1] if needs_more else _REACHES[: 0 if depth else None]:
        if wider := search.wider(found, reach):
            yield wider, False
    if needs_more:
        yield found, False
    if depth == 0 and found.depth is not None and (prefix := search.from_inputs(found)):
        yield prefix, True


def _overflows(parts: Parts, found: Located) -> bool:
    """Whether a tensor, or a norm's sum of squares, is too large for float16 in the reference."""
    if parts.baseline is None or found.probe.difference.outcome != "wrong-values":
        return False
    nodes = found.probe.model.graph.node[-16:]
    names = [name for node in nodes for name in (*node.input, *node.output)]
    values = parts.baseline.values(names, parts.feed) | parts.feed
    squared = {node.input[0] for node in nodes if _SUMS_SQUARES.search(node.op_type)}
    weighed = {node.input[0] for node in nodes if node.op_type.endswith("Softmax")}
    for name in values.keys() & names:
        # A row that is all masked is all minus infinity there, and gives NaN.
        if name in weighed and (values[name] < -HALF_LIMIT).all(axis=-1).any():
            return True
        sizes = np.abs(np.atleast_1d(values[name]).astype(np.float64))
        sizes = np.square(sizes).sum(axis=-1) if name in squared else sizes
        # A mask's lowest number is meant as minus infinity.
        if values[name].dtype.kind == "f" and ((sizes > HALF_LIMIT) & (sizes < 1e30)).any():
            return True
    return False


def _is_rounding(found: Located, whole: Probe, tolerance: float) -> bool:
    """No few nodes are wrong together, and the error has only just passed the tolerance."""
    errors = (found.probe.difference.error, whole.difference.error)
    if found.probe.difference.outcome != "wrong-values" or errors[0] is None or errors[1] is None:
        return False
    is_long = found.depth is None or found.depth > 4
    is_slight = errors[0] < 3 * tolerance and errors[1] < 30 * tolerance
    return is_long and is_slight and len(found.probe.model.graph.node) > 4
