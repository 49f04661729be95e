"""The contract on a sample of generated networks, and that its checker notices each breach."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from conformance.environments import select
from conformance.measure import open_memory
from conformance.runtimes import Runtime
from contract import generate, rules
from contract.audit import RUNTIMES, Auditor
from contract.command import Poolfix, Reply, covers
from contract.networks import Network, exported
from contract.uses import Use
from on_disk import PROGRAM

OLD, NEW = select("onnxruntime@1.20,onnxruntime@1.32")
FIX, RESHAPE = Use("fix", "fix"), Use("reshape", "reshape")
ASKED = Use("pad", "fix", may_leave_targets=True)
NAMED = Use("named", "fix", target=OLD)
SAMPLE = range(12)
# docs/contract.md lists these among the breaches that remain.
KNOWN_BREACHES = {6: {"silenced"}}


@pytest.fixture(scope="module")
def auditor(tmp_path_factory):
    releases = select(os.environ.get("POOLFIX_RUNTIMES", RUNTIMES))
    with ExitStack() as stack:
        yield Auditor(
            Poolfix(Path(PROGRAM), tmp_path_factory.mktemp("contract")),
            [stack.enter_context(Runtime(release)) for release in releases],
            stack.enter_context(open_memory(keep=False)),
        )


@pytest.fixture(scope="module")
def networks():
    return [Network.load(folder) for folder in exported(SAMPLE)]


@pytest.mark.parametrize("seed", SAMPLE)
def test_the_contract_holds(auditor, networks, seed):
    breaches = [
        (audit.evidence.use.label, kind, detail)
        for audit in auditor.audit(networks[seed])
        for kind, detail in audit.breaches.items()
        if kind not in KNOWN_BREACHES.get(seed, ())
    ]
    assert breaches == []


def test_a_model_that_is_not_pytorchs_is_a_breach(auditor, networks):
    right = networks[0]
    other = replace(right, expected=[[y * 1.001 for y in outputs] for outputs in right.expected])
    audit = auditor.audit_use(other, FIX)
    assert audit.evidence.reply.is_clean
    assert "wrong" in audit.breaches


def finding(level, target="onnxruntime@1.15-1.20", fixed=False):
    deviations = [{"targets": [target]}]
    return {"code": "refused", "level": level, "fixed": fixed, "deviations": deviations}


@pytest.mark.parametrize(
    ("use", "status", "findings", "before", "after", "broken"),
    [
        (FIX, 0, [], "VS", "..", set()),
        (FIX, 0, [], "VV", ".V", {"wrong"}),
        (FIX, 0, [], "VV", ".R", {"wrong"}),
        (FIX, 0, [finding("warning", fixed=True)], "VV", ".V", {"wrong"}),
        (FIX, 0, [finding("warning")], "VV", ".V", set()),
        (FIX, 1, [finding("error")], ".V", "RR", {"worse"}),
        (FIX, 1, [finding("error")], "RR", "SS", {"silenced"}),
        (FIX, 0, [], "RR", "RR", {"unannounced"}),
        (FIX, 0, [finding("note")], "RR", "RR", set()),
        (FIX, 0, [finding("note", "opencv")], "RR", "RR", {"unannounced"}),
        (ASKED, 0, [finding("warning")], "..", "RR", set()),
        (ASKED, 0, [finding("note")], "..", "RR", {"worse"}),
        (NAMED, 0, [finding("warning")], "RR", "RR", {"wrong"}),
        (NAMED, 1, [finding("error")], "RR", "RR", set()),
        (RESHAPE, 0, [finding("warning", "opencv")], ".", "V", {"wrong"}),
        (RESHAPE, 0, [], ".", "RR", {"worse"}),
    ],
)
def test_the_rules_tell_a_breach(use, status, findings, before, after, broken):
    reply = Reply(status, findings, b"")
    seen = rules.Evidence(
        use, reply, {OLD: before, NEW: before}, {OLD: after, NEW: "." * len(after)}
    )
    assert {rule.__name__ for rule in rules.RULES if rule(seen)} == broken


def test_a_model_that_runs_nowhere_is_wrong():
    marks = {OLD: "R", NEW: "R"}
    assert rules.wrong(rules.Evidence(FIX, Reply(0, [], b""), marks, marks)) == [OLD, NEW]


@pytest.mark.parametrize(
    ("target", "covered"),
    [
        ("onnxruntime", [OLD, NEW]),
        ("onnxruntime@1.20", [OLD]),
        ("onnxruntime@1.9-1.21", [OLD]),
        ("onnxruntime@1.21+", [NEW]),
        ("openvino", []),
    ],
)
def test_ranges_of_releases(target, covered):
    assert [release for release in (OLD, NEW) if covers(target, release)] == covered


def test_the_generator_repeats_itself_and_uses_every_block():
    sources = [generate.source(seed, 0) for seed in range(200)]
    assert sources == [generate.source(seed, 0) for seed in range(200)]
    for block in generate.POOLING | generate.OTHERS | generate.HEADS:
        assert any(repr(block.__name__) in source for source in sources)
