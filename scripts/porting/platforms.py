"""The platforms that get a wheel, and that of the web page."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    name: str
    system: str  # meson's names
    cpu: str
    zig_target: str
    tag: str
    flags: str = ""  # for every call of the compiler

    @property
    def program(self) -> str:
        return "poolfix.exe" if self.system == "windows" else "poolfix"


def _manylinux(cpu: str) -> Platform:
    tag = f"manylinux_2_17_{cpu}.manylinux2014_{cpu}"
    return Platform(f"linux-{cpu}", "linux", cpu, f"{cpu}-linux-gnu.2.17", tag)


PLATFORMS = {
    platform.name: platform
    for platform in (
        _manylinux("x86_64"),
        _manylinux("aarch64"),
        Platform("windows", "windows", "x86_64", "x86_64-windows-gnu", "win_amd64"),
        Platform("macos", "darwin", "aarch64", "aarch64-macos.11.0", "macosx_11_0_arm64"),
    )
}

# A failed allocation unwinds with longjmp, which WebAssembly has only as an exception.
BROWSER = Platform(
    "wasi", "wasi", "wasm32", "wasm32-wasi", "", "-mexception-handling -mllvm -wasm-enable-sjlj"
)
