"""A sample of tests/pytorch, on the newest PyTorch. `scripts/conform pytorch` runs them all."""

from pathlib import Path

import pytest
from conformance.environments import NEWEST_PYTORCH
from conformance.with_pytorch import run_tests
from on_disk import PROGRAM

pytestmark = pytest.mark.install

SLOW = [
    "computed_from_sizes and dynamo",
    "static_size and dynamo",
    "adaptive_layers and (dynamo-1 or dynamo-3)",
    "ceil_mode and even",
    "older_opsets",
    "test_network and not vgg",
]


def test_export_with_real_pytorch():
    sample = " and ".join(f"not ({words})" for words in SLOW)
    assert run_tests(NEWEST_PYTORCH, Path(PROGRAM).parent, ["-k", sample]) == 0
