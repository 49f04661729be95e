"""Before a search: whether the device runs anything, at which opsets, and in what bits."""

from onnx import helper

from .._compare.device import Level
from .._errors import UsageError
from . import moves
from .knowledge import Move
from .tasks import Whole

_RAISED_OPSET = 19
# Each with some of the simplest models, since a runner that is broken should not take many runs.
_SAFE_OPSETS = {13: slice(0, 2), 11: slice(2, 4), _RAISED_OPSET: slice(1, 2)}


def _level(opset: int) -> Level:
    """With the lowest IR version that has the opset, as far as the onnx package knows."""
    fitting = (row[1] for row in helper.VERSION_TABLE if row[2] >= opset)
    return opset, next(fitting, helper.VERSION_TABLE[-1][1])


def _takes(whole: Whole, level: Level, among: slice | None = None) -> bool:
    result = whole.device.find_simplest(level, whole.workshop.folder, among)
    if result is not None:
        whole.note_precision(result)
    return result is not None


def _highest(whole: Whole, safe: int, level: Level) -> Move:
    """By halves."""
    opset, ir_version = level
    taken, refused = safe, opset + (_level(opset)[1] < ir_version)
    while refused - taken > 1:
        middle = (taken + refused) // 2
        taken, refused = (middle, refused) if _takes(whole, _level(middle)) else (taken, middle)
    is_known = taken <= helper.VERSION_TABLE[-1][2]
    return moves.limited_to(taken, _level(taken)[1] if is_known else None)


def limits(whole: Whole, level: Level) -> Move | None:
    """None if the device takes the model's opset and IR version."""
    device = whole.device
    if device.runtime.failed_start:
        raise UsageError(f"{device.name}: {device.runtime.failed_start.message}")
    if _takes(whole, level):
        return None
    taken = (opset for opset, among in _SAFE_OPSETS.items() if _takes(whole, _level(opset), among))
    if (safe := next(taken, None)) is None:
        raise UsageError(f"{device.name} fails on the simplest model: {device.complaint}")
    if _takes(whole, level):  # with another of the simplest models
        return None
    return moves.raised_to(_RAISED_OPSET) if level[0] < safe else _highest(whole, safe, level)
