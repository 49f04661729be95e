"""These tests import PyTorch, so `conformance.with_pytorch` runs them in its environment."""

from contextlib import ExitStack

import pytest
import torch
from conformance.runtimes import Runtime
from conformance.with_pytorch import NEWEST_RUNTIMES

pytest.register_assert_rewrite("exporting")


@pytest.fixture(scope="session")
def runtimes():
    with ExitStack() as stack:
        yield [stack.enter_context(Runtime(name)) for name in NEWEST_RUNTIMES]


@pytest.fixture(params=[False, True], ids=["torchscript", "dynamo"])
def dynamo(request):
    return request.param


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
