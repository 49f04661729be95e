"""ncnn, with its converter pnnx."""

import subprocess
import sysconfig
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from poolfix_runtimes.worker import Array, Feed, Loader, Model, Session

from . import NUMPY, Toolchain, saved


def pip_arguments(version: str) -> list[str]:
    # The converter is a program of its own; only its Python wrapper needs PyTorch.
    return ["--no-deps", f"ncnn=={version}", f"pnnx=={version.split('.')[2]}", NUMPY]


def adapter() -> Loader:
    ncnn = import_module("ncnn")
    converter = Path(sysconfig.get_path("purelib"), "pnnx", "pnnx")

    def load(model: Model, outputs: list[str]) -> Session:
        def run(feed: Feed) -> list[Array]:
            shapes = ",".join(str(list(array.shape)) for array in feed.values())
            options = [f"inputshape={shapes.replace(' ', '')}", "fp16=0"]
            subprocess.run([converter, saved(model), *options], check=True, capture_output=True)
            net = ncnn.Net()
            net.opt.num_threads = 1
            net.opt.use_bf16_storage = net.opt.use_fp16_storage = False
            net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
            if net.load_param("model.ncnn.param") or net.load_model("model.ncnn.bin"):
                raise RuntimeError("the converted model does not load")
            # An ncnn tensor has no batch axis.
            samples = [infer(net, sample) for sample in zip(*feed.values(), strict=True)]
            return [np.stack(output) for output in zip(*samples, strict=True)]

        def infer(net: Any, sample: Sequence[Array]) -> list[Array]:
            with net.create_extractor() as extractor:
                for index, array in enumerate(sample):
                    extractor.input(f"in{index}", ncnn.Mat(array).clone())
                results = [extractor.extract(f"out{index}") for index in range(len(outputs))]
            if any(status for status, _ in results):
                raise RuntimeError("an output cannot be computed")
            return [np.array(result) for _, result in results]

        return run

    return load


TOOLCHAIN = Toolchain("1.0.20261020", pip_arguments, adapter)
