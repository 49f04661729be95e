"""Starts a worker: python start.py ADAPTER

The Python that runs this may be another than poolfix's. It must see this package, but none of those
that are installed beside it.
"""

import sys
from importlib import import_module, util
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
    spec = util.spec_from_file_location(here.name, here / "__init__.py")
    assert spec
    sys.modules[here.name] = util.module_from_spec(spec)
    worker, toolchains = (import_module(f"{here.name}.{name}") for name in ("worker", "toolchains"))
    worker.serve((worker.ADAPTERS | toolchains.ADAPTERS)[sys.argv[1]])
