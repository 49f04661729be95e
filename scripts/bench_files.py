"""Times poolfix beside cp, Python's onnx and onnxslim, for the table in docs/measurements.md.

    .venv/bin/python scripts/bench_files.py build/poolfix [PART ...]

The contenders take turns, and each one's best round counts, unless a row says median. A row
that counts turns gives the median of their ratios, and its 95% interval. It needs a release build,
GNU time, and 7 GB in the temporary folder. It exits 1 if a goal is missed.
"""

import argparse
import functools
import itertools
import json
import math
import mmap
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

MEGABYTE = 10**6
SMALL_MODELS = 1000
WARM_BYTES = 5_000 * MEGABYTE  # more than any contender and its output take
# A difference of a few per cent is measured in turns, until the ratio is known this closely,
# or for this long.
PRECISION = 0.01
FEWEST_TURNS, MOST_SECONDS = 11, 150
# Three Conv1d, BatchNorm and ReLU blocks, each with a ceil_mode pool after it, and a last Conv1d,
# as PyTorch 2.16's default exporter writes them. The paths in its stack traces are relative.
DYNAMO_EXPORT = Path(__file__).with_name("bench_audio1d.onnx")

# Each peer prints its own time, so that starting Python and importing do not count against it.
ONNX_PEER = """
import sys, time, onnx
start = time.perf_counter()
onnx.save(onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1])), sys.argv[2])
print(time.perf_counter() - start)
"""
CONVERTER_PEER = """
import sys, time, onnx
start = time.perf_counter()
onnx.save(onnx.version_converter.convert_version(onnx.load(sys.argv[1]), 17), sys.argv[2])
print(time.perf_counter() - start)
"""
ONNXSLIM_PEER = """
import pathlib, sys, time, onnx, onnxslim
start = time.perf_counter()
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    onnx.save(onnxslim.slim(onnx.load(path)), f"{sys.argv[2]}/{path.name}")
print(time.perf_counter() - start)
"""

# Pairs of these are the patterns of 500 rules. The benchmark's graphs have the first four roots,
# but none of the operators in front.
ROOTS = "Relu(t) Sigmoid(t) Add(t,x) Mul(t,x) Tanh(t) Neg(t) Abs(t) Sub(t,x) Max(t,x) Min(t,x)"
IN_FRONT = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor Log Neg
    Reciprocal Round Selu Sign Sin Sinh Softplus Softsign Sqrt"""
RULE = """format poolfix-rule/1
says does something else
match {nodes}
"""
MEND = """write u = {first}(x)
    y = {again}
