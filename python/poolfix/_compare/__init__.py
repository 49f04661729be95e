"""Runs a model on the installed runtimes, and holds the results against a reference."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .._comparison import Comparison
from .._errors import UsageError
from .._extras import require
from .._options import Names, Runner
from .._sources import Path, Source

Data: TypeAlias = Path | Mapping[str, Any]
Shapes: TypeAlias = str | Mapping[str, Sequence[int]]
TIMEOUT = 300.0


def require_timeout(timeout: float) -> None:
    if not 0 < timeout <= 1e6:
        raise UsageError(f"the timeout is above 0 and up to a million seconds, not {timeout}")


def several(given: Any) -> list[Any]:
    is_one = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def compare(
    source: Source,
    data: Data | Iterable[Data] = (),
    *,
    runtimes: Names = (),
    runner: Runner | None = None,
    reference: Callable[..., Any] | None = None,
    input_shapes: Shapes | Iterable[Shapes] = (),
    tolerance: float | None = None,
    timeout: float = TIMEOUT,
    locate: bool = True,
    save: Path | None = None,
    progress: Callable[[str], object] | None = None,
) -> Comparison:
    """Runs the model on each runtime, by default on all that are installed.

    A `runner` stands for any other device. It is a command, which gets a folder with `model.onnx`
    and `input_0.npy` and so on, and saves `output_0.npy` and so on there. Or it is a function,
    which gets the model's path and the inputs by name, and returns the outputs.

    `data` is a .npz file or a mapping, or several, keyed by the model's input and output names.
    Without it, inputs are seeded, at `input_shapes` or at several sizes. Where it has no outputs,
    they come from the PyTorch module `reference`, or else from the model as `fix` reads it.

    A runtime that differs, refuses, crashes or hangs raises nothing: it makes the result false.
    With `locate` its first wrong node is named, and a small model that shows the fault is written
    into the folder `save`.
    """
    require("compare", "numpy", "onnx")
    from . import run, samples
    from . import runtimes as selection

    oracle = None
    if reference is not None:
        if not callable(reference):
            raise TypeError(f"a reference is a PyTorch module, not {type(reference).__name__}")
        require("a module as the reference", "torch")
        from .._torch import infer_from_arrays

        def oracle(feed: Mapping[str, Any]) -> list[Any]:
            return infer_from_arrays(reference, list(feed.values()))

    request = samples.Request(
        runtimes=selection.select(several(runtimes), runner),
        data=several(data),
        input_shapes=several(input_shapes),
        oracle=oracle,
        tolerance=tolerance,
        timeout=timeout,
        locate=locate,
        save=save,
        progress=progress or (lambda _: None),
    )
    return run.compare(source, request)
