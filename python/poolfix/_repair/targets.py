"""Tells the targets that describe the device from those that the model must suit as well."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .. import _sources as sources
from .._compare.runtimes import Installed
from .._errors import FileError, UsageError
from .._options import Options, build, family_of, is_target_file, runtimes_for, targets_in
from .knowledge import has_content


@dataclass(frozen=True)
class Named:
    extends: list[str]  # the built-in targets that describe the device
    is_assumed: bool  # the user has not named those
    others: list[sources.Path]
    stand_for_it: list[str]  # the names of those others whose predictions a run overrules


def _is_accepted(options: Options) -> bool:
    try:
        with ExitStack() as stack:
            build(stack, options)
    except UsageError:
        return False
    return True


def _built_in(installed: Installed) -> list[str]:
    release = ".".join(installed.version.split(".")[:2])
    names = (f"{installed.family}@{release}", installed.family)
    return [name for name in names if _is_accepted({"targets": name})][:1]


def _check_learnt(path: Path, options: Options) -> None:
    """A file that is no target file must not be replaced, and a search must not be in vain."""
    if path.suffix.lower() != ".json":
        raise UsageError(f"{path}: --learn writes a target file, whose name ends in .json")
    if not path.absolute().parent.is_dir():
        raise FileError(f"{path}: there is no such folder")
    if has_content(path):
        with ExitStack() as stack:
            build(stack, {"rules": options.get("rules", ()), "targets": path})


def divide(options: Options, installed: Installed, learn: Path | None) -> Named:
    """A runner has no name, so every target is taken to describe it."""
    if learn:
        _check_learnt(learn, options)
    items = list(targets_in(options))
    is_runner = installed.runner is not None
    extends = [
        str(each)
        for each in items
        if not is_target_file(each) and (is_runner or family_of(str(each)) == installed.family)
    ]
    others = [each for each in items if each not in extends and not _is_same(each, learn)]
    files = [each for each in others if is_target_file(each)]
    own = runtimes_for({"targets": files, "rules": options.get("rules", ())}) if files else []
    names = [runtime["name"] for runtime in own[-len(files) :]]
    return Named(extends if items or is_runner else _built_in(installed), not items, others, names)


def _is_same(target: sources.Path, learn: Path | None) -> bool:
    return learn is not None and os.path.realpath(target) == os.path.realpath(learn)
