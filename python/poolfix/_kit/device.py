"""Measures the operators of a user's device, and adds them to what its pools have shown."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import onnx
from poolfix_runtimes.process import Result
from poolfix_runtimes.worker import Feed

from .._commands import learn as learn_pools
from .._compare import kits
from .._compare.graph import describe_nodes
from .._compare.runtimes import Runtime
from .._interrupts import write_together
from .answers import RIGHT, Answers
from .clauses import Claims, Header, claims_of, with_learnt
from .depth import DEPTHS, RUNNER, SLOW
from .facts import Clause
from .given import Limits
from .learn import learn
from .survey import Kit, Survey, operators

_KIT = Kit()  # a second call in this process builds no case again


def operators_of(models: Sequence[Path]) -> list[str]:
    """Theirs and those that mends would write, as far as the kit has them. Without models, all."""
    needed: set[str] = set()
    for model in models:
        for node in describe_nodes(model, {}, with_mends=True)["nodes"]:
            needed.update([node["operator"]], *(mend["writes"] for mend in node["mends"]))
    return [operator for operator in operators() if operator in needed or not models]


def _outranks_the_kit(operator: str, clause: Clause) -> bool:
    """The kit of pools has one case or two of other operators. Only for Pads, and for nodes that
    fail in company, does it know more."""
    is_in_company = bool({"after", "before"} & clause.get("when", {}).keys())
    return clause.get("is") != RIGHT and (operator == "Pad" or is_in_company)


@dataclass
class _Pools:
    """The target file that `learn` makes, and what it prints."""

    target: Clause
    summary: str

    @classmethod
    def learnt(cls, kit: Path, name: str, tolerance: float) -> "_Pools":
        with tempfile.TemporaryDirectory(prefix="poolfix-") as scratch:
            path = Path(scratch, name)
            summary = learn_pools(kit, path, tolerance=tolerance)
            return cls(json.loads(path.read_text(encoding="utf-8")), summary)

    def leave_to_the_kit(self, measured: Collection[str]) -> None:
        kept = {}
        for names, clauses in self.target["operators"].items():
            if others := " ".join(name for name in names.split() if name not in measured):
                kept[others] = clauses
            elif own := [clause for clause in clauses if _outranks_the_kit(names, clause)]:
                kept[names] = own
            for clause in (each for each in clauses if each not in kept.get(others or names, [])):
                self.summary = self.summary.replace(f"  {clause.get('says')}\n", "")
        self.target["operators"] = kept

    @property
    def limits(self) -> Limits:
        return Limits(self.target["opset"][-1], self.target["ir_version"][-1])


def _run(runtime: Runtime, path: Path, model: bytes, feed: Feed) -> Result:
    path.write_bytes(model)
    outputs = [each.name for each in onnx.load_from_string(model).graph.output]
    try:
        return runtime.run(str(path), outputs, feed)
    finally:
        path.unlink(missing_ok=True)


def _summary(outcomes: Counter[str], runs: int, claims: Claims, unexplained: list[str]) -> str:
    right, faulty = (
        {operator for operator, text in claims if (json.loads(text)["is"] == RIGHT) == is_right}
        for is_right in (True, False)
    )
    told = ", ".join(
        f"{number} {name.replace('-', ' ')}" for name, number in outcomes.most_common()
    )
    lines = [f"{outcomes.total()} cases of operators in {runs} new runs: {told or 'none'}"]
    for words, names in (
        ("Always right", len(right - faulty)),
        ("Right in part", " ".join(sorted(right & faulty))),
        ("Never right", " ".join(sorted(faulty - right))),
        ("With a failure that no clause foresees", " ".join(unexplained)),
    ):
        lines += [f"  {words}: {names}"] if names else []
    return "\n".join([*lines, ""])


def measure(
    kit: Path,
    runtime: Runtime,
    destination: Path,
    measured: Sequence[str],
    tolerance: float,
    progress: Callable[[str], object],
) -> str:
    """The kit's pools have their answers. Writes the target file, and returns a summary."""
    pools = _Pools.learnt(kit, destination.name, tolerance)
    pools.leave_to_the_kit(measured)
    is_runner = runtime.installed.runner is not None
    depth = RUNNER if is_runner else DEPTHS.get(runtime.installed.family, SLOW)
    depth = replace(depth, tolerance=2 * tolerance)
    claims: Claims = set()
    outcomes: Counter[str] = Counter()
    unexplained = []
    with tempfile.TemporaryDirectory(prefix="poolfix-") as scratch:
        # A worker takes a path that it has just loaded for the same model.
        paths = (Path(scratch, f"{number}.onnx") for number in count())
        answers = Answers(
            lambda model, feed: _run(runtime, next(paths), model, feed),
            kit / f"operators-{tolerance:g}.jsonl",
            partial(kits.require_working, kit, runtime),
        )
        survey = Survey(_KIT, answers, depth, pools.limits, Header(pools.target["operators"]))
        for number, operator in enumerate(measured, 1):
            progress(f"operator {number} of {len(measured)}: {operator}")
            trials = survey.trials(operator)
            clauses, failures = learn(operator, trials, survey.depth)
            claims.update(*(claims_of(operator, clause) for clause in clauses))
            outcomes.update(trial.outcome for trial in trials)
            unexplained += [operator] if failures else []
        answers.confirm()
    header = json.dumps(pools.target | {"format": "poolfix-target/2"}, indent=2)
    text = with_learnt(header, ((*claim, "") for claim in sorted(claims)))
    real = destination.resolve()
    write_together(real.parent, {real.name: text.encode()})
    return pools.summary + _summary(outcomes, answers.runs, claims, unexplained)
