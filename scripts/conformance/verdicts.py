"""One character for how a runtime's result compares with PyTorch's, by the rule of `compare`."""

from collections.abc import Iterable, Sequence

import numpy as np
from poolfix_runtimes import difference

from .runtimes import Refusal, Result
from .toolchains._accelerator import LeftToCpuError
from .worker import Array

RIGHT, ON_CPU, WRONG_VALUES, WRONG_SHAPE, REFUSED = ".", "C", "V", "S", "R"
MARKS = {
    "agrees": RIGHT,
    "wrong-values": WRONG_VALUES,
    "wrong-shape": WRONG_SHAPE,
    "refused": REFUSED,
}
TOLERANCE = 1e-4
COARSE = 5e-3  # a tolerance from here up is for numbers of 8 or 16 bits


def largest(wanted: Array) -> float:
    """Rounding to 8 or 16 bits takes steps that suit an output's largest cell."""
    return float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0)) or 1.0


def judge(
    result: Result,
    expected: Sequence[Array],
    tolerance: float = TOLERANCE,
    cap: float = 1.0,
) -> str:
    """A typical cell counts as `cap` at most, so a large output hides no error in a small cell."""
    if isinstance(result, Refusal) and result.message.startswith(LeftToCpuError.__name__):
        return ON_CPU
    wanted = {str(index): array for index, array in enumerate(expected)}
    scale = largest if tolerance >= COARSE else difference.typical
    found = difference.judge(result, list(wanted), wanted, tolerance, lambda y: min(cap, scale(y)))
    return MARKS[found.outcome]


def worst(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=[RIGHT, ON_CPU, WRONG_VALUES, WRONG_SHAPE, REFUSED].index)


def judge_all(
    results: Sequence[Result], expected: Sequence[Sequence[Array]], tolerance: float = TOLERANCE
) -> str:
    return worst(judge(got, want, tolerance) for got, want in zip(results, expected, strict=True))


def got_worse(before: str, after: str) -> bool:
    return before in (RIGHT, ON_CPU) and worst([before, after]) != before
