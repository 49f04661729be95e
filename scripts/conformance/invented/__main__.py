"""An invented device as a command, which really crashes and hangs."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import onnx

from .device import Device
from .faults import CrashError


def main(*words: str) -> None:
    folder = Path(words[-1])
    model = onnx.load(folder / "model.onnx")
    weights = {tensor.name for tensor in model.graph.initializer}
    names = [each.name for each in model.graph.input if each.name not in weights]
    feed = {name: np.load(folder / f"input_{index}.npy") for index, name in enumerate(names)}
    try:
        for index, array in enumerate(Device(words[:-1]).run(model, feed)):
            np.save(folder / f"output_{index}.npy", array)
    except CrashError:
        os.kill(os.getpid(), signal.SIGKILL)  # which leaves no core file
    except TimeoutError:
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
