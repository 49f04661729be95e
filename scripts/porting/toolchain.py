"""A compiler for a platform, with the libraries that poolfix links, as a meson cross file."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from . import host
from .platforms import BROWSER, Platform


@dataclass(frozen=True)
class Library:
    package: str  # the distribution's source package
    module: str  # its name to pkg-config
    sources: str  # a pattern
    headers: tuple[str, ...]
    licence: str | None  # None for one that no wheel holds


LIBRARIES = (
    Library("protobuf-c", "libprotobuf-c", "protobuf-c/*.c", ("protobuf-c/*.h",), "LICENSE"),
    Library("jansson", "jansson", "src/*.c", ("src/jansson.h",), "LICENSE"),
    Library("zlib", "zlib", "[acditz]*.c", ("zlib.h", "zconf.h"), "README"),
    Library("cmocka", "cmocka", "src/cmocka.c", ("include/cmocka.h",), None),
)

# What the libraries' own configure steps would find, on every platform.
FEATURES = """
    HAVE_ATOMIC_BUILTINS HAVE_FCNTL_H HAVE_INTTYPES_H HAVE_SCHED_H HAVE_SCHED_YIELD
    HAVE_SIGNAL_H HAVE_STDINT_H HAVE_SYS_STAT_H HAVE_SYS_TYPES_H HAVE_UNISTD_H USE_URANDOM
"""

# macOS has iconv in a library of its own, and zig knows only the C library.
ICONV_STUB = """\
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /usr/lib/libiconv.2.dylib
current-version: 7
compatibility-version: 7
exports:
  - targets: [ arm64-macos ]
    symbols: [ _iconv, _iconv_close, _iconv_open ]
...
"""


def _sources() -> dict[str, Path]:
    return host.sources(*(library.package for library in LIBRARIES))


def licences() -> dict[str, Path]:
    """Of what is linked in, by package."""
    folders = _sources()
    return {
        library.package: folders[library.package] / library.licence
        for library in LIBRARIES
        if library.licence
    }


def _describe(prefix: Path, module: str, version: str, flags: str) -> None:
    (prefix / "pkgconfig" / f"{module}.pc").write_text(
        f"Name: {module}\nDescription:\nVersion: {version}\n"
        f"Cflags: -isystem {shlex.quote(str(prefix / 'include'))}\nLibs: {flags}\n"
    )


def _configure_jansson(source: Path, include: Path) -> None:
    template = (source / "src/jansson_config.h.in").read_text().replace("@json_inline@", "inline")
    (include / "jansson_config.h").write_text(re.sub(r"@json_have_\w+@", "1", template))
    (include / "jansson_private_config.h").touch()


def _build(library: Library, source: Path, prefix: Path, features: str) -> None:
    for pattern in library.headers:
        for header in source.glob(pattern):
            folder = prefix / "include" / ("protobuf-c" if "protobuf" in pattern else "")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / header.name).write_bytes(header.read_bytes())
    objects = host.empty_folder(prefix / "objects")
    flags = ["-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-w", f"-I{prefix / 'include'}"]
    flags += [f"-I{source / 'include'}", *(f"-D{name}" for name in features.split())]
    flags.append("-fno-define-target-os-macros")  # zlib takes TARGET_OS_MAC for Mac OS 9
    for file in sorted(source.glob(library.sources)):
        host.run(prefix / "cc", *flags, "-c", file, "-o", objects / f"{file.stem}.o")
    archive = prefix / f"lib{library.package}.a"
    archive.unlink(missing_ok=True)
    host.run(prefix / "ar", "rcs", archive, *sorted(objects.iterdir()))
    version = re.findall(r"\((?:\d+:)?([\d.]*\d)", (source / "debian/changelog").read_text())[0]
    _describe(prefix, library.module, version, shlex.quote(str(archive)))


def _cross_file(platform: Platform, prefix: Path) -> str:
    return f"""\
[binaries]
c = '{prefix / "cc"}'
ar = '{prefix / "ar"}'
pkg-config = 'pkg-config'

[built-in options]
c_args = ['-g0']
c_link_args = ['-s', '-L{prefix}']

[properties]
needs_exe_wrapper = true
pkg_config_libdir = '{prefix / "pkgconfig"}'

[host_machine]
system = '{platform.system}'
cpu_family = '{platform.cpu}'
cpu = '{platform.cpu}'
endian = 'little'
"""


def prepare(platform: Platform) -> Path:
    """Returns the cross file. What it names is built anew when the recipe has changed."""
    prefix = host.CACHE / platform.name
    cross_file, stamp = prefix / "cross.ini", prefix / "recipe"
    recipe = f"{platform}{Path(__file__).read_text()}{host.run(host.zig(), 'version')}"
    if stamp.exists() and stamp.read_text() == recipe:
        return cross_file

    folders = _sources()
    print(f"{platform.name}: building the libraries", flush=True)
    (host.empty_folder(prefix) / "pkgconfig").mkdir()
    zig = shlex.quote(str(host.zig()))
    host.write_script(
        prefix / "cc", f'exec {zig} cc -target {platform.zig_target} {platform.flags} "$@"'
    )
    host.write_script(prefix / "ar", f'exec {zig} ar "$@"')
    _configure_jansson(folders["jansson"], host.empty_folder(prefix / "include"))
    features = FEATURES if platform == BROWSER else f"{FEATURES} HAVE_GETPID"
    for library in LIBRARIES:
        if library.licence or platform != BROWSER:  # cmocka needs signals
            _build(library, folders[library.package], prefix, features)
    if platform.system == "darwin":
        (prefix / "libiconv.tbd").write_text(ICONV_STUB)
    cross_file.write_text(_cross_file(platform, prefix))
    stamp.write_text(recipe)
    return cross_file
