"""The other ways to write a small failing model, in the order in which they are worth a run."""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnx import defs

from .._compare.graph import Graph, reads
from .._compare.locate import Experience, Located
from .knowledge import Entry, Knowledge, Move

_POOLS = ("MaxPool", "AveragePool", "LpPool")
_POOL_FACTS = ("ceil_mode", "dilated", "auto_pad", "uneven_pads", "padded")
# Without its own kernel, such a layer is many times slower.
_HEAVY = ("Conv", "ConvTranspose", "MatMul", "Gemm", "LSTM", "GRU", "Resize", *_POOLS)
_FREE = ("Identity", "Reshape", "Squeeze", "Unsqueeze")
_FEW_OPERATORS = 3  # a mend with no more is about one family
_MANY_OPERATORS = 12  # a mend with more is not about any one of them
# Mends that are only tried on every operator, each at a cost and with those that tidy up after it.
_RESHAPES, _CASTS = "joined-reshapes", "joined-casts"
_SWEEPS: dict[str, list[tuple[float, list[str]]]] = {
    "folded-constant": [(-0.1, [])],
    "stored-operands": [(3.0, [])],
    "lower-rank": [(-1.0, [_RESHAPES]), (1.0, [_RESHAPES, "raise-rank"])],
}
# A device that lacks a type needs it gone from all the nodes between two Casts, and so at once.
# The mends that are exact, and then those that take what is left.
_WITHOUT_TYPE = {
    "bool": (
        ["nan-guard", "bool-as-float", "where-as-arithmetic", "where-as-gather"],
        ["where-as-blend", "compare-by-sign"],
    ),
    "int64": (["small-as-int32"], ["int64-as-int32"]),
    "int32": (["int32-as-int64"], ["integers-as-float"]),
    "double": ([], ["double-as-float"]),
}
_LOWER_OPSETS, _HIGHER_OPSETS = (17, 13, 11), (19, 22)


@dataclass(frozen=True)
class Situation:
    """A small failing model, and what is known that bears on its cure."""

    graph: Graph  # that it was cut from
    found: Located
    nodes: Sequence[Entry]  # its own, as the library describes them
    experience: Experience
    knowledge: Knowledge
    overflows: bool
    evidence: str

    @property
    def outcome(self) -> str:
        return self.found.probe.difference.outcome

    @property
    def has_softmax(self) -> bool:
        return any(node["operator"].endswith("Softmax") for node in self.nodes)

    @property
    def is_one_node(self) -> bool:
        nodes = self.found.probe.model.graph.node
        return sum(not self.graph.activations.isdisjoint(node.output) for node in nodes) <= 1


def _distances(at: Situation) -> dict[str, int]:
    """From the blamed node, by each node's first output."""
    nodes = at.found.probe.model.graph.node
    touching: dict[str, list[Any]] = {}
    for node in nodes:
        for name in (*reads(node), *node.output):
            touching.setdefault(name, []).append(node)
    distances, queue = {at.found.node.output[0]: 0}, deque([at.found.node])
    while queue:
        node = queue.popleft()
        for name in (*reads(node), *node.output):
            for other in touching.pop(name, ()):
                if other.output[0] not in distances:
                    distances[other.output[0]] = distances[node.output[0]] + 1
                    queue.append(other)
    return distances


def _place_cost(at: Situation, node: Entry, distance: int) -> float:
    if distance == 0:
        return 0.0
    is_new = node["operator"] not in at.experience.right_operators
    computes_values = node["output"] in at.graph.activations
    return min(distance, 6) / 4 + (0.5 if is_new else 1.5 if computes_values else 4.0)


def _is_general(mend: Entry) -> bool:
    return mend["operators"] == "*" or len(mend["operators"].split()) > _MANY_OPERATORS


def _changes_a_mask(mend: Entry) -> bool:
    """Which only a Softmax behind that forgives."""
    return mend["against"] == "overflow" and bool(mend["loses"])


