"""The kit of operators, which measures what a runtime or a device makes of each one.

seeds -> cases -> survey, which asks for answers -> learn -> clauses

`given` adds whole models as cases, and `device` is what `poolfix probe -o` runs.
"""

import os

# ONNX Runtime computes the right results in this process, and must report to nobody.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()
