"""The Python module as this tree has it, on the library that was built with the program."""

import atexit
import importlib
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from conformance.with_pytorch import assemble_package
from on_disk import PROGRAM


def _take_out_of_imports():
    names = [name for name in sys.modules if name.partition(".")[0] == "poolfix"]
    return {name: sys.modules.pop(name) for name in names}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return assemble_package(Path(PROGRAM).parent, tmp_path_factory.mktemp("site"))


@contextmanager
def _importing_from(site):
    """The tests of the wheel import another copy, so this one is forgotten afterwards."""
    other = _take_out_of_imports()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield
    _take_out_of_imports()
    sys.modules.update(other)


@pytest.fixture(scope="module")
def poolfix(site):
    with _importing_from(site):
        yield importlib.import_module("poolfix")


def imported_at_once():
    """For a `with` around the imports of the module's inner parts, at the top of a file."""
    folder = tempfile.mkdtemp(prefix="poolfix-")
    atexit.register(shutil.rmtree, folder)
    return _importing_from(assemble_package(Path(PROGRAM).parent, Path(folder)))