def _seldom_helps(operator: str, mend: Entry) -> bool:
    only_respells = mend["operators"] == "*" and set(mend["writes"]) <= {operator, *_FREE}
    return bool(mend["odds"] < 0 or (mend["disguises"] and only_respells and not mend["against"]))


def _mend_cost(at: Situation, node: Entry, mend: Entry) -> float:
    """Low for a mend that is likely to help, and that leaves a fast model."""
    operator, writes = node["operator"], mend["writes"]
    has_run_right = operator in at.experience.right_operators
    cost = math.log2(max(len(writes), 1)) / 2
    if operator not in writes:
        cost += (1.5 + mend["disguises"]) * (operator in _HEAVY) + 0.5 * has_run_right
    elif mend["against"] == "fusion":
        cost += 4.0 if at.is_one_node else -0.5
    elif _is_general(mend):
        cost += 0.5 if has_run_right or not at.is_one_node else 2.0
    if mend["against"] == "overflow":
        cost += -8.0 if at.overflows else -2.0 if _changes_a_mask(mend) else 3.0
    cost += 4.0 * bool(mend["loses"]) + 2.0 * _seldom_helps(operator, mend)
    cost += 1.0 * bool((set(writes) - {operator}) & at.experience.wrong_operators)
    return cost - 2.0 * any(mend["name"] in move.mends for move in at.knowledge.moves)


def _kin(operator: str, mend: Entry) -> list[str]:
    """The operators that may share a fault which the mend avoids, at little cost if they do not."""
    operators: list[str] = mend["operators"].split()
    is_cheap = len(operators) <= _FEW_OPERATORS or set(mend["writes"]) <= {operator, *_FREE}
    is_narrow = operator in mend["writes"] and not (mend["disguises"] or mend["loses"])
    return operators if is_cheap and is_narrow and operator in operators else []


def _cure(at: Situation, operators: str, mend: str) -> Entry:
    return {"operators": operators, "mend": mend, "is": at.outcome, "evidence": at.evidence}


def _sweep(at: Situation, names: list[str]) -> Move:
    """On every operator, since a fault of a rank or a type is seldom that of one."""
    cures = tuple(_cure(at, "*", name) for name in dict.fromkeys(names))
    return Move(f"{' and '.join(cure['mend'] for cure in cures)} everywhere", cures)


def _mend_moves(at: Situation, node: Entry, place: float) -> Iterator[tuple[float, Move]]:
    for mend in node["mends"]:
        name, cost = mend["name"], place + _mend_cost(at, node, mend)
        for own_cost, others in _SWEEPS.get(name, ()):
            sweep = _sweep(at, [name, *others])
            yield min(place, 1.0) + own_cost, replace(sweep, blamed=at.found.node.op_type)
        if mend["odds"] > 0:  # it applies seldom, and its node may be far from the blamed one
            cost = min(cost, 1.0)
        if name in _SWEEPS or (_changes_a_mask(mend) and not at.has_softmax):
            continue
        label, cure = f"{node['operator']} by {name}", _cure(at, node["operator"], name)
        seen = {**node, "is_alone": at.is_one_node, "kin": _kin(node["operator"], mend)}
        yield cost, Move(label, (cure,), seen_at=seen, is_barrier=mend["against"] == "fusion")
        if _is_general(mend) and not mend["disguises"]:
            tidying = [_CASTS] * ("Cast" in mend["writes"])
            has_helped = any(name in move.mends for move in at.knowledge.moves)
            yield cost + (-0.1 if has_helped else 2.0), _sweep(at, [name, *tidying])


