"""The kit of operators, and that the built-in targets still say what it measures."""

import json
import random
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from conformance.environments import select
from conformance.kit import command
from conformance.kit.cases import Case, build, opsets_of
from conformance.kit.facts import Describer
from conformance.kit.learn import learn
from conformance.kit.seeds import seeds
from conformance.kit.survey import Depth, Kit, Trial
from conformance.kit.target_file import FOLDER, TargetFile
from support import PROGRAM

PRINT_FACTS = Path(PROGRAM).parent / "tests" / "print_facts"


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    with closing(Describer(PRINT_FACTS)) as describer:
        yield Kit(describer, tmp_path_factory.mktemp("kit"))


@pytest.mark.parametrize(
    "name", ["onnxruntime@1.32", "openvino@2026.5", "opencv@5.1", "opencv@4.13"]
)
def test_a_sample_of_operators_is_measured_as_the_target_says(kit, name, tmp_path):
    (release,) = select(name)
    target, operators = TargetFile(release.family), random.Random(name).sample(sorted(seeds()), 4)
    ((versions, claims),) = command.measure(target, [release], operators, kit, tmp_path).items()
    assert claims == {claim for claim in target.claims[versions] if claim[0] in operators}


def test_the_learnt_clauses_are_as_the_command_writes_them(tmp_path):
    for path in FOLDER.glob("*.json"):
        if "learnt" in json.loads(path.read_text()):
            shutil.copy(path, tmp_path)
            TargetFile(path.stem, tmp_path).write()
            assert (tmp_path / path.name).read_text() == path.read_text()


def test_each_seed_is_valid_at_some_opset():
    invalid = [
        seed
        for operator, own in seeds().items()
        for seed in own
        if not any(build(Case(seed, opset)) for opset in reversed(opsets_of(operator)))
    ]
    assert not invalid


def learnt(kit, failing):
    """What is learnt of Clip from a runtime that refuses the cases that are `failing`."""
    plain = seeds()["Clip"][0]
    cases = [Case(plain, n, ("T", kind)) for n in (11, 13) for kind in ("float", "double")]
    cases += [Case(seed, 13) for seed in seeds()["Clip"][1:]]
    trials = [
        Trial(case, kit.facts(case, build(case)), "refused" if failing(case) else "right")
        for case in cases
    ]
    return learn("Clip", trials, Depth(has_kernels=True))[0]


@pytest.mark.parametrize(
    ("failing", "when"),
    [
        (lambda case: case.retyped == ("T", "double"), {"type": "double"}),
        (lambda case: case.opset == 13, {"opset": {"min": 13}}),
        (
            lambda case: case.opset == 11 and case.retyped == ("T", "double"),
            {"opset": {"max": 11}, "type": "double"},
        ),
        (lambda case: "max" not in dict(case.seed.arguments), {"input_2": "absent"}),
    ],
)
def test_a_failure_is_put_down_to_its_cause(kit, failing, when):
    assert learnt(kit, failing) == [{"when": when, "is": "refused"}, {"is": "right"}]
