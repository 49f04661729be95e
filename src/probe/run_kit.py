"""A runner for poolfix. Adapt `run` to your device, and then start one of these:

    poolfix probe KIT --runner "python run_kit.py"    # `fix` and `compare` take it too
    python run_kit.py                                 # in the kit, where poolfix is not installed

Each case runs in a process of its own, so a crash or a hang counts as a refusal of that case.
Cases that have their answer are skipped. Afterwards: poolfix learn KIT -o device.json
"""

import io
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

TIMEOUT_SECONDS = 600
CANNOT_SAVE = 74  # the exit status of a case whose answer could not be written


def run(model: Path, inputs: Sequence[Any]) -> Sequence[Any]:
    """Convert the model as you would a real one, run it, and return its outputs in order.

    Arrays are in ONNX's layout, with the channels first. Raise an exception if the device refuses
    the model, or leaves a node to the CPU. This example uses ONNX Runtime.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_module("onnxruntime")
    session = runtime.InferenceSession(str(model), providers=["CPUExecutionProvider"])
    return list(session.run(None, {x.name: inputs[i] for i, x in enumerate(session.get_inputs())}))


def save(case: Path, outputs: Sequence[Any]) -> None:
    """The first output appears last, because it marks the case as done."""
    for index, output in reversed(list(enumerate(outputs))):
        np.save(content := io.BytesIO(), output)
        draft = case / f"output_{index}.part"
        draft.write_bytes(content.getvalue())
        draft.replace(draft.with_suffix(".npy"))


def drop_unfinished(case: Path) -> None:
    if not (case / "output_0.npy").exists():
        for path in list(case.glob("output_*")):
            path.unlink(missing_ok=True)


def answer(case: Path) -> None:
    inputs = [np.load(case / f"input_{i}.npy") for i, _ in enumerate(case.glob("input_*.npy"))]
    outputs = run(case / "model.onnx", inputs)
    try:
        save(case, outputs)
    except OSError as error:
        print(f"{case}: cannot save the answer: {error.strerror}", file=sys.stderr)
        sys.exit(CANNOT_SAVE)
    finally:
        drop_unfinished(case)


def attempt(case: Path) -> str:
    command = [sys.executable, __file__, str(case)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return "refused: timed out"
    finally:
        drop_unfinished(case)
    complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if done.returncode == CANNOT_SAVE:
        sys.exit(complaint)  # going on would make a full disk look like refusals
    return "answered" if (case / "output_0.npy").exists() else f"refused: {complaint}"


def main() -> None:
    # Leaving by an exception ends the running case, and removes what it has half written.
    for number in (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    for name in sys.argv[1:]:
        answer(Path(name))
    for model in [] if sys.argv[1:] else sorted(Path(__file__).parent.glob("*/model.onnx")):
        if not (model.parent / "output_0.npy").exists():
            print(model.parent.name, attempt(model.parent), flush=True)


if __name__ == "__main__":
    main()
