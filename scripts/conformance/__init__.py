"""Measure poolfix, and its predictions, on real runtimes. Run `scripts/conform --help`."""
