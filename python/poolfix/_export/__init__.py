"""Exports a PyTorch module so that what each pool meant survives, and fixes the result."""

from typing import Any

from .._extras import require
from .._options import Names
from .._report import Result
from .._sources import Destination


def export(
    module: Any,
    args: Any = (),
    path: Destination = None,
    *,
    check: bool | Names = False,
    **kwargs: Any,
) -> Result:
    """`torch.onnx.export` and then `fix`. It takes the arguments of both.

    Every pooling call is written so that it holds at every size, whichever exporter is used. The
    model goes to `path`, or else into the result. If either step raises, `path` is left as it was.

    `check` is true, or names runtimes. The model is then compared with the module, at the traced
    size and at others. That is the result's `comparison`, and a difference makes the result false.
    `tolerance` is that of `compare`.
    """
    require("export", "torch", "numpy", "onnx")
    from . import run

    return run.export(module, args, kwargs.pop("f", path), check, kwargs)
