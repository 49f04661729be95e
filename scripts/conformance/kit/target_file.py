"""A built-in target: the header, which is written by hand, and after it the learnt clauses."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, product
from pathlib import Path

import numpy as np
from poolfix._kit.facts import Clause, Facts, holds
from poolfix._kit.given import Limits

from ..environments import Release
from ..program import covers

FOLDER = Path(__file__).parents[3] / "targets"
START = ',\n  "learnt": {\n'
# For one range of releases: an operator, with a clause as JSON that names at most one type.
Claims = set[tuple[str, str]]


def _type_key(when: Clause) -> str:
    return next((key for key in ("type", "second_type", "output_type") if key in when), "")


def claims_of(operator: str, clause: Clause) -> Claims:
    when = clause.get("when", {})
    plain = {"when": when} if when else {}
    parts = [plain]
    key = _type_key(when)
    if clause["is"] != "right" and isinstance(when.get(key), list):
        parts = [{"when": when | {key: kind}} for kind in when[key]]
    return {(operator, json.dumps(part | {"is": clause["is"]})) for part in parts}


def _span(first: str, last: str) -> str:
    start, end = first.rstrip("+").partition("-")[0], last.rpartition("-")[2]
    return f"{start}+" if end.endswith("+") else start if start == end else f"{start}-{end}"


class TargetFile:
    def __init__(self, family: str, folder: Path = FOLDER) -> None:
        self.family, self.path = family, folder / f"{family}.json"
        text = self.path.read_text()
        self._header = text.partition(START)[0] if START in text else text.rstrip()[:-1].rstrip()
        self._whole = json.loads(text)
        self._releases = {
            each["versions"]: each for each in self._whole.get("releases", [self._whole])
        }
        self.claims: dict[str, Claims] = {versions: set() for versions in self._releases}
        for operators, clauses in self._whole.get("learnt", {}).items():
            for clause, operator in product(clauses, operators.split()):
                for versions in self._ranges_in(clause):
                    self.claims[versions] |= claims_of(operator, clause)

    def _ranges_in(self, clause: Clause) -> list[str]:
        span = f"{self.family}@{clause.get('versions', '')}"
        starts = {
            each: Release(self.family, _span(each, each).rstrip("+").partition("-")[0])
            for each in self.claims
        }
        return [versions for versions, start in starts.items() if covers(span, start)]

    def range_of(self, release: Release) -> str:
        return next(each for each in self.claims if covers(f"{self.family}@{each}", release))

    def limits_of(self, release: Release) -> Limits:
        if host := self._whole.get("host"):
            family, _, version = host.partition("@")
            hosting = Release(family, version or release.version)
            return TargetFile(family, self.path.parent).limits_of(hosting)
        own = self._whole | self._releases[self.range_of(release)]
        return Limits(*(int(np.max(own.get(key, 1000))) for key in ("opset", "ir_version")))

    def header_of(self, release: Release) -> "Header":
        clauses = defaultdict(list)
        for operators, listed in self._whole["operators"].items():
            for clause in listed:
                if "is" in clause and self.range_of(release) in self._ranges_in(clause):
                    for operator in operators.split():
                        clauses[operator].append(clause.get("when", {}))
        return Header(clauses)

    def _spans(self) -> Iterator[tuple[str, str, str]]:
        """Each claim once for each run of releases that has it."""
        for claim in sorted(set().union(*self.claims.values())):
            for has_it, run in groupby(self.claims, lambda each: claim in self.claims[each]):  # noqa: B023
                ranges = list(run)
                if has_it:
                    yield (
                        *claim,
                        "" if len(ranges) == len(self.claims) else _span(ranges[0], ranges[-1]),
                    )

    def _learnt(self) -> dict[str, list[Clause]]:
        """Operators with the same clause share it, and then types with the same operators."""
        operators = defaultdict(list)
        for operator, text, span in self._spans():
            operators[text, span].append(operator)
        merged: dict[str, dict[str, Clause]] = defaultdict(dict)
        for (text, span), names in sorted(operators.items()):
            clause = ({"versions": span} if span else {}) | json.loads(text)
            when = clause.get("when", {})
            kind = when.get(key := _type_key(when))
            if isinstance(kind, str):
                when[key] = []
            clause = merged[" ".join(names)].setdefault(json.dumps(clause), clause)
            if isinstance(kind, str):
                clause["when"][key].append(kind)
        return {names: list(clauses.values()) for names, clauses in sorted(merged.items())}

    def write(self) -> None:
        members = []
        for names, clauses in self._learnt().items():
            lines = ",\n      ".join(map(json.dumps, clauses))
            members.append(
                f'    "{names}": [' + (f"\n      {lines}\n    ]" if clauses[1:] else f"{lines}]")
            )
        self.path.write_text(self._header + START + ",\n".join(members) + "\n  }\n}\n")


class Header:
    """Whether a clause that was written by hand decides a node."""

    def __init__(self, conditions: dict[str, list[Clause]]) -> None:
        self._conditions = conditions

    def __call__(self, facts: Facts) -> bool:
        own = self._conditions.get(str(facts["operator"]), [])
        return any(holds(when, facts) for when in [*own, *self._conditions.get("*", [])])
