"""One character for how a runtime's result compares with PyTorch's, by the rule of `compare`."""

from collections.abc import Iterable, Sequence

from poolfix_runtimes import difference
from poolfix_runtimes.difference import Scale
from poolfix_runtimes.toolchains import LeftToCpuError

from .runtimes import Refusal, Result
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


def judge(
    result: Result,
    expected: Sequence[Array],
    tolerance: float = TOLERANCE,
    scale: Scale | None = None,
) -> str:
    """A typical cell counts as 1 at most, so that a large output hides no error in a small cell.
    With few bits it counts as 1, since their steps do not shrink with the output."""

    def usual(wanted: Array) -> float:
        return 1.0 if tolerance >= COARSE else min(1.0, difference.typical(wanted))

    if isinstance(result, Refusal) and result.message.startswith(LeftToCpuError.__name__):
        return ON_CPU
    wanted = {str(index): array for index, array in enumerate(expected)}
    return MARKS[difference.judge(result, list(wanted), wanted, tolerance, scale or usual).outcome]


def worst(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=[RIGHT, ON_CPU, WRONG_VALUES, WRONG_SHAPE, REFUSED].index)


def judge_all(
    results: Sequence[Result], expected: Sequence[Sequence[Array]], tolerance: float = TOLERANCE
) -> str:
    return worst(judge(got, want, tolerance) for got, want in zip(results, expected, strict=True))


def got_worse(before: str, after: str) -> bool:
    return before in (RIGHT, ON_CPU) and worst([before, after]) != before
