"""Put generated networks through fix, simplifiers, the quantizer and fp16, in several orders."""

import argparse
import logging
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from . import networks
from .cases import Case
from .layers import Layer, random_layers
from .markdown import print_head, print_row
from .optimisers import OPTIMISERS
from .program import Program
from .runtimes import Runtime, started
from .verdicts import RIGHT

RUNTIMES = ("onnxruntime@1.32", "openvino@2026.5")
# Of the largest output. Rounding to 8 bits costs these networks a few percent.
TOLERANCES = {"QDQ": 0.1, "QOperator": 0.1, "fp16": 0.01}
CONVERSIONS = ("fp16", "QDQ")
ORDERS: list[tuple[str, ...]] = [
    *(
        order
        for step in ("onnxsim", "onnxslim", "fp16", "QDQ", "QOperator")
        for order in (("fix", step), (step, "fix"))
    ),
    ("fix", "QDQ", "fix"),
    ("fix", "onnxslim", "QDQ", "fix"),
]


def _within(case: Case, share: float) -> Case:
    """Calibrated steps suit an output's largest cell, so each gets 99 to 100% of a share of it."""
    return replace(case, tolerance=share / 100, scale=lambda wanted: 99 * np.abs(wanted).max())


def quantize(model: bytes, network: Case, form: str) -> bytes:
    quantization, feeds = import_module("onnxruntime.quantization"), iter(network.feeds)
    with tempfile.TemporaryDirectory(prefix="poolfix-") as scratch:
        source, result = Path(scratch, "float.onnx"), Path(scratch, "quantized.onnx")
        source.write_bytes(model)
        quantization.quantize_static(
            source,
            result,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QUInt8,
        )
        return result.read_bytes()


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    wrapped = import_module("onnxruntime.transformers.onnx_model").OnnxModel(model)
    wrapped.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    wrapped.topological_sort()
    converted: onnx.ModelProto = wrapped.model
    return converted


CONVERTERS = OPTIMISERS | {"fp16": to_fp16}


@dataclass(frozen=True)
class Product:
    model: bytes  # empty if a tool gave up
    was_warned: bool  # by a run of fix


class Pipeline:
    """The steps for one network. Orders that begin alike share their work."""

    def __init__(self, poolfix: Program, network: Case) -> None:
        self.poolfix = poolfix
        self.network = network.declared_by(network.model)
        self._verdicts: dict[tuple[tuple[str, ...], str], bool] = {}
        self._products: dict[tuple[str, ...], Product] = {(): Product(network.model, False)}

    def product(self, order: tuple[str, ...]) -> Product:
        if order not in self._products:
            earlier = self.product(order[:-1])
            self._products[order] = self._apply(earlier, order[-1]) if earlier.model else earlier
        return self._products[order]

    def is_right(self, order: tuple[str, ...], runtime: Runtime) -> bool:
        if (order, runtime.name) not in self._verdicts:
            self._verdicts[order, runtime.name] = self._judge(order, runtime)
        return self._verdicts[order, runtime.name]

    def _judge(self, order: tuple[str, ...], runtime: Runtime) -> bool:
        tolerance = max(TOLERANCES.get(step, 2e-4) for step in order)
        model = self.product(order).model
        return bool(model) and _within(self.network, tolerance).judge(runtime, model) == RIGHT

    def _apply(self, earlier: Product, step: str) -> Product:
        if step == "fix":
            reply = self.poolfix("fix", [earlier.model], "--guess")
            return Product(reply.model, earlier.was_warned or not reply.is_clean)
        try:
            if step in ("QDQ", "QOperator"):
                model = quantize(earlier.model, self.network, step)
            else:
                model = CONVERTERS[step](onnx.load_from_string(earlier.model)).SerializeToString()
        except Exception:  # each tool fails with types of its own
            model = b""
        return replace(earlier, model=model)


def network_of(layer: Layer, gain: int = 1) -> Case:
    """The layer between two convolutions. A large gain makes the quantizer's steps exceed 1."""
    return replace(layer, embedded=True).case(gain)


def measure(
    sound: Sequence[Pipeline], runtimes: Sequence[Runtime], orders: Sequence[tuple[str, ...]]
) -> None:
    print_head("Order", *(runtime.name for runtime in runtimes))
    for order in orders:
        cells = []
        for runtime in runtimes:
            counts = Counter(_ending(pipeline, order, runtime) for pipeline in sound)
            cells.append(" / ".join(str(counts[end]) for end in ("right", "told", "silent")))
        print_row(", ".join(order), *cells)


def spoilt_by(pipeline: Pipeline, runtime: Runtime) -> list[str]:
    """The conversions that give a right model only if fix comes after them."""
    return [
        step
        for step in CONVERSIONS
        if pipeline.is_right((step, "fix"), runtime)
        and not pipeline.is_right(("fix", step), runtime)
    ]


def _ending(pipeline: Pipeline, order: tuple[str, ...], runtime: Runtime) -> str:
    if pipeline.is_right(order, runtime):
        return "right"
    product = pipeline.product(order)
    if product.was_warned or not product.model:
        return "told"
    print(f"  {pipeline.network.name} on {runtime.name}: {', '.join(order)}", file=sys.stderr)
    return "silent"


def _networks(arguments: argparse.Namespace) -> list[Case]:
    if not arguments.layers:
        seeds = range(arguments.first, arguments.first + arguments.count)
        return [Case.load(folder) for folder in networks.generated(seeds)]
    layers = random_layers(arguments.first, arguments.count)
    return [network_of(layer, (1, 300)[index % 2]) for index, layer in enumerate(layers)]


def main(arguments: argparse.Namespace) -> int:
    """Fails if, on ONNX Runtime, a model is right with fix after QDQ or fp16, and not before."""
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    with started(RUNTIMES[:1] if arguments.quick else RUNTIMES) as runtimes:
        pipelines = [Pipeline(arguments.program, network) for network in _networks(arguments)]
        sound = [p for p in pipelines if all(p.is_right(("fix",), each) for each in runtimes)]
        print(f"{len(sound)} of {len(pipelines)} are right after fix. Right / told / silent:\n")
        quick = [order for order in ORDERS if len(order) == 2 and set(order) & set(CONVERSIONS)]
        measure(sound, runtimes, quick if arguments.quick else ORDERS)
        spoilt = [(p.network.name, step) for p in sound for step in spoilt_by(p, runtimes[0])]
    print(f"\n{len(spoilt)} right on {RUNTIMES[0]} only with fix last")
    for name, step in spoilt:
        print(f"  {step}: {name}")
    return int(bool(spoilt))
