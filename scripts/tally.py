"""Add up JUnit reports into one closing line. A skipped test counts as failed."""

import sys
from xml.etree import ElementTree


def main(paths: list[str]) -> int:
    cases = [case for path in paths for case in ElementTree.parse(path).iter("testcase")]
    failed = sum(
        any(child.tag in ("failure", "error", "skipped") for child in case) for case in cases
    )
    print(f"{len(cases) - failed} passed, {failed} failed")
    return int(failed > 0 or not cases)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
