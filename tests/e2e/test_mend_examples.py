"""Every example of every mend on ONNX Runtime, before and after, and variants of it from a seed."""

import os
import random
import re
import subprocess
from pathlib import Path

import catalogue
import numpy as np
import onnx
import pytest
from conformance.runtimes import Refusal, Runtime
from on_disk import PROGRAM
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from opset_cases import Old

TOOL = Path(PROGRAM).resolve().parent / "tests" / "apply_mend"
SEED = os.environ.get("POOLFIX_SEED", "0")
ROUNDS = 6 if os.environ.get("POOLFIX_FULL") else 1
TYPES = [np.float16, np.float32, np.float64, np.int8, np.uint8, np.int32, np.int64]
SPECIAL = [np.nan, np.inf, -np.inf]
SPREADS_NAN = {mend.name for mend in catalogue.mends() if "NaN" in (mend.loses or "")}
# What the runtime has no kernel for, among it a pool of an empty tensor.
LACKS = re.compile(r"NOT_IMPLEMENTED|input_shape\[0\] == 0 was false")


def dims(value):
    return value.type.tensor_type.shape.dim


def retype(model, rng):
    """All that has the type of an input gets another, but for constants that hold sizes or axes."""
    old = rng.choice(model.graph.input).type.tensor_type.elem_type
    dtype = np.dtype(rng.choice([t for t in TYPES if t != helper.tensor_dtype_to_np_dtype(old)]))
    for value in model.graph.input:
        if value.type.tensor_type.elem_type == old:
            value.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(dtype)
    for tensor in model.graph.initializer:
        if tensor.data_type == old and (old != onnx.TensorProto.INT64 or not tensor.dims):
            data = numpy_helper.to_array(tensor).astype(dtype)
            tensor.CopyFrom(numpy_helper.from_array(data, tensor.name))


def change_rank(model, rng):
    rank = max(len(dims(value)) for value in model.graph.input)
    grows = rank == 0 or rng.random() < 0.5
    for value in model.graph.input:
        if len(dims(value)) == rank and grows:
            dims(value).insert(0, onnx.TensorShapeProto.Dimension(dim_value=2))
        elif len(dims(value)) == rank:
            del dims(value)[0]


def equal_axes(model, rng):
    """An axis of the input with the highest rank, and all of its size, which mostly go with it."""
    axes = max(map(dims, model.graph.input), key=len)
    chosen = rng.choice(axes) if axes else None
    return [dim for value in model.graph.input for dim in dims(value) if dim == chosen]


def make_single(model, rng):
    for dim in equal_axes(model, rng):
        dim.dim_value = 1


def least_size(model):
    """The runtime's convolutions can hang on an empty axis."""
    return int(any("Conv" in node.op_type for node in model.graph.node))


def make_empty(model, rng):
    for dim in equal_axes(model, rng):
        dim.dim_value = least_size(model)


def make_dynamic(model, rng):
    """The name of an axis has the size at which it is run."""
    size = rng.choice([least_size(model), 1, None])
    for dim in equal_axes(model, rng):
        dim.dim_param = f"size_{size_of(dim) if size is None else size}"


def size_of(dim):
    if dim.HasField("dim_value"):
        return dim.dim_value
    return int(dim.dim_param[5:]) if dim.dim_param.startswith("size_") else 3


def variants(original, rng):
    kinds = [retype, change_rank, make_single, make_empty, make_dynamic]
    alone = [[kind] for kind in [*kinds, retype, make_empty, make_dynamic]]
    for changes in [*alone, rng.sample(kinds, 2), rng.sample(kinds, 3)]:
        model = onnx.ModelProto()
        model.CopyFrom(original)
        for change in changes:
            change(model, rng)
        for value in model.graph.output:
            value.ClearField("type")
        yield model


def feed_for(model, rng, with_specials):
    numbers, feed = np.random.default_rng(rng.getrandbits(32)), {}
    for value in model.graph.input:
        dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        data = np.array(numbers.standard_normal([size_of(dim) for dim in dims(value)]))
        if dtype.kind == "f" and with_specials and data.size and not feed:
            data.flat[numbers.integers(data.size, size=2)] = rng.choices(SPECIAL, k=2)
        if dtype.kind in "iu":
            data = (data if dtype.kind == "i" else abs(data)) * 3
        feed[value.name] = np.array(data > 0 if dtype.kind == "b" else data, dtype)
    return feed


@pytest.fixture(scope="module")
def runtime():
    """In a process of its own, since empty tensors crash some of its kernels."""
    with Runtime("onnxruntime@1.26", timeout=10) as started:
        yield started


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    """A function of a mend and a model, which gives None where the mend declines."""
    folder, pipe = tmp_path_factory.mktemp("mends"), subprocess.PIPE
    with subprocess.Popen([TOOL], cwd=folder, stdin=pipe, stdout=pipe, text=True) as tool:

        def apply(mend, model):
            onnx.save(model, folder / "in.onnx")
            print(mend, file=tool.stdin, flush=True)
            reply = tool.stdout.readline().strip()
            assert reply in ("applied", "declined")
            return onnx.load(folder / "out.onnx") if reply == "applied" else None

        yield apply
    assert tool.returncode == 0  # a sanitizer reports leaks at the end


def settled(values, others):
    """Kernels differ in whether a weight of 0 makes NaN of an infinity, and in whether a maximum
    starts at the lowest number."""
    if values.shape != others.shape or values.dtype.kind != "f":
        return values
    limit = np.finfo(values.dtype).max
    return np.where(np.isinf(values) & np.isnan(others), others, np.clip(values, -limit, limit))


