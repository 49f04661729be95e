"""Put generated networks through fix, simplifiers, the quantizer and fp16, in several orders.

    PYTHONPATH=scripts python -m contract.pipeline [COUNT]

Prints the table of docs/pipeline.md.
"""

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

import onnx
from conformance.optimisers import OPTIMISERS
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT

from .command import Poolfix
from .networks import RELATIVE_TOLERANCE, Network, exported

RUNTIMES = ("onnxruntime@1.32", "openvino@2026.5")
# Of the largest output. Rounding to 8 bits costs these networks a few percent.
TOLERANCES = {"QDQ": 0.1, "QOperator": 0.1, "fp16": 0.01}
ORDERS = [
    *(
        order
        for step in ("onnxsim", "onnxslim", "fp16", "QDQ", "QOperator")
        for order in (("fix", step), (step, "fix"))
    ),
    ("fix", "QDQ", "fix"),
    ("fix", "onnxslim", "QDQ", "fix"),
]


def quantize(model: bytes, network: Network, form: str, scratch: Path) -> bytes:
    quantization = import_module("onnxruntime.quantization")
    feeds = iter([{"x": x} for x in network.inputs])
    source, result = scratch / "float.onnx", scratch / "quantized.onnx"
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

    def __init__(self, poolfix: Poolfix, network: Network) -> None:
        self.poolfix = poolfix
        self.network = network.declared_by(network.model)
        self._products: dict[tuple[str, ...], Product] = {(): Product(network.model, False)}

    def product(self, order: tuple[str, ...]) -> Product:
        if order not in self._products:
            earlier = self.product(order[:-1])
            self._products[order] = self._apply(earlier, order[-1]) if earlier.model else earlier
        return self._products[order]

    def is_right(self, order: tuple[str, ...], runtime: Runtime) -> bool:
        tolerance = max(TOLERANCES.get(step, RELATIVE_TOLERANCE) for step in order)
        model = self.product(order).model
        judge = replace(self.network, tolerance=tolerance)
        return bool(model) and set(judge.run(runtime, model).marks) == {RIGHT}

    def _apply(self, earlier: Product, step: str) -> Product:
        if step == "fix":
            reply = self.poolfix("fix", [earlier.model], ("--guess",))
            return Product(reply.model, earlier.was_warned or not reply.is_clean)
        try:
            if step in ("QDQ", "QOperator"):
                model = quantize(earlier.model, self.network, step, self.poolfix.scratch)
            else:
                model = CONVERTERS[step](onnx.load_from_string(earlier.model)).SerializeToString()
        except Exception:  # each tool fails with types of its own
            model = b""
        return replace(earlier, model=model)


def measure(pipelines: Sequence[Pipeline], runtimes: Sequence[Runtime]) -> None:
    """Of the networks that are right after fix alone."""
    sound = [p for p in pipelines if all(p.is_right(("fix",), runtime) for runtime in runtimes)]
    print(f"{len(sound)} of {len(pipelines)} networks. Right / told / silently not right:\n")
    print(f"| Order | {' | '.join(RUNTIMES)} |\n|---|{'--:|' * len(RUNTIMES)}")
    for order in ORDERS:
        cells = []
        for runtime in runtimes:
            counts = Counter(_ending(pipeline, order, runtime) for pipeline in sound)
            cells.append(" / ".join(str(counts[end]) for end in ("right", "told", "silent")))
        print(f"| {', '.join(order)} | {' | '.join(cells)} |", flush=True)


def _ending(pipeline: Pipeline, order: tuple[str, ...], runtime: Runtime) -> str:
    if pipeline.is_right(order, runtime):
        return "right"
    product = pipeline.product(order)
    if product.was_warned or not product.model:
        return "told"
    print(f"  {pipeline.network.name} on {runtime.name}: {', '.join(order)}", file=sys.stderr)
    return "silent"


def main(count: int) -> None:
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory(prefix="poolfix-") as scratch,
        Runtime(RUNTIMES[0]) as first,
        Runtime(RUNTIMES[1]) as second,
    ):
        poolfix = Poolfix(Path(__file__).parents[2] / "build/poolfix", Path(scratch))
        networks = map(Network.load, exported(range(count)))
        measure([Pipeline(poolfix, network) for network in networks], [first, second])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 24)
