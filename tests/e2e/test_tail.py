"""--tail: the front and the tail, run one after the other, are the model."""

import io
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from module import poolfix, site  # noqa: F401
from on_disk import in_tmp_path, refusal, run  # noqa: F401
from support import as_bytes, check, fix, operators
from text_models import feed_for, model_of

# ruff: noqa: F811
BACKBONE = "c = Conv (x, w) r = Relu (c)"
INPUTS = "(float[1,3,4,4] x, float[6,3,1,1] w"
TOP = "<int64[1] k = {2}>"
DETECTOR = f"17 {INPUTS}) => (y, i) {TOP} {{ {BACKBONE} t, i = TopK (r, k) y = Neg (t) }}"
BOTH = "-o", "front.onnx", "--tail", "tail.onnx"


def board(refuses="TopK NonZero", operators=(), **fields):
    document = {"format": "poolfix-target/2", "name": "board", "unlisted": "right"} | fields
    document["operators"] = {refuses: [{"is": "refused"}]} | dict(operators)
    Path("board.json").write_text(json.dumps(document))
    return "--target=board.json"


def saved(text=DETECTOR, name="model.onnx", **options):
    onnx.save(model_of(text), name, **options)
    return name


def names(values):
    return [value.name for value in values]


def outputs_of(runtime, model, given):
    (result,) = runtime.run(as_bytes(model), [{n: given[n] for n in names(model.graph.input)}])
    return dict(zip(names(model.graph.output), result, strict=True))


@pytest.fixture
def cut(onnxruntimes):
    """Cuts a model, and holds the two parts to it."""

    def cut_and_compare(text, *options, source=None):
        whole, runtime = model_of(text), onnxruntimes[-1]
        run("fix", source or saved(text), *BOTH, *(options or [board()]), expect=0)
        front, tail = onnx.load("front.onnx"), onnx.load("tail.onnx")
        for part in (front, tail):
            onnx.checker.check_model(part, full_check=True)
        assert list(tail.graph.input)[: len(front.graph.output)] == list(front.graph.output)
        feed = feed_for(whole)
        wanted = outputs_of(runtime, whole, feed)
        got = outputs_of(runtime, tail, feed | outputs_of(runtime, front, feed))
        assert list(got) == list(wanted)
        for name, value in wanted.items():
            np.testing.assert_allclose(got[name], value, rtol=1e-5, atol=1e-6, strict=True)
        return front, tail

    return cut_and_compare


def test_the_front_ends_before_what_is_refused(cut):
    front, tail = cut(DETECTOR)
    assert (operators(front), operators(tail)) == (["Conv", "Relu"], ["TopK", "Neg"])
    assert onnx.printer.to_text(front.graph).startswith(
        "g (float[1,3,4,4] x) => (float[1,6,4,4] r)"
    )
    assert (names(front.graph.initializer), names(tail.graph.initializer)) == (["w"], ["k"])
    assert not check(front, board(), expect=0)


def test_without_the_flag_the_error_names_it_and_the_tensors():
    (error,) = check(model_of(DETECTOR), board(), expect=1)
    assert "`--tail FILE` cuts the model at 'r' (1x6x4x4)" in error["hint"]


def test_what_a_mend_saves_stays_and_the_tail_is_not_mended(cut):
    text = DETECTOR.replace("Relu", "HardSwish").replace("Neg", "HardSwish")
    front, tail = cut(text, board("TopK HardSwish", opset=13))
    assert names(front.graph.output) == ["r"]
    assert "HardSwish" not in operators(front)
    assert operators(tail) == ["TopK", "HardSwish"]
    assert [part.opset_import[0].version for part in (front, tail)] == [13, 17]


def test_a_node_that_cannot_be_lowered_goes_into_the_tail(cut):
    text = (
        f"17 {INPUTS}) => (y) <int64 n = {{4}}> {{ {BACKBONE} h = HannWindow (n) y = Mul (r, h) }}"
    )
    assert operators(cut(text, board(opset=13))[0]) == ["Conv", "Relu"]


def test_the_tail_reads_inputs_and_passes_on_outputs(cut):
    nodes = f"{BACKBONE} t, i = TopK (r, k) y = Mul (t, scale) s = Sigmoid (c)"
    front, tail = cut(f"17 {INPUTS}, float[1] scale) => (s, y, r) {TOP} {{ {nodes} }}")
    assert names(front.graph.input) == ["x"]
    assert names(tail.graph.input) == ["r", "s", "scale"]


def test_a_scalar_that_the_device_cannot_be_fed_goes_to_the_tail(cut):
    text = f"17 {INPUTS}, float least) => (y) {{ {BACKBONE} y = Max (r, least) }}"
    front, tail = cut(text, board(refuses_scalar_inputs=True))
    assert names(front.graph.input) == ["x"]
    assert names(tail.graph.input) == ["r", "least"]


