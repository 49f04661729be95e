"""Export a set of networks as cases, beside PyTorch's outputs. `conform export` starts this.

Weights are random, and so nothing is downloaded, but for the sets `pretrained` and `goals`.
"""

import contextlib
import functools
import gc
import io
import logging
import runpy
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from ..cases import Case
from ..contract.generate import ATTEMPTS, source
from ..verdicts import TOLERANCE
from . import GENERATED, SETS
from .parts import Network, nn, torch

# What PyTorch raises for a size that it cannot run, or a network that it cannot export.
FAILURES = (RuntimeError, AssertionError, IndexError, ValueError, TypeError)


def calibrate(module: Any, shape: tuple[int, ...]) -> None:
    """Gives it weights and batch statistics under which every layer shows in the output."""
    for weights in module.parameters():
        if weights.numel() == 1 or weights.std() == 0:
            weights.add_(torch.randn_like(weights) * 0.1)
    norms = [each for each in module.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        module(torch.randn(8, *shape[1:]))
    for norm in norms:
        norm.eval().running_var.add_(0.05)


def run(network: Network, seed: int = 0) -> tuple[Any, Case]:
    """The module, and a case that has no model yet. Sizes that it cannot run are left out."""
    torch.manual_seed(seed)
    module = network.build().eval()
    inputs = [each() if callable(each) else (torch.randn(each),) for each in network.inputs]
    if not network.is_trained:
        calibrate(module, inputs[0][0].shape)
    if network.is_scaled:
        largest = module(*inputs[0]).abs().max()
        *_, last = (m for m in module.modules() if isinstance(m, nn.Conv2d | nn.Linear))
        for weights in last.parameters():
            weights /= largest
    case = Case("", b"", [], [], network.tolerance)
    for arguments in inputs:
        with contextlib.suppress(*FAILURES if case.feeds else ()):
            result = module(*arguments)
            outputs = result if isinstance(result, tuple) else (result,)
            case.expected.append([y.numpy() for y in outputs])
            case.feeds.append({f"x{i or ''}": x.numpy() for i, x in enumerate(arguments)})
    return module, case


def export(module: Any, case: Case, network: Network) -> bytes:
    names, options = list(case.feeds[0]), dict(network.options)
    arguments = tuple(map(torch.from_numpy, case.feeds[0].values()))
    if options.get("dynamo", True):
        options |= {"external_data": False, "verbose": False}
        if network.axes:
            shapes = torch.export.ShapesCollection()
            for x in arguments:
                shapes[x] = dict.fromkeys(network.axes, torch.export.Dim.DYNAMIC)
            options["dynamic_shapes"] = tuple(shapes.dynamic_shapes(module, arguments).values())
    elif network.axes:
        options["dynamic_axes"] = dict.fromkeys(names, {i: "NCHWD"[i] for i in network.axes})
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stderr(io.StringIO()):
        path = Path(scratch, "model.onnx")
        torch.onnx.export(module, arguments, path, input_names=names, **options)
        return path.read_bytes()


def plain_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """TorchScript exports scaled_dot_product_attention only from opset 14."""
    if enable_gqa:
        repeats = int(query.shape[1]) // int(key.shape[1])
        key, value = (each.repeat_interleave(repeats, 1) for each in (key, value))
    scores = query @ key.transpose(-2, -1) * (scale or int(query.shape[-1]) ** -0.5)
    if is_causal:
        attn_mask = torch.arange(key.shape[-2]) <= torch.arange(query.shape[-2])[:, None]
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -torch.inf)
    return (scores if attn_mask is None else scores + attn_mask).softmax(-1) @ value


def write_case(network: Network | Callable[[], Case], folder: Path) -> None:
    if callable(network):
        network().save(folder)
        return
    module, case = run(network)
    replace(case, model=export(module, case, network)).save(folder)
    if network.has_twin:
        twin = replace(network, options={"dynamo": False, "opset_version": 13})
        with mock.patch("torch.nn.functional.scaled_dot_product_attention", plain_attention):
            (folder / "twin.onnx").write_bytes(export(module, case, twin))


def _try_generated(folder: Path, seed: int, attempt: int) -> bool:
    """False if PyTorch cannot run the network at every size, or cannot export it."""
    path = folder / f"attempt_{attempt}.py"  # tracebacks cache source lines by path
    path.write_text(source(seed, attempt))
    drawn = runpy.run_path(str(path))
    options = {"dynamo": drawn["EXPORTER"] == "dynamo", "opset_version": drawn["OPSET"]}
    shapes, axes = drawn["SHAPES"], drawn["DYNAMIC_AXES"]
    network = Network(drawn["Network"], shapes, axes, options, tolerance=TOLERANCE)
    with contextlib.suppress(*FAILURES):
        module, case = run(network, seed)
        if sum(np.isfinite(y).all() and y.any() for (y,) in case.expected) == len(shapes):
            replace(case, model=export(module, case, network)).save(folder)
            path.rename(folder / "network.py")  # which marks the folder as complete
            return True
    path.unlink()
    return False


def write_generated(seed: int, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if not any(_try_generated(folder, seed, attempt) for attempt in range(ATTEMPTS)):
        raise RuntimeError(f"no network of seed {seed} could be exported")


def write_drawn(cases: Iterator[tuple[str, Case]], root: Path, words: list[str]) -> int:
    if words:
        sys.exit("conform: this set is drawn as a whole, and takes no names")
    for name, case in cases:
        print(name, file=sys.stderr, flush=True)
        case.save(root / name)
    return 0


def write_set(chosen: str, root: Path, words: list[str]) -> int:
    """Cases that exist are kept. Returns how many could not be exported."""
    networks = getattr(import_module(f"{__package__}.{SETS[chosen]}"), chosen.upper())
    if isinstance(networks, Iterator):
        return write_drawn(networks, root, words)
    names, failures = [] if words else list(networks), 0
    for word in words:
        if not (found := [name for name in networks if f"{name}-".startswith(f"{word}-")]):
            sys.exit(f"conform: the set '{chosen}' has no '{word}', but: {' '.join(networks)}")
        names += found
    for name in names:
        try:
            if not (root / name / "model.onnx").exists():
                print(name, file=sys.stderr, flush=True)
                write_case(networks[name], root / name)
        except FAILURES as error:
            print(f"  not exported: {str(error)[:200]}", file=sys.stderr, flush=True)
            failures += 1
    return failures


def remember_tables() -> None:
    """dynamo builds the same tables of operators for each export, in most of that export's time."""
    registry = import_module("torch.onnx._internal.exporter._registration").ONNXRegistry
    registry.from_torchlib = staticmethod(functools.cache(registry.from_torchlib))
    utilities: Any = import_module("torch._export.utils")
    utilities._materialize_cpp_cia_ops = functools.cache(utilities._materialize_cpp_cia_ops)
    gc.set_threshold(200_000)


def main(chosen: str, root: str, *names: str) -> int:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    remember_tables()
    with torch.no_grad():
        if chosen != GENERATED:
            return int(write_set(chosen, Path(root), list(names)) > 0)
        for seed in names:
            write_generated(int(seed), Path(root, seed))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
