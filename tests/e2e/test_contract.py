"""The contract on a sample of generated networks, and that its checker notices each breach."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from conformance.environments import select
from conformance.measure import open_memory
from conformance.runtimes import Runtime
from contract import generate, rules
from contract.audit import RUNTIMES, Auditor
from contract.command import Poolfix, Reply, covers
from contract.networks import Network, exported
from contract.uses import Use, uses
from on_disk import PROGRAM
from support import fix, operators

OLD, NEW = select("onnxruntime@1.20,onnxruntime@1.32")
FIX, RESHAPE = Use("fix", "fix"), Use("reshape", "reshape")
ASKED = Use("pad", "fix", may_leave_targets=True)
NAMED = Use("named", "fix", target=OLD)
SAMPLE = range(12)
# One for each way in which the contract was once broken: the seed, the use, and its exit code.
# test_made_up_sizes.py has those of OpenCV 4.
HARD_CASES = {
    "a Shape of some axes that loads": (427, "reshape, pinned", 0),
    "a fused Resize that a newer opset breaks up": (446, "fix --opset=21", 0),
    "a maximum along a Concat": (891, "fix --max-opset=13", 1),
    "a form that keeps ceil_mode": (160, "fix --opset=21", 0),
    "a traced shape that costs a target": (291, "fix --guess --traced-shape", 0),
    "a literal in dynamo's dynamic export": (475, "fix --guess --traced-shape", 0),
    "right arithmetic behind a misread Shape": (731, "fix", 0),
    "an extra window that makes up for a misrounded size": (366, "fix", 1),
    "a leaked divisor behind pools that disagree": (620, "fix", 1),
    "a baked kernel and a named target": (127, "fix --target", 1),
    "a cure that a default target refuses": (903, "fix", 0),
    "a cure that the named target would refuse": (903, "fix --target", 1),
    "a misrounded pad and a named target": (220, "fix --target", 1),
    "a baked kernel and a lower opset": (479, "fix --max-opset=13", 1),
    "a doubted kernel and a lower opset": (570, "fix --max-opset=13", 1),
    "a crop that dynamo dropped": (77, "reshape --guess, dynamic", 1),
    "a misrounded pad at a new size": (296, "reshape --guess, pinned", 1),
    "a kernel of int(x.shape[2])": (362, "reshape --guess, pinned", 1),
    "pads of 0 that would have to crop": (1164, "reshape --guess, pinned", 1),
    "such pads with their line of source": (1185, "reshape --guess, pinned", 0),
    "a Pad on an axis that was dynamic": (1203, "reshape, pinned", 0),
    "a product that equals the input's size": (1021, "reshape --guess, dynamic", 0),
    "a Resize to a literal size": (149, "reshape, pinned", 0),
    "a Pad behind zeros on the joined axis": (1753, "reshape --guess, dynamic", 0),
    "int(x.shape[2]) in dynamo's dynamic export": (1895, "fix --target", 0),
    "a literal Pad beside a side of 32": (2073, "reshape --guess, pinned", 0),
    "a ratio on a fixed side and one that varies": (2096, "reshape --guess, dynamic", 0),
    "a literal Pad that equals SAME padding": (3365, "reshape --guess, dynamic", 0),
    "half an axis that equals a pooled size": (3265, "reshape --guess, pinned", 0),
    "a margin that dynamo folded into its formula": (3583, "fix --target", 0),
    "an output size of None in gathered windows": (4541, "reshape, pinned", 0),
    "a computed Pad behind a literal one": (1545, "reshape --guess, dynamic", 0),
    "adaptive pools that share their indices": (1287, "fix", 0),
    "a 1 that is half of its axis": (644, "reshape --guess, pinned", 1),
    "a kernel of all sides behind a misrounded pad": (3823, "fix", 0),
    "that kernel before a computed Reshape": (3419, "fix --guess --traced-shape", 0),
    "a pool behind one that stays baked": (3147, "fix", 1),
    "a freed pool behind a misread Shape": (4135, "fix", 0),
    "a misrounded pad and a traced shape": (5107, "fix --guess --traced-shape", 0),
    "a leaked divisor of 10": (5532, "fix", 1),
    "that divisor at a new size": (1976, "reshape --guess, pinned", 0),
    "a pad of one cell that would have to grow": (4244, "reshape --guess, pinned", 1),
    "a literal Pad that equals a pool's SAME padding": (4408, "reshape --guess, dynamic", 1),
    "a middle row that equals a pooled size": (5028, "reshape --guess, pinned", 0),
    "a margin that equals an earlier size": (7045, "reshape --guess, dynamic", 0),
    "a size that is both true and stale": (6487, "reshape --guess, pinned", 1),
    "a new size at which a nearest Resize rounds otherwise": (5441, "reshape, pinned", 0),
    "a crop that dynamo dropped from a dynamic export": (5975, "fix", 1),
    "a Slice that leaves nothing of a made-up size": (5318, "check", 0),
    "an adaptive pool's arithmetic that looks like a vector to mend": (2659, "fix --target", 1),
    "a part of a Shape that OpenVINO 2023.1 overwrote": (2011, "fix --max-opset=13", 0),
    "a divisor that is both a leaked side and a true one": (8864, "fix --guess", 1),
    "a computed size in front of the pool that makes it stale": (8499, "fix", 0),
    "a misrounded pad beside a repaired leak": (9460, "reshape --guess, pinned", 1),
}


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
    seeds = sorted({*SAMPLE, *(seed for seed, _, _ in HARD_CASES.values())})
    return dict(zip(seeds, map(Network.load, exported(seeds)), strict=True))


@pytest.mark.parametrize("seed", SAMPLE)
def test_the_contract_holds(auditor, networks, seed):
    breaches = [
        (audit.evidence.use.label, kind, detail)
        for audit in auditor.audit(networks[seed])
        for kind, detail in audit.breaches.items()
    ]
    assert breaches == []


@pytest.mark.parametrize(("seed", "label", "status"), HARD_CASES.values(), ids=HARD_CASES)
def test_the_contract_holds_in_a_hard_case(auditor, networks, seed, label, status):
    # The seed picks its named target from all seven runtimes.
    (use,) = [use for use in uses(networks[seed], select(RUNTIMES)) if use.label == label]
    audit = auditor.audit_use(networks[seed], use)
    assert (audit.breaches, audit.evidence.reply.status) == ({}, status)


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
def test_only_a_kernel_of_its_own_inputs_sides_is_global(networks, kernel, is_global):
    model = onnx.load_from_string(networks[3823].model)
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
