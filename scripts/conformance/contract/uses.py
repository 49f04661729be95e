"""The command lines that each network is put through."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from ..cases import Case
from ..environments import Release

# Changes that a user asks for, and that may leave a target behind.
REQUESTS = ("--strategy=pad", "--opset=21", "--max-opset=13")


@dataclass(frozen=True)
class Use:
    label: str
    command: str
    options: tuple[str, ...] = ()
    target: Release | None = None
    may_leave_targets: bool = False

    @property
    def words(self) -> list[str]:
        return [self.command, *self.options]

    @property
    def guesses(self) -> bool:
        return "--guess" in self.options


def _reshapes(label: str, shapes: list[str], may_leave_targets: bool) -> list[Use]:
    options = tuple(f"--input-shape={shape}" for shape in shapes)
    return [
        Use(f"reshape, {label}", "reshape", options, None, may_leave_targets),
        Use(f"reshape --guess, {label}", "reshape", (*options, "--guess"), None, may_leave_targets),
    ]


def uses(network: Case, releases: Sequence[Release]) -> list[Use]:
    """Networks take turns at the requests, the named targets and the pinned sizes."""
    turn = zlib.crc32(network.name.encode())
    request, target = REQUESTS[turn % len(REQUESTS)], releases[turn % len(releases)]
    other = 1 + turn % (len(network.feeds) - 1)
    chosen = [
        Use("check", "check"),
        Use("fix", "fix"),
        Use("fix --guess", "fix", ("--guess",)),
        Use("fix --target", "fix", (f"--target={target.name}",), target),
        Use(f"fix {request}", "fix", (request,), may_leave_targets=True),
        *_reshapes("pinned", network.pinned(other), may_leave_targets=False),
    ]
    if len(network.admitted(network.model)) == 1:
        return chosen + _reshapes("dynamic", network.dynamic(), may_leave_targets=True)
    # Repairing a baked size of a dynamic model is asking for a dynamic size.
    options = ("--guess", *(f"--traced-shape={shape}" for shape in network.pinned(0)))
    return [*chosen, Use("fix --guess --traced-shape", "fix", options, may_leave_targets=True)]
