"""What the default targets say of operators other than pools is shown on the real releases."""

import functools
import json
import os
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import catalogue
import onnx
import onnxruntime
import pytest
from conformance.environments import select
from conformance.program import Program, covers
from conformance.runtimes import Runtime
from conformance.verdicts import REFUSED, RIGHT, judge
from on_disk import PROGRAM, in_tmp_path, run  # noqa: F401
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors
from support import as_bytes
from text_models import feed_for, model_of, texts_in

TARGETS = Path(__file__).parents[2] / "targets"
NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
# Two clauses are about other releases alone: name opencv@4.14.0.94,openvino@2024.2.0 to run them.
RELEASES = os.environ.get("POOLFIX_RELEASES", "default,opencv@4.8.1.78,opencv@5.0.0.93")
FROM_SOURCE, UNSTEADY = "read from source", "varies from run to run"
POOLS = {"pools", "MaxPool", "AveragePool", "LpPool"}
POOLS |= {"com.microsoft.QLinearAveragePool", "com.microsoft.NhwcMaxPool"}
FAULTS = ("wrong-values", "wrong-shape", "refused")
CANNOT_RUN = (ort_errors.NotImplemented, ort_errors.InvalidArgument, ort_errors.Fail)


@dataclass
class Example:
    name: str
    model: onnx.ModelProto
    feed: dict
    meant: onnx.ModelProto = None

    @functools.cached_property
    def expected(self):
        """From ONNX Runtime without its optimiser, or else from ONNX's own evaluator."""
        model, options = self.meant or self.model, onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            return onnxruntime.InferenceSession(as_bytes(model), options).run(None, self.feed)
        except CANNOT_RUN:
            return ReferenceEvaluator(model).run(None, self.feed)

    def verdict_on(self, runtime):
        (result,) = runtime.run(as_bytes(self.model), [self.feed])
        return judge(result, self.expected) if isinstance(result, list) else REFUSED


def written(name, text, **options):
    model, *meant = (model_of(part, **options) for part in text.split("means"))
    # OpenCV would refuse any model for the lack of them.
    assert all(output.type.tensor_type.HasField("shape") for output in model.graph.output), name
    return Example(name, model, feed_for(model), *meant)


def examples_of(quirk, keyword):
    chosen = (each for each in quirk.examples if each.keyword == keyword)
    return [
        written(f"{quirk.name}-{i}", f"{e.opset} {e.graph}", weights=None)
        for i, e in enumerate(chosen)
    ]


@functools.cache
def node_tests():
    """By operator: the first of ONNX's own tests that has it alone, and only tensors."""
    found = {}
    for path in sorted(NODE_TESTS.glob("*/model.onnx"), key=lambda path: len(str(path))):
        model = onnx.load(path)
        ends = [*model.graph.input, *model.graph.output]
        if len(model.graph.node) == 1 and all(end.type.HasField("tensor_type") for end in ends):
            found.setdefault(model.graph.node[0].op_type, path)
    return found


def node_test(path):
    model = onnx.load(path)
    files = (path.parent / f"test_data_set_0/input_{i}.pb" for i in range(len(model.graph.input)))
    cells = (onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files)
    feed = {info.name: next(cells) for info in model.graph.input}
    return Example(path.parent.name, model, feed)


def number_clauses(name):
    """Writes the target with each clause's place as its sentence. Returns the clauses to show, by
    place and operator. The operator is None where one example stands for all."""
    target, claims = json.loads((TARGETS / f"{name}.json").read_text()), {}
    target.pop("cures", None)  # they come first, and would leave some clauses nothing to decide
    for release in target.get("releases", []):
        for key in ("opset", "ir_version", "best_opset", "tries_sizes", "tries_products"):
            release.pop(key, None)
    for key, clauses in target["operators"].items():
        for index, clause in enumerate(clauses):
            clause["says"] = place = f"{key}[{index}]"
            operators = set(key.split()) - POOLS
            if clause.get("is") in FAULTS and operators:
                is_lack = clause["is"] == "refused" and set(clause.get("when", {})) <= {"opset"}
                claims |= {(place, op): clause for op in (operators if is_lack else [None])}
    Path("numbered.json").write_text(json.dumps(target))
    return claims


def deciding_clauses(examples):
    """Each example with the place and the operator of a clause, and a target that it decides."""
    Path("examples").mkdir()
    for example in examples.values():
        onnx.save(example.model, f"examples/{example.name}.onnx")
    done = run("check", "examples", "--target=numbered.json", "--format=json", expect=1)
    for file in json.loads(done.stdout)["files"]:
        for finding in file["findings"]:
            for deviation in finding["deviations"]:
                place = (deviation["detail"] or "").removeprefix("it ")
                for target in deviation["targets"]:
                    yield examples[Path(file["file"]).stem], place, finding["op_type"], target


