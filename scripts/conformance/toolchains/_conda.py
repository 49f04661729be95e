"""Programs that a toolchain needs, and that no wheel has."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path


def conda_prefix(*packages: str) -> Path:
    """A cached folder with these packages from conda-forge, which has what no wheel does."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "poolfix" / "programs" / packages[0].replace("=", "-")
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{prefix}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "ready").exists():
            if not shutil.which("micromamba"):
                raise RuntimeError(f"micromamba is needed to install {', '.join(packages)}")
            shutil.rmtree(prefix, ignore_errors=True)
            options = ["--quiet", "--yes", "--prefix", str(prefix), "--channel", "conda-forge"]
            done = subprocess.run(
                ["micromamba", "create", *options, *packages], capture_output=True, text=True
            )
            if done.returncode != 0:
                raise RuntimeError(f"micromamba cannot install {packages[0]}:\n{done.stderr}")
            (prefix / "ready").touch()
    return prefix
