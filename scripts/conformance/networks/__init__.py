"""Networks to export as cases. The modules here need PyTorch, and run in its environment."""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from .. import environments
from ..contract.generate import source

# Each set is the dictionary of its name, in capitals, in this module.
SETS = {
    "networks": "libraries",
    "variants": "libraries",
    "layers": "idioms",
    "sized": "sized",
    "tabled": "tabled",
    "pretrained": "tabled",
    "stock": "stock",
    "ceil": "stock",
    "devices": "stock",
    "detectors": "detectors",
    "adaptive": "adaptive",
    "goals": "goals",
    "development": "repairs",
    "held_out": "repairs",
}
GENERATED = "generated"


def start(module: str, *arguments: object) -> int:
    """Runs a module of this package in PyTorch's environment."""
    command = [str(environments.pytorch()), "-m", f"{__name__}.{module}", *map(str, arguments)]
    # TorchScript prints the graph of each network that it cannot export.
    done = subprocess.run(command, env=environments.variables(), stdout=subprocess.DEVNULL)
    return done.returncode


def _is_current(folder: Path, seed: int) -> bool:
    """Whether the folder is complete, and holds what the generator now draws."""
    path = folder / "network.py"
    text = path.read_text() if path.exists() else ""
    attempt = re.search(r"attempt (\d+)", text)
    return attempt is not None and text == source(seed, int(attempt[1]))


def generated(seeds: Iterable[int]) -> list[Path]:
    """The folder of each seed. PyTorch is installed and started only for those that are missing."""
    root = environments.cache_folder() / "networks" / f"torch-{environments.NEWEST_PYTORCH}"
    folders = {seed: root / str(seed) for seed in seeds}
    if missing := [str(seed) for seed, folder in folders.items() if not _is_current(folder, seed)]:
        print(f"exporting {len(missing)} networks into {root}", file=sys.stderr)
        if start("export", GENERATED, root, *missing) != 0:
            raise RuntimeError("the export failed")
    return list(folders.values())