def shows(clause, verdicts):
    """No release in the range gets the example right, and one goes wrong in the clause's way."""
    seen = set(verdicts.values())
    kind = seen & {REFUSED} if clause["is"] == "refused" else seen - {REFUSED}
    return not seen or clause.get("evidence") == UNSTEADY or (RIGHT not in seen and kind)


class LimitedToAvx2(Runtime):
    """Some faults of OpenVINO are only in its kernels for AVX2."""

    def command(self):
        arguments, variables = super().command()
        return arguments, variables | {"ONEDNN_MAX_CPU_ISA": "AVX2"}


@pytest.fixture(scope="module")
def releases():
    with ExitStack() as stack:
        yield [stack.enter_context(LimitedToAvx2(release)) for release in select(RELEASES)]


@pytest.fixture(scope="module")
def sound_releases(releases):
    """From 2026.4 that limit makes OpenVINO mix kernels, and miscompute even a lone norm."""
    with ExitStack() as stack:
        yield [
            stack.enter_context(Runtime(each.release)) if each.release.series >= (2026, 4) else each
            for each in releases
        ]


@pytest.mark.parametrize("name", ["onnxruntime", "openvino", "opencv", "tvm"])
def test_each_fault_has_an_example_that_shows_it(releases, name):
    claims = number_clauses(name)
    texts = texts_in(TARGETS / "examples" / f"{name}.txt")
    examples = [written(f"line{line}", text) for line, text in texts.items()]
    examples += [e for quirk in catalogue.files("quirk") for e in examples_of(quirk, "fails")]
    lacking = {op for _, op in claims} - {each.model.graph.node[-1].op_type for each in examples}
    examples += [node_test(node_tests()[op]) for op in lacking & node_tests().keys()]

    verdicts = defaultdict(dict)
    for example, place, op, target in deciding_clauses({each.name: each for each in examples}):
        claim = (place, op) if (place, op) in claims else (place, None)
        if claim in claims:
            covered = (runtime for runtime in releases if covers(target, runtime.release))
            seen = verdicts[claim].setdefault(example.name, {})
            seen |= {runtime.name: example.verdict_on(runtime) for runtime in covered}
    unshown = {
        claim: verdicts[claim] or "no example"
        for claim, clause in claims.items()
        if clause.get("evidence") != FROM_SOURCE
        and not any(shows(clause, seen) for seen in verdicts[claim].values())
    }
    assert not unshown, "\n".join(map(str, unshown.items()))


def names(family, quirk):
    return f'"{quirk.name}"' in (TARGETS / f"{family}.json").read_text()


def quirks_to_show():
    """One that only other runtimes have needs its release among POOLFIX_RELEASES."""
    present = {release.family for release in select(RELEASES)}
    absent = {path.stem for path in TARGETS.glob("*.json")} - present
    return [
        quirk
        for quirk in catalogue.files("quirk")
        if any(names(f, quirk) for f in present) or not any(names(f, quirk) for f in absent)
    ]


@pytest.mark.parametrize("quirk", quirks_to_show(), ids=lambda quirk: quirk.name)
def test_a_release_gets_a_quirk_wrong_and_its_counterpart_right(releases, quirk):
    def has_it(runtime):
        return (
            names(runtime.release.family, quirk)
            and all(each.verdict_on(runtime) != RIGHT for each in examples_of(quirk, "fails"))
            and all(each.verdict_on(runtime) == RIGHT for each in examples_of(quirk, "passes"))
        )

    assert any(map(has_it, releases))


@pytest.mark.parametrize("quirk", quirks_to_show(), ids=lambda quirk: quirk.name)
def test_a_fix_leaves_no_quirk_wrong_in_silence(sound_releases, quirk):
    """A mend may undo the pattern, and yet not the fault."""
    silent = []
    for runtime in (each for each in sound_releases if names(each.release.family, quirk)):
        for example in examples_of(quirk, "fails"):
            reply = Program(PROGRAM)("fix", [as_bytes(example.model)], f"--target={runtime.name}")
            fixed = replace(example, model=onnx.load_from_string(reply.model), meant=example.model)
            if reply.is_clean and fixed.verdict_on(runtime) != RIGHT:
                silent.append((runtime.name, example.name))
    assert not silent
