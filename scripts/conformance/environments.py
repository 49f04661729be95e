"""The pinned runtimes and releases of PyTorch, each in a virtual environment of its own."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import toolchains
from .toolchains import NUMPY, PYTHON

TOOLCHAINS = toolchains.discover()
OLD_NUMPY = "numpy==1.26.4"
# The newest opset that each release, up to the one given, has every kernel for.
ONNXRUNTIME_OPSETS = {(1, 15): 18, (1, 16): 19, (1, 17): 20, (1, 20): 21, (1, 22): 22, (1, 23): 23}
TVM_FFI = {(0, 25): "0.1.12", (0, 26): "0.1.13.post3", (0, 27): "0.1.16"}
# By release, newest first: what goes with it. Each environment takes about 6 GB.
PYTORCH = {
    "2.16.0": [
        *("torchvision==0.29.2", "onnxscript==0.7.2", "onnx-ir==1.2.0", "onnx==1.24.0"),
        *("timm==1.0.32", "transformers==5.27.1", "segmentation-models-pytorch==0.6.0"),
    ],
    "2.8.0": [
        *("torchvision==0.23.0", "onnxscript==0.4.0", "onnx-ir==0.1.7", "onnx==1.18.0"),
        *("timm==1.0.19", "transformers==4.55.4", "segmentation-models-pytorch==0.5.0"),
        "protobuf==6.32.0",  # later ones refuse the booleans that this exporter writes as integers
    ],
}
NEWEST_PYTORCH = next(iter(PYTORCH))


@dataclass(frozen=True)
class Release:
    """One release of a runtime, as PyPI numbers it."""

    family: str
    version: str

    @property
    def series(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    @property
    def name(self) -> str:
        """The name that `poolfix --target` knows it by."""
        return "{}@{}.{}".format(self.family, *self.series)

    @property
    def by_default(self) -> bool:
        return any(release.family == self.family for release in DEFAULT)

    @property
    def tolerance(self) -> float:
        """The least that its results need, which is 0 unless it computes in fewer bits."""
        return TOOLCHAINS[self.family].tolerance if self.family in TOOLCHAINS else 0.0

    def loads(self, opset: int) -> bool:
        """ONNX Runtime alone turns a model away for its opset."""
        limits = (limit for last, limit in ONNXRUNTIME_OPSETS.items() if self.series <= last)
        return self.family != "onnxruntime" or opset <= next(limits, opset)


def _releases(family: str, *versions: str) -> list[Release]:
    return [Release(family, version) for version in versions]


DEFAULT = [
    *_releases("onnxruntime", "1.15.1", "1.20.1", "1.22.1", "1.26.0", "1.32.0"),
    *_releases("openvino", "2023.1.0", "2026.4.0", "2026.5.1"),
    *_releases("opencv", "4.7.0.72", "4.13.0.92", "5.1.0.95"),
    *_releases("tvm", "0.27.0.post1"),
]
EXTRA = [
    Release(name, version)
    for name, toolchain in TOOLCHAINS.items()
    for version in (*toolchain.others, toolchain.version)
]
PINNED = DEFAULT + EXTRA


def _named(*names: str) -> list[Release]:
    return [release for release in PINNED if release.name in names]


GROUPS = {
    "default": DEFAULT,
    "extra": [release for release in EXTRA if not TOOLCHAINS[release.family].needs_gpu],
    "six": _named(
        *("onnxruntime@" + series for series in ("1.15", "1.20", "1.22", "1.26")),
        *("openvino@" + series for series in ("2023.1", "2026.4")),
    ),
}
GROUPS["all"] = DEFAULT + GROUPS["extra"]
GROUPS["eight"] = GROUPS["six"] + _named("opencv@4.7", "opencv@4.13")


def select(names: str) -> list[Release]:
    """Resolve a comma-separated list of groups, families, pinned names or exact releases."""
    chosen: list[Release] = []
    for name in names.split(","):
        family, _, version = name.partition("@")
        found = GROUPS.get(name) or [r for r in PINNED if name in (r.name, r.family)]
        if not found and version.count(".") >= 2 and any(r.family == family for r in PINNED):
            found = [Release(family, version)]
        if not found:
            known = ", ".join([*GROUPS, *(release.name for release in PINNED)])
            raise ValueError(f"unknown runtime '{name}': give an exact release, or one of {known}")
        chosen += [release for release in found if release not in chosen]
    return chosen


def pip_arguments(release: Release) -> list[str]:
    """What to install for a release. Wheels built before NumPy 2 need NumPy 1."""
    version = release.version
    match release.family:
        case "onnxruntime":
            return [f"onnxruntime=={version}", OLD_NUMPY if release.series < (1, 19) else NUMPY]
        case "openvino":
            # Its only other dependency is the telemetry client, which is best left out.
            return ["--no-deps", f"openvino=={version}", OLD_NUMPY, "packaging==25.0"]
        case "opencv":
            numpy = OLD_NUMPY if release.series < (4, 11) else NUMPY
            return [f"opencv-python-headless=={version}", numpy]
        case "tvm":
            # Each release needs the build of its FFI library that it was linked against.
            ffi = TVM_FFI.get(release.series, TVM_FFI[max(TVM_FFI)])
            return [f"apache-tvm=={version}", f"apache-tvm-ffi=={ffi}", "onnx==1.22.0", NUMPY]
        case family:
            return TOOLCHAINS[family].pip_arguments(version)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "poolfix"


def variables() -> dict[str, str]:
    """For a Python of another environment, which is to find this package and nothing else."""
    # Without cached bytecode, importing PyTorch takes half a minute.
    kept = {key: text for key, text in os.environ.items() if not key.startswith("PYTHON")}
    quiet = dict.fromkeys(("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"), "1")
    return kept | quiet | {"PYTHONPATH": str(Path(__file__).parents[1]), "OMP_NUM_THREADS": "1"}


def interpreter(release: Release) -> Path:
    """The Python that has this release, installed first if need be."""
    base = TOOLCHAINS[release.family].python if release.family in TOOLCHAINS else PYTHON
    return environment(release.family, release.version, pip_arguments(release), base)


def pytorch(version: str = NEWEST_PYTORCH) -> Path:
    """The Python that has this PyTorch, both exporters, the model libraries and ONNX Runtime."""
    arguments = [f"torch=={version}", *PYTORCH[version], "onnxruntime==1.32.0", NUMPY]
    arguments.append("pytest==9.2.0")  # for the tests that import PyTorch
    return environment("torch", version, arguments)


def environment(package: str, version: str, arguments: list[str], base: str = PYTHON) -> Path:
    """The Python of a cached environment, which `uv pip install ARGUMENTS` fills on first use."""
    recipe = hashlib.sha256(" ".join(arguments).encode()).hexdigest()[:8]
    name = f"{package}-{version}-{recipe}"
    folder = cache_folder() / "runtimes" / name
    python, ready = folder / "bin" / "python", folder / "ready"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (ready.exists() and python.exists()):
            print(f"installing {package} {version} in {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            _uv("venv", "--no-project", "--python", _base_python(base), str(folder))
            _uv("pip", "install", "--python", str(python), *arguments)
            ready.touch()
    return python


def _base_python(version: str) -> str:
    """This interpreter if it will do, which spares uv a download."""
    return sys.executable if "{}.{}".format(*sys.version_info) == version else version


def _uv(*arguments: str) -> None:
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"uv {' '.join(arguments)} failed:\n{done.stderr}")
