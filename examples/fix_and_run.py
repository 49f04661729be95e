"""Fix a model that export.py wrote, and run it on ONNX Runtime before and after.

    python fix_and_run.py ceil_mode.onnx fixed.onnx

Needs poolfix and onnxruntime. It exits 1 unless the fixed model gives PyTorch's output.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import poolfix


def matches_pytorch(model: Path, recorded: Path) -> bool:
    with np.load(recorded) as arrays:
        image, expected = arrays["image"], arrays["features"]
    session = onnxruntime.InferenceSession(str(model), providers=["CPUExecutionProvider"])
    (actual,) = session.run(None, {"image": image})
    if actual.shape != expected.shape:
        print(f"{model}: shape {actual.shape}, but PyTorch gives {expected.shape}")
        return False
    difference = float(np.abs(actual - expected).max())
    print(f"{model}: shape {actual.shape}, at most {difference:.1e} from PyTorch")
    return difference < 1e-5


def main(exported: Path, fixed: Path) -> int:
    onnxruntime.set_default_logger_severity(3)  # it warns about the wrongly declared shape
    print(poolfix.fix(exported, fixed))
    print(poolfix.verify(exported, fixed))
    recorded = exported.with_suffix(".npz")
    matches_pytorch(exported, recorded)
    return 0 if matches_pytorch(fixed, recorded) else 1


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
