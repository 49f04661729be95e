"""Many models side by side in one, for converters that take long to start."""

from collections.abc import Sequence

import onnx
from onnx import compose

from .worker import Feed


def pack(jobs: Sequence[tuple[bytes, Feed]]) -> tuple[bytes, Feed]:
    """One model and one feed. The layers must share an opset."""
    models = [
        compose.add_prefix(onnx.load_from_string(model), f"layer{index:02}_")
        for index, (model, _) in enumerate(jobs)
    ]
    whole = models[0]
    for model in models[1:]:
        whole.graph.MergeFrom(model.graph)
    arrays = [array for _, feed in jobs for array in feed.values()]
    names = [value.name for value in whole.graph.input]
    return bytes(whole.SerializeToString()), dict(zip(names, arrays, strict=True))
