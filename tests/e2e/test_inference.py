"""What shape inference calls known is what real runs give."""

import subprocess
from collections import namedtuple
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from on_disk import CASES, PROGRAM
from onnx import helper, numpy_helper
from onnx.helper import make_node
from support import FLOAT, make_model, tensor

ONNX_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
Known = namedtuple("Known", "element sizes items")


def infer_files(paths):
    """By file and name. Unknown sizes are -1; an unknown rank or contents, None."""
    tool = Path(PROGRAM).parent / "tests" / "print_shapes"
    lines = subprocess.run([tool, *paths], capture_output=True, text=True, check=True).stdout
    found = {}
    for line in lines.splitlines():
        path, name, element, sizes, items = line.split("\t")
        found[Path(path), name] = Known(
            int(element),
            None if sizes == "unranked" else [int(size) for size in sizes.split()],
            None if items == "unknown" else [int(item) for item in items.split()],
        )
    return found


@pytest.fixture
def infer(tmp_path):
    def infer_model(model):
        onnx.save(model, tmp_path / "model.onnx")
        return {name: known for (_, name), known in infer_files([tmp_path / "model.onnx"]).items()}

    return infer_model


def is_complete(known, real, where):
    """Asserts that nothing known is wrong."""
    assert known.element in (0, real.data_type), where
    if known.items is not None:
        assert known.items == numpy_helper.to_array(real).ravel().tolist(), where
    if known.sizes is None:
        return False
    assert len(known.sizes) == len(real.dims), where
    assert all(size in (-1, dim) for size, dim in zip(known.sizes, real.dims, strict=True)), where
    return known.element != 0 and -1 not in known.sizes


def undeclared(folder, variant):
    """An ONNX test model without its outputs' types, and those outputs."""
    model = onnx.load(folder / "model.onnx")
    graph, data = model.graph, folder / "test_data_set_0"
    if not all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
        return None, {}
    outputs = {
        v.name: onnx.load_tensor(data / f"output_{i}.pb") for i, v in enumerate(graph.output)
    }
    stored = {initializer.name for initializer in graph.initializer}
    for index, value in enumerate([v for v in graph.input if v.name not in stored]):
        if variant == "dynamic" and index == 0:
            for dim in value.type.tensor_type.shape.dim[::2]:
                dim.dim_param = "any"
            continue
        graph.initializer.append(onnx.load_tensor(data / f"input_{index}.pb"))
        graph.initializer[-1].name = value.name
        graph.input.remove(value)
    del graph.value_info[:]
    for output in graph.output:
        output.ClearField("type")
    return model, outputs


@pytest.mark.parametrize(("variant", "least"), [("constant", 1850), ("dynamic", 100)])
def test_onnx_test_models(tmp_path, variant, least):
    expected = {}
    for index, path in enumerate(sorted(ONNX_DATA.glob("*/*/model.onnx"))):
        model, outputs = undeclared(path.parent, variant)
        copy = tmp_path / f"{index}_{path.parent.name}.onnx"
        if model:
            onnx.save(model, copy)
            expected |= {(copy, name): real for name, real in outputs.items()}
    found = infer_files({path for path, _ in expected})
    assert sum(is_complete(found[key], real, key) for key, real in expected.items()) >= least


@pytest.mark.parametrize(
    "folder",
    [*sorted((CASES / "networks").iterdir()), *sorted((CASES / "baked").iterdir())],
    ids=lambda folder: folder.name,
)
def test_every_value_of_a_real_export(infer, folder):
    model = onnx.load(folder / "model.onnx")
    found = infer(model)
    static = all(dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim)
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.value_info[:]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    with np.load(folder / "io_0.npz") as io:
        feed = {key[3:]: io[key] for key in io if key.startswith("in:")}
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    for name, result in zip(names, results, strict=True):
        assert is_complete(found[name], numpy_helper.from_array(result), name) or not static, name
        assert found[name].element and found[name].sizes is not None, name


def ints(name, *values):
    return numpy_helper.from_array(np.array(values, np.int64), name)


def test_a_flattened_size_survives_dynamic_axes(infer):
    nodes = [
        make_node("Shape", ["x"], ["shape"]),
        make_node("Gather", ["shape", "kept"], ["sizes"]),
        make_node("Concat", ["sizes", "rest"], ["target"], axis=0),
        make_node("Reshape", ["x", "target"], ["y"]),
    ]
    constants = [ints("kept", 0, 2, 3), ints("rest", -1)]
    model = make_model(nodes, [tensor("x", ["N", 6, "H", "W"])], [tensor("y", None)], constants)
    assert infer(model)["y"].sizes == [-1, -1, -1, 6]


