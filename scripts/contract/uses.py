"""The command lines that each network is put through."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.environments import Release
from conformance.worker import Array

from .networks import Network

# Changes that a user asks for, and that may leave a target behind.
REQUESTS = ("--strategy=pad", "--opset=21", "--max-opset=13")


@dataclass(frozen=True)
class Use:
    label: str
    command: str
    options: tuple[str, ...] = ()
    target: Release | None = None
    may_leave_targets: bool = False


def _shape(x: Array) -> str:
    return "x:" + ",".join(map(str, x.shape))


def _dynamic_shape(inputs: Sequence[Array]) -> str:
    """A name on each axis that differs between the inputs."""
    axes = enumerate(zip(*(x.shape for x in inputs), strict=True))
    return "x:" + ",".join(f"axis{i}" if len(set(all)) > 1 else str(all[0]) for i, all in axes)


def _reshapes(label: str, shape: str, may_leave_targets: bool) -> list[Use]:
    options = (f"--input-shape={shape}",)
    return [
        Use(f"reshape, {label}", "reshape", options, None, may_leave_targets),
        Use(f"reshape --guess, {label}", "reshape", (*options, "--guess"), None, may_leave_targets),
    ]


def uses(network: Network, releases: Sequence[Release]) -> list[Use]:
    """Networks take turns at the requests, the named targets and the pinned sizes."""
    turn = zlib.crc32(network.name.encode())
    request, target = REQUESTS[turn % len(REQUESTS)], releases[turn % len(releases)]
    other = network.inputs[1 + turn % (len(network.inputs) - 1)]
    chosen = [
        Use("check", "check"),
        Use("fix", "fix"),
        Use("fix --guess", "fix", ("--guess",)),
        Use("fix --target", "fix", (f"--target={target.name}",), target),
        Use(f"fix {request}", "fix", (request,), may_leave_targets=True),
        *_reshapes("pinned", _shape(other), may_leave_targets=False),
    ]
    if len(network.declared_by(network.model).inputs) == 1:
        return chosen + _reshapes("dynamic", _dynamic_shape(network.inputs), may_leave_targets=True)
    # Repairing a baked size of a dynamic model is asking for a dynamic size.
    options = ("--guess", f"--traced-shape={_shape(network.inputs[0])}")
    return [*chosen, Use("fix --guess --traced-shape", "fix", options, may_leave_targets=True)]