def test_masks_sizes_and_constants_are_not_outputs_of_the_front(cut):
    nodes = (
        f"{BACKBONE} one = Constant <value_float = 1.0> () two = Add (one, one) m = Mul (r, two) "
        "big = Greater (m, two) at = NonZero (big) s = Shape (c) count = ReduceProd (s) "
        "y = Add (at, count)"
    )
    front, tail = cut(f"17 {INPUTS}) => (y) {{ {nodes} }}")
    assert names(front.graph.output) == names(tail.graph.input) == ["m"]
    assert "Greater" not in operators(front)


def test_many_slices_of_a_tensor_are_one_output(cut):
    nodes = (
        f"{BACKBONE} a, b, d = Split <axis = 1> (r) p = NonZero (a) q = NonZero (b) s = NonZero (d)"
    )
    assert names(cut(f"17 {INPUTS}) => (p, q, s) {{ {nodes} }}")[0].graph.output) == ["r"]


def test_a_dynamic_axis_keeps_its_name(cut):
    (output,) = cut(DETECTOR.replace("1,3,4,4", "N,3,H,4"))[0].graph.output
    sizes = [dim.dim_param or dim.dim_value for dim in output.type.tensor_type.shape.dim]
    assert sizes == ["N", 6, "H", 4]


def test_a_random_draw_is_made_once():
    nodes = "d = RandomUniform <shape = [1, 1, 1, 1, 4]> () y = Add (x, d) z = NonZero (d)"
    run("fix", saved(f"17 (float[4] x) => (y, z) {{ {nodes} }}"), *BOTH, board(), expect=0)
    assert operators(onnx.load("tail.onnx")) == ["NonZero"]


def test_a_tail_that_no_cpu_runs_is_an_error_and_the_front_is_still_mended():
    nodes = "h = HardSwish (x) d = Cast <to = 11> (h) y = NonZero (d)"
    saved(f"17 (float[4] x) => (y) {{ {nodes} }}")
    done = run("fix", "model.onnx", *BOTH, board("NonZero HardSwish"), expect=1)
    assert b"tail > y: error[refused]" in done.stdout
    assert "HardSwish" not in operators(onnx.load("front.onnx"))


def test_a_subgraph_goes_whole_with_what_it_reads(cut):
    branches = (
        "then_branch = a () => (float[1,6,4,2] t) { t, i = TopK (r, k) }, "
        "else_branch = b () => (float[1,6,4,2] u) { u, j = TopK (c, k) }"
    )
    nodes = f"{BACKBONE} y = If <{branches}> (flag)"
    front, tail = cut(f"17 {INPUTS}, bool flag) => (y) {TOP} {{ {nodes} }}")
    assert names(tail.graph.input) == ["c", "r", "flag"]


def test_each_part_keeps_the_functions_that_it_calls(cut):
    head = '<domain: "local", opset_import: ["": 17, "local": 1]>'
    text = (
        f"17 {INPUTS}) => (y) {{ {BACKBONE} y = local.Outer (r) }} "
        f"{head} Outer (a) => (b) {{ b = local.Inner (a) }} "
        f"{head} Inner (a) => (b) {{ b = NonZero (a) }}"
    )
    front, tail = cut(text)
    assert (names(front.functions), names(tail.functions)) == ([], ["Outer", "Inner"])
    assert [each.domain for each in front.opset_import] == [""]


def test_a_slow_node_is_cut_off_only_after_the_last_layer(cut):
    nodes = "e = Atan (x) f = Add (x, e) c = Conv (f, w) y = Atan (c)"
    text = f"17 {INPUTS.replace('4,4', '3,3')}) => (y) {{ {nodes} }}"
    target = board(operators={"Atan": [{"is": "fallback"}]})
    assert [operators(part) for part in cut(text, target)] == [["Atan", "Add", "Conv"], ["Atan"]]


def test_the_report_counts_the_nodes_on_the_cpu():
    nodes = "k = Constant <value_ints = [2]> () a = Atan (x) b = Neg (a) y = Atan (b)"
    saved(f"17 (float[2,2,3,3] x) => (y) {{ {nodes} }}")
    command = "fix", "model.onnx", "--dry-run", board(operators={"Atan": [{"is": "fallback"}]})
    assert b"2 of 3 nodes stay on the CPU on board" in run(*command, expect=0).stdout
    (report,) = json.loads(run(*command, "--format=json", expect=0).stdout)["files"]
    assert report["on_cpu"] == [{"targets": ["board"], "nodes": 2, "of": 3}]


def test_with_nothing_to_cut_the_tail_passes_all_on(cut):
    front, tail = cut(DETECTOR, board("Det"))
    assert as_bytes(front) == as_bytes(fix(model_of(DETECTOR), board("Det")))
    assert not tail.graph.node


def test_with_no_front_nothing_is_written():
    saved("17 (float[4] x) => (y) { y = NonZero (x) }")
    assert b"whole model on a CPU" in run("fix", "model.onnx", *BOTH, board(), expect=1).stdout
    assert not [*Path().glob("front*"), *Path().glob("tail*")]


