"""A runner for `poolfix fix --runner`, with OpenCV in the place of your device.

    poolfix fix model.onnx -o fixed.onnx --runner "python opencv_runner.py"

poolfix adds the name of a folder that holds the model and its inputs.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import onnx


def main(folder: Path) -> None:
    model = str(folder / "model.onnx")
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    net = cv2.dnn.readNetFromONNX(model)
    for index, name in enumerate(each.name for each in graph.input if each.name not in weights):
        net.setInput(cv2.Mat(np.load(folder / f"input_{index}.npy"), wrap_channels=False), name)
    for index, array in enumerate(net.forward([each.name for each in graph.output])):
        np.save(folder / f"output_{index}.npy", array)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
