"""A built-in target: the header, which is written by hand, and after it the learnt clauses."""

import json
from collections.abc import Iterator
from itertools import groupby, product
from pathlib import Path

import numpy as np
from poolfix._kit.clauses import Claims, Header, Span, claims_of, with_learnt
from poolfix._kit.facts import Clause
from poolfix._kit.given import Limits

from ..environments import Release
from ..program import covers

FOLDER = Path(__file__).parents[3] / "targets"


def _span(first: str, last: str) -> str:
    start, end = first.rstrip("+").partition("-")[0], last.rpartition("-")[2]
    return f"{start}+" if end.endswith("+") else start if start == end else f"{start}-{end}"


class TargetFile:
    def __init__(self, family: str, folder: Path = FOLDER) -> None:
        self.family, self.path = family, folder / f"{family}.json"
        self._whole = json.loads(self.path.read_text())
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
        opset, ir_version = (int(np.max(own.get(key, 1000))) for key in ("opset", "ir_version"))
        refuses_scalars = own.get("refuses_scalar_inputs") or own.get("needs_input_axes")
        return Limits(opset, ir_version, takes_scalars=not refuses_scalars)

    def header_of(self, release: Release) -> Header:
        versions = self.range_of(release)
        return Header(
            {
                operators: [clause for clause in clauses if versions in self._ranges_in(clause)]
                for operators, clauses in self._whole["operators"].items()
            }
        )

    def _spans(self) -> Iterator[Span]:
        """Each claim once for each run of releases that has it."""
        for claim in sorted(set().union(*self.claims.values())):
            for has_it, run in groupby(self.claims, lambda each: claim in self.claims[each]):  # noqa: B023
                ranges = list(run)
                if has_it:
                    yield (
                        *claim,
                        "" if len(ranges) == len(self.claims) else _span(ranges[0], ranges[-1]),
                    )

    def write(self) -> None:
        # The header may have been edited while the measurement ran.
        self.path.write_text(with_learnt(self.path.read_text(), self._spans()))
