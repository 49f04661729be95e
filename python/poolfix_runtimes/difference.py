"""How a runtime's outputs differ from the reference's: the one rule for "agrees"."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .process import Refusal, Result
from .worker import Array

Outcome = Literal["agrees", "wrong-values", "wrong-shape", "refused", "no-reference"]
Scale = Callable[[Array], float]  # what counts as the size of an output's typical cell
_SEVERITY: list[Outcome] = ["agrees", "wrong-values", "wrong-shape"]
_HIGHEST_FILL = -900
_FILL_GAP = 100  # times a typical cell
_MESSAGE_LIMIT = 400


@dataclass(frozen=True)
class Difference:
    outcome: Outcome
    error: float | None = None
    detail: str | None = None
    tensor: str | None = None  # the output that differs most

    @property
    def agrees(self) -> bool:
        return self.outcome == "agrees"


def spell_shape(shape: Sequence[object]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def typical(wanted: Array) -> float:
    """A mask's fill is left out, since beside it any other cell would pass."""
    finite = wanted[np.isfinite(wanted)]
    is_fill = finite < _HIGHEST_FILL if finite.dtype.kind == "f" else np.zeros(finite.shape, bool)
    if is_fill.any() and not is_fill.all():
        rest = typical(finite[~is_fill])
        if finite[is_fill].max() < -_FILL_GAP * rest:
            return rest
    return float(np.abs(finite).mean()) if finite.any() else 1.0


def _errors(got: Array, wanted: Array, scale: Scale) -> Array:
    """Each cell's error over the sum of its own size and a typical cell's.

    So an output of tiny numbers is judged as strictly as any, and a cell near 0 is allowed the
    rounding of its neighbours. NaN and infinities equal only themselves.
    """
    is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    with np.errstate(all="ignore"):
        errors = np.abs(got - wanted) / (np.abs(wanted) + scale(wanted))
    return np.where(is_same, 0.0, np.nan_to_num(errors, nan=np.inf, posinf=np.inf))


def _between(name: str, got: Array, wanted: Array, tolerance: float, scale: Scale) -> Difference:
    if got.shape != wanted.shape:
        shapes = f"shape {spell_shape(got.shape)}, not {spell_shape(wanted.shape)}"
        return Difference("wrong-shape", None, f"'{name}' has {shapes}", name)
    errors = _errors(got.astype(np.float64), wanted.astype(np.float64), scale)
    is_wrong = errors > tolerance if wanted.dtype.kind == "f" else got != wanted
    largest = float(errors.max(initial=0.0))
    error = largest if np.isfinite(largest) else None
    if not is_wrong.any():
        return Difference("agrees", error)
    cell = np.unravel_index(np.where(is_wrong, errors, -1).argmax(), errors.shape)
    detail = (
        f"'{name}' differs in {is_wrong.sum()} of {is_wrong.size} cells; "
        f"at {list(map(int, cell))} it is {got[cell].item():.6g}, not {wanted[cell].item():.6g}"
    )
    return Difference("wrong-values", error, detail, name)


def judge(
    result: Result,
    names: Sequence[str],
    wanted: Mapping[str, Array],
    tolerance: float,
    scale: Scale = typical,
) -> Difference:
    """The worst difference among the outputs that are wanted."""
    if isinstance(result, Refusal):
        is_long = len(result.message) > _MESSAGE_LIMIT
        half = _MESSAGE_LIMIT // 2
        shortened = f"{result.message[:half]} ... {result.message[-half:]}"
        return Difference("refused", None, shortened if is_long else result.message)
    if len(result) != len(names):
        return Difference("wrong-shape", None, f"{len(result)} outputs, not {len(names)}")
    differences = (
        _between(name, got, wanted[name], tolerance, scale)
        for name, got in zip(names, result, strict=True)
        if name in wanted
    )
    return max(differences, key=_rank, default=Difference("agrees"))


def _rank(difference: Difference) -> tuple[int, float]:
    error = np.inf if difference.error is None else difference.error
    return _SEVERITY.index(difference.outcome), error
