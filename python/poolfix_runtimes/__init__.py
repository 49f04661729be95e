"""Runs ONNX models on real runtimes, for `poolfix compare` and the conformance sweep.

This is no public interface. It stands apart from `poolfix` because it is also imported where the
C library is not installed: by the sweep, and in each runtime's own environment.
"""
