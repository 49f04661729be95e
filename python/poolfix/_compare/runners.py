"""A user's own way to run a model on a device: a command, or a Python function."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import onnx
from google.protobuf.message import Message
from poolfix_runtimes.process import Refusal, Result, ending, hang, kill
from poolfix_runtimes.worker import Array, Feed, describe

from .._errors import UsageError
from .._options import Runner

Function = Callable[[str, Feed], Any]
Checked = tuple[str, ...] | Function
_COMPLAINT_BYTES = 330  # what a report shows of a refusal, less the words before it


def _split(command: str) -> list[str]:
    """On Windows a backslash is part of a path, and escapes nothing."""
    try:
        return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise UsageError(f"the runner `{command}` cannot be read: {str(error).lower()}") from None


def checked(runner: Runner) -> Checked:
    if callable(runner):
        return runner
    listed = [runner] if isinstance(runner, os.PathLike) else runner
    words = _split(listed) if isinstance(listed, str) else [os.fspath(word) for word in listed]
    if not words:
        raise UsageError("the runner is empty; give a command, such as `python my_board.py`")
    program = shutil.which(os.path.expanduser(words[0]))
    if program is None:
        why = "is not executable" if os.path.exists(words[0]) else "was not found"
        raise UsageError(f"the runner cannot be started: the program '{words[0]}' {why}")
    return (program, *words[1:])


def run(runner: Checked, path: str, outputs: Sequence[str], feed: Feed, timeout: float) -> Result:
    """`feed` has all of the model's inputs, and `outputs` all of its outputs, in its order."""
    if callable(runner):
        return _call(runner, path, outputs, feed, timeout)
    with tempfile.TemporaryDirectory(prefix="poolfix-run-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).absolute()
        _copy_model(Path(path), folder)
        for index, array in enumerate(feed.values()):
            np.save(folder / f"input_{index}.npy", array)
        return _start(runner, folder, len(outputs), timeout)


def _numbers(value: Any) -> Array:
    array = np.array(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"it holds {array.dtype.name}, not numbers")
    return array


# ---- A command ----


def _data_files(message: Message) -> Iterator[str]:
    if isinstance(message, onnx.TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type and field.message_type.name != "ValueInfoProto":
            for each in [value] if isinstance(value, Message) else value:
                yield from _data_files(each)


def _copy_model(path: Path, folder: Path) -> None:
    """Links will not do: converters overwrite their input, and onnx refuses linked data."""
    shutil.copyfile(path, folder / "model.onnx")
    for name in set(_data_files(onnx.load(path, "protobuf", load_external_data=False))):
        copy = Path(os.path.normpath(folder / name))
        if folder not in copy.parents:
            raise UsageError(f"{path}: its external data '{name}' lies outside its folder")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path.parent / name, copy)


def _end_of(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _COMPLAINT_BYTES))
    return " ".join(log.read().decode(errors="replace").split())


def _start(command: Sequence[str], folder: Path, count: int, timeout: float) -> Result:
    """It runs in the current folder, where the command's relative paths lead."""
    # Unlike pipes, files keep no one waiting for a server that the runner has left behind.
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [*command, str(folder)],
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            why = f"{command[0]}: {error.strerror}"
            raise UsageError(f"the runner cannot be started: {why}") from None
        try:
            status = process.wait(timeout)
            result = Refusal(f"ended with {ending(status)}") if status else _collect(folder, count)
        except subprocess.TimeoutExpired:
            result = hang(timeout)
        finally:
            if process.returncode is None:
                kill(process)
                process.wait()
        if isinstance(result, Refusal) and (complaint := _end_of(errors) or _end_of(printed)):
            return Refusal(f"{result.message}: {complaint}", result.is_hang)
        return result


def _collect(folder: Path, count: int) -> Result:
    arrays = []
    for path in (folder / f"output_{index}.npy" for index in range(count)):
        if not path.is_file():
            return Refusal(f"saved no {path.name}")
        try:
            with path.open("rb") as file:
                arrays.append(_numbers(np.lib.format.read_array(file, allow_pickle=False)))
        except Exception as error:  # NumPy raises many kinds for a damaged header
            return Refusal(f"saved a damaged {path.name} ({describe(error)})")
    return arrays


# ---- A function ----


class _Expired(BaseException):
    """No Exception, which the function might catch and go on."""


@contextmanager
def _alarm(timeout: float) -> Iterator[None]:
    """Interrupts Python code and waits, though only in the main thread, and not on Windows."""

    def expire(*_: object) -> None:
        raise _Expired

    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and hasattr(signal, "setitimer")) or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return
    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, timeout)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _call(
    function: Function, path: str, outputs: Sequence[str], feed: Feed, timeout: float
) -> Result:
    try:
        with _alarm(timeout):
            given = function(path, {name: array.copy() for name, array in feed.items()})
    except _Expired:
        return hang(timeout)
    except Exception as error:
        return Refusal(describe(error), isinstance(error, TimeoutError | subprocess.TimeoutExpired))
    if isinstance(given, Mapping):
        if missing := [name for name in outputs if name not in given]:
            return Refusal(f"returned no '{missing[0]}'")
        given = [given[name] for name in outputs]
    try:
        arrays = [_numbers(one) for one in (given if isinstance(given, list | tuple) else [given])]
    except Exception as error:
        return Refusal(f"returned an output that cannot be read ({describe(error)})")
    if len(arrays) < len(outputs):
        return Refusal(f"returned {len(arrays)} of {len(outputs)} outputs")
    return arrays
