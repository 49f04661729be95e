"""Exports a PyTorch module so that what each pool meant survives, and fixes the result."""

from typing import Any

from .._extras import require
from .._options import Names
from .._report import Result
from .._sources import Destination


def export(
    module: Any = None,
    args: Any = (),
    path: Destination = None,
    *,
    check: bool | Names | None = None,
    **kwargs: Any,
) -> Result:
    """`torch.onnx.export` and then `fix`. It takes the arguments of both.

    Every pooling call is written so that it holds at every size, whichever exporter is used. The
    model goes to `path`, or else into the result. If a step raises, `path` is left as it was.

    The model is compared with the module, at the traced size and at others. That is the result's
    `comparison`, and a difference makes the result false. It runs on the targets, or else on ONNX
    Runtime, and warns where it cannot. `check=False` skips it; `check=True` or the names of
    runtimes insist on it. `tolerance` is that of `compare`. With `run` or `runner` the model is
    repaired there, as by `fix`, with the module as the reference.
    """
    # PyTorch has other names for two of the arguments.
    module, path = kwargs.pop("model", module), kwargs.pop("f", path)
    if module is None:
        raise TypeError("export needs a module")
    require("export", "torch", "numpy", "onnx")
    from . import run

    return run.export(module, args, path, check, kwargs)
