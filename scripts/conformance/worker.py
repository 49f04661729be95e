"""Every adapter of the sweep. It runs inside a runtime's environment:

python -m conformance.worker FAMILY
"""

import sys

from poolfix_runtimes.worker import ADAPTERS, Array, Feed, onnxruntime, serve

from . import toolchains

__all__ = ["FAMILIES", "Array", "Feed", "onnxruntime"]
FAMILIES = ADAPTERS | {name: each.adapter for name, each in toolchains.discover().items()}

if __name__ == "__main__":
    serve(FAMILIES[sys.argv[1]])
