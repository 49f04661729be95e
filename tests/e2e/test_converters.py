"""What pnnx guesses of a whole model: its batch, and which tensors are data."""

import pytest
from conformance.program import Program
from on_disk import PROGRAM
from support import as_bytes
from text_models import model_of


def fixed(text, target):
    model = model_of(f"20 {text}")
    return model, Program(PROGRAM)("fix", [as_bytes(model)], f"--target={target}")


@pytest.mark.parametrize(
    ("is_clean", "text"),
    [
        (False, "(float[2,4,3,6,8] x) => (float[2,4,3,6,8] y) { y = Sin (x) }"),
        (
            True,
            """(float[2,4,3,6,8] x, float[4,4,1,1,1] w) => (float[2,4,3,6,8] y) {
            s = Sin (x) y = Conv (s, w) }""",
        ),
        (
            False,
            """(float[2,4,3,3] x, float[4,4,1,1] w) => (float[4,4,3,3] y) {
            c = Conv (x, w) y = Concat <axis = 0> (c, x) }""",
        ),
        (
            True,
            "(float[2,4,3,3] x) => (float[4,4,3,3] y) { s = Sin (x) y = Concat <axis = 0> (s, x) }",
        ),
    ],
)
def test_a_layer_decides_what_ncnn_takes_for_the_batch(is_clean, text):
    model, reply = fixed(text, "ncnn")
    assert (reply.is_clean and reply.model == as_bytes(model)) == is_clean


def test_a_short_vector_is_data_though_it_is_joined_with_a_constant():
    text = """(float[4] x) => (float[5] y) <float[1] c = {1}, int64[1] k = {5}> {
        j = Concat <axis = 0> (x, c) y, i = TopK (j, k) }"""
    assert not fixed(text, "ncnn")[1].is_clean