def test_the_tail_takes_its_external_data_in(cut):
    Path("in").mkdir()
    text = DETECTOR.replace("Neg (t)", "Mul (t, wide)").replace(" w)", " w, float[6,4,2] wide)", 1)
    source = saved(
        text, "in/model.onnx", save_as_external_data=True, location="d", size_threshold=60
    )
    cut(text, board(), source=source)
    Path("d").unlink()
    assert names(onnx.load("tail.onnx").graph.initializer) == ["k", "wide"]


@pytest.mark.parametrize(
    ("front", "tail", "cause"),
    [
        ("front.onnx", "./model.onnx", "would replace the input"),
        ("front.onnx", "link.onnx", "would replace the input"),
        ("front.onnx", "./front.onnx", "would be one file"),
        ("new.onnx", "./new.onnx", "would be one file"),
        ("front.onnx", "missing/tail.onnx", "cannot create"),
        ("missing/front.onnx", "tail.onnx", "cannot create"),
        ("front.onnx", ".", "need a file each"),
        ("-", "tail.onnx", "need a file each"),
    ],
)
def test_both_files_are_written_or_neither(front, tail, cause):
    target = board()
    Path("link.onnx").symlink_to(saved())
    Path("front.onnx").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refusal("fix", "model.onnx", "-o", front, "--tail", tail, target)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_it_needs_a_named_target_and_keeps_the_input():
    assert "--target" in refusal("fix", saved(), *BOTH)
    assert "--target" in refusal("fix", saved(), *BOTH, "--target=all")
    assert "--in-place" in refusal("fix", saved(), "--in-place", "--tail=t.onnx", board())


def test_a_dry_run_reports_the_cut():
    done = run("fix", saved(), "--dry-run", "--tail=tail.onnx", board(), expect=0)
    assert b"cut at 'r' (1x6x4x4); the tail gets 2 nodes, and 0 of 1 layers" in done.stdout
    assert not Path("tail.onnx").exists()


def test_a_batch_has_a_folder_of_tails():
    Path("in/sub").mkdir(parents=True)
    for name in ("in/a.onnx", "in/sub/b.onnx"):
        saved(name=name)
    for _ in range(2):  # the second run meets the tails of the first
        run("fix", "in", "--out-dir=fronts", "--tail=in/tails", board(), expect=0)
    for folder in ("fronts", "in/tails"):
        found = sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.onnx"))
        assert found == ["a.onnx", "sub/b.onnx"]


def test_reshape_pins_the_size_and_cuts():
    saved(DETECTOR.replace("1,3,4,4", "N,3,H,4"))
    done = run("reshape", "model.onnx", "--input-shape=1,3,8,4", *BOTH, board(), expect=0)
    assert b"'r' (1x6x8x4)" in done.stdout


@pytest.mark.install
def test_python_writes_the_same_parts(poolfix):
    run("fix", saved(), *BOTH, board(), expect=0)
    wanted = Path("front.onnx").read_bytes(), Path("tail.onnx").read_bytes()
    assert poolfix.fix("model.onnx", "a.onnx", tail="b.onnx", targets="board.json")
    assert (Path("a.onnx").read_bytes(), Path("b.onnx").read_bytes()) == wanted
    result = poolfix.fix("model.onnx", tail=(tail := io.BytesIO()), targets="board.json")
    assert (result.data, tail.getvalue()) == wanted
    with pytest.raises(poolfix.UsageError, match="both be paths"):
        poolfix.fix("model.onnx", tail="model.onnx", targets="board.json")


# torchvision's transform takes the batch apart, and YOLO's head has a Conv after a Softmax.
NPU_DETECTOR = """17 (float[1,3,8,8] x, float[3,1,1] w_mean, float[8,3,1,1] w,
  float[1,2,1,1] w_bins) => (y)
 <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64 first = {0},
  int64[6] pads = {0, 0, 0, 0, 0, 0}, int64[4] sizes = {1, 3, 8, 8},
  int64[4] bins = {1, 4, 2, 64}, int64[3] sides = {1, 4, 64}> {
  a = Split (x, one) b = Squeeze (a, zero) c = Sub (b, w_mean) d = Div (c, w_mean)
  e = Unsqueeze (d, zero) f = Resize <mode = "linear"> (e, "", "", sizes) g = Gather (f, first)
  h = Pad (g, pads) i = Unsqueeze (h, zero) j = Concat <axis = 0> (i) k = Conv (j, w)
  l = Reshape (k, bins) m = Transpose <perm = [0, 2, 1, 3]> (l) n = Softmax <axis = 1> (m)
  o = Conv (n, w_bins) p = Reshape (o, sides) boxes = Transpose <perm = [0, 2, 1]> (p)
  q = Slice (p, zero, two, one) scores = Sigmoid (q) y = NonMaxSuppression (boxes, scores, two)
}"""


@pytest.mark.parametrize("target", ["rknn", "qnn", "ncnn"])
def test_an_npu_keeps_every_conv_of_a_detector(cut, target):
    front, tail = cut(NPU_DETECTOR, f"--target={target}")
    assert "NonMaxSuppression" in operators(tail)
    assert (operators(front).count("Conv"), operators(tail).count("Conv")) == (2, 0)
