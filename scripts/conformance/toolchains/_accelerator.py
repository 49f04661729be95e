"""What the adapters for accelerators share."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from poolfix_runtimes.worker import Loader, Model, Session


class LeftToCpuError(Exception):
    """The model loads, but these operators do not run on the accelerator."""


def forbid_cpu(operators: Iterable[str]) -> None:
    if names := sorted(set(operators)):
        raise LeftToCpuError(", ".join(names))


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


def provider_loader(provider: str, library: str | None, settings: Mapping[str, str]) -> Loader:
    """One of ONNX Runtime's execution providers, which is built in if it has no library."""
    ort = import_module("onnxruntime")
    ort.disable_telemetry_events()
    if library:
        ort.register_execution_provider_library(provider, library)
        device = next(each for each in ort.get_ep_devices() if each.ep_name == provider)

    def open_session(model: Model) -> Any:
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if library:
            options.add_provider_for_devices([device], dict(settings))
        built_in = None if library else [(provider, dict(settings))]
        return ort.InferenceSession(model, options, built_in, enable_fallback=False)

    def load(model: Model, outputs: list[str]) -> Session:
        session = open_session(model)
        parts = session.get_provider_graph_assignment_info()
        on_cpu = (part for part in parts if part.ep_name != provider)
        forbid_cpu(node.op_type for part in on_cpu for node in part.get_nodes())
        return lambda feed: session.run(outputs, feed)

    return load
