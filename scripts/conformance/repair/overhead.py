"""poolfix's own share of the time that `fix --run onnxruntime` takes on a large model."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..markdown import print_head, print_row
from .attempts import attempt, workshop

WIDTH, ROWS = 2048, 16


def _save_model(path: Path, megabytes: int, is_external: bool) -> None:
    """A stack of linear layers."""
    rng, nodes, weights = np.random.default_rng(0), [], []
    count = -(-megabytes * 10**6 // (4 * WIDTH**2))
    for i in range(count):
        values = rng.standard_normal((WIDTH, WIDTH), np.float32) * np.float32(WIDTH**-0.5)
        weights.append(numpy_helper.from_array(values, f"w{i}"))
        nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]))
        nodes.append(helper.make_node("Tanh", [f"product{i}"], [f"x{i + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [ROWS, WIDTH])
        for i in (0, count)
    )
    graph = helper.make_graph(nodes, "stack", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path, save_as_external_data=is_external, location=f"{path.name}.data")


def main(arguments: argparse.Namespace) -> int:
    """The share leaves out the reference's runs."""
    statuses = []
    print_head("Weights", "Exit", "Runs", "Runtime, s", "Reference, s", "poolfix, s", "Its share")
    with workshop(arguments.poolfix) as (poolfix, scratch):
        for where in ("inside", "external"):
            path = scratch / f"{where}.onnx"
            _save_model(path, arguments.megabytes, where == "external")
            made = attempt(poolfix, path, scratch / f"{where}-fixed.onnx", run="onnxruntime")
            own = made.seconds - made.seconds_in_runtime - made.seconds_in_reference
            spent = (f"{s:.2f}" for s in (made.seconds_in_runtime, made.seconds_in_reference, own))
            share = own / (own + made.seconds_in_runtime)
            print_row(where, made.status, made.runs, *spent, f"{share:.0%}")
            statuses.append(made.status)
            for each in scratch.glob(f"{where}*"):
                each.unlink()
    return max(statuses)
