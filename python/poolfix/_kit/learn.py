"""Turns the trials of one operator into clauses: the fewest conditions that each failure meets,
and no case that fared better."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from .answers import FALLBACK, OUTCOMES, REFUSED, RIGHT, UNKNOWN
from .cases import opsets_of, schema_of, type_variables
from .depth import Depth
from .facts import Clause, Datum, Facts, admits, datum, default_of, nested
from .survey import Trial

MAX_CONDITIONS = 3
# The facts that may be blamed, from the likeliest cause. An attribute comes before them all.
CAUSES = (
    "empty",
    *("type", "second_type", "output_type", "backwards", "strided", "crops", "pads_channels"),
    *("vector", "takes_all", "negative_index", "uneven_parts", "depthwise", "uneven_pads"),
    *("last_data", "first_data", "opset", "input_0", "input_1", "input_2", "input_3", "outputs"),
    *("negative_axis", "rank", "output_rank"),
)
SHAPES = (
    *("inputs", "broadcast_stack", "broadcast", "along", "moves_batch", "index_list"),
    *("infers_size", "axes", "fill", "second_rank", "dynamic", "last_grown_axis", "batch"),
)
RANGED = {"last_data", "inputs", "outputs", "rank", "output_rank", "second_rank", "axes", "batch"}
RANGED |= {"last_grown_axis"}
CONVERSIONS = {"Cast", "CastLike", "DequantizeLinear", "QuantizeLinear"}
NUMBERED = {"first_data"}
# Attributes that count only by being there, and those that count by exceeding a neutral value.
SIZES = {"axes", "axis", "blocksize", "ends", "hidden_size", "kernel_shape", "kv_num_heads", "perm"}
SIZES |= {"num_groups", "num_heads", "num_outputs", "output_height", "output_shape", "output_width"}
SIZES |= {"q_num_heads", "rotary_embedding_dim", "size", "split", "starts", "value", "start", "end"}
SIZES |= {"activations", "ignore_index", "k"}
NEUTRAL = {"strides": 1, "dilations": 1, "group": 1, "pads": 0, "output_padding": 0}
NEUTRAL |= {"offset_group": 1, "sampling_ratio": 0, "batch_dims": 0}


@dataclass(frozen=True)
class Condition:
    key: str
    test: Any
    met: int  # a bit for each trial


def _default(facts: Facts, name: str) -> list[Datum]:
    value = default_of(str(facts["operator"]), int(facts["opset"]), name)
    return [] if value is None else [f"{value:.9g}" if isinstance(value, float) else value]


def _attribute_tests(facts: Facts, name: str) -> Iterator[Any]:
    value, plain = datum(facts, f"@{name}"), ["absent", *_default(facts, name)]
    if name in NEUTRAL:
        beyond = {"min": NEUTRAL[name] + 1}
        yield from (beyond, {"not": beyond})
    elif name not in SIZES:
        is_real = isinstance(value, str) and value[-1].isdigit()
        yield plain if value in plain else {"not": plain} if is_real else value
    yield from ("absent", {"not": "absent"})
    if name == "axis":
        yield {"max": -1}


def _opset_tests(facts: Facts) -> Iterator[Any]:
    opsets = opsets_of(str(facts["operator"]))
    starts, ends = [{"min": n} for n in opsets[1:]], [{"max": n - 1} for n in opsets[1:]]
    yield from (*starts, *ends)
    yield from (start | end for start in starts for end in reversed(ends))


def _tests(facts: Facts, key: str) -> Iterator[Any]:
    """Conditions on one fact that may hold for this node, from the one to prefer."""
    value = datum(facts, key)
    if key.startswith("@"):
        yield from _attribute_tests(facts, key[1:])
    elif key == "opset":
        yield from _opset_tests(facts)
    elif key == "input_0":
        yield "dynamic"
    elif key.startswith("input_"):
        yield from ("absent", {"not": "absent"})
    elif key in RANGED and isinstance(value, int):
        yield from ({"min": value}, {"max": value}, value)
    elif key == "along":
        yield from (value, {"not": ["last", "none"]})
    elif key in NUMBERED or isinstance(value, str):
        yield from [value] * (key not in RANGED and value != "unknown")
    else:
        yield bool(value)


def _mask(bits: Iterator[bool]) -> int:
    return sum(1 << index for index, bit in enumerate(bits) if bit)


class _Learner:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        attributes = sorted({key for trial in trials for key in trial.facts if key[0] == "@"})
        spelt = [key for key in attributes if key[1:] in SIZES]
        self.keys = [*(key for key in attributes if key not in spelt), *CAUSES, *spelt, *SHAPES]
        self._masks: dict[str, int] = {}

    def _met(self, key: str, test: Any) -> int:
        if (name := f"{key} {test}") not in self._masks:
            self._masks[name] = _mask(admits(test, datum(t.facts, key)) for t in self.trials)
        return self._masks[name]

    def _conditions(self, index: int, better: int) -> list[Condition]:
        """Those that the trial meets, and some better one does not. Of equal ones, the first."""
        facts, found = self.trials[index].facts, {}
        for key in self.keys:
            for test in _tests(facts, key):
                met = self._met(key, test)
                if met >> index & 1 and better & ~met and met not in found:
                    found[met] = Condition(key, test, met)
        return list(found.values())

    def explain(self, index: int, alike: int, better: int) -> tuple[Clause, int] | None:
        """The conditions, and the trials that meet them."""
        conditions, everything = self._conditions(index, better), (1 << len(self.trials)) - 1
        for count in range(MAX_CONDITIONS + 1):
            best: tuple[Clause, int] | None = None
            for chosen in combinations(conditions, count):
                met = everything
                for condition in chosen:
                    met &= condition.met
                if met & better or len({each.key for each in chosen}) < count:
                    continue
                if not best or (met & alike).bit_count() > (best[1] & alike).bit_count():
                    best = {each.key: each.test for each in chosen}, met
            if best:
                return best
        return None


def _grade(outcome: str) -> int:
    return min(OUTCOMES.index(outcome), OUTCOMES.index(UNKNOWN) + 1)


def _faults(trials: Sequence[Trial]) -> tuple[list[tuple[Clause, str]], list[Trial]]:
    """Conditions with their outcome, and the failures that none tells from a better case."""
    learner, faults, unexplained, covered = _Learner(trials), [], [], 0
    for outcome in reversed(OUTCOMES[1:]):
        alike = _mask(trial.outcome == outcome for trial in trials)
        better = _mask(_grade(trial.outcome) < _grade(outcome) for trial in trials)
        right = _mask(trial.outcome == RIGHT for trial in trials)
        rules: list[tuple[Clause, int]] = []
        for index, trial in enumerate(trials):
            if not (alike & ~covered) >> index & 1:
                continue
            if rule := learner.explain(index, alike, better):
                rules.append(rule)
                covered |= rule[1]
            elif not learner.explain(index, alike, right):
                unexplained.append(trial)
        for rule in list(rules):  # a later one may have made it idle
            others = 0
            for other in rules:
                others |= other[1] if other is not rule else 0
            if not rule[1] & alike & ~others:
                rules.remove(rule)
        faults += [(when, outcome) for when, _ in rules]
    return faults, unexplained


def _tried(operator: str, trials: Sequence[Trial], depth: Depth) -> Clause:
    """The conditions under which the rest of its nodes count as right."""
    when: Clause = {}
    schema = schema_of(operator, 1000)
    variable = schema.inputs[operator == "Where"].type_str
    admitted = type_variables(operator, 1000).get(variable, [])
    named = {t if t in ("string", *Depth().types) else "other" for t in admitted}
    if named - {"string", "other", *depth.types}:
        seen = (str(trial.facts["type"]) for trial in trials)
        when["type"] = list(dict.fromkeys(["unknown", *depth.types, *seen]))
    if operator in CONVERSIONS:  # the kit has no reals of 8 bits, and nothing of 4
        when = {
            "type": {"not": ["other", "string"]},
            "output_type": {"not": ["other", "string"]},
        } | when
    if not depth.dynamic:
        when["input_0"] = {"not": "dynamic"}
    return when


def learn(operator: str, trials: Sequence[Trial], depth: Depth) -> tuple[list[Clause], list[Trial]]:
    """Its clauses in order, and the failures that they do not foresee."""
    if not trials:
        return [], []
    outcomes = [trial.outcome for trial in trials]
    if not {RIGHT, UNKNOWN} & set(outcomes):
        commonest = max(reversed(OUTCOMES), key=outcomes.count)
        return [{"is": FALLBACK if FALLBACK in outcomes else commonest}], []
    clauses, unexplained = [], []
    parts: list[tuple[Clause, list[Trial]]] = [({}, list(trials))]
    if not depth.has_kernels:
        parts = [
            ({"on_data": on}, [t for t in trials if bool(t.facts.get("on_data")) == on])
            for on in (True, False)
        ]
    for scope, part in parts:
        faults, rest = _faults(part)
        unexplained += rest
        for when, outcome in faults:
            # A version that a runtime lacks is lacking for constants too.
            is_lack = outcome == REFUSED and set(when) == {"opset"}
            clauses.append({"when": nested(when if is_lack else when | scope), "is": outcome})
    clauses.append({"when": _tried(operator, trials, depth), "is": RIGHT})
    return [{key: value for key, value in each.items() if value} for each in clauses], unexplained
