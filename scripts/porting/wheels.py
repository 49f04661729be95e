"""Builds the wheels and the sdist."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from . import host, toolchain
from .platforms import PLATFORMS, Platform


def build_folder(platform: Platform) -> Path:
    """meson's. It is kept, so that a second build is quick and the unit tests can use it."""
    return host.ROOT / "build-wheels" / platform.name


def _compile(platform: Platform, folder: Path) -> Path:
    """Returns a wheel that is tagged as if it were for this machine."""
    setup = [f"--cross-file={toolchain.prepare(platform)}", "-Dtests=enabled"]
    setup.append(f"-Dwerror={'true' if os.environ.get('CI') else 'false'}")
    print(f"{platform.name}: building poolfix", flush=True)
    build_folder(platform).mkdir(parents=True, exist_ok=True)
    settings = [f"-Cbuild-dir={build_folder(platform)}", *(f"-Csetup-args={s}" for s in setup)]
    command = ["python", "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    host.run_tool(*command, *settings, "--outdir", folder, host.ROOT)
    (wheel,) = folder.glob("*.whl")
    return wheel


def _add_licences(platform: Platform, wheel: Path) -> None:
    licences = toolchain.licences()
    if platform.system == "windows":
        licences["mingw-w64"] = host.zig().parent / "lib/libc/mingw/COPYING"
    host.run_tool("wheel", "unpack", "--dest", wheel.parent, wheel)
    (metadata,) = wheel.parent.glob("*/*.dist-info")
    (metadata / "licenses").mkdir(exist_ok=True)
    for package, file in licences.items():
        shutil.copy(file, metadata / "licenses" / f"{package}.txt")
    host.run_tool("wheel", "pack", "--dest-dir", wheel.parent, metadata.parent)


def _audit(platform: Platform, wheel: Path) -> None:
    """Fails if the wheel needs more of a Linux than its tag promises."""
    verdict = " ".join(host.run_tool("auditwheel", "show", wheel).split())
    if f'platform tag: "{platform.tag.split(".")[0]}"' not in verdict:
        raise SystemExit(verdict)


def build_wheel(platform: Platform, destination: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        wheel = _compile(platform, Path(folder))
        _add_licences(platform, wheel)
        # The module goes through ctypes, so it is tied to no version of Python.
        tags = ["--python-tag=py3", "--abi-tag=none", f"--platform-tag={platform.tag}"]
        wheel = wheel.with_name(host.run_tool("wheel", "tags", *tags, wheel).strip())
        if platform.system == "linux":
            _audit(platform, wheel)
        return Path(shutil.copy(wheel, destination))


def build_sdist(destination: Path) -> Path:
    """Of the latest commit."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["python", "-m", "build", "--sdist", "--no-isolation", "--skip-dependency-check"]
        host.run_tool(*command, "--outdir", folder, host.ROOT)
        (sdist,) = Path(folder).iterdir()
        return Path(shutil.copy(sdist, destination))


def main() -> None:
    everything = [*PLATFORMS, "sdist"]
    parser = argparse.ArgumentParser(prog="scripts/wheels", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"of {', '.join(everything)}")
    arguments = parser.parse_args()
    for part in set(arguments.parts) - set(everything):
        parser.error(f"{part} is none of {', '.join(everything)}")

    arguments.folder.mkdir(parents=True, exist_ok=True)
    host.install_tools()
    for part in arguments.parts or everything:
        if part == "sdist":
            print(build_sdist(arguments.folder), flush=True)
        else:
            print(build_wheel(PLATFORMS[part], arguments.folder), flush=True)


if __name__ == "__main__":
    main()
