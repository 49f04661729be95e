"""Says how the loop has ended, as a finding."""

from dataclasses import dataclass

from .._compare.device import Device
from .loop import Fault

_SHOWN_MOVES = 12


@dataclass(frozen=True)
class Verdict:
    code: str
    message: str
    hint: str | None = None
    node: str | None = None
    op_type: str | None = None

    @property
    def agrees(self) -> bool:
        return self.code == "ran-right"

    @property
    def account(self) -> str:
        return f"{self.node} ({self.op_type}): {self.message}" if self.node else self.message


def without_reference(why: str) -> Verdict:
    return Verdict("no-reference", why, "give inputs and PyTorch's outputs with --data")


def _did(fault: Fault) -> str:
    difference = (fault.found.probe if fault.found else fault.whole).difference
    verb = "refuses it" if difference.outcome == "refused" else "gets it wrong"
    return f"{verb}: {difference.detail}"


def _tried(fault: Fault) -> str:
    labels = [move.label for move in fault.tried]
    more = f" and {len(labels) - _SHOWN_MOVES} more" if len(labels) > _SHOWN_MOVES else ""
    return f"tried {', '.join(labels[:_SHOWN_MOVES])}{more}" if labels else "no mend applies"


def _unplaced(fault: Fault, device: Device) -> Verdict:
    if not fault.has_baseline and fault.whole.difference.outcome != "refused":
        return Verdict(
            "no-reference",
            f"{device.name} {_did(fault)}; but no runtime gives the reference from this file",
            "look to the export, the data or the tolerance",
        )
    if fault.found:
        message = f"{device.name} {_did(fault)}; and it takes no part of the model by itself"
        return Verdict("unrepaired", message, _tried(fault))
    return Verdict(
        "unrepaired",
        f"{device.name} runs each part of the model right, but with the whole it {_did(fault)}",
        "it may limit the number, rank or type of a model's outputs; export it with others",
    )


def of_fault(fault: Fault, device: Device, saved: str | None, is_spent: bool) -> Verdict:
    if is_spent and fault.found is None:
        message = f"{device.name} {_did(fault)}; the budget of {device.runs} runs is spent"
        return Verdict("unrepaired", message, "raise --budget, and keep what is found with --learn")
    if fault.found is None or not fault.found.is_sure:
        return _unplaced(fault, device)
    if fault.is_of_inputs:
        message = f"{device.name} takes no model with such inputs, and {_did(fault)}"
        return Verdict("unrepaired", message, "export it with other types or ranks of inputs")
    node = fault.found.node
    place = node.name or node.output[0], node.op_type
    model = f"{saved} shows it" if saved else "--save writes a small model that shows it"
    if fault.is_rounding:
        error = fault.whole.difference.error or 0
        return Verdict(
            "rounding",
            f"no node is wrong on {device.name}, but rounding adds up to {error:.1e}, "
            "and passes the tolerance here",
            f"if that will do, give --tolerance {1.5 * error:.1g}",
            *place,
        )
    if is_spent:
        message = f"{device.name} {_did(fault)}; the budget of {device.runs} runs is spent"
        return Verdict("unrepaired", message, f"raise --budget; {model}", *place)
    if fault.overflows:
        message = f"a value passes 65,504, the limit of float16, and {device.name} {_did(fault)}"
        return Verdict("overflow", message, f"{_tried(fault)}; {model}", *place)
    return Verdict(
        "unrepaired", f"{device.name} {_did(fault)}", f"{_tried(fault)}; {model}", *place
    )
