"""One character for how a runtime's result compares with PyTorch's."""

from collections.abc import Iterable, Sequence

import numpy as np

from .runtimes import Refusal, Result
from .toolchains._accelerator import LeftToCpuError
from .worker import Array

RIGHT, ON_CPU, WRONG_VALUES, WRONG_SHAPE, REFUSED = ".", "C", "V", "S", "R"
TOLERANCE = 1e-4


def judge(result: Result, expected: Sequence[Array], tolerance: float = TOLERANCE) -> str:
    if isinstance(result, Refusal):
        return ON_CPU if result.message.startswith(LeftToCpuError.__name__) else REFUSED
    if [array.shape for array in result] != [array.shape for array in expected]:
        return WRONG_SHAPE
    close = (
        np.allclose(got.astype(float), want.astype(float), tolerance, tolerance, equal_nan=True)
        for got, want in zip(result, expected, strict=True)
    )
    return RIGHT if all(close) else WRONG_VALUES


def worst(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=[RIGHT, ON_CPU, WRONG_VALUES, WRONG_SHAPE, REFUSED].index)


def judge_all(
    results: Sequence[Result], expected: Sequence[Sequence[Array]], tolerance: float = TOLERANCE
) -> str:
    return worst(judge(got, want, tolerance) for got, want in zip(results, expected, strict=True))


def got_worse(before: str, after: str) -> bool:
    return before in (RIGHT, ON_CPU) and worst([before, after]) != before
