"""The lines of the contract, each as a test of what poolfix said against what the runtimes did."""

from collections.abc import Callable
from dataclasses import dataclass

from ..environments import Release
from ..program import Reply
from ..verdicts import REFUSED, RIGHT, WRONG_SHAPE, WRONG_VALUES, got_worse
from .uses import Use

Marks = dict[Release, str]  # one verdict for each declared size


@dataclass(frozen=True)
class Evidence:
    use: Use
    reply: Reply
    before: Marks
    after: Marks  # empty if nothing was written


def _refuses(marks: str) -> bool:
    return set(marks) == {REFUSED}


def _is_right(marks: str) -> bool:
    return set(marks) == {RIGHT}


def _vouches_for(seen: Evidence, release: Release) -> bool:
    """Exit 0 does, whatever it warns of, on each target that was judged."""
    return seen.reply.status == 0 and seen.reply.judges(release)


def wrong(seen: Evidence) -> list[Release]:
    """It loads the model and gets a size wrong. A named target must also load it."""
    must_load = seen.use.target or all(map(_refuses, seen.after.values()))
    return [
        release
        for release, marks in seen.after.items()
        if _vouches_for(seen, release)
        and not _is_right(marks)
        and (must_load or not _refuses(marks))
    ]


def _is_excused(seen: Evidence, release: Release) -> bool:
    return seen.use.may_leave_targets and seen.reply.names(release, "warning")


def traded(seen: Evidence) -> list[Release]:
    """A baked pool of a dynamic model was made dynamic, and so a default target that ran only some
    of the declared sizes now refuses the model. The contract excepts that, if a warning says so."""
    return [
        release
        for release, marks in seen.after.items()
        if seen.use.command == "fix"
        and not seen.use.target
        and not seen.use.may_leave_targets
        and seen.reply.frees_a_pool
        and RIGHT in seen.before[release]
        and not _is_right(seen.before[release])
        and _refuses(marks)
        and seen.reply.names(release, "warning")
    ]


def worse(seen: Evidence) -> list[Release]:
    """It was right at a size, and no longer is, whatever the exit code."""

    def declined(before: str, after: str) -> bool:
        if seen.use.command == "reshape":  # the sizes differ, and `wrong` judges the values
            return _is_right(before) and _refuses(after)
        return any(map(got_worse, before, after))

    return [
        release
        for release, marks in seen.after.items()
        if declined(seen.before[release], marks)
        and not _is_excused(seen, release)
        and release not in traded(seen)
    ]


def silenced(seen: Evidence) -> list[Release]:
    """It used to refuse a size, and now gives a wrong result there."""
    return [
        release
        for release, marks in seen.after.items()
        if seen.use.command == "fix"
        and not _is_excused(seen, release)
        and any(
            before == REFUSED and after in (WRONG_VALUES, WRONG_SHAPE)
            for before, after in zip(seen.before[release], marks, strict=True)
        )
    ]


def unannounced(seen: Evidence) -> list[Release]:
    """A default target refuses the model, as it did the input, and not even a note says so."""
    return [
        release
        for release, marks in seen.after.items()
        if seen.reply.is_clean
        and not seen.use.target
        and _refuses(marks)
        and not _is_right(seen.before[release])
        and not seen.reply.names(release, "note")
    ]


RULES: list[Callable[[Evidence], list[Release]]] = [wrong, worse, silenced, unannounced]
