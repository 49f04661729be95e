"""Execution providers take limits from their host, and inferred targets from vendors' tables."""

import json
from pathlib import Path

import pytest
import write_inferred_targets as tables
from conformance import environments
from conformance.toolchains import cuda
from on_disk import in_tmp_path, refusal, run  # noqa: F401
from support import as_bytes, check, codes, fix, operators
from text_models import model_of

INFERRED = ["cuda", "tensorrt", "directml", "coreml", "nnapi", "xnnpack"]
KERNELS = """## Operators implemented by CUDAExecutionProvider
|**Operator Domain:** *ai.onnx*||||
|Pad|*in* data:**T**|18+|**T** = tensor(float), tensor(bool)|
|||[13, 17]|**T** = tensor(float)|
|Where|*in* condition:**B**|16+|**B** = tensor(bool)<br/> **T** = tensor(float16)|
|**Operator Domain:** *com.microsoft*||||
|Gelu|*in* X:**T**|1+|**T** = tensor(float)|
"""


def unary(op, opset=17, element="float"):
    return model_of(f"{opset} ({element}[1,2,4,4] x) => (y) {{ y = {op} (x) }}")


def limits(model):
    return model.opset_import[0].version, model.ir_version


def provider(**fields):
    document = {"format": "poolfix-target/2", "name": "mine", "unlisted": "fallback"} | fields
    Path("mine.json").write_text(json.dumps(document))
    return "--target=mine.json"


@pytest.mark.parametrize(
    ("target", "host"),
    [(f"{name}@1.23", "1.23") for name in INFERRED if name != "tensorrt"]
    + [("coreml@1.19", "1.19"), ("webgpu@1.27", "1.27"), ("qnn", "1.32"), ("nnapi", "1.32")],
)
def test_a_provider_loads_what_its_host_loads(target, host):
    model = unary("Softmax")
    model.opset_import[0].version, model.ir_version = 29, 14
    wanted = limits(fix(model, f"--target=onnxruntime@{host}"))
    assert limits(fix(model, f"--target={target}")) == wanted != limits(model)


def test_a_file_names_its_host():
    target = provider(host="onnxruntime", versions="1.17-1.18")
    done = run("check", "-", "--format=json", target, input=as_bytes(unary("Relu", 21)), expect=1)
    verdicts = json.loads(done.stdout)["files"][0]["verdicts"]
    assert [each["target"] for each in verdicts] == ["mine@1.17", "mine@1.18"]
    assert limits(fix(unary("Relu", 21), target))[0] == 20
    assert "host: unknown target" in refusal("targets", provider(host="nothing"))
    assert "one runtime" in refusal("targets", provider(host="all"))
    assert "none of this file's" in refusal("targets", provider(host="onnxruntime", versions="0.3"))


def test_a_node_that_falls_back_meets_the_faults_of_the_host():
    model = model_of("17 (bool[4] c, bool[4] a, bool[4] b) => (y) { y = Where (c, a, b) }")
    assert codes(check(model, provider()), "error") == set()
    assert codes(check(model, provider(host="onnxruntime@1.26")), "error") == {"refused"}


@pytest.mark.parametrize(("release", "opset"), [("1.24", 18), ("1.25", 20)])
def test_cuda_gets_the_opset_at_which_it_has_pad(release, opset):
    pad = "20 (float[1,2,4,4] x) => (y) <int64[8] p = {0,0,1,1,0,0,1,1}> { y = Pad (x, p) }"
    fixed = fix(model_of(pad), f"--target=cuda@{release}", "--fail-on=warning")
    assert (limits(fixed)[0], operators(fixed)) == (opset, ["Pad"])


@pytest.mark.parametrize(
    ("release", "notes"),
    [
        ("1.26", {"inferred-target"}),
        ("1.27", set()),
        ("1.28", {"inferred-target"}),
        ("1.32", set()),
        ("1.40", {"inferred-target"}),
    ],
)
def test_only_a_measured_release_of_cuda_is_called_right(release, notes):
    target = f"--target=cuda@{release}"
    done = run("check", "-", "--format=json", target, input=as_bytes(unary("Relu")))
    (report,) = json.loads(done.stdout)["files"]
    assert codes(report["findings"]) == notes
    assert [each["verdict"] == "right" for each in report["verdicts"]] == [not notes]


def test_the_harness_lets_cuda_leave_only_nodes_on_sizes_to_the_cpu():
    model = model_of("""18 (float[N,4] x) => (y) <int64 two = {2}> {
        s = Shape (x) n = Size (s) c = Equal (n, two)
        y = If <then_branch = a () => (float[N,4] p) { t = Mul (s, s) p = Reshape (x, t) },
                else_branch = b () => (float[N,4] q) { q = Neg (x) }> (c) }""")
    cuda.name_nodes_on_sizes(model.graph)
    nodes = [
        *model.graph.node,
        *(n for each in model.graph.node[-1].attribute for n in each.g.node),
    ]
    spared = [node.op_type for node in nodes if cuda.ON_SIZES in node.name]
    assert spared == ["Shape", "Size", "Equal", "Mul"]


def test_no_group_of_runtimes_needs_a_gpu():
    groups = environments.select(",".join(environments.GROUPS))
    assert not set(environments.select("cuda")) & set(groups)


def test_tensorrt_gets_no_col2im():
    sizes = "<int64[2] image = {3, 3}, int64[2] block = {2, 2}>"
    model = model_of(f"18 (float[1,4,4] x) => (y) {sizes} {{ y = Col2Im (x, image, block) }}")
    assert "Col2Im" not in operators(fix(model, "--target=tensorrt"))


def test_a_kernel_is_for_some_types():
    assert codes(check(unary("Erf"), "--target=directml"), "warning") == set()
    assert codes(check(unary("Erf", 17, "double"), "--target=directml")) & {
        "cpu-fallback",
        "refused",
    }


@pytest.mark.parametrize("target", INFERRED)
def test_the_unlisted_is_not_called_right(target):
    assert "unknown-support" in codes(check(unary("com.microsoft.Novel"), f"--target={target}"))
    assert codes(check(unary("Det"), f"--target={target}")) & {"cpu-fallback", "refused"}


def test_a_kernel_for_one_version_ends_where_the_next_begins():
    table = tables.kernel_table(KERNELS, "CUDA")
    assert set(table) == {"Pad", "Where"}
    assert list(table["Pad"]) == [18, *range(13, 18)]
    assert table["Where"][17] == {"float16"}
    found = tables.faults("Pad", {(1, 20): tables.Release(table)}, ["fallback", "unknown"])
    whens = [each["when"] for each in found if each["is"] == "fallback"]
    assert whens == [{"opset": {"max": 12}}, {"opset": {"min": 19}}]
