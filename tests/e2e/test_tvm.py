"""What TVM refuses or gets wrong in exports runs right there after `fix --target tvm`."""

import onnxruntime
import pytest
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, judge
from support import as_bytes, fix
from text_models import feed_for, model_of

FAULTS = {
    "indices": """20 (float[2,2,5,4] x) => (y, i) {
        y, i = MaxPool <kernel_shape = [3,2], strides = [2,2], pads = [1,0,1,0]> (x) }""",
    "lacking": """20 (float[2,4,4,1] x, float[2,4,4] m) => (y, d) {
        y = DFT <onesided = 1> (x) d = Det (m) }""",
    "rounded size": """20 (float[1,1,3,5] x) => (y) <float[4] s = {1,1,1.5,1.7}> {
        y = Resize <mode = "linear"> (x, "", s) }""",
    "stack": """20 (float[2,3] x) => (float[2,3] y) <int64 zero = {0}> {
        s = SequenceConstruct (x, x)
        m = SequenceMap <body = b (float[2,3] a) => (float[2,3] r) { r = Identity (a) }> (s)
        y = SequenceAt (m, zero) }""",
    "sizes": """13 (float[2,3] x) => (float[4] y) <int64[1] zero = {0}, int64[1] one = {1}> {
        s = Shape (x) n = Gather (s, one) end = Sub (n, one) part = Slice (x, zero, end, one)
        flat = Constant <value_ints = [-1]> () y = Reshape (part, flat) }""",
}


@pytest.fixture(scope="module")
def tvm():
    with Runtime("tvm") as started:
        yield started


@pytest.mark.parametrize("text", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_cured(tvm, text):
    model = model_of(text)
    feed = feed_for(model)
    expected = onnxruntime.InferenceSession(as_bytes(model)).run(None, feed)
    fixed = fix(model, "--target=tvm", "--fail-on=warning")
    before, after = (tvm.run(as_bytes(each), [feed])[0] for each in (model, fixed))
    assert judge(before, expected) != RIGHT
    assert judge(after, expected) == RIGHT
