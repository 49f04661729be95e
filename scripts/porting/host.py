"""What the building machine must have: Debian's packages and sources, and the tools from PyPI."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "poolfix" / "wheels"
TOOLS = CACHE / "tools"


def run(*command: str | Path, cwd: Path | None = None, **variables: str | Path) -> str:
    """Returns what the command printed. If it fails, shows that and exits."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\nfailed: {' '.join(map(str, command))}")
    return done.stdout


def write_script(path: Path, body: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def install_packages(*packages: str) -> None:
    def is_installed(package: str) -> bool:
        query = ["dpkg-query", "-W", "-f", "${Status}", package]
        return b"ok installed" in subprocess.run(query, capture_output=True).stdout

    missing = [package for package in packages if not is_installed(package)]
    if missing:
        print("installing with apt-get:", *missing, flush=True)
        apt = [*(["sudo"] if os.getuid() else []), "env", "DEBIAN_FRONTEND=noninteractive"]
        run(*apt, "apt-get", "update")
        run(*apt, "apt-get", "install", "-y", "--no-install-recommends", *missing)


def install_tools() -> None:
    wanted = Path(__file__).with_name("requirements.txt")
    installed = TOOLS / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"installing {wanted.relative_to(ROOT)} into {TOOLS}", flush=True)
        install_packages("python3-venv")
        run(sys.executable, "-m", "venv", "--clear", TOOLS)
        run(TOOLS / "bin/python", "-m", "pip", "install", "-r", wanted)
        shutil.copy(wanted, installed)


def run_tool(*command: str | Path, cwd: Path | None = None) -> str:
    return run(*command, cwd=cwd, PATH=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}")


def zig() -> Path:
    (program,) = TOOLS.glob("lib/*/site-packages/ziglang/zig")
    return program


def _codename() -> str:
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def _own_apt(name: str, entry: str) -> list[str]:
    """An apt-get on the machine's mirrors, with lists of its own."""
    state = CACHE / "apt" / name
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    fields = "$(CREATED_BY) $(REPO_URI) $(RELEASE) $(COMPONENT)"
    known = run("apt-get", "indextargets", "--no-release-info", "--format", fields).splitlines()
    entries = {
        f"{entry} {uri} {release} {component}\n"
        for kind, uri, release, component in (
            line.split() for line in known if line.count(" ") == 3
        )
        if kind == "Packages"
        and release.startswith(_codename())
        and component in ("main", "universe")
    }
    (state / "sources.list").write_text("".join(sorted(entries)))
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": os.devnull,
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
    }
    apt = ["apt-get", *(f"-o{key}={value}" for key, value in settings.items())]
    run(*apt, "update")
    return apt


def sources(*packages: str) -> dict[str, Path]:
    """Unpacked, with the distribution's patches. Its protobuf-c suits its own protoc-c."""
    folders = {package: CACHE / "sources" / package for package in packages}
    missing = [package for package, folder in folders.items() if not folder.exists()]
    if missing:
        print("fetching the sources of", *missing, flush=True)
        install_packages("dpkg-dev")
        apt = _own_apt("sources", "deb-src")
        for package in missing:
            download = empty_folder(CACHE / "download")
            fetch = [*apt, "source", "--only-source"]
            if subprocess.run([*fetch, package], cwd=download, capture_output=True).returncode:
                print(f"the mirror lacks the update of {package}, so its release is taken")
                run(*fetch, f"{package}/{_codename()}", cwd=empty_folder(download))
            (unpacked,) = (path for path in download.iterdir() if path.is_dir())
            folders[package].parent.mkdir(exist_ok=True)
            unpacked.rename(folders[package])
    return folders


def arm64_root() -> Path:
    """The C library for qemu. Debian's cross package lacks the modules that iconv loads."""
    root = CACHE / "arm64"
    if not root.exists():
        print("fetching the C library for arm64", flush=True)
        download = empty_folder(CACHE / "download")
        apt = _own_apt("arm64", "deb [arch=arm64]")
        run(*apt, "-oAPT::Architectures::=arm64", "download", "libc6:arm64", cwd=download)
        run("dpkg-deb", "--extract", *download.glob("*.deb"), download / "root")
        (download / "root").rename(root)
    return root


def empty_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path