example 17 (float[2,3] x) => (float[2,3] y) {{ {nodes} }}
"""
QUIRK = """fails 17 (float[2,3] x) => (float[2,3] y) {{ {nodes} }}
passes 17 (float[2,3] x) => (float[2,3] y) {{ y = {first}(x) }}
"""

Command = list[str | Path]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:,.0f} MB"


@dataclass(frozen=True)
class Row:
    task: str
    ours: Cost
    peer: str
    result: str
    goal: str
    met: bool


def middle(costs: Sequence[Cost]) -> Cost:
    return sorted(costs)[len(costs) // 2]


def warm_memory() -> None:
    """A virtual machine gives idle memory back to its host. The next to touch it then waits many
    times as long, which would count against whichever contender runs after a pause."""
    np.empty(WARM_BYTES, np.uint8)[:: mmap.PAGESIZE] = 1


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """Holds the true median with a probability of 95%, whatever the noise is like."""
    outside = max(0, math.floor((len(values) - 1.96 * math.sqrt(len(values))) / 2) - 1)
    return sorted(values)[outside], sorted(values)[-1 - outside]


def add_block(graph: onnx.GraphProto, source: str, index: int) -> str:
    """Ten nodes that keep a 1x4x5x5 shape. One is a pool with a window too many."""
    name = f"/block{index}/"

    def add(operator: str, output: str, *inputs: str) -> onnx.NodeProto:
        node: onnx.NodeProto = graph.node.add(
            op_type=operator, name=name + output, input=inputs, output=[name + output + "_out"]
        )
        return node

    conv = add("Conv", "conv", source, "kernel")
    relu = add("Relu", "relu", conv.output[0])
    pool = add("AveragePool" if index % 2 else "MaxPool", "pool", relu.output[0])
    for key, values in (("kernel_shape", [2, 2]), ("strides", [2, 2]), ("pads", [1] * 4)):
        pool.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=values)
    pool.attribute.add(name="ceil_mode", type=onnx.AttributeProto.INT, i=1)
    squeeze = add("GlobalAveragePool", "squeeze", pool.output[0])
    excite = add("Conv", "excite", squeeze.output[0], "kernel")
    gate = add("Sigmoid", "gate", excite.output[0])
    scaled = add("Mul", "scale", relu.output[0], gate.output[0])
    mixed = add("Conv", "mix", scaled.output[0], "kernel")
    total = add("Add", "add", mixed.output[0], source)
    return str(add("Relu", "last", total.output[0]).output[0])


def network(nodes: int) -> onnx.ModelProto:
    model = helper.make_model(
        helper.make_graph([], "bench", [], []), opset_imports=[helper.make_opsetid("", 17)]
    )
    model.ir_version = 8
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.ones((4, 4, 1, 1), np.float32), "kernel"))
    value = "image"
    for index in range(nodes // 10):
        value = add_block(graph, value, index)
    for values, name in ((graph.input, "image"), (graph.output, value)):
        values.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 4, 5, 5]))
    return model


def add_copy(graph: onnx.GraphProto, original: onnx.GraphProto, suffix: str) -> None:
    """The original once more, with its own input and output, and the same weights."""
    weights = {tensor.name for tensor in original.initializer}
    for node in original.node:
        copy = graph.node.add()
        copy.CopyFrom(node)
        copy.name += suffix
        for names in (copy.input, copy.output):
            names[:] = [name if name in weights else name + suffix for name in names]
    for field in ("input", "output", "value_info"):
        for info in getattr(original, field):
            if info.name not in weights:
                declared = getattr(graph, field).add()
                declared.CopyFrom(info)
                declared.name += suffix


def dynamo_network(nodes: int) -> onnx.ModelProto:
    original, model = onnx.load(DYNAMO_EXPORT).graph, onnx.load(DYNAMO_EXPORT)
    for index in range(1, nodes // len(original.node)):
        add_copy(model.graph, original, f"_copy{index}")
    return model


def with_possible_leak(model: onnx.ModelProto) -> onnx.ModelProto:
    """Adds a pool with a window too many and a Reshape, so that leaked sizes are searched for."""
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array([1, -1], np.int64), "flat"))
    graph.input.append(helper.make_tensor_value_info("more", onnx.TensorProto.FLOAT, [1, 4, 5, 5]))
    graph.output.append(helper.make_tensor_value_info("cells", onnx.TensorProto.FLOAT, [1, None]))
    settings: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4}
    graph.node.append(
        helper.make_node("MaxPool", ["more"], ["fewer"], "last_pool", ceil_mode=1, **settings)
    )
    graph.node.append(helper.make_node("Reshape", ["fewer", "flat"], ["cells"], "flatten"))
    return model


def with_functions(count: int) -> onnx.ModelProto:
    """A chain of calls, each of a function of its own that opset 17 cannot hold."""
    model = network(10)
    spell_for_newer_opset(model, 18)
    graph, imports = model.graph, list(model.opset_import)
    model.opset_import.append(helper.make_opsetid("local", 1))
    for index in range(count):
        name, source = f"block{index}", graph.output[0].name
        body = [helper.make_node("Mish", ["x"], ["y"])]
        model.functions.append(helper.make_function("local", name, ["x"], ["y"], body, imports))
        graph.node.append(helper.make_node(name, [source], [name], name, domain="local"))
        graph.output[0].name = name
    return model


def write_rules(folder: Path) -> dict[str, list[dict[str, Any]]]:
    """250 mends and 250 quirks. Returns a target's clauses that name the quirks."""
    folder.mkdir()
    clauses: dict[str, list[dict[str, Any]]] = {}
    for index, (root, first) in enumerate(itertools.product(ROOTS.split(), IN_FRONT.split())):
        name, again = f"rule{index}", root.replace("(t", "(u")
        words = {"first": first, "again": again, "nodes": f"t = {first}(x) y = {root}"}
        (folder / f"{name}.mend").write_text((RULE + MEND).format(**words))
        (folder / f"{name}.quirk").write_text((RULE + QUIRK).format(**words))
        clause = {"when": {name: True}, "is": "wrong-values"}
        clauses.setdefault(root.partition("(")[0], []).append(clause)
    return clauses


