"""Turns the trials of one operator into clauses: the fewest conditions that each failure meets,
and no case that fared better."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from .answers import FALLBACK, OUTCOMES, REFUSED, RIGHT, UNKNOWN, WRONG_VALUES
from .cases import Case, opsets_of, schema_of, type_variables
from .depth import Depth
from .facts import Clause, Datum, Facts, admits, datum, default_of, holds, nested
from .given import Given
from .survey import Trial

MAX_CONDITIONS = 3
# The facts that may be blamed, from the likeliest cause. An attribute comes before them all.
CAUSES = (
    *("empty", "rounds_size", "to_one_cell"),
    *("type", "second_type", "output_type", "backwards", "strided", "crops", "pads_channels"),
    *("capitals", "diagonal", "ellipsis"),
    *("vector", "takes_all", "negative_index", "uneven_parts", "depthwise", "uneven_pads"),
    *("last_data", "first_data", "opset", "input_0", "input_1", "input_2", "input_3", "outputs"),
    *("negative_axis", "rank", "output_rank"),
)
SHAPES = (
    *("inputs", "broadcast_stack", "broadcast", "along", "moves_batch", "index_list"),
    *("infers_size", "axes", "fill", "second_rank", "dynamic", "last_grown_axis", "batch"),
    "batched",
    "flips",
)
RANGED = {"last_data", "inputs", "outputs", "rank", "output_rank", "second_rank", "axes", "batch"}
RANGED |= {"last_grown_axis"}
CONVERSIONS = {"Cast", "CastLike", "DequantizeLinear", "QuantizeLinear"}
NUMBERED = {"first_data"}
# Attributes that count only by being there, and those that count by exceeding a neutral value.
SIZES = {"axes", "axis", "blocksize", "ends", "hidden_size", "kernel_shape", "kv_num_heads", "perm"}
SIZES |= {"num_groups", "num_heads", "num_outputs", "output_height", "output_shape", "output_width"}
SIZES |= {"q_num_heads", "rotary_embedding_dim", "size", "split", "starts", "value", "start", "end"}
SIZES |= {"activations", "ignore_index", "k", "equation"}
NEUTRAL = {"strides": 1, "dilations": 1, "group": 1, "pads": 0, "output_padding": 0}
NEUTRAL |= {"offset_group": 1, "sampling_ratio": 0, "batch_dims": 0}
TYPE_KEYS = ("type", "second_type", "output_type")
EXPORTED_TYPES = ("int64", "bool")  # besides float; but they are seldom at a model's ends
FED = {"reads_input": True}
Rule = tuple[Clause, int]  # conditions, and the trials that meet them


@dataclass(frozen=True)
class Condition:
    key: str
    test: Any
    met: int  # a bit for each trial


def _default(facts: Facts, name: str) -> list[Datum]:
    value = default_of(str(facts["operator"]), int(datum(facts, "opset")), name)
    return [] if value is None else [f"{value:.9g}" if isinstance(value, float) else value]


def _attribute_tests(facts: Facts, name: str) -> Iterator[Any]:
    value, plain = datum(facts, f"@{name}"), ["absent", *_default(facts, name)]
    if name in NEUTRAL:
        beyond = {"min": NEUTRAL[name] + 1}
        yield from (beyond, {"not": beyond})
        if name == "output_padding":  # converters that know it often know only 1
            yield {"min": 2}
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
        self.shapeless = [key for key in self.keys if key not in (*SHAPES, "rank", "output_rank")]
        self.tests = _mask(isinstance(trial.case, Given) for trial in trials)
        self._masks: dict[str, int] = {}

    def _met(self, key: str, test: Any) -> int:
        if (name := f"{key} {test}") not in self._masks:
            self._masks[name] = _mask(admits(test, datum(t.facts, key)) for t in self.trials)
        return self._masks[name]

    def meeting(self, when: Clause) -> int:
        met = (1 << len(self.trials)) - 1
        for key, test in when.items():
            met &= self._met(key, test)
        return met

    def _conditions(self, index: int, better: int, keys: Collection[str]) -> list[Condition]:
        """Those that the trial meets, and some better one does not. Of equal ones, the first."""
        facts, found = self.trials[index].facts, {}
        for key in keys:
            for test in _tests(facts, key):
                met = self._met(key, test)
                if met >> index & 1 and better & ~met and met not in found:
                    found[met] = Condition(key, test, met)
        return list(found.values())

    def explain(
        self, index: int, alike: int, better: int, base: Clause, keys: Sequence[str]
    ) -> Rule | None:
        """The fewest conditions on `keys` that, with `base`, leave out all better trials."""
        within = self.meeting(base)
        conditions = self._conditions(index, better & within, [k for k in keys if k not in base])
        for count in range(MAX_CONDITIONS + 1):
            best: Rule | None = None
            for chosen in combinations(conditions, count):
                met = within
                for condition in chosen:
                    met &= condition.met
                if met & better or len({each.key for each in chosen}) < count:
                    continue
                if not best or (met & alike).bit_count() > (best[1] & alike).bit_count():
                    best = base | {each.key: each.test for each in chosen}, met
            if best:
                return best
        return None

    def explain_seed(self, index: int, alike: int, better: int) -> Rule | None:
        """A test may be right only for its tame numbers, so neither its shapes nor its opset
        excuse wrong values."""
        among_seeds = self.explain(index, alike, better & ~self.tests, {}, self.keys)
        if not among_seeds or not among_seeds[1] & better:
            return among_seeds
        excuses = {*self.shapeless} - {"opset"} | among_seeds[0].keys()
        keys = [key for key in self.keys if key in excuses]
        rule = self.explain(index, alike, better, {}, keys)
        if not rule and self.trials[index].outcome != WRONG_VALUES:
            rule = self.explain(index, alike, better, among_seeds[0], self.keys)
        return rule or among_seeds

    def twins(self, index: int, better: int) -> int:
        """The better tests that no condition tells from this trial."""
        twins = better & self.tests
        for condition in self._conditions(index, better, self.keys):
            twins &= condition.met
        return twins

    def explain_test(self, index: int, alike: int, better: int) -> Rule | None:
        """What exports seldom have takes the blame, or else an attribute. Failing those, the clause
        is only about nodes that read a model's input, as the test's does."""
        trial, keys = self.trials[index], [*FED, "after", "before", *self.keys]
        assert isinstance(trial.case, Given)
        plainest = {} if self.tests & 1 else self.trials[0].facts
        bases = list(_oddities(trial.facts, plainest))
        plain = None
        if not bases and not trial.case.is_extreme:
            plain = self.explain(index, alike, better, {}, self.shapeless)
        rules = (self.explain(index, alike, better, base, keys) for base in bases or [FED])
        return plain or min(
            filter(None, rules),
            key=lambda rule: (len(rule[0].keys() - FED), -(rule[1] & alike).bit_count()),
            default=None,
        )


def _oddities(facts: Facts, plainest: Facts) -> Iterator[Clause]:
    """Each way in which a node differs from those of ordinary exports."""
    usual = int(datum(plainest, "last_data"))
    if datum(facts, "empty"):
        yield {"empty": True}
    if int(datum(facts, "last_data")) > usual:
        yield {"last_data": {"min": usual + 1}} | FED
    for key in TYPE_KEYS:
        if facts[key] in EXPORTED_TYPES:
            yield {key: facts[key]} | ({"before": "output"} if key == "output_type" else FED)
        elif facts[key] not in ("float", "unknown"):
            yield {key: facts[key]}


def _grade(outcome: str) -> int:
    return min(OUTCOMES.index(outcome), OUTCOMES.index(UNKNOWN) + 1)


def _needed(rules: list[Rule], alike: int) -> list[Rule]:
    """Without those that a later one has made idle."""
    for rule in list(rules):
        others = 0
        for other in rules:
            others |= other[1] if other is not rule else 0
        if not rule[1] & alike & ~others:
            rules.remove(rule)
    return rules


def _faults(trials: Sequence[Trial]) -> tuple[list[tuple[Clause, str]], list[Trial]]:
    """Conditions with their outcome, and the failures that none tells from a better case.
    The seeds come first. ONNX's tests add only what those do not foresee."""
    learner, faults, unexplained = _Learner(trials), [], []
    right = _mask(trial.outcome == RIGHT for trial in trials)
    foreseen = dict.fromkeys(map(_grade, OUTCOMES), 0)  # the trials, by the grade of a clause
    sources = (~learner.tests, learner.explain_seed), (learner.tests, learner.explain_test)
    for (source, explain), outcome in product(sources, reversed(OUTCOMES[1:])):
        grade = _grade(outcome)
        alike = source & _mask(trial.outcome == outcome for trial in trials)
        better = _mask(_grade(trial.outcome) < grade for trial in trials)
        rules: list[Rule] = []
        for index, trial in enumerate(trials):
            if not alike >> index & 1 or any(
                met >> index & 1 for each, met in foreseen.items() if each >= grade
            ):
                continue
            if rule := explain(index, alike, better):
                rules.append(rule)
                foreseen[grade] |= rule[1]
            elif explain(index, alike, right):
                continue
            elif rule := explain(index, alike, right & ~learner.twins(index, right)):
                faults.append((rule[0], UNKNOWN))  # it depends on the numbers that are fed
            else:
                unexplained.append(trial)
        faults += [(when, outcome) for when, _ in _needed(rules, alike)]
    return faults, unexplained


