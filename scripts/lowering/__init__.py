"""Measures --max-opset on the default exports of real networks."""