def spell_for_newer_opset(model: onnx.ModelProto, opset: int) -> None:
    """With each global pool as a ReduceMean, which is what the default exporter writes."""
    model.opset_import[0].version, model.ir_version = opset, 10
    model.graph.initializer.append(numpy_helper.from_array(np.array([2, 3], np.int64), "axes"))
    for node in model.graph.node:
        if node.op_type == "GlobalAveragePool":
            node.op_type = "ReduceMean"
            node.input.append("axes")


def heavy_network(path: Path, megabytes: int, external: bool, opset: int = 17) -> None:
    """A small network with tensors of 2 MB each."""
    model = network(100)
    if opset > 17:
        spell_for_newer_opset(model, opset)
    weights = np.random.default_rng(0).standard_normal(MEGABYTE // 2, np.float32).tobytes()
    for index in range(megabytes // 2):
        tensor = model.graph.initializer.add(
            name=f"weight{index}", data_type=onnx.TensorProto.FLOAT, dims=[MEGABYTE // 2]
        )
        if not external:
            tensor.raw_data = weights
            continue
        tensor.data_location = onnx.TensorProto.EXTERNAL
        with path.with_suffix(".data").open("ab") as data:
            place = {"location": path.stem + ".data", "offset": data.tell(), "length": len(weights)}
            data.write(weights)
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())


class Bench:
    def __init__(self, program: Path, folder: Path, rounds: int) -> None:
        self.program = program
        self.rounds = rounds
        self.folder = folder
        self.out = folder / "out"

    def measure(self, command: Command) -> Cost:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        # A child of this process would report this process's peak memory as its own.
        memory = self.folder / "memory"
        is_peer = command[0] == sys.executable
        warm_memory()
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "--quiet", "--format=%M", f"--output={memory}", *command],
            stdout=subprocess.PIPE if is_peer else subprocess.DEVNULL,
        )
        seconds = time.perf_counter() - start
        if done.returncode != (1 if command[1] == "check" else 0):
            sys.exit(f"{command[0]} {command[1]} exited with {done.returncode}")
        if is_peer:
            seconds = float(done.stdout.split()[-1])
        return Cost(seconds, int(memory.read_text()) * 1024 / MEGABYTE)

    def race(
        self,
        *commands: Command,
        rounds: int | None = None,
        pick: Callable[[Sequence[Cost]], Cost] = min,
    ) -> list[Cost]:
        subprocess.run(["sync", "--file-system", self.folder], check=True)
        results = [[self.measure(each) for each in commands] for _ in range(rounds or self.rounds)]
        return [pick(costs) for costs in zip(*results, strict=True)]

    def duel(self, plain: Command, ours: Command) -> tuple[Cost, Cost, list[float]]:
        """The median costs, and the ratio in each turn. The two go first by turns."""
        turns: list[tuple[Cost, Cost]] = []
        ratios: list[float] = []
        deadline = time.monotonic() + MOST_SECONDS
        while len(turns) < FEWEST_TURNS or time.monotonic() < deadline:
            step = -1 if len(turns) % 2 else 1
            without, cost = [self.measure(each) for each in (plain, ours)[::step]][::step]
            turns.append((without, cost))
            ratios.append(cost.seconds / without.seconds)
            low, high = median_interval(ratios)
            if len(turns) >= FEWEST_TURNS and high - low <= 2 * PRECISION:
                break
        return middle([turn[0] for turn in turns]), middle([turn[1] for turn in turns]), ratios

    def fix(self, path: Path) -> Command:
        return [self.program, "fix", path, "--out-dir", self.out]

    def against_cp(self, label: str, megabytes: int, external: bool) -> Iterator[Row]:
        model = self.folder / "heavy.onnx"
        heavy_network(model, megabytes, external)
        files = list(self.folder.glob("heavy.*"))
        copy, fix, check = self.race(
            ["cp", *files, self.out], self.fix(model), [self.program, "check", model]
        )
        peer = f"`cp`: {copy.seconds:.3f} s"
        ratio = fix.seconds / copy.seconds
        met = ratio <= 1.2 and fix.megabytes <= 32
        yield Row(f"`fix`, {label}", fix, peer, f"{ratio:.2f} x the time", "1.2 x, 32 MB", met)
        ratio = check.seconds / copy.seconds
        yield Row(f"`check`, {label}", check, peer, f"{ratio:.3f} x the time", "0.1 x", ratio < 0.1)

    def weights(self) -> Iterator[Row]:
        return self.against_cp("500 MB of inline weights", 500, external=False)

    def external(self) -> Iterator[Row]:
        return self.against_cp("3 GB of external data", 3000, external=True)

    def lowering(self) -> Iterator[Row]:
        model = self.folder / "heavy.onnx"
        heavy_network(model, 500, external=False, opset=18)
        lower = [*self.fix(model), "--max-opset=17"]
        copy, ours = self.race(["cp", model, self.out], lower)
        converter: Command = [sys.executable, "-c", CONVERTER_PEER, model, self.out / "peer.onnx"]
        (peer,) = self.race(converter, rounds=1)
        ratio = ours.seconds / copy.seconds
        peers = f"`cp`: {copy.seconds:.3f} s; `version_converter`: {peer}"
        met = ratio <= 1.2 and ours.megabytes <= 32
        task = "`fix --max-opset 17`, 500 MB"
        yield Row(task, ours, peers, f"{ratio:.2f} x `cp`'s time", "1.2 x, 32 MB", met)

    def require_fixes(self, path: Path, count: int) -> None:
        command: Command = [self.program, "fix", path, "--dry-run", "--format=json"]
        summary = json.loads(subprocess.check_output(command))["summary"]
        if summary["fixed"] < count:
            sys.exit(f"{path.name}: {count} fixes were due, but the summary is {summary}")

    def against_onnx(
        self,
        label: str,
        model: onnx.ModelProto,
        fixes: int,
        lean: bool = False,
        median: bool = False,
    ) -> Row:
        path = self.folder / "large.onnx"
        path.write_bytes(model.SerializeToString())
        self.require_fixes(path, fixes)
        peer, ours = self.race(
            [sys.executable, "-c", ONNX_PEER, path, self.out / "peer.onnx"],
            self.fix(path),
            pick=middle if median else min,
        )
        ratio = peer.seconds / ours.seconds
        result, goal, met = f"{ratio:.1f} x as fast", "4 x", ratio >= 4
        result += " in the median" * median
        if lean:
            growth = ours.megabytes * MEGABYTE / path.stat().st_size
            result += f", in {growth:.1f} x the file's size"
            goal, met = "4 x, 3 x", met and growth <= 3
        return Row(f"`fix`, {label}", ours, f"`onnx` load, infer, save: {peer}", result, goal, met)

    def tenfold(self, make: Callable[[int], onnx.ModelProto], nodes: int) -> Row:
        paths = [self.folder / "large.onnx", self.folder / "larger.onnx"]
        for path, count in zip(paths, (nodes, 10 * nodes), strict=True):
            path.write_bytes(make(count).SerializeToString())
        once, tenfold = self.race(*map(self.fix, paths))
        growth = tenfold.seconds / once.seconds, tenfold.megabytes / once.megabytes
        result = f"{growth[0]:.1f} x the time, {growth[1]:.1f} x the memory"
        peer = f"a tenth: {once}"
        return Row("`fix`, ten times that", tenfold, peer, result, "13 x", max(growth) <= 13)

    def nodes(self) -> Iterator[Row]:
        label = "100,000 bare nodes with 10,000 pools"
        yield self.against_onnx(label, network(100_000), 10_000, median=True)
        yield self.tenfold(network, 100_000)

    def dynamo(self) -> Iterator[Row]:
        label = "80,000 dynamo nodes with 24,000 pools"
        yield self.against_onnx(label, dynamo_network(80_000), 16_000, lean=True)
        yield self.tenfold(dynamo_network, 80_000)

    def leaks(self) -> Iterator[Row]:
        label = "the {} nodes, with the search for leaked sizes"
        model = with_possible_leak(network(100_000))
        yield self.against_onnx(label.format("bare"), model, 10_001, median=True)
        model = with_possible_leak(dynamo_network(80_000))
        yield self.against_onnx(label.format("dynamo"), model, 16_001)

    def rules(self) -> Iterator[Row]:
        path, rules = self.folder / "large.onnx", self.folder / "rules"
        commands: list[Command] = []
        for name, clauses in (("without", {}), ("with", write_rules(rules))):
            target = self.folder / f"{name}.json"
            head = {"format": "poolfix-target/1", "name": "board", "unlisted": "right"}
            target.write_text(json.dumps({**head, "operators": clauses}))
            targets = f"--target=onnxruntime,openvino,opencv@5.1,tvm,{target}"
            commands.append([*self.fix(path), targets])
        commands[1] += ["--rules", rules]
        for label, make, nodes in (("bare", network, 100_000), ("dynamo", dynamo_network, 80_000)):
            path.write_bytes(make(nodes).SerializeToString())
            plain, ours, ratios = self.duel(*commands)
            ratio, (low, high) = statistics.median(ratios), median_interval(ratios)
            task = f"`fix`, the {label} nodes, with 500 rules that do not match"
            result = f"{ratio:.3f} x the time ({low:.2f} to {high:.2f}, in {len(ratios)} turns)"
            yield Row(task, ours, f"without them: {plain}", result, "1.05 x", ratio <= 1.05)

    def functions(self) -> Iterator[Row]:
        paths = [self.folder / "few.onnx", self.folder / "many.onnx"]
        for path, count in zip(paths, (3_000, 30_000), strict=True):
            path.write_bytes(with_functions(count).SerializeToString())
        few, many = self.race(*([*self.fix(path), "--max-opset=17"] for path in paths))
        ratio = many.seconds / few.seconds
        task = "`fix --max-opset 17`, inlining 30,000 functions"
        yield Row(task, many, f"3,000: {few}", f"{ratio:.1f} x the time", "13 x", ratio <= 13)

    def start(self) -> Iterator[Row]:
        path = self.folder / "tiny.onnx"
        path.write_bytes(network(10).SerializeToString())
        command: Command = [self.program, "check", path]
        # Timed apart, so that starting GNU time does not count.
        run = functools.partial(subprocess.run, stdout=subprocess.DEVNULL)
        timers = [timeit.Timer(functools.partial(run, each)) for each in (command, ["true"])]
        turns = [[timer.timeit(1) for timer in timers] for _ in range(40 * self.rounds)]
        seconds, idle = map(statistics.median, zip(*turns, strict=True))
        ours = Cost(seconds, self.measure(command).megabytes)
        result = f"{1000 * ours.seconds:.1f} ms in the median"
        peer = f"`true`: {1000 * idle:.1f} ms"
        yield Row("Starting: `check`, 10 nodes", ours, peer, result, "5 ms", ours.seconds <= 0.005)

    def batch(self) -> Iterator[Row]:
        models = self.folder / "small"
        models.mkdir()
        for index in range(SMALL_MODELS):
            (models / f"{index}.onnx").write_bytes(network(10).SerializeToString())
        self.require_fixes(models, SMALL_MODELS)
        (peer,) = self.race([sys.executable, "-c", ONNXSLIM_PEER, models, self.out], rounds=1)
        (ours,) = self.race(self.fix(models))
        ratio = peer.seconds / ours.seconds
        task = f"`fix`, {SMALL_MODELS:,} models of 10 nodes"
        yield Row(task, ours, f"onnxslim: {peer}", f"{ratio:.0f} x as fast", "20 x", ratio >= 20)


PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "weights": Bench.weights,
    "external": Bench.external,
    "lowering": Bench.lowering,
    "nodes": Bench.nodes,
    "dynamo": Bench.dynamo,
    "leaks": Bench.leaks,
    "rules": Bench.rules,
    "functions": Bench.functions,
    "start": Bench.start,
    "batch": Bench.batch,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if not shutil.which("time"):
        parser.error("GNU time is missing; on Debian it is the package `time`")

    print("| Task | poolfix | Peer | Result | Goal |\n|---|---|---|---|---|")
    all_met = True
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="poolfix-bench-") as folder:
            for row in PARTS[part](
                Bench(arguments.program.resolve(), Path(folder), arguments.rounds)
            ):
                goal = row.goal if row.met else f"{row.goal}: **missed**"
                print(
                    f"| {row.task} | {row.ours} | {row.peer} | {row.result} | {goal} |", flush=True
                )
                all_met &= row.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
