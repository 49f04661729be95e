"""Builds poolfix for other platforms, and tests it there."""