def disagreement(actual, expected, feed):
    """None if there is none."""
    if isinstance(actual, Refusal):
        return f"refused: {actual.message}"
    close = 2e-2 if any(data.dtype == np.float16 for data in feed.values()) else 1e-4
    try:
        for got, wanted in zip(actual, expected, strict=True):
            if wanted.dtype.kind == "f":
                got, wanted = settled(got, wanted), settled(wanted, got)
                np.testing.assert_allclose(got, wanted, rtol=close, atol=close, strict=True)
            else:
                np.testing.assert_array_equal(got, wanted, strict=True)
    except AssertionError as error:
        return str(error)
    return None


def by_the_standard(model, feed):
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(each) for each in ReferenceEvaluator(model).run(None, feed)]
    except Exception as error:  # numpy's own, of any kind
        return Refusal(str(error))


def is_runtimes_fault(model, result, before, after, feed):
    """The runtime takes some invalid models, and has faults of its own on empty tensors and on
    numbers that are not finite. ONNX's evaluator decides there."""
    wanted = by_the_standard(model, feed)
    if isinstance(wanted, Refusal) or not disagreement(after, wanted, feed):
        return True
    if all(data.size and np.isfinite(data).all() for data in feed.values()):
        return False
    is_right_there = not disagreement(by_the_standard(result, feed), wanted, feed)
    return is_right_there or bool(disagreement(before, wanted, feed))


def keeps_specials(mend, model):
    """Which bins of a spectrum an infinity spoils, and how, depends on the order of the sums. And
    the runtime's MaxPool drops a NaN, which PyTorch's passes on."""
    return mend not in SPREADS_NAN and not any(
        node.op_type in ("DFT", "MaxPool", "STFT") for node in model.graph.node
    )


def compare(mend, model, rng, runtime, mended):
    """False if the mend declines, or the runtime cannot run the original or lacks a new kernel."""
    feeds = [feed_for(model, rng, False), feed_for(model, rng, keeps_specials(mend, model))]
    if not is_valid(model) or (result := mended(mend, model)) is None:
        return False
    before = runtime.run(model.SerializeToString(), feeds)
    if any(isinstance(each, Refusal) for each in before):
        return False
    after = runtime.run(result.SerializeToString(), feeds)
    if isinstance(after[0], Refusal) and LACKS.search(after[0].message):
        return False
    for feed, got, wanted in zip(feeds, after, before, strict=True):
        error = disagreement(got, wanted, feed)
        if error and not is_runtimes_fault(model, result, wanted, got, feed):
            raise AssertionError(f"{onnx.printer.to_text(model.graph)}\n{error}")
    return True


def is_valid(model):
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return False
    return True


def check_example(mend, example, runtime, mended):
    original = Old(example.opset, example.graph).model()
    original.ir_version = 11
    rng = random.Random(f"{SEED} {example.graph}")
    result = mended(mend, original)
    assert result is not None and result.graph.node != original.graph.node
    onnx.checker.check_model(result, full_check=True)
    if not compare(mend, original, rng, runtime, mended):
        feed = feed_for(original, rng, False)
        (got,) = runtime.run(result.SerializeToString(), [feed])
        assert not disagreement(got, by_the_standard(original, feed), feed)
    for _ in range(ROUNDS):
        for model in variants(original, rng):
            compare(mend, model, rng, runtime, mended)


@pytest.mark.parametrize(
    ("mend", "example"),
    [
        pytest.param(mend.name, example, id=f"{mend.name}-{index}")
        for mend in catalogue.mends()
        for index, example in enumerate(mend.examples)
    ],
)
def test_a_mend_keeps_the_values(mend, example, runtime, mended):
    check_example(mend, example, runtime, mended)


WRONG = {
    "a constant": ("HardSwish (x)", "g = HardSigmoid <alpha = 0.2> (x) y = Mul (x, g)"),
    "NaN": (
        "Sign (x)",
        "z = Constant <value_float = 0.0> () g = Greater (x, z) l = Less (x, z) "
        "one = Constant <value_float = 1.0> () n = Neg (x) m = Mul (n, z) p = Add (m, one) "
        "q = Neg (p) r = Where (l, q, m) y = Where (g, p, r)",
    ),
    "a type": ("Neg (x)", "f = Cast <to = 1> (x) y = Neg (f)"),
    "a rank": ("Softmax (x)", "y = Softmax <axis = 1> (x)"),
    "a size of 1": ("Relu (x)", "s = Squeeze (x) y = Relu (s)"),
    "a size of 0": (
        "Abs (x)",
        "s = Shape (x) a = Abs (x) r = Flatten <axis = 0> (a) y = Reshape (r, s)",
    ),
}


@pytest.mark.parametrize("flaw", WRONG)
def test_a_mend_that_is_wrong_on_purpose_fails(flaw, runtime, mended, tmp_path):
    node, replacement = WRONG[flaw]
    path = tmp_path / "wrong.mend"
    path.write_text(
        f"format poolfix-rule/1\nsays wrong\nmatch y = {node}\nwrite {replacement}\n"
        f"example 14 (float[2,8] x) => (float[2,8] y) {{ y = {node} }}\n"
    )
    with pytest.raises(AssertionError, match="ot equal|mismatch|refused"):
        check_example(path, catalogue.read_file(path).examples[0], runtime, mended)
