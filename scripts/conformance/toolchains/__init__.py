"""Toolchains that the harness installs. To add one, add a file here that is named after it.

The file defines `TOOLCHAIN`, whose adapter is written like those in `poolfix_runtimes.worker`. It
is imported in the runtime's own environment as well as here, so at its top it imports only NumPy.
"""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module

from poolfix_runtimes.worker import Adapter

PYTHON = "3.11"
NUMPY = "numpy==2.2.6"


@dataclass(frozen=True)
class Toolchain:
    version: str  # the pinned release, as PyPI numbers it
    pip_arguments: Callable[[str], list[str]]  # what to install for a release
    adapter: Adapter
    python: str = PYTHON
    others: tuple[str, ...] = ()  # further pinned releases
    tolerance: float = 0.0  # of a device that computes in fewer bits
    needs_gpu: bool = False  # so no group of runtimes has it
    # Called before each start. It installs what pip cannot, and returns environment variables.
    prepare: Callable[[], Mapping[str, str]] = dict


def discover() -> dict[str, Toolchain]:
    """By name. An underscore in a file's name is a hyphen there, and one in front hides a file."""
    return {
        module.name.replace("_", "-"): import_module(f"{__name__}.{module.name}").TOOLCHAIN
        for module in pkgutil.iter_modules(__path__)
        if not module.name.startswith("_")
    }
