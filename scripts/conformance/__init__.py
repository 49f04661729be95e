"""Measure poolfix, and its predictions, on real runtimes. Run `scripts/conform --help`."""

import sys
from pathlib import Path

# For poolfix_runtimes, which holds the adapters that `poolfix compare` uses too.
sys.path.append(str(Path(__file__).parents[2] / "python"))
