"""The samples of a repair: those of the search, and those that it must not see."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from poolfix_runtimes.process import Refusal, Result
from poolfix_runtimes.worker import Array, Feed

from .._compare.baseline import Baselines
from .._compare.inputs import Trial
from .._compare.samples import Samples

_FEW_CELLS = 8  # such an input holds settings, and no data


class NoReferenceError(Exception):
    pass


def divide(samples: Samples) -> tuple[list[Trial], list[Trial]]:
    """The search's samples, and the last of several files of data."""
    request = samples.request
    if samples.chance.outputs and not (request.data or request.oracle):
        raise NoReferenceError(samples.chance.note)
    trials = samples.trials()
    for trial in trials:
        itself = [trial.wanted.get(name, np.zeros(0)) for name in samples.graph.outputs]
        if (why := samples.judge(itself, trial)).outcome == "no-reference":
            raise NoReferenceError(why.detail or trial.doubt or "; ".join(samples.notes))
    return (trials[:-1], trials[-1:]) if len(request.data) > 1 else (trials, [])


def drawn(samples: Samples, like: Trial, of_repaired: Callable[[], Baselines]) -> Iterator[Trial]:
    """Variations of a sample. Where its outputs are data, a model that gives those is asked."""
    reference = samples.ask_reference
    if not samples.has_reference:
        known = like.feed, like.wanted, samples.tolerance
        if not (baseline := samples.baselines.agreeing(*known) or of_repaired().agreeing(*known)):
            raise NoReferenceError(
                "the model runs right on the data, but nothing here can make another sample to "
                "test it on; give a second file"
            )
        reference = baseline.run
    for seed in itertools.count(1):
        if not (feeds := _variations(like.feed, seed)):
            return
        trials = (_trial(samples, feed, reference(feed), like) for feed in feeds)
        if (trial := next(filter(None, trials), None)) is None:
            raise NoReferenceError("the reference refuses every other sample")
        yield trial


def loud(samples: Samples, like: Trial, factor: int) -> Trial | None:
    """With larger numbers. None without any, or if the reference's results are not finite."""
    floats = {name: x for name, x in like.feed.items() if x.dtype.kind == "f"}
    feed = like.feed | {name: np.asarray(x * factor, x.dtype) for name, x in floats.items()}
    trial = _trial(samples, feed, samples.ask_reference(feed), like) if floats else None
    return trial if trial and all(np.isfinite(y).all() for y in trial.wanted.values()) else None


def _trial(samples: Samples, feed: Feed, result: Result, like: Trial) -> Trial | None:
    if isinstance(result, Refusal):
        return None
    outputs = dict(zip(samples.graph.outputs, result, strict=True))
    trial = Trial(feed, None, {name: outputs[name] for name in like.wanted})
    return trial if samples.judge(result, trial).agrees else None


def _variations(feed: Feed, seed: int) -> list[Feed]:
    """Other inputs of the same kind, best first. Masks and settings are the last to change."""
    generator = np.random.default_rng(seed)

    def is_data(array: Array) -> bool:
        return array.size > _FEW_CELLS and (array.dtype.kind == "f" or len(np.unique(array)) > 2)

    def shuffled(array: Array) -> Array:
        return generator.permutation(array.ravel()).reshape(array.shape)

    def nudged(array: Array) -> Array:
        return np.asarray(array * generator.uniform(0.8, 1.0, array.shape), array.dtype)

    ways: list[tuple[Callable[[Array], bool], Callable[[Array], Array]]] = [
        (is_data, shuffled),
        (lambda array: array.dtype.kind == "f", nudged),
        (lambda _: True, shuffled),
    ]
    feeds = [{n: change(a) if fits(a) else a for n, a in feed.items()} for fits, change in ways]
    return [new for new in feeds if any(not np.array_equal(new[n], feed[n]) for n in feed)]
