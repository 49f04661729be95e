"""Stores what a release of poolfix writes and reports, for test_released.py.

    PYTHONPATH=scripts .venv/bin/python tests/e2e/freeze_release.py PROGRAM ARCHIVE

Thousands of seeded layers are fixed under several options. One is kept if it shows a form at an
opset, in a variant or with a spelling of a node that no earlier one did.
"""

import io
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import opset_cases
from conformance.adaptive import AdaptiveLayer, random_adaptive_layers
from conformance.layers import random_layers
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors
from released import FOLDER, INPUT, OUTPUT, Case, write_archive

# The last and the first opset of each spelling of a form.
OPSETS = (7, 9, 10, 11, 12, 13, 17, 18, 19, 21, 22)
OPTIONS = [
    [],
    ["--strategy", "pad"],
    ["--strategy", "pad", "--target", "onnxruntime"],
    ["--strategy", "opset19"],
    ["--target", "onnxruntime@1.15"],
    ["--target", "onnxruntime@1.26+,openvino@2026.4+,opencv@5.0+"],
    ["--target", "opencv"],
    ["--target", "all"],
]
SCALE = 1 / 16
CANNOT_RUN = (ort_errors.NotImplemented, ort_errors.InvalidGraph, ort_errors.Fail)


@dataclass
class Sample:
    model: onnx.ModelProto
    traits: set
    layer: object = None


def quantized(layer, spelling, zero):
    """The layer's pool on integers, as `qdq` or `qoperator`."""
    model = layer.model()
    (pool,) = model.graph.node

    def convert(op_type, source, result):
        return helper.make_node(op_type, [source, "scale", "zero"], [result])

    if spelling == "qdq":
        pool.input[0], pool.output[0] = "real", "pooled"
        nodes = [convert("DequantizeLinear", "q", "real"), pool]
        nodes.append(convert("QuantizeLinear", "pooled", "p"))
    else:
        pool.input[0], pool.output[0] = "q", "p"
        nodes = [pool]
        if layer.op == "AveragePool":
            pool.op_type, pool.domain = "QLinearAveragePool", "com.microsoft"
            pool.input.extend(["scale", "zero"] * 2)
            model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    nodes = [convert("QuantizeLinear", "x", "q"), *nodes, convert("DequantizeLinear", "p", "y")]
    constants = {"scale": np.float32(SCALE), "zero": zero}
    weights = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, "layer", graph.input, graph.output, weights))
    model.producer_name = "onnx.quantize"
    return Sample(model, {spelling, f"{spelling}-{zero.dtype}", layer.op}, layer)


def strided_samples(rng):
    layers = [*random_layers(1, 700), *random_layers(2, 1500, unusual=True)]
    for index, layer in enumerate(layers):
        needs = {
            "LpPool": 18 * (layer.ceil_mode or layer.dilated),
            "AveragePool": 19 * layer.dilated,
        }
        least = max(needs.get(layer.op, 0), 10 * (layer.ceil_mode or layer.dilated))
        least = max(least, 12 * ("int" in layer.dtype), 9 * layer.indices)
        opset = rng.choice([opset for opset in OPSETS if opset >= least])
        layer = replace(layer, opset=opset, channels=2, embedded=False)
        is_simple = layer.dtype == "float32" and not (layer.indices or layer.padding)
        if is_simple and index % 7 == 0:
            layer = replace(layer, embedded=True)
        elif is_simple and index % 7 == 1:
            layer = replace(layer, dtype="float16")
        elif is_simple and opset >= 10 and layer.op != "LpPool" and not layer.dilated:
            spelling = rng.choice(["qdq", "qoperator"][: 1 + (opset >= 12)])
            yield quantized(layer, spelling, rng.choice([np.uint8(130), np.int8(9), np.int8(-9)]))
        flags = ["dynamic", "indices", "storage_order", "embedded", "padding", "auto_pad"]
        traits = {flag for flag in flags if getattr(layer, flag)}
        yield Sample(layer.model(), traits | {layer.op, layer.dtype, f"{len(layer.axes)}d"}, layer)


def adaptive_samples(rng):
    for layer in random_adaptive_layers(900, 3):
        layer = replace(layer, opset=rng.choice(OPSETS))
        if rng.random() < 0.15:
            layer = replace(layer, counts=(1,) * len(layer.counts))
        if rng.random() < 0.15:
            dynamic = tuple(axis - 1 for axis in layer.dynamic if axis > 0)
            layer = replace(layer, shape=layer.shape[1:], dynamic=dynamic)
        traits = {flag for flag in ["dynamic", "indices", "is_max"] if getattr(layer, flag)}
        traits |= {"unbatched"} if len(layer.shape) == len(layer.counts) + 1 else set()
        yield Sample(layer.model(), traits | {layer.dtype, f"{len(layer.counts)}d"}, layer)


def exported_samples():
    for path in sorted(FOLDER.parent.glob("*/*/model.onnx")):
        if path.stat().st_size < 8000 and path.parts[-3] != "baked":
            kind = re.sub(r"torch[\d.]+-|-opset\d+|-dynamic|-static", "", path.parent.name)
            yield Sample(onnx.load(path), {f"export-{kind}"})


def records(model):
    lines = (line for node in model.graph.node for line in node.doc_string.splitlines())
    return [line for line in lines if line.startswith("poolfix/1 ")]


def features(sample, fixed, options):
    opset = fixed.opset_import[0].version
    spellings = {
        (
            node.op_type,
            len(node.input),
            *(a.name for a in node.attribute if "Pool" not in node.op_type),
        )
        for node in (fixed.graph.node if sample.layer else [])
    }
    for record in records(fixed):
        pairs = dict(pair.split("=") for pair in record.split()[1:])
        variant = (pairs["form"], "apart" in pairs, "computed" in pairs)
        yield from ((variant, item) for item in [opset, *spellings])
        yield from ((pairs["form"], item) for item in [*sample.traits, *pairs, tuple(options)])


