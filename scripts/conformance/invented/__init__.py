"""Invented devices: ONNX Runtime behind seeded faults, to measure `fix --run` on.

A fault is spelled KIND:MARK, such as `attribute-ignored:Conv.dilations`. It strikes each node that
has the mark, in whatever model the device is given. As a runner:

    PYTHONPATH=scripts python -m conformance.invented FAULT... FOLDER
"""