def test_a_size_that_is_scattered_into_a_shape_is_followed(infer):
    nodes = [
        make_node("Shape", ["x"], ["shape"]),
        make_node("ScatterElements", ["shape", "last", "size"], ["target"]),
        make_node("ConstantOfShape", ["target"], ["y"]),
    ]
    constants = [ints("last", -1), ints("size", 2)]
    model = make_model(nodes, [tensor("x", ["N", 6, 7])], [tensor("y", None)], constants)
    assert infer(model)["y"].sizes == [-1, 6, 2]


def test_an_initializer_that_an_input_overrides_is_not_constant(infer):
    inputs = [tensor("x", [2, 6]), tensor("target", [2], onnx.TensorProto.INT64)]
    node = make_node("Reshape", ["x", "target"], ["y"])
    model = make_model([node], inputs, [tensor("y", [3, 4])], [ints("target", 3, 4)])
    assert infer(model)["y"].sizes == [-1, -1]
    model.ir_version = 3
    assert infer(model)["y"].sizes == [3, 4]


@pytest.mark.parametrize(("height", "sizes"), [(8, [1, 4]), (9, [-1, -1]), ("H", [-1, -1])])
def test_declared_sizes_count_only_while_those_before_them_hold(infer, height, sizes):
    nodes = [make_node("Relu", ["x"], ["r"]), make_node("Mystery", ["r"], ["y"], domain="other")]
    model = make_model(nodes, [tensor("x", [1, height])], [tensor("y", [1, 4])], domains=["other"])
    model.graph.value_info.append(tensor("r", [1, 8]))
    assert infer(model)["y"] == (FLOAT, sizes, None)


def test_a_loop_forgets_the_sizes_that_it_changes(infer):
    flag, count = onnx.TensorProto.BOOL, onnx.TensorProto.INT64
    body = helper.make_graph(
        [
            make_node("Concat", ["a", "a"], ["longer"], axis=1),
            make_node("Identity", ["a"], ["lagging"]),
            make_node("Relu", ["c"], ["same"]),
        ],
        "body",
        [tensor("i", [], count), tensor("go", [], flag), *(tensor(n, [2, 3]) for n in "abc")],
        [tensor("go", [], flag), *(tensor(n, None) for n in ("longer", "lagging", "same"))],
    )
    loop = make_node("Loop", ["n", "", "x", "x", "x"], ["p", "q", "r"], body=body)
    inputs = [tensor("x", [2, 3]), tensor("n", [], count)]
    found = infer(make_model([loop], inputs, [tensor(name, None) for name in "pqr"]))
    assert [found[name].sizes for name in "abcpqr"] == [[2, -1], [2, -1], [2, 3]] * 2


def function(name, nodes, attributes=()):
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, ["in"], ["out"], nodes, imports, attributes)


def test_a_function_is_inferred_for_each_call(infer):
    join = make_node("Concat", ["in", "in"], ["out"])
    join.attribute.add(name="axis", ref_attr_name="along", type=onnx.AttributeProto.INT)
    calls = [make_node("Double", ["x"], [f"y{i}"], domain="local", along=i) for i in (0, 1)]
    model = make_model(
        calls,
        [tensor("x", [2, 3, 5])],
        [tensor("y0", None), tensor("y1", None)],
        functions=[function("Double", [join], ["along"])],
        domains=["local"],
    )
    found = infer(model)
    assert [found[name].sizes for name in ("y0", "y1", "out")] == [
        [4, 3, 5],
        [2, 6, 5],
        [-1, -1, 5],
    ]


def test_calls_that_multiply_are_cut_short_without_a_wrong_size(infer):
    def twice(level):
        calls = [("in", "half"), ("half", "out")]
        return [make_node(f"F{level + 1}", [a], [b], domain="local") for a, b in calls]

    innermost = [make_node("Concat", ["in", "one"], ["longer"], axis=0)]
    innermost.insert(0, make_node("Constant", [], ["one"], value_floats=[1.0]))
    innermost.append(make_node("Relu", ["longer"], ["out"]))
    functions = [*(function(f"F{i}", twice(i)) for i in range(40)), function("F40", innermost)]
    call = make_node("F0", ["x"], ["y"], domain="local")
    found = infer(make_model([call], [tensor("x", [1])], [tensor("y", None)], [], 17, functions))
    assert found["y"].sizes in (None, [-1]) and found["longer"].sizes in (None, [-1])
