"""The packages that only some functions need."""

from importlib.util import find_spec

from ._errors import UsageError


def require(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        names = " and ".join(missing)
        raise UsageError(f"{purpose} needs {names}: pip install {' '.join(missing)}")
