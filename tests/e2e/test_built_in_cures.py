"""Faults of the default targets that a cure mends, on the real releases."""

import pytest
from conformance.runtimes import Runtime
from conformance.verdicts import RIGHT, judge_all
from support import as_bytes, assert_right, assert_settled, fix
from text_models import feed_for, model_of

LISTS = """int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] back = {-1},
    int64[1] end = {9223372036854775807}"""
SCATTERED_BOOL = """18 (float[6] x, float[3] z) => (y) <float zero = {0}, int64[3] at = {1, 4, 1}> {
    a = Less (x, zero) b = Less (z, zero) y = ScatterElements <reduction = "add"> (a, at, b) }"""
FAULTS = {
    "tvm": {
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
        "differences": f"""20 (float[1,3,H,W] x) => (y) <{LISTS}> {{
            a = Slice (x, one, end, two) b = Slice (x, zero, back, two) y = Sub (a, b) }}""",
        "joined parts": f"""20 (float[1,3,H,W] x) => (y) <{LISTS}> {{
            a = Slice (x, one, end, two) b = Slice (x, zero, back, two)
            y = Concat <axis = 1> (a, b) }}""",
        "flip": """13 (float[1,3,H,W] x) => (y)
            <int64[1] back = {-1}, int64[1] end = {-9223372036854775807}> {
            f = Slice (x, back, end, back, back) y = Add (x, f) }""",
        "one slope": "20 (float[1,3,H,W] x, float[1] w) => (y) { y = PRelu (x, w) }",
        "scattered bool": SCATTERED_BOOL,
    },
    "opencv@4.13": {
        "norm of one cell": """13 (float[3,2,1,4] x) => (y) {
            y = ReduceL2 <axes = [2], keepdims = 0> (x) }""",
        "flipped weights": """13 (float[1,2,5,5] x, float[3,2,3,3] w) => (y)
            <int64[2] back = {-1, -1}, int64[2] end = {-9, -9}, int64[2] sides = {2, 3}> {
            f = Slice (w, back, end, sides, back) y = Conv <kernel_shape = [3, 3]> (x, f) }""",
    },
    "opencv@5.1": {
        "learnt position": """20 (float[1,8,4,4] x, float[1,4,4,4] w_grid, float[8,4,1,1] w)
            => (y) { c = Conv <kernel_shape = [1, 1]> (w_grid, w) y = Add (c, x) }""",
        "capitals": """20 (float[2,3,4] x, float[2,5,4] z) => (y) {
            y = Einsum <equation = "bQd,bKd->bQK"> (x, z) }""",
        "last state": f"""14 (float[3,1,5] x, float[1,16,5] w, float[1,16,4] wr, float[1,32] wb,
            float[1,1,4] wh) => (float[1,1,4] y) <{LISTS}> {{
            "", h = LSTM <hidden_size = 4> (x, w, wr, wb, , wh, wh)
            y = Slice (h, zero, one, zero) }}""",
    },
    "openvino@2026.5": {
        "twin critics": """20 (float[1,18] x, float[18,18] w, float[18] wb, float[1,18] wp,
            float[1,18] wq, float[1,1] wr, float[1] wc) => (y) {
            h = Gemm <transB = 1> (x, w, wb) p = Gemm <transB = 1> (h, wp, wc)
            q = Gemm <transB = 1> (h, wq, wc) m = Min (p, q) y = Gemm <transB = 1> (m, wr, wc) }""",
    },
    "openvino@2023.1": {
        "mask": """14 (float[4,16] x) => (y) <float fill = {256}, float zero = {0}> {
            c = Less (x, zero) m = Where (c, fill, zero) b = Cast <to = 9> (m)
            y = Where (b, x, fill) }""",
        "right shift": """18 (float[4,16] x) => (y) <float scale = {1e6}, int32 zero = {0},
            uint32 n = {2}, uint32 mask = {3221225472}> {
            m = Mul (x, scale) i = Cast <to = 6> (m) c = Less (i, zero) u = Cast <to = 12> (i)
            s = BitShift <direction = "RIGHT"> (u, n) f = BitwiseOr (s, mask)
            a = Cast <to = 6> (f) b = Cast <to = 6> (s) y = Where (c, a, b) }""",
        "scattered bool": SCATTERED_BOOL,
    },
}


@pytest.mark.parametrize("name", FAULTS)
def test_what_fails_on_a_release_is_right_after_a_fix(reference, name):
    with Runtime(name) as runtime:
        for title, text in FAULTS[name].items():
            model = model_of(text)
            feeds = [feed_for(model)]
            expected = reference.run(as_bytes(model), feeds)
            assert judge_all(runtime.run(as_bytes(model), feeds), expected) != RIGHT, title
            fixed = fix(model, f"--target={name}", "--fail-on=warning")
            assert_right([runtime, reference], fixed, feeds, expected)
            assert_settled(fixed, f"--target={name}")
