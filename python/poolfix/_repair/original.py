"""The user's model, which a repair reads many times."""

import os
from contextlib import ExitStack
from pathlib import Path

from .. import _sources as sources
from .._errors import FileError

_GZIP = b"\x1f\x8b"


class Original:
    def __init__(self, source: sources.Source, folder: Path) -> None:
        path = sources.path_of(source)
        self.path = path if path is not None and not _is_stream(path) else None
        self.source = self.path or _drained(source, path)
        with ExitStack() as stack:
            model = sources.load(stack, self.source)
            self._stamp = self._stamp_now()
            # As a file that the onnx package and the runtimes can read.
            self.plain = Path(self.path or "").absolute()
            if not self.path or _is_compressed(self.plain):
                self.plain = folder / "poolfix-original.onnx"
                sources.save(model, self.plain)

    def _stamp_now(self) -> tuple[int, ...] | None:
        status = os.stat(self.path) if self.path else None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        if self._stamp_now() != self._stamp:
            raise FileError(f"{self.path}: the file changed during the runs, so nothing is written")


def _is_stream(path: str) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _drained(source: sources.Source, path: str | None) -> bytes:
    return sources.content(source) if path is None else Path(path).read_bytes()


def _is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_GZIP)) == _GZIP
