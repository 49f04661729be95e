"""Keeps a signal or a full disk from leaving partial files."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """A signal that would end the process at once does so after the body has cleaned up.

    Signals that the program handles itself are left to it.
    """
    caught: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        caught.append(number)
        if len(caught) == 1:
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    known = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP") if is_main)
    deadly = [number for number in known if number and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in deadly:
            signal.signal(number, unwind)
        yield
    finally:
        for number in deadly:
            signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])


def write_together(folder: str | os.PathLike[str], contents: Mapping[str, bytes]) -> None:
    """No file is put in place until all are whole."""
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".poolfix-", dir=folder) as drafts:
        for name, content in contents.items():
            Path(drafts, name).write_bytes(content)
        for name in contents:
            Path(drafts, name).replace(Path(folder, name))
