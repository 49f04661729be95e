"""The kit of operators, and that the built-in targets still say what it measures."""

import json
import random
import shutil
import sys
from collections import defaultdict
from contextlib import closing

import onnx
import onnxruntime
import pytest
from conformance.environments import select
from conformance.runtimes import Refusal
from module import imported_at_once
from onnxruntime.capi import onnxruntime_pybind11_state as ort_state

with imported_at_once():
    import poolfix as package
    from conformance.kit import command
    from conformance.kit.store import Store
    from conformance.kit.target_file import FOLDER, TargetFile
    from poolfix._kit import cases, reference
    from poolfix._kit.answers import Answers
    from poolfix._kit.cases import TYPES, Case, build, opsets_of, schema_of, type_variables
    from poolfix._kit.depth import Depth
    from poolfix._kit.facts import holds, nodes_of
    from poolfix._kit.given import Limits
    from poolfix._kit.given import tests_of as node_tests_of
    from poolfix._kit.learn import learn
    from poolfix._kit.seeds import Seed, Tensor, seeds
    from poolfix._kit.survey import Kit, Survey, Trial


@pytest.fixture(scope="module")
def kit():
    return Kit()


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
        if json.loads(path.read_text()).keys() & {"learnt", "inferred"} == {"learnt"}:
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
    cases = [Case(plain, n, ("T", kind)) for n in (11, 12, 13) for kind in ("float", "double")]
    cases += [Case(seed, 13) for seed in seeds()["Clip"][1:]]
    trials = [
        Trial(case, kit.facts(build(case).model), "refused" if failing(case) else "right")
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


@pytest.mark.parametrize(
    ("operator", "test", "when"),
    [
        ("Tile", "test_tile_precomputed", {"last_data": {"min": 1}, "reads_input": True}),
        ("Add", "test_add_uint8", {"type": "uint8"}),
        ("Sin", "test_sin_example", {"rank": {"max": 1}, "reads_input": True}),
    ],
)
def test_a_failing_node_test_accuses_no_ordinary_node(kit, operator, test, when):
    plain = Case(seeds()[operator][0], 22)
    (given,) = (each for each in node_tests_of(operator, Limits()) if each.name == test)
    trials = [
        Trial(plain, kit.facts(build(plain).model), "right"),
        Trial(given, kit.facts(given.built.model), "refused"),
    ]
    assert learn(operator, trials, Depth(has_kernels=True))[0][0] == {"when": when, "is": "refused"}


def test_a_node_test_is_run_at_the_opset_that_fix_gives_it():
    assert {each.opset for each in node_tests_of("Sin", Limits())} != {17}
    assert {each.opset for each in node_tests_of("Sin", Limits(17, 8))} == {17}


def test_a_quirk_whose_example_fails_becomes_a_clause(kit, tmp_path):
    def device(model, feed):
        if any("after_stack" in facts for facts in nodes_of(model).values()):
            return Refusal("no")
        return reference.results(onnx.load_from_string(model), feed) or Refusal("no")

    depth, answers = Depth(types=("float",), dynamic=()), Answers(device, tmp_path / "answers")
    trials = Survey(kit, answers, depth, Limits(), lambda _: False).trials("BatchNormalization")
    clauses, _ = learn("BatchNormalization", trials, depth)
    assert {"when": {"after_stack": True}, "is": "refused"} in clauses


@pytest.mark.parametrize(
    ("operator", "stored"),
    [("PRelu", [("1", Tensor("f", (4, 1, 1), True))]), ("MeanVarianceNormalization", [])],
)
def test_what_only_onnx_runtime_runs_is_no_case(operator, stored):
    def built(*shape):
        return build(Case(Seed(operator, (("0", Tensor("f", shape, False)), *stored)), 11))

    assert built(1, 4, 6, 8)
    assert not built(1, 6, 8)


def test_two_measurements_keep_each_others_cases(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, cases.__name__, cases)  # for pickle
    monkeypatch.setitem(sys.modules, "poolfix", package)
    wanted = [Case(seeds()[operator][0], 13) for operator in ("Abs", "Neg")]
    stores = [Store(tmp_path), Store(tmp_path)]
    digests = [store(case).digest for store, case in zip(stores, wanted, strict=True)]
    for store in stores:
        store.close()
    monkeypatch.delattr(cases, "build")
    with closing(Store(tmp_path)) as store:
        assert [store(case).digest for case in wanted] == digests


# Where a run and the registry rightly differ, or no reference computes the case.
NEEDS_NO_KERNEL = {"Attention", "Dropout", "LeakyRelu", "MeanVarianceNormalization", "PRelu"}
NEEDS_NO_KERNEL |= {"ReduceLogSum", "ReduceLogSumExp"}
FAILS_WITH_A_KERNEL = {"GRU", "LSTM", "QLinearConv", "RoiAlign"}
NOT_TRIED = {("DepthToSpace", "uint8"), ("GridSample", "double"), ("Resize", "bool")}
NOT_TRIED |= {(op, "bfloat16") for op in ("BatchNormalization", "GridSample", "QuantizeLinear")}


def registered_types():
    """By operator and opset: the types of the first input for which the CPU has a kernel."""
    found = defaultdict(set)
    for kernel in ort_state.get_all_opkernel_def():
        if (
            kernel.provider != "CPUExecutionProvider"
            or kernel.domain
            or kernel.op_name not in seeds()
        ):
            continue
        first, last = kernel.version_range
        for opset in (n for n in opsets_of(kernel.op_name) if first <= n <= min(last, 26)):
            schema = schema_of(kernel.op_name, opset)
            variable = schema.inputs[kernel.op_name == "Where"].type_str
            if schema.since_version >= first and variable in kernel.type_constraints:
                found[kernel.op_name, opset, variable] |= {
                    t[7:-1] for t in kernel.type_constraints[variable]
                }
    return found


def test_onnx_runtime_lacks_the_types_that_its_registry_lacks():
    target, (release,) = TargetFile("onnxruntime"), select("onnxruntime@1.26")
    assert onnxruntime.__version__ == release.version
    refusals, is_settled = defaultdict(list), target.header_of(release)
    for operator, text in target.claims[target.range_of(release)]:
        clause = json.loads(text)
        if clause["is"] != "right" and set(clause.get("when", {})) <= {"type", "opset"}:
            refusals[operator].append(clause.get("when", {}))
    compared, differing = 0, set()
    for (operator, opset, variable), registered in registered_types().items():
        # It casts float16 to float for itself.
        for kind in set(type_variables(operator, opset).get(variable, [])) & set(TYPES) - {
            "float16"
        }:
            facts = {"operator": operator, "opset": opset, "type": kind, "second_type": kind}
            is_refused = any(holds(when, facts) for when in refusals[operator])
            compared += 1
            if is_refused == (kind in registered) and not is_settled(facts):
                differing.add((operator, opset, kind, is_refused))
    assert compared > 2000
    assert {operator for operator, *_, is_refused in differing if is_refused} == FAILS_WITH_A_KERNEL
    missed = {
        (op, kind)
        for op, _, kind, is_refused in differing
        if not is_refused and op not in NEEDS_NO_KERNEL
    }
    assert missed == NOT_TRIED
