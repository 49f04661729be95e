"""Small models, and poolfix and the runtimes applied to them."""

import json

import numpy as np
import onnx
from conformance import oracle
from conformance.runtimes import Refusal
from conformance.verdicts import RIGHT, judge_all
from on_disk import run
from onnx import helper

FLOAT = onnx.TensorProto.FLOAT


def as_bytes(model):
    return model if isinstance(model, bytes) else model.SerializeToString()


def fix(model, *options, expect=0):
    done = run("fix", "-", "-o", "-", *options, input=as_bytes(model), expect=expect)
    return onnx.load_from_string(done.stdout)


def check(model, *options, expect=None):
    """The findings."""
    done = run("check", "-", "--format=json", *options, input=as_bytes(model), expect=expect)
    return json.loads(done.stdout)["files"][0]["findings"]


def codes(findings, level=None):
    return {finding["code"] for finding in findings if level in (None, finding["level"])}


def operators(model):
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]


def attributes(node):
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def tensor(name, shape, element=FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def make_model(nodes, inputs, outputs, initializers=(), opset=17, functions=(), domains=()):
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(
        helper.make_graph(nodes, "test", inputs, outputs, initializers),
        opset_imports=imports + [helper.make_opsetid(domain, 1) for domain in domains],
        ir_version=max(helper.find_min_ir_version_for(imports), 8 if functions else 4),
        producer_name="pytorch",
        functions=functions,
    )


def pool_node(op, source="x", output="y", kernel=3, stride=2, pad=1, **more):
    """A 2-D pool with ceil_mode, alike on both axes."""
    settings = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
    settings |= {"ceil_mode": 1, "name": f"{output}_pool"} | more
    return helper.make_node(op, [source], [output], **settings)


def pool_model(op, shape=(1, 2, 6, 8), opset=17, **settings):
    node = pool_node(op, **settings)
    return make_model([node], [tensor("x", shape)], [tensor("y", [None] * 4)], opset=opset)


def pooled(op, x, kernel=3, stride=2, pad=1, count_include_pad=0):
    """What PyTorch gives for pool_node."""
    axes = (oracle.Axis(kernel, stride, pad, pad),) * 2
    if op == "MaxPool":
        return oracle.max_pool(x, axes, True)[0]
    return oracle.average_pool(x, axes, True, bool(count_include_pad))


def noise(*shape):
    """Mostly negative, so that zeros which leak into a MaxPool show."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32) - 1


def assert_right(runtimes, model, feeds, expected, tolerance=1e-4):
    """On each of the runtimes that can load the model's opset."""
    able = [r for r in runtimes if r.release.loads(model.opset_import[0].version)]
    assert able
    for runtime in able:
        results = runtime.run(as_bytes(model), feeds)
        refusals = [result.message for result in results if isinstance(result, Refusal)]
        assert judge_all(results, expected, tolerance) == RIGHT, (runtime.name, refusals[:1])


def assert_settled(model, *options):
    """The model is valid ONNX, and a second fix changes nothing."""
    onnx.checker.check_model(model, full_check=True)
    assert as_bytes(fix(model, *options, expect=None)) == as_bytes(model)
