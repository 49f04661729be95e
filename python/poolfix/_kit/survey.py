"""Chooses the cases of an operator, and leaves out those that an earlier answer settles."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import onnx

from .answers import RIGHT, Answers, Job
from .cases import TYPES, Built, Case, build, opsets_of, schema_of, type_variables
from .depth import Depth
from .facts import Facts, default_of, nodes_of
from .given import Given, Limits, node_tests, quirks_of, tests_of
from .seeds import Literal, Seed, Tensor, seeds

EXPORTED_OPSET = 20
TRIES = 3  # seeds that must fail for a slow runtime to lack their operator
GIVEN_TRIES = 2  # like tests that must fail for it to be spared the others
GIVEN_TOLERANCE = 5e-3
TOLERANCES = {"float16": 0.02, "bfloat16": 0.1}
QUANTIZING = {"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul"}
ONLY_IN_QUIRKS = ("SequenceAt",)  # a seed has no sequence
SHAPES = ((), (8,), (1, 8), (1, 6, 8), (2, 4, 6, 8), (1, 2, 3, 6, 8), (1, 2, 2, 3, 6, 8))


@dataclass(frozen=True)
class Trial:
    case: Case | Given
    facts: Facts
    outcome: str

    @property
    def key(self) -> Case | Given:
        """The same on every release."""
        return replace(self.case, cast="") if isinstance(self.case, Case) else self.case


def operators() -> list[str]:
    """All that the kit measures. The installed `onnx` may lack some."""
    return list(dict.fromkeys([*filter(onnx.defs.has, seeds()), *node_tests(), *ONLY_IN_QUIRKS]))


class Kit:
    """The cases that have been built, and their facts."""

    def __init__(self, builder: Callable[[Case], Built | None] = build) -> None:
        self.built = cache(builder)
        self.facts = cache(lambda model: nodes_of(model)["case"])


class Survey:
    """Of one release. `is_settled` tells the nodes that the target's header decides, and
    `inherited` the outcome of a case on which the releases on both sides agree."""

    def __init__(
        self,
        kit: Kit,
        answers: Answers,
        depth: Depth,
        limits: Limits,
        is_settled: Callable[[Facts], bool],
        inherited: Callable[[str], str | None] = lambda _: None,
    ) -> None:
        self._kit, self._answers, self.depth = kit, answers, depth
        self._limits, self._is_settled, self._inherited = limits, is_settled, inherited
        self._failed: set[object] = set()  # variations that failed for the last operator
        self._cast = "bfloat16"  # which NumPy lacks
        self._cast = " ".join(t for t in TYPES if t == "bfloat16" or not self._can_be_fed(t))
        if depth.drops_types:
            kept = (t for t in depth.types if t == "float" or self._can_be_cast(t))
            self.depth = replace(depth, types=tuple(kept))

    def _can_be_cast(self, kind: str) -> bool:
        case = Case(seeds()["Cast"][0], min(13, self._limits.opset), ("T1", kind))
        return RIGHT in self._outcomes(self._jobs([case])).values()

    def _can_be_fed(self, kind: str) -> bool:
        if kind == "bool":
            return self.depth.compares
        is_sure = kind == "float" or self.depth.takes_any_feed
        return is_sure or kind not in self.depth.types or self._can_be_cast(kind)

    def _job(self, case: Case | Given) -> Job | None:
        if isinstance(case, Given):
            job = Job(case.built, max(GIVEN_TOLERANCE, self.depth.tolerance))
        elif (built := self._kit.built(case)) and all(array.size for array in built.expected):
            coarse = TOLERANCES.get(case.retyped[1], 0) if case.retyped else 0
            steps = int(case.seed.operator in QUANTIZING)
            job = Job(built, max(coarse, self.depth.tolerance), steps)
        else:
            return None
        can_be_fed = self._limits.takes_scalars or all(x.ndim for x in job.built.feed.values())
        return job if can_be_fed and case.opset <= self._limits.opset else None

    def _carried(self, case: Case, is_bare: bool) -> Case:
        """With casts for the types that this runtime cannot be fed."""
        built = self._kit.built(replace(case, cast="bfloat16"))
        ends = [*built.feed.values(), *built.expected] if built else []
        used = {{"float64": "double"}.get(x.dtype.name, x.dtype.name) for x in ends}
        used |= {"bool"} if built and b"Greater" in built.model else set()
        cast = " ".join(t for t in self._cast.split() if t in used | {"bfloat16"})
        return replace(case, cast=cast, after_layer=self.depth.drops_batch and not is_bare)

    def _jobs(
        self, cases: Iterable[Case | Given], is_bare: bool = False
    ) -> dict[Case | Given, Job]:
        carried = (self._carried(c, is_bare) if isinstance(c, Case) else c for c in cases)
        return {case: job for case in carried if (job := self._job(case))}

    def _outcomes(self, jobs: dict[Case | Given, Job]) -> dict[Case | Given, str]:
        known = self._answers.known
        packs: dict[object, dict[str, Job]] = defaultdict(dict)
        for case, job in jobs.items():
            digest = job.built.digest
            if digest not in known and (outcome := self._inherited(digest)):
                known[digest] = outcome
            if digest not in known:
                # An optimiser may treat a pattern otherwise in company.
                is_alone = _variation(case) in self._failed or (
                    isinstance(case, Given) and case.quirk
                )
                packs[case if is_alone else case.opset][digest] = job
        for pack in (list(each.values()) for each in packs.values()):
            for start in range(0, len(pack), self.depth.pack):
                self._answers.run(pack[start : start + self.depth.pack])
        return {case: known[job.built.digest] for case, job in jobs.items()}

    def _try(self, cases: Iterable[Case | Given], is_bare: bool = False) -> list[Trial]:
        jobs = self._jobs(cases, is_bare)
        facts = {case: self._kit.facts(job.built.model) for case, job in jobs.items()}
        left = {case: job for case, job in jobs.items() if not self._is_settled(facts[case])}
        return [Trial(case, facts[case], outcome) for case, outcome in self._outcomes(left).items()]

    def _at(self, seed: Seed, opsets: Sequence[int]) -> list[Case]:
        """At the first of the opsets that can spell it, or at all."""
        valid = filter(self._kit.built, (Case(seed, opset, cast="bfloat16") for opset in opsets))
        return list(valid if self.depth.crosses_opsets else islice(valid, 1))

    def _retyped(self, case: Case) -> Iterator[Case]:
        schema = schema_of(case.seed.operator, case.opset)
        told = {port.type_str for port in [*schema.inputs[:2], schema.outputs[0]]}
        for variable, admitted in type_variables(case.seed.operator, case.opset).items():
            for kind in (t for t in self.depth.types if t in admitted and variable in told):
                yield replace(case, retyped=(variable, kind))

    def _variations(self, home: Case, opsets: Sequence[int]) -> Iterator[Case]:
        for opset in opsets if self.depth.has_kernels else [home.opset]:
            yield from self._retyped(replace(home, opset=opset))
        if self.depth.has_kernels:
            for seed in (s for s in seeds()[home.seed.operator] if s.is_typed_apart):
                for case in self._at(seed, opsets)[:1]:
                    yield from self._retyped(case)
        first = home.seed.arguments[0][1]
        dynamic = self.depth.dynamic if isinstance(first, Tensor) and not first.is_stored else ()
        for opset in opsets if self.depth.crosses_opsets else [home.opset]:
            yield from (Case(home.seed.reshaped(shape), opset) for shape in SHAPES)
            for axes in dynamic:
                seed = home.seed.with_two_samples() if axes == "batch" else home.seed
                yield Case(seed, opset, dynamic=axes)

    def _seeded(self, operator: str) -> list[Trial]:
        opsets = [opset for opset in opsets_of(operator) if opset <= self._limits.opset]
        opsets.sort(key=lambda opset: (opset > EXPORTED_OPSET, abs(opset - EXPORTED_OPSET)))
        if self.depth.is_slow:
            usual = [opset for opset in opsets if 13 <= opset <= EXPORTED_OPSET]
            opsets = list(dict.fromkeys([*opsets[:1], *usual, *sorted(opsets)[-1:]]))
        own = seeds()[operator]
        trials = self._try(Case(own[0], opset) for opset in opsets)
        # The other seeds go to an opset at which the plainest is right.
        opsets.sort(key=lambda n: not any(t.case.opset == n and t.outcome == RIGHT for t in trials))
        seeds_after_first = [
            _stating_defaults(own[0], opsets),
            *own[1:],
            own[0].counted_from_front(),
        ]
        rest = [case for seed in seeds_after_first for case in self._at(seed, opsets)]
        if self.depth.is_slow and not _first_right(trials):
            # Most seeds share the plainest's negative axis, which may be all that is wrong.
            for case in [*self._at(own[0].counted_from_front(), opsets), *rest]:
                if len(
                    {t.case.seed for t in trials if isinstance(t.case, Case)}
                ) < TRIES and not _first_right(trials):
                    trials += self._try([case])
        if _first_right(trials) or not self.depth.is_slow:
            trials += self._try(rest)
            if home := _home(trials):
                trials += self._try(self._variations(home, opsets))
        if self.depth.drops_batch:
            trials += self._try((t.case for t in trials if _may_blame_batch(t)), is_bare=True)
        if any(trial.outcome == RIGHT for trial in trials):
            self._failed -= {_variation(trial.case) for trial in trials}
            self._failed |= {_variation(t.case) for t in trials if t.outcome != RIGHT}
        elif home := _home(trials):
            trials += self._try([replace(home, is_folded=True)])
        return list({trial.case: trial for trial in trials}.values())

    def _tested(self, operator: str, seeded: Sequence[Trial]) -> list[Trial]:
        """ONNX's tests. A slow runtime gets only a few of those whose inputs it does not take."""
        if not self.depth.is_slow:
            return self._try(tests_of(operator, self._limits))
        right = [t for t in seeded if t.outcome == RIGHT and t.facts.get("on_data")]
        if seeded and not right:
            return []
        groups = defaultdict(list)
        for test in tests_of(operator, self._limits):
            groups[_ports(self._kit.facts(test.built.model))].append(test)
        working, trials, waiting = {_ports(trial.facts) for trial in right}, [], []
        for ports, tests in groups.items():
            tried: list[Trial] = []
            while tests and ports not in working and len(tried) < GIVEN_TRIES:
                tried += self._try([tests.pop(0)])
                working |= {ports} if _first_right(tried) else set()
            trials += tried
            waiting += tests if ports in working else []
        return trials + self._try(waiting)

    def _quirky(self, operator: str) -> Iterator[Trial]:
        """The failing examples of quirks, unless their counterparts fail too."""
        for fails, passes in quirks_of(operator):
            trials = self._try(fails)
            if all(trial.outcome == RIGHT for trial in trials) or (
                set(self._outcomes(self._jobs(passes)).values()) == {RIGHT}
            ):
                yield from trials

    def trials(self, operator: str) -> list[Trial]:
        seeded = self._seeded(operator) if operator in seeds() else []
        quirky = self._quirky(operator) if _first_right(seeded) or not seeded else ()
        return [*seeded, *self._tested(operator, seeded), *quirky]


