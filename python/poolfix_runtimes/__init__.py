"""Runs ONNX models on real runtimes and judges the results, for `poolfix compare` and the tests.

This is no public interface. It stands apart from `poolfix` because it is also imported where the
C library is not installed: by `scripts/conform`, and in each runtime's own environment.
"""
