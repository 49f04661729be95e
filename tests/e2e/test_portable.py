"""Only src/system knows the operating system."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
PORTABLE = [path for path in SOURCE.glob("*/*.[ch]") if path.parent.name != "system"]

FORBIDDEN = {
    "a condition": r"^\s*#\s*(if|ifdef|elif|ifndef(?! POOLFIX_\w+_H$))\b",
    "a system's header": r"#include (<(sys/\w+|dirent|fcntl|signal|unistd|windows)\.h>|.*win32\.h)",
    # On Windows these would read the name in the local code page.
    "a file opened by the C library": r"\b(fopen|freopen|gzopen|json_load_file|json_dump_file)\(",
}


@pytest.mark.parametrize("what", FORBIDDEN)
def test_no_other_folder_has(what):
    assert len(PORTABLE) > 100
    pattern = re.compile(FORBIDDEN[what], re.MULTILINE)
    assert [str(path) for path in PORTABLE if pattern.search(path.read_text())] == []