def _stating_defaults(seed: Seed, opsets: Sequence[int]) -> Seed:
    """As PyTorch's newer exporter writes it."""
    names = schema_of(seed.operator, opsets[0]).attributes if opsets else ()
    defaults = ((name, default_of(seed.operator, opsets[0], name)) for name in names)
    stated = {name: Literal(str(value)) for name, value in defaults if value is not None}
    return replace(seed, arguments=tuple(sorted((stated | dict(seed.arguments)).items())))


def _first_right(trials: Sequence[Trial]) -> Trial | None:
    return next((trial for trial in trials if trial.outcome == RIGHT), None)


def _home(trials: Sequence[Trial]) -> Case | None:
    """The case to vary: the first that is right, or else the first."""
    ranked = sorted(trials, key=lambda trial: trial.outcome != RIGHT)
    return next((trial.case for trial in ranked if isinstance(trial.case, Case)), None)


def _may_blame_batch(trial: Trial) -> bool:
    """Such a case runs again without the layer that tells its batch."""
    has_batch = trial.facts.get("moves_batch") or trial.facts.get("batch") != 1
    return trial.outcome != RIGHT and bool(has_batch)


def _ports(facts: Facts) -> object:
    return tuple(facts.get(key) for key in ("last_data", "type", "second_type", "output_type"))


def _variation(case: Case | Given) -> object:
    """The same for like cases of two operators."""
    if isinstance(case, Given):
        return case
    return case.retyped[1] if case.retyped else case.dynamic or case.seed.arguments
