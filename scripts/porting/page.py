"""Builds the web page: the files of page/, and the command as WebAssembly."""

import argparse
import gzip
import os
import shutil
from pathlib import Path

from . import host, toolchain
from .platforms import BROWSER

BUILD = host.ROOT / "build-wheels" / BROWSER.name
SERVED = (".html", ".css", ".js", ".svg")


def _compile() -> Path:
    cross_file = toolchain.prepare(BROWSER)
    print(f"{BROWSER.name}: building poolfix", flush=True)
    if not (BUILD / "build.ninja").exists():
        options = ["-Dtests=disabled", "-Ddefault_library=static", "-Doptimization=s"]
        options.append(f"-Dwerror={'true' if os.environ.get('CI') else 'false'}")
        host.run_tool("meson", "setup", f"--cross-file={cross_file}", *options, BUILD, host.ROOT)
    host.run_tool("meson", "compile", "-C", BUILD, "poolfix:executable")
    return shutil.copyfile(BUILD / "poolfix", BUILD / "poolfix.wasm")


def _licences() -> str:
    libc = host.zig().parent / "lib/libc"
    files = toolchain.licences() | {
        "wasi-libc": libc / "wasi/LICENSE-MIT",
        "musl": libc / "musl/COPYRIGHT",
        "zig": host.zig().parent / "LICENSE",
    }
    return "\n".join(f"==== {name} ====\n\n{file.read_text()}" for name, file in files.items())


def build_page(folder: Path) -> list[Path]:
    """Returns the files that it wrote."""
    host.install_tools()
    sources = [path for path in (host.ROOT / "page").iterdir() if path.suffix in SERVED]
    sources += [_compile(), host.ROOT / "examples/ceil_mode.onnx"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "licences.txt").write_text(_licences())
    return [folder / "licences.txt", *(shutil.copyfile(f, folder / f.name) for f in sources)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/page", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder = parser.parse_args().folder
    files = build_page(folder)
    size = sum(len(gzip.compress(file.read_bytes())) for file in files)
    print(f"{folder}: {len(files)} files, {size / 1000:.0f} kB with gzip")


if __name__ == "__main__":
    main()
