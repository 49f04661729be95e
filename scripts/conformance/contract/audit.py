"""Put one network through every use, and collect the breaches of the contract."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..cases import Case
from ..measure import Memory
from ..program import Program, Reply
from ..runtimes import Runtime
from .rules import RULES, Evidence, Marks
from .uses import Use, uses

RUNTIMES = (
    "onnxruntime@1.20,onnxruntime@1.26,onnxruntime@1.32,"
    "openvino@2023.1,openvino@2026.5,opencv@4.13,opencv@5.1"
)
UNSETTLED, DISAGREES, FAILED = "unsettled", "disagrees", "failed"
KINDS = [*(rule.__name__ for rule in RULES), UNSETTLED, DISAGREES, FAILED]


@dataclass(frozen=True)
class Audit:
    """One use of one network. `breaches` has a detail for each kind that was found."""

    network: str
    evidence: Evidence
    breaches: dict[str, str]


@dataclass(frozen=True)
class Auditor:
    poolfix: Program
    runtimes: Sequence[Runtime]
    memory: Memory

    def audit(self, network: Case) -> Iterator[Audit]:
        for use in uses(network, [runtime.release for runtime in self.runtimes]):
            yield self.audit_use(network, use)

    def audit_use(self, network: Case, use: Use) -> Audit:
        reply = self.poolfix(use.command, [network.model], *use.options)
        result = network.model if use.command == "check" else reply.model
        before = self.measure(network, network.model, use)
        seen = Evidence(use, reply, before, self.measure(network, result, use) if result else {})
        breaches = {
            rule.__name__: ", ".join(f"{r.name} {before[r]} -> {seen.after[r]}" for r in releases)
            for rule in RULES
            if (releases := rule(seen))
        }
        if reply.status not in (0, 1):
            breaches[FAILED] = f"exit {reply.status}: {reply.complaint}"
        elif use.command == "fix" and not reply.model and not use.may_leave_targets:
            breaches[FAILED] = "nothing was written"
        elif use.command == "fix" and reply.model:
            breaches |= self.follow_up(network, use, reply)
        return Audit(network.name, seen, breaches)

    def measure(self, network: Case, model: bytes, use: Use) -> Marks:
        declared = network.declared_by(model)
        return {
            runtime.release: self.memory.outcome(runtime, declared, model).marks
            for runtime in self.runtimes
            if use.target in (None, runtime.release)
        }

    def follow_up(self, network: Case, use: Use, fixed: Reply) -> dict[str, str]:
        """A second `fix` changes no byte, and after exit 0 `check` and `verify` agree."""
        breaches = {}
        if self.poolfix("fix", [fixed.model], *use.options).model != fixed.model:
            breaches[UNSETTLED] = "a second fix changes the file"
        others = {"check": [fixed.model], "verify": [network.model, fixed.model]}
        for command, models in others.items() if fixed.status == 0 else ():
            reply = self.poolfix(command, models, *use.options)
            if reply.status != 0:
                codes = sorted({finding["code"] for finding in reply.remaining("error")})
                why = " ".join(codes) or reply.complaint
                breaches[DISAGREES] = f"{command} exits {reply.status}: {why}"
        return breaches