def _quirks(
    examples: Sequence[Trial], others: Sequence[Trial], known: list[Clause]
) -> list[Clause]:
    """For each quirk that no right node has, unless other clauses foresee its failure."""
    outcomes: dict[str, str] = {}
    for trial in sorted(examples, key=lambda trial: OUTCOMES.index(trial.outcome)):
        assert isinstance(trial.case, Given)
        quirk = trial.case.quirk
        is_harmless = any(t.outcome == RIGHT and quirk in t.facts for t in (*examples, *others))
        if not is_harmless and not any(holds(each["when"], trial.facts) for each in known):
            outcomes[quirk] = trial.outcome
    return [{"when": {quirk: True}, "is": outcome} for quirk, outcome in outcomes.items()]


def _tried(operator: str, trials: Sequence[Trial], depth: Depth) -> Clause:
    """The conditions under which the rest of its nodes count as right."""
    when: Clause = {} if depth.dynamic else {"input_0": {"not": "dynamic"}}
    telling = (t for t in trials if isinstance(t.case, Case) or t.outcome == RIGHT)
    seen = [str(trial.facts["type"]) for trial in telling]
    if not any(isinstance(trial.case, Case) for trial in trials):
        return {"type": list(dict.fromkeys(["unknown", *seen]))} | when
    schema = schema_of(operator, 1000)
    variable = schema.inputs[operator == "Where"].type_str
    admitted = type_variables(operator, 1000).get(variable, [])
    named = {t if t in ("string", *Depth().types) else "other" for t in admitted}
    if named - {"string", "other", *depth.types}:
        when = {"type": list(dict.fromkeys(["unknown", *depth.types, *seen]))} | when
    if operator in CONVERSIONS:  # the kit has no reals of 8 bits, and nothing of 4
        when = {
            "type": {"not": ["other", "string"]},
            "output_type": {"not": ["other", "string"]},
        } | when
    return when


def learn(operator: str, trials: Sequence[Trial], depth: Depth) -> tuple[list[Clause], list[Trial]]:
    """Its clauses in order, and the failures that they do not foresee."""
    examples = [t for t in trials if isinstance(t.case, Given) and t.case.quirk]
    trials = [trial for trial in trials if trial not in examples]
    outcomes = [trial.outcome for trial in trials if isinstance(trial.case, Case)]
    ever_runs = any(trial.outcome in (RIGHT, UNKNOWN) for trial in trials)
    if outcomes and not ever_runs and not (depth.is_hybrid and FALLBACK in outcomes):
        commonest = max(reversed(OUTCOMES), key=outcomes.count)
        return [{"is": FALLBACK if FALLBACK in outcomes else commonest}], []
    clauses: list[Clause] = []
    unexplained = []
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
    # Which node of an example a hybrid has left to the CPU is not known.
    telling = [t for t in examples if not (depth.is_hybrid and t.outcome == FALLBACK)]
    clauses += _quirks(telling, trials, clauses)
    if ever_runs:
        clauses.append({"when": _tried(operator, trials, depth), "is": RIGHT})
    return [{key: value for key, value in each.items() if value} for each in clauses], unexplained
