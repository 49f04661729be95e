"""Export generated networks, beside PyTorch's outputs at each size. Needs PyTorch and onnxscript.

    PYTHONPATH=scripts python -m contract.export DIR SEED...

Each seed gets a folder with network.py, model.onnx and one io_N.npz for each size.
"""

import contextlib
import functools
import gc
import io
import logging
import runpy
import shutil
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from contract.generate import ATTEMPTS, source

AXIS_NAMES = {0: "N", 2: "H", 3: "W"}

torch = import_module("torch")


def write_model(network: Any, x: Any, module: dict[str, Any], path: Path) -> None:
    axes = module["DYNAMIC_AXES"]
    options: dict[str, Any] = {"dynamo": module["EXPORTER"] == "dynamo"}
    if options["dynamo"]:
        options |= {"external_data": False, "verbose": False}
        if axes:
            options["dynamic_shapes"] = (dict.fromkeys(axes, torch.export.Dim.DYNAMIC),)
    elif axes:
        options["dynamic_axes"] = {"x": {axis: AXIS_NAMES[axis] for axis in axes}}
    options |= {"input_names": ["x"], "opset_version": module["OPSET"]}
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        torch.onnx.export(network, (x,), path, **options)


def write_case(folder: Path, seed: int, attempt: int) -> bool:
    """False if PyTorch cannot run the network at every size, or cannot export it."""
    path = folder / f"attempt_{attempt}.py"  # tracebacks cache source lines by path
    path.write_text(source(seed, attempt))
    module = runpy.run_path(str(path))
    torch.manual_seed(seed)
    network = module["Network"]().eval()
    inputs = [torch.randn(shape) for shape in module["SHAPES"]]
    try:
        outputs = [network(x) for x in inputs]
        if not all(y.numel() and y.isfinite().all() and y.any() for y in outputs):
            return False
        write_model(network, inputs[0], module, folder / "model.onnx")
    except (RuntimeError, IndexError, ValueError, TypeError):
        return False
    finally:
        path.unlink()
    for index, (x, y) in enumerate(zip(inputs, outputs, strict=True)):
        np.savez(folder / f"io_{index}.npz", **{"in:x": x.numpy(), "out:0": y.numpy()})
    # Written last, since it marks the folder as complete.
    (folder / "network.py").write_text(source(seed, attempt))
    return True


def export(root: Path, seed: int) -> None:
    folder = root / str(seed)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if not any(write_case(folder, seed, attempt) for attempt in range(ATTEMPTS)):
        raise RuntimeError(f"no network of seed {seed} could be exported")


def remember_tables() -> None:
    """dynamo builds the same tables of operators for each export, in most of that export's time."""
    registry = import_module("torch.onnx._internal.exporter._registration").ONNXRegistry
    registry.from_torchlib = staticmethod(functools.cache(registry.from_torchlib))
    utilities: Any = import_module("torch._export.utils")
    utilities._materialize_cpp_cia_ops = functools.cache(utilities._materialize_cpp_cia_ops)
    gc.set_threshold(200_000)


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    remember_tables()
    with torch.no_grad():
        for argument in sys.argv[2:]:
            export(Path(sys.argv[1]), int(argument))
