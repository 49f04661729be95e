"""Measures the built-in targets with the kit of operators, which is `poolfix._kit`."""

import argparse
from importlib import import_module

from ..repair.attempts import workshop


def main(arguments: argparse.Namespace) -> int:
    """Exits with 1 if a target differs, unless it is rewritten."""
    with workshop(arguments.build / "poolfix"):  # only there can `poolfix` be imported
        return int(import_module(".command", __name__).main(arguments))
