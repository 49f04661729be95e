"""Measure releases with the kit, and show or write what their targets then say of operators."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from poolfix._kit.answers import UNKNOWN, Answers
from poolfix._kit.clauses import Claims, claims_of
from poolfix._kit.depth import DEPTHS, SLOW
from poolfix._kit.given import Given
from poolfix._kit.learn import learn
from poolfix._kit.survey import Kit, Survey, Trial
from poolfix._kit.survey import operators as all_operators

from ..environments import PINNED, Release, cache_folder
from ..forking import TIMEOUT
from ..runtimes import Runtime
from .store import Store
from .target_file import TargetFile

# The other ends of the targets' ranges. They run only the cases on which their neighbours differ.
BETWEEN = {
    "onnxruntime": "1.18.1 1.17.3 1.16.3 1.19.2 1.21.1 1.24.4 1.23.2 1.25.1 1.29.0 1.28.0 1.31.0",
    "openvino": "2025.2.0 2024.2.0 2025.0.0 2026.3.1",
    "opencv": "4.10.0.84 4.8.1.78 4.9.0.80 4.11.0.86 4.14.0.94 5.0.0.93",
}


class Inheritance:
    """The outcome of a case on which the nearest older and newer releases agree."""

    def __init__(self, release: Release, answered: Mapping[Release, Answers]) -> None:
        ordered = sorted(answered, key=lambda each: each.series)
        older = [answered[each] for each in ordered if each.series < release.series]
        newer = [answered[each] for each in ordered if each.series > release.series]
        self._neighbours = [] if release in PINNED else older[-1:] + newer[:1]

    def __call__(self, digest: str) -> str | None:
        outcomes = [each.known.get(digest) for each in self._neighbours]
        return outcomes[0] if len(outcomes) == 2 and outcomes[0] == outcomes[1] else None


def _joined(surveys: Sequence[list[Trial]]) -> list[Trial]:
    """Of the releases of one range. What is right on only some of them is not known."""
    by_case = defaultdict(list)
    for trial in (trial for trials in surveys for trial in trials):
        by_case[trial.key].append(trial)
    return [
        replace(alike[-1], outcome=UNKNOWN)
        if len({trial.outcome == "right" for trial in alike}) > 1
        else alike[-1]
        for alike in by_case.values()
    ]


def _answers_of(runtime: Runtime, cache: Path) -> Answers:
    path = cache / f"{runtime.release.family}-{runtime.release.version}.jsonl"
    return Answers(lambda model, feed: runtime.run(model, [feed])[0], path)


def measure(
    target: TargetFile, releases: Sequence[Release], operators: Sequence[str], kit: Kit, cache: Path
) -> dict[str, Claims]:
    """What the releases show of the operators, by the target's ranges."""
    depth = DEPTHS.get(target.family, SLOW)
    depth = replace(depth, tolerance=max(depth.tolerance, 2 * releases[0].tolerance))
    answered: dict[Release, Answers] = {}
    found: dict[str, list[dict[str, list[Trial]]]] = defaultdict(list)
    for release in sorted(releases, key=lambda each: each not in PINNED):
        with Runtime(release, TIMEOUT, f"forking:{release.family}") as runtime:
            answers = _answers_of(runtime, cache)
            limits, header = target.limits_of(release), target.header_of(release)
            survey = Survey(kit, answers, depth, limits, header, Inheritance(release, answered))
            trials = {operator: survey.trials(operator) for operator in operators}
            answers.confirm()
        answered[release] = answers
        found[target.range_of(release)].append(trials)
        counts = Counter(trial.outcome for each in trials.values() for trial in each)
        told = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
        print(f"{release.name}: {counts.total()} cases in {answers.runs} runs: {told}", flush=True)
    claims: dict[str, Claims] = defaultdict(set)
    for versions, surveys in found.items():
        for operator in operators:
            clauses, unexplained = learn(operator, _joined([s[operator] for s in surveys]), depth)
            claims[versions].update(*(claims_of(operator, clause) for clause in clauses))
            if unexplained:
                names = "".join(
                    f", {t.case.name}" for t in unexplained if isinstance(t.case, Given)
                )
                told = f"{len(unexplained)} failures of {operator}{names}"
                print(f"{versions}: no clause foresees {told}")
    return claims


def main(arguments: argparse.Namespace) -> int:
    operators = arguments.operators or all_operators()
    if unknown := set(operators) - set(all_operators()):
        raise ValueError(f"the kit has no case of {', '.join(sorted(unknown))}")
    differs = False
    with ExitStack() as stack:
        cache = cache_folder() / "kit"
        if arguments.fresh:
            cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cache.mkdir(parents=True, exist_ok=True)
        kit = Kit(stack.enter_context(closing(Store(cache))))
        for family in dict.fromkeys(release.family for release in arguments.runtimes):
            target = TargetFile(family)
            own = [release for release in arguments.runtimes if release.family == family]
            if arguments.between:
                own += [Release(family, each) for each in BETWEEN.get(family, "").split()]
            for versions, claims in measure(target, own, operators, kit, cache).items():
                old = {claim for claim in target.claims[versions] if claim[0] in operators}
                for operator, clause in sorted(old ^ claims):
                    sign = "+" if (operator, clause) in claims else "-"
                    print(f"{sign} {family}@{versions} {operator} {clause}")
                differs |= old != claims
                target.claims[versions] = (target.claims[versions] - old) | claims
            if arguments.write:
                target.write()
    return int(differs and not arguments.write)
