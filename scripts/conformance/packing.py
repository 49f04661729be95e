"""Many layers side by side in one model, for converters that take long to start."""

from collections.abc import Sequence

from poolfix_runtimes.packing import pack

from .environments import Release
from .runtimes import Refusal, Result, Runtime
from .worker import Feed

PACK_SIZE = 20
SLOW_TO_START = {"litert", "ncnn"}


class PackingRuntime(Runtime):
    """When asked for one of the layers that are `waiting`, it runs others along with it.

    Each has one input and one output. If a pack is refused, its layers run one by one.
    """

    def __init__(self, release: Release, waiting: dict[bytes, Feed]) -> None:
        super().__init__(release)
        self._waiting = waiting
        self._ready: dict[bytes, Result] = {}

    def run(self, model: bytes, feeds: Sequence[Feed]) -> list[Result]:
        if model in self._waiting:
            models = list(self._waiting)
            self._run_pack(models[models.index(model) :][:PACK_SIZE])
        return [self._ready.pop(model)] if model in self._ready else super().run(model, feeds)

    def _run_pack(self, models: Sequence[bytes]) -> None:
        whole, feed = pack([(model, self._waiting.pop(model)) for model in models])
        (result,) = super().run(whole, [feed])
        if not isinstance(result, Refusal):
            self._ready |= {model: [y] for model, y in zip(models, result, strict=True)}
