"""The contract on a sample of generated networks, and that its checker notices each breach."""

import os
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from conformance.cases import Case
from conformance.contract import generate, rules
from conformance.contract.audit import RUNTIMES, Auditor
from conformance.contract.uses import Use
from conformance.environments import select
from conformance.measure import open_memory
from conformance.networks import generated
from conformance.program import Program, Reply, covers
from conformance.runtimes import started
from on_disk import PROGRAM
from support import fix, operators

OLD, NEW = select("onnxruntime@1.20,onnxruntime@1.32")
FIX, RESHAPE = Use("fix", "fix"), Use("reshape", "reshape")
ASKED = Use("pad", "fix", may_leave_targets=True)
NAMED = Use("named", "fix", target=OLD)
SAMPLE = range(12)
# One for each way in which the contract was once broken, as `conform contract --keep` stores them.
# test_made_up_sizes.py has those of OpenCV 4.
HARD_CASES = Path(__file__).parents[1] / "contract"


@pytest.fixture(scope="module")
def auditor():
    releases = select(os.environ.get("POOLFIX_RUNTIMES", RUNTIMES))
    with started(releases) as runtimes, open_memory(keep=False) as memory:
        yield Auditor(Program(PROGRAM), runtimes, memory)


@pytest.fixture(scope="module")
def networks():
    return [replace(Case.load(folder), name=folder.name) for folder in generated(SAMPLE)]


@pytest.mark.parametrize("seed", SAMPLE)
def test_the_contract_holds(auditor, networks, seed):
    breaches = [
        (audit.evidence.use.label, kind, detail)
        for audit in auditor.audit(networks[seed])
        for kind, detail in audit.breaches.items()
    ]
    assert breaches == []


@pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in HARD_CASES.glob("*/case.json"))
)
def test_the_contract_holds_in_a_hard_case(auditor, name):
    case = Case.load(HARD_CASES / name)
    command, *options = case.notes["command"]
    named = [select(each.partition("=")[2])[0] for each in options if each.startswith("--target=")]
    use = Use(name, command, tuple(options), next(iter(named), None), case.notes["is_request"])
    audit = auditor.audit_use(case, use)
    assert (audit.breaches, audit.evidence.reply.status) == ({}, case.notes["status"])


@pytest.mark.parametrize(
    ("kernel", "is_global"),
    [
        ("x.shape[2:]", True),
        ("kernel_size=tuple(x.size()[-2:])", True),
        ("[int(side) // 2 for side in x.shape[2:]]", False),
        ("halved(x.shape[2:])", False),
        ("box.shape[2:]", False),
        ("x.shape[-1:]", False),
    ],
)
def test_only_a_kernel_of_its_own_inputs_sides_is_global(kernel, is_global):
    model = onnx.load(HARD_CASES / "kernel-of-all-sides-behind-a-misrounded-pad" / "model.onnx")
    for entry in (entry for node in model.graph.node for entry in node.metadata_props):
        entry.value = entry.value.replace("[int(side) for side in x.shape[2:]]", kernel)
    assert ("GlobalAveragePool" in operators(fix(model, expect=int(not is_global)))) == is_global


def test_a_model_that_is_not_pytorchs_is_a_breach(auditor, networks):
    right = networks[0]
    other = replace(right, expected=[[y * 1.001 for y in outputs] for outputs in right.expected])
    audit = auditor.audit_use(other, FIX)
    assert audit.evidence.reply.is_clean
    assert "wrong" in audit.breaches


def finding(level, target="onnxruntime@1.15-1.20", fixed=False, code="refused"):
    deviations = [{"targets": [target]}]
    return {"code": code, "level": level, "fixed": fixed, "deviations": deviations}


FREED = finding("error", fixed=True, code="baked-pool")


@pytest.mark.parametrize(
    ("use", "status", "findings", "before", "after", "broken"),
    [
        (FIX, 0, [], "VS", "..", set()),
        (FIX, 0, [], "VV", ".V", {"wrong"}),
        (FIX, 0, [], "VV", ".R", {"wrong"}),
        (FIX, 0, [finding("warning", fixed=True)], "VV", ".V", {"wrong"}),
        (FIX, 0, [finding("warning")], "VV", ".V", {"wrong"}),
        (FIX, 1, [finding("error")], ".V", "RR", {"worse"}),
        (FIX, 1, [finding("error")], "RR", "SS", {"silenced"}),
        (FIX, 0, [FREED, finding("warning")], ".S", "RR", set()),
        (FIX, 0, [FREED, finding("warning")], "..", "RR", {"worse"}),
        (FIX, 0, [FREED, finding("warning")], ".S", "VV", {"worse", "wrong"}),
        (FIX, 0, [FREED, finding("note")], ".S", "RR", {"worse"}),
        (FIX, 0, [finding("warning")], ".S", "RR", {"worse"}),
        (NAMED, 1, [FREED, finding("error")], ".S", "RR", {"worse"}),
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
    reply = Reply(status, findings, b"", targets=("onnxruntime",))
    seen = rules.Evidence(
        use, reply, {OLD: before, NEW: before}, {OLD: after, NEW: "." * len(after)}
    )
    assert {rule.__name__ for rule in rules.RULES if rule(seen)} == broken


def test_a_model_that_runs_nowhere_is_wrong():
    marks = {OLD: "R", NEW: "R"}
    reply = Reply(0, [], b"", targets=("onnxruntime",))
    assert rules.wrong(rules.Evidence(FIX, reply, marks, marks)) == [OLD, NEW]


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