def _type_moves(at: Situation, node: Entry) -> Iterator[tuple[float, Move]]:
    types = (node["facts"].get(key) for key in ("output_type", "type"))
    for name in dict.fromkeys(each for each in types if each in _WITHOUT_TYPE):
        exact, lossy = _WITHOUT_TYPE[name]
        # Where the node alone has told nothing, the device may not even take such a tensor.
        costs = (2.0, 5.0) if at.is_one_node else (-1.0, 0.0)
        ways = (f"no {name} where that is exact", exact), (f"no {name}", exact + lossy)
        for cost, (label, mends) in zip(costs, ways, strict=True):
            if mends:
                yield cost, Move(label, _sweep(at, ["folded-constant", *mends, _CASTS]).cures)


def _pool_moves(at: Situation, node: Entry, place: float) -> Iterator[tuple[float, Move]]:
    """A pool's forms are proved, and are chosen by clauses."""
    facts, operator = node["facts"], node["operator"]
    conditions = [{key: facts[key]} for key in _POOL_FACTS if facts.get(key, "none") != "none"]
    if operator == "AveragePool" and facts.get("padded"):
        conditions.insert(-1, {"count_include_pad": facts.get("count_include_pad", 0), "padded": 1})
    if facts.get("after") == "Pad":
        conditions.append({"after": "Pad"})
    for rank, when in enumerate([*conditions, {}]):
        clause: dict[str, Any] = {"when": when} if when else {}
        clause |= {"is": at.outcome, "evidence": at.evidence}
        label = f"{operator} in a form without " + (" and ".join(when) or "it")
        yield place + (rank / 10 - 1 if when else 3.0), Move(label, clause=(operator, clause))


def limited_to(opset: int, ir_version: int | None = None) -> Move:
    limits = {"opset": opset} | ({"ir_version": ir_version} if ir_version else {})
    label = f"opset {opset}" + (f" and IR version {ir_version}" if ir_version else "")
    return Move(f"at most {label}", limits=limits)


def scaled_norms(evidence: str) -> Move:
    fault = {"operators": "*", "is": "wrong-values", "says": "overflows float16"}
    mends = ("scaled-norm", "scaled-root", "scaled-mean")
    cures = tuple(fault | {"mend": mend, "evidence": evidence} for mend in mends)
    return Move("scaled norms everywhere", cures)


def raised_to(opset: int) -> Move:
    return Move(f"at least opset {opset}", limits={"opset": [opset, defs.onnx_opset_version()]})


def _opset_moves(at: Situation) -> Iterator[tuple[float, Move]]:
    """A runtime may lack one version of an operator."""
    opset, operator = at.graph.level[0], at.found.node.op_type
    since = defs.get_schema(operator, opset).since_version if _is_defined(operator, opset) else 0
    is_recent = since > 19 and at.outcome == "refused"
    if since > _LOWER_OPSETS[-1]:
        yield (1.0 if is_recent else 5.0), limited_to(since - 1)
    lower = [each for each in _LOWER_OPSETS if each < min(since - 1, opset)]
    higher = [each for each in _HIGHER_OPSETS if each > opset]
    yield from ((7.0, move) for move in (*map(limited_to, lower[:2]), *map(raised_to, higher)))


def _is_defined(operator: str, opset: int) -> bool:
    return defs.has(operator, opset, "")


def ranked(at: Situation, with_opsets: bool) -> list[Move]:
    distances = _distances(at)
    costed = list(_opset_moves(at)) if with_opsets else []
    for node in at.nodes:
        # A node of a subgraph or a function has no distance.
        place = _place_cost(at, node, distances.get(node["output"], 1))
        costed += _mend_moves(at, node, place)
        if node["output"] == at.found.node.output[0] and node["output"] in at.graph.activations:
            costed += _type_moves(at, node)
        costed += _pool_moves(at, node, place) if node["operator"] in _POOLS else ()
    moves = dict.fromkeys(move for _, move in sorted(costed, key=lambda pair: pair[0]))
    return [move for move in moves if move not in at.knowledge.moves]


def wrote(move: Move, label: str) -> bool:
    """The library puts a mend's name into those of the nodes that a cure writes."""
    return any(re.search(f"/by-{re.escape(mend)}/", label) for mend in move.mends)
