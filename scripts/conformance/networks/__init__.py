"""Networks to export as cases. The modules here need PyTorch, and run in its environment."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from .. import environments
from ..contract.generate import source

# Each set has its name, in capitals, in this module: a dictionary, or an iterator of named cases.
SETS = {
    "networks": "libraries",
    "variants": "libraries",
    "layers": "layers",
    "idioms": "idioms",
    "unseen_idioms": "idioms",
    "operators": "operators",
    "unseen_operators": "operators",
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
    variables = environments.variables()
    if any(SETS.get(each) == "operators" for each in command):
        variables["PYTHONPATH"] += os.pathsep + str(_expecttest())
    # TorchScript prints the graph of each network that it cannot export.
    return subprocess.run(command, env=variables, stdout=subprocess.DEVNULL).returncode


def _expecttest() -> Path:
    """PyTorch's samples import it. It is installed apart, so that nothing else has to have it."""
    python = environments.environment("expecttest", "0.3.0", ["expecttest==0.3.0"])
    return next(python.parents[1].glob("lib/*/site-packages"))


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
