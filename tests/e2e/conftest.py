import os
from contextlib import ExitStack

import pytest
from conformance.environments import select
from conformance.runtimes import Runtime

pytest.register_assert_rewrite("on_disk", "repairing", "support")


@pytest.fixture(scope="session")
def runtimes():
    """Real runtimes with their optimisers on, each in its own environment and process."""
    releases = select(os.environ.get("POOLFIX_RUNTIMES", "eight"))
    with ExitStack() as stack:
        yield [stack.enter_context(Runtime(release)) for release in releases]


@pytest.fixture(scope="session")
def onnxruntimes(runtimes):
    return [runtime for runtime in runtimes if runtime.release.family == "onnxruntime"]


@pytest.fixture(scope="session")
def six(runtimes):
    """ONNX Runtime and OpenVINO."""
    return [runtime for runtime in runtimes if runtime.release.family != "opencv"]


@pytest.fixture(scope="module")
def reference():
    """A sound runtime, whose outputs are the expected ones."""
    with Runtime("onnxruntime@1.26") as runtime:
        yield runtime
