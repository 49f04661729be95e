"""The archive of what a release wrote and reported, which later releases are held to."""

import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from conformance.verdicts import RIGHT, judge

FOLDER = Path(__file__).parents[1] / "cases" / "released"
INPUT, OUTPUT = "input.onnx", "output.onnx"


@dataclass
class Case:
    """`files` has both models, `run.json`, the two reports, and perhaps `resized.npz`."""

    name: str
    files: dict

    def json(self, stem):
        return json.loads(self.files[f"{stem}.json"])

    def unpack(self, folder):
        Path(folder).mkdir(exist_ok=True)
        for name, content in self.files.items():
            Path(folder, name).write_bytes(content)

    def is_right_resized(self, model):
        """Whether ONNX Runtime gives PyTorch's outputs for the input in `resized.npz`."""
        x, *expected = np.load(io.BytesIO(self.files["resized.npz"])).values()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        outputs = onnxruntime.InferenceSession(model, options).run(None, {"x": x})
        return judge(outputs, expected, self.json("run")["tolerance"]) == RIGHT


def contents(model):
    """The operators and the constants, whatever their names."""
    graph = onnx.load_from_string(model).graph
    constants = (str(onnx.numpy_helper.to_array(each).tolist()) for each in graph.initializer)
    return [node.op_type for node in graph.node], sorted(constants)


def outcomes_in(report):
    """By model, operator and outcome: the targets that a report of `check` names."""
    outcomes = {}
    for file in report["files"]:
        for finding in file["findings"]:
            for deviation in finding["deviations"]:
                key = f"{Path(file['file']).name} {finding['op_type']} {deviation['outcome']}"
                outcomes[key] = sorted({*outcomes.get(key, []), *deviation["targets"]})
    return outcomes


def read_archive(path):
    cases = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name, file = member.name.rsplit("/", 1)
            cases.setdefault(name, {})[file] = archive.extractfile(member).read()
    return [Case(name, files) for name, files in cases.items()]


def write_archive(path, cases):
    with tarfile.open(path, "w:xz") as archive:
        for case in cases:
            for file, content in case.files.items():
                member = tarfile.TarInfo(f"{case.name}/{file}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