class Freezer:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.cases, self.counts = [], Counter()

    def call(self, *arguments):
        done = subprocess.run([self.program, *arguments], capture_output=True, cwd=self.folder)
        assert done.returncode in (0, 1), done.stderr
        return done

    def freeze_novel(self, samples):
        (self.folder / "all").mkdir()
        for index, sample in enumerate(samples):
            onnx.save(sample.model, self.folder / f"all/{index}.onnx")
        seen = set()
        for turn, options in enumerate(OPTIONS):
            self.call("fix", "all", "--out-dir", str(turn), "--quiet", *options)
            for index, sample in enumerate(samples):
                path = self.folder / f"{turn}/{index}.onnx"
                fixed = onnx.load(path) if path.exists() else sample.model
                if novel := set(features(sample, fixed, options)) - seen:
                    seen |= novel
                    form = records(fixed)[0].split("form=")[1]
                    stem = f"{form}/opset{fixed.opset_import[0].version}"
                    self.counts[stem] += 1
                    name = f"{stem}-{self.counts[stem]}"
                    self.freeze(name, sample.model, "fix", options, sample)

    def freeze(self, name, model, command, options, sample=None):
        (self.folder / INPUT).write_bytes(model.SerializeToString())
        (self.folder / OUTPUT).unlink(missing_ok=True)
        done = self.call(command, INPUT, "-o", OUTPUT, "--format=json", *options)
        # The release's `check` takes no options that only steer a rewrite.
        pairs = itertools.pairwise(options)
        for_check = [
            word for pair in pairs if pair[0] in ("--target", "--input-shape") for word in pair
        ]
        checked = self.call("check", INPUT, "--format=json", *for_check)
        run = {"command": command, "options": options, "status": done.returncode}
        run |= {"check_options": for_check, "check_status": checked.returncode}
        paths = [self.folder / INPUT, self.folder / OUTPUT]
        case = Case(name, {path.name: path.read_bytes() for path in paths if path.exists()})
        case.files |= {f"{command}.json": done.stdout, "check.json": checked.stdout}
        if OUTPUT in case.files:
            run["verified"] = self.call("verify", INPUT, OUTPUT).returncode == 0
            run["traits"] = sorted(sample.traits) if sample else []
        case.files["run.json"] = json.dumps(run).encode()
        if sample and sample.layer:
            self.add_resized(case, sample)
        self.cases.append(case)

    def add_resized(self, case, sample):
        """PyTorch's outputs at another size, if the release's `reshape` gave them."""
        layer = sample.layer
        if isinstance(layer, AdaptiveLayer):
            rank = len(layer.counts)
            shape = [*layer.shape[:-rank], *(size + 1 for size in layer.shape[-rank:])]
        else:
            shape = [layer.batch, layer.channels, *(size + 1 for size in layer.sizes)]
        # Few distinct values pack well, but Indices of a strided pool must have no ties.
        cells = np.arange(np.prod(shape)) * 37 % (101 if "indices" not in sample.traits else 10007)
        scale = 1 if "int" in layer.dtype else SCALE
        x = ((cells.reshape(shape) - 70 * (layer.dtype != "uint8")) * scale).astype(layer.dtype)
        written = ",".join(map(str, shape))
        done = self.call(
            "reshape", OUTPUT, "-o", "-", "--input-shape", written, "--target=onnxruntime"
        )
        if done.returncode != 0:
            return
        tolerance = 1e-2 if layer.dtype == "float16" else 1e-4
        tolerance = 3 * SCALE if sample.traits & {"qdq", "qoperator"} else tolerance
        packed = io.BytesIO()
        np.savez(packed, x, *layer.expected(x))
        run = case.json("run") | {"resized": written, "tolerance": tolerance}
        more = {"resized.npz": packed.getvalue(), "run.json": json.dumps(run).encode()}
        try:
            if Case(case.name, case.files | more).is_right_resized(done.stdout):
                case.files |= more
            else:
                print(f"{case.name}: wrong at {written}: {layer}")
        except CANNOT_RUN as error:
            print(f"{case.name}: ONNX Runtime cannot run it: {str(error)[:150]}")

    def freeze_raises(self):
        for name, old in opset_cases.CASES.items():
            self.freeze(f"raise/{name}", old.model(), "fix", ["--opset", "21"])
        for name, opset in itertools.product(
            ["core/extra-row", "core/last-divisor", "networks/audio1d-legacy-dynamic"], [19, 22]
        ):
            model = onnx.load(FOLDER.parent / name / "model.onnx")
            self.freeze(f"raise/{Path(name).name}-to{opset}", model, "fix", ["--opset", str(opset)])

    def freeze_reshapes(self):
        for path in sorted(FOLDER.parent.glob("baked/*/model.onnx")):
            for size, guess in [
                ("1,3,40,56", []),
                ("1,3,41,30", ["--guess"]),
                ("N,3,H,W", ["--guess"]),
            ]:
                name = f"reshape/{path.parent.name}-{size.replace(',', 'x')}"
                self.freeze(name, onnx.load(path), "reshape", ["--input-shape", size, *guess])


def main(program, archive):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        freezer = Freezer(Path(program).resolve(), Path(scratch))
        freezer.freeze_novel([*exported_samples(), *strided_samples(rng), *adaptive_samples(rng)])
        freezer.freeze_raises()
        freezer.freeze_reshapes()
    write_archive(archive, sorted(freezer.cases, key=lambda case: case.name))
    print(dict(Counter(case.name.split("/")[0] for case in freezer.cases)))


if __name__ == "__main__":
    main(*sys.argv[1:])
