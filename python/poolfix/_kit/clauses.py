"""The two parts of a target file: a header, which decides first, and the learnt clauses."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from .facts import Clause, Facts, holds

START = ',\n  "learnt": {\n'
# For one range of releases: an operator, with a clause as JSON that names at most one type.
Claims = set[tuple[str, str]]
# A claim, and the versions that it is about, or "" for all.
Span = tuple[str, str, str]


class Header:
    """Whether one of these clauses decides a node."""

    def __init__(self, clauses: Mapping[str, Sequence[Clause]]) -> None:
        self._conditions: dict[str, list[Clause]] = defaultdict(list)
        for operators, listed in clauses.items():
            for operator in operators.split():
                self._conditions[operator] += [c.get("when", {}) for c in listed if "is" in c]

    def __call__(self, facts: Facts) -> bool:
        own = self._conditions[str(facts["operator"])]
        return any(holds(when, facts) for when in [*own, *self._conditions["*"]])


def _type_key(when: Clause) -> str:
    return next((key for key in ("type", "second_type", "output_type") if key in when), "")


def claims_of(operator: str, clause: Clause) -> Claims:
    when = clause.get("when", {})
    plain = {"when": when} if when else {}
    parts = [plain]
    key = _type_key(when)
    if clause["is"] != "right" and isinstance(when.get(key), list):
        parts = [{"when": when | {key: kind}} for kind in when[key]]
    verdict = {key: clause[key] for key in ("is", "says") if key in clause}
    return {(operator, json.dumps(part | verdict)) for part in parts}


def _shared(spans: Iterable[Span]) -> dict[str, list[Clause]]:
    """Operators with the same clause share it, and then types with the same operators."""
    operators = defaultdict(list)
    for operator, text, span in spans:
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


def with_learnt(target: str, spans: Iterable[Span]) -> str:
    """The text of a target file, with these in the place of any learnt clauses."""
    header = target.partition(START)[0] if START in target else target.rstrip()[:-1].rstrip()
    members = []
    for names, clauses in _shared(spans).items():
        lines = ",\n      ".join(map(json.dumps, clauses))
        members.append(
            f'    "{names}": [' + (f"\n      {lines}\n    ]" if clauses[1:] else f"{lines}]")
        )
    return header + START + ",\n".join(members) + "\n  }\n}\n"
