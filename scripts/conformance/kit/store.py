"""Keeps built cases for as long as the code that builds them. Processes may share the file."""

import pickle
import sqlite3
from hashlib import sha256
from pathlib import Path

import onnx
import onnxruntime
from poolfix._kit import cases

BATCH = 200


class Store:
    def __init__(self, folder: Path) -> None:
        sources = ("cases.py", "reference.py")
        code = b"".join(Path(cases.__file__).with_name(name).read_bytes() for name in sources)
        self._maker = sha256(code + f"{onnx.__version__} {onnxruntime.__version__}".encode())
        self._new: list[tuple[bytes, bytes]] = []
        self._database = sqlite3.connect(folder / "cases.sqlite", timeout=120)
        self._database.execute("CREATE TABLE IF NOT EXISTS cases (key PRIMARY KEY, built)")

    def _key(self, case: cases.Case) -> bytes:
        digest = self._maker.copy()
        digest.update(repr(case).encode())
        return digest.digest()

    def _save(self) -> None:
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO cases VALUES (?, ?)", self._new)
        self._new.clear()

    def close(self) -> None:
        self._save()
        self._database.close()

    def __call__(self, case: cases.Case) -> cases.Built | None:
        key = self._key(case)
        rows = self._database.execute("SELECT built FROM cases WHERE key = ?", [key]).fetchall()
        built: cases.Built | None = pickle.loads(rows[0][0]) if rows else cases.build(case)
        if not rows:
            self._new.append((key, pickle.dumps(built)))
        if len(self._new) >= BATCH:
            self._save()
        return built
