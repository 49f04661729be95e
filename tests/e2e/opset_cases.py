"""Small models that hold the old form of each operator that has a step, in ONNX's text syntax."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

DYNAMIC_SIZE = 3


@dataclass
class Old:
    """`given` overrides random inputs. `openvino` is False where that cannot run the case."""

    opset: int
    text: str
    given: dict = field(default_factory=dict)
    functions: tuple = ()
    openvino: bool = True

    def model(self):
        imports = f'"" : {self.opset}' + (', "local" : 1' if self.functions else "")
        text = f"<ir_version: 8, opset_import: [{imports}]> old {self.text}"
        for function in self.functions:
            text += f'\n<domain: "local", opset_import: [{imports}]> {function}'
        return onnx.parser.parse_model(text)

    def feed(self):
        rng = np.random.default_rng(0)
        feed = {}
        for value in self.model().graph.input:
            tensor = value.type.tensor_type
            shape = [dim.dim_value or DYNAMIC_SIZE for dim in tensor.shape.dim]
            data = self.given.get(value.name, rng.uniform(0.1, 4, shape))
            feed[value.name] = np.array(data, helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        return feed


def unknown(rank, element="float"):
    return f"{element}[{','.join('?' * rank)}]"


def unary(opset, body, x="float[2,3,4,5]", rank=4, constants="", **more):
    """A graph from `x` to `y`, which has the same element type."""
    y = unknown(rank, x.split("[")[0])
    return Old(opset, f"({x} x) => ({y} y) {constants and f'<{constants}>'} {{ {body} }}", **more)


def split(opset, node, x="float[6,4]"):
    return Old(opset, f"({x} x) => (float[?,?] a, float[?,?] b) {{ a, b = {node} }}")


def resize_10(mode, scales):
    constants = f"float[4] s = {{1, 1, {scales}}}"
    return unary(10, f'y = Resize <mode = "{mode}"> (x, s)', "float[1,2,7,9]", 4, constants)


def resize_11(attributes):
    constants = "float[0] roi = {}, float[0] s = {}, int64[4] n = {1, 2, 11, 4}"
    return unary(11, f"y = Resize {attributes} (x, roi, s, n)", "float[1,2,7,9]", 4, constants)


def batch_norm(opset, outputs, attributes="", parameters="3", declared="float[?,?,?,?] y"):
    inputs = ", ".join(f"float[{parameters}] {name}" for name in "sbmv")
    node = f"{outputs} = BatchNormalization {attributes} (x, s, b, m, v)"
    return Old(
        opset,
        f"(float[2,3,4,5] x, {inputs}) => ({declared}) {{ {node} }}",
    )


def scan(lengths, directions, captures=False):
    more = ", int64[3] lengths" * (lengths == "lengths") + ", float[2] bias" * captures
    return Old(
        8,
        f"""(float[3,2] start, float[3,4,2] p, float[3,4,2] q{more})
            => (float[?,?] last, float[?,?,?] all) {{
            last, all = Scan <num_scan_inputs = 2, {directions} body = step
                (float[2] sum, float[2] a, float[2] b) => (float[2] next, float[2] out) {{
                    product = Mul (sum, a)
                    next = Add (product, b)
                    clipped = Clip <max = 9.0> (next)
                    out = Add (clipped, {"bias" if captures else "a"})
                }}> ({lengths}, start, p, q)
        }}""",
        {"lengths": [4, 1, 3]},
        openvino=not captures,
    )


def dropout_mask(opset, element):
    return Old(
        opset,
        f"""(float[2,3] x) => (float[?,?] y, {element}[?,?] m) {{
            v = Neg (x)
            y, m = Dropout <ratio = 0.3> (v)
        }}""",
    )


def grid_sample(mode):
    return Old(
        16,
        f"""(float[1,2,4,5] x, float[1,3,3,2] g) => (float[?,?,?,?] y) <float two = {{2}}> {{
            angle = Mul (g, two)
            grid = Sin (angle)
            y = GridSample {mode} (x, grid)
        }}""",
    )


def roi_align(mode):
    return Old(
        10,
        f"""(float[1,2,8,8] x, float[2,4] r, int64[2] i) => (float[?,?,?,?] y) {{
            y = RoiAlign <mode = "{mode}", output_height = 2, output_width = 3, sampling_ratio = 2>
                (x, r, i)
        }}""",
        {"r": [[0.5, 1, 6, 5.5], [2, 2, 2.4, 7]], "i": [0, 0]},
        openvino=mode == "avg",
    )


def group_norm(channels):
    return Old(
        18,
        f"""(float[2,{channels},4,5] x, float[2] s, float[2] b) => (float[?,?,?,?] y) {{
            y = GroupNormalization <num_groups = 2> (x, s, b)
        }}""",
        {"x": np.random.default_rng(1).normal(size=(2, 6, 4, 5))},
    )


REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
TF_COORDINATES = 'coordinate_transformation_mode = "tf_half_pixel_for_nn"'

CASES = {
    "Upsample-7-nearest": unary(7, "y = Upsample <scales = [1.0, 1.0, 1.7, 3.0]> (x)"),
    "Upsample-7-linear": unary(
        7, 'y = Upsample <mode = "linear", scales = [1.0, 1.0, 2.0, 2.5]> (x)'
    ),
    "Upsample-9-linear": unary(
        9, 'y = Upsample <mode = "linear"> (x, s)', constants="float[4] s = {1, 1, 3, 2}"
    ),
    "Upsample-9-variable": Old(
        9,
        "(float[1,2,4,5] x, float[4] s) => (float[?,?,?,?] y) { y = Upsample (x, s) }",
        {"s": [1, 1, 1.5, 3]},
    ),
    "Resize-10-nearest-up": resize_10("nearest", "1.6, 3"),
    "Resize-10-nearest-down": resize_10("nearest", "0.6, 0.4"),
    "Resize-10-nearest-mixed": resize_10("nearest", "0.6, 2.7"),
    "Resize-10-linear-up": resize_10("linear", "2, 1.5"),
    "Resize-10-linear-mixed": resize_10("linear", "0.6, 2.7"),
    "Resize-10-variable": Old(
        10,
        "(float[1,2,7,9] x, float[4] s) => (float[?,?,?,?] y) { y = Resize (x, s) }",
        {"s": [1, 1, 2.5, 0.7]},
    ),
    "Resize-11-sizes": resize_11('<mode = "linear">'),
    "Resize-11-tf-floor": resize_11(f'<{TF_COORDINATES}, nearest_mode = "floor">'),
    "Resize-11-tf-round": resize_11(f"<{TF_COORDINATES}>"),
    "Slice": unary(9, "y = Slice <starts = [1, -3], ends = [1000, -1], axes = [1, 3]> (x)"),
    "Slice-leading-axes": unary(7, "y = Slice <starts = [1, 0], ends = [2, 2]> (x)"),
    "OneHot": unary(9, "y = OneHot (x, n, v)", "int64[5]", 2, "int64 n = {4}, int64[2] v = {0, 1}"),
    "TopK": Old(
        9, "(float[3,5] x) => (float[?,?] v, int64[?,?] i) { v, i = TopK <k = 2, axis = 0> (x) }"
    ),
    "Clip": unary(7, "y = Clip <min = 1.0, max = 2.5> (x)"),
    "Clip-max": unary(10, "y = Clip <max = 2.5> (x)"),
    "Clip-bare": unary(10, "y = Clip (x)"),
    "Clip-half": unary(10, "y = Clip <min = 1.1> (x)", "float16[2,3,4,5]"),
    "Pad-zero": unary(7, "y = Pad <pads = [0, 0, 1, 2, 0, 0, 3, -1]> (x)"),
    "Pad-value": unary(10, "y = Pad <pads = [0, 0, 1, 2, 0, 0, 3, 1], value = -1.5> (x)"),
    "Pad-double": unary(10, "y = Pad <pads = [1, 2], value = 0.5> (x)", "double[3]", 1),
    "Pad-reflect": unary(
        10, 'y = Pad <mode = "reflect", pads = [0, 0, 1, 2, 0, 0, 3, 1], value = 2.0> (x)'
    ),
    "Dropout-7": unary(7, "v = Neg (x) y = Dropout <ratio = 0.3> (v)"),
    "Dropout-7-unused-mask": unary(
        7, "v = Neg (x) y, m = Dropout (v)", constants="float[2,3,4,5] m"
    ),
    "Dropout-7-mask": dropout_mask(7, "float"),
    "Dropout-10-mask": dropout_mask(11, "bool"),
    "Split-2": split(7, "Split <axis = 1, split = [1, 3]> (x)"),
    "Split-11-even": split(11, "Split <axis = -1> (x)"),
    "Split-13-even": split(13, "Split (x)"),
    "Squeeze": unary(7, "y = Squeeze <axes = [2]> (x)", "float[1,3,1,5]", 3),
    "Squeeze-all": unary(11, "y = Squeeze (x)", "float[1,3,1,5]", 2),
    "Unsqueeze": unary(11, "y = Unsqueeze <axes = [-1, 0]> (x)", rank=6),
    "Scan": scan('""', ""),
    "Scan-captures": scan('""', "", captures=True),
    "Scan-reversed": scan('""', "directions = [1, 0],"),
    "Scan-lengths": scan("lengths", "directions = [0, 1],"),
    "BatchNormalization-7": batch_norm(7, "y", "<spatial = 1, epsilon = 0.1>"),
    "BatchNormalization-7-per-cell": batch_norm(8, "y", "<spatial = 0>", "3,4,5"),
    "BatchNormalization-9-training": batch_norm(
        9,
        "y, mean, var, saved_mean, saved_var",
        "<momentum = 0.7>",
        declared="float[?,?,?,?] y, float[3] mean, float[3] var",
    ),
    "Scatter": Old(
        9,
        """(float[2,5] x, int64[2,2] i, float[2,2] u) => (float[?,?] y) {
            y = Scatter <axis = 1> (x, i, u)
        }""",
        {"i": [[1, 3], [4, 0]]},
    ),
    "RoiAlign-avg": roi_align("avg"),
    "RoiAlign-max": roi_align("max"),
    "Erf": unary(9, "y = Erf (x)"),
    "DFT-default-axis": unary(17, "y = DFT (x)", "float[2,3,4,2]"),
    "DFT-axis": unary(17, "y = DFT <axis = 2, inverse = 1> (x)", "float[2,3,4,2]"),
    "DFT-one-sided": unary(
        17, "y = DFT <axis = -2, onesided = 1> (x)", "float[2,3,6,1]", openvino=False
    ),
    "GridSample-default": grid_sample(""),
    "GridSample-bilinear": grid_sample('<mode = "bilinear">'),
    "GridSample-bicubic": grid_sample('<mode = "bicubic">'),
    "GridSample-nearest": grid_sample('<mode = "nearest">'),
    "GroupNormalization": group_norm(6),
    "GroupNormalization-dynamic": group_norm("C"),
    "subgraphs": Old(
        10,
        """(float[2,3,4] x, bool c, int64 n) => (float[?,?,?] y) {
            y = If (c) <
                then_branch = looped () => (float[?,?,?] last) {
                    last = Loop (n, c, x) <body = step (int64 i, bool go, float[2,3,4] v)
                        => (bool again, float[2,3,4] w) {
                        again = Identity (go)
                        soft = Softmax (v)
                        mean = ReduceMean <axes = [1]> (x)
                        sum = Add (soft, mean)
                        w = Clip <max = 2.2> (sum)
                    }>
                },
                else_branch = cut () => (float[?,?,?] part) {
                    part = Pad <pads = [0, 0, 0, 0, 0, 0]> (x)
                }>
        }""",
        {"c": True, "n": 2},
    ),
    "function": unary(
        10,
        "y = local.Block (x)",
        functions=(
            """Block (v) => (w) {
                clipped = Clip <min = 1.0> (v)
                padded = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 1], value = 2.0> (clipped)
                w = Softmax <axis = 2> (padded)
            }""",
        ),
        openvino=False,
    ),
    "function-of-two-types": Old(
        10,
        """(float[2] x, double[2] d) => (float[?] y, double[?] e) {
            y = local.Widen (x)
            e = local.Widen (d)
        }""",
        functions=("Widen (v) => (w) { w = Pad <pads = [1, 1], value = 7.0> (v) }",),
        openvino=False,
    ),
    "function-references": Old(
        11,
        """(float[2,3,4] x) => (float[?,?,?] a, float[?,?,?] b, float[?,?,?] c, float[?,?,?] d) {
            a = local.Outer <over = [1], along = 2, slope = 0.1> (x)
            b = local.Outer <over = [1], along = 2, slope = 0.5> (x)
            c = local.Outer <over = [2], along = 0, slope = 0.1> (x)
            d = local.Inner <slope = 0.2> (x)
        }""",
        functions=(
            """Outer <over, along, slope> (v) => (w) {
                w = local.Inner <axes: ints = @over, axis: int = @along, slope: float = @slope> (v)
            }""",
            """Inner <axes, axis, slope> (v) => (w) {
                mean = ReduceMean <axes: ints = @axes> (v)
                centred = Sub (v, mean)
                bent = LeakyRelu <alpha: float = @slope> (centred)
                w = Softmax <axis: int = @axis> (bent)
            }""",
        ),
        openvino=False,
    ),
}
for name in REDUCTIONS:
    node = f"y = Reduce{name} <axes = [1, -1], keepdims = 0> (x)"
    CASES[f"Reduce{name}"] = unary(11, node, rank=2)
    CASES[f"Reduce{name}-all"] = unary(7, f"y = Reduce{name} (x)", "float[2,3]", 2)
for name in ("Softmax", "LogSoftmax", "Hardmax"):
    CASES[f"{name}-default"] = unary(7, f"y = {name} (x)")
    CASES[f"{name}-matrix"] = unary(9, f"y = {name} (x)", "float[3,4]", 2)
    CASES[f"{name}-last"] = unary(11, f"y = {name} <axis = 3> (x)")
    CASES[f"{name}-first"] = unary(11, f"y = {name} <axis = 0> (x)")
    CASES[f"{name}-dynamic"] = unary(12, f"y = {name} <axis = -2> (x)", "float[N,3,H,W]")
CASES["Softmax-empty"] = unary(
    11, "y = Softmax (x)", "float[N,3,H,W]", given={"x": np.ones((2, 3, 0, 4))}
)

# Each with a word from the reason. The node at fault is the one that gives `y`.
REFUSED = {
    "unknown-operator": (
        unary(7, "y = ImageScaler <scale = 2.0, bias = [1.0, 2.0, 3.0]> (x)"),
        "no such operator",
    ),
    "operator-from-a-later-opset": (unary(9, "y = Round (x)"), "no such operator"),
    "saved-statistics": (
        batch_norm(9, "y, mean, var, saved, other", declared="float[?,?,?,?] y, float[3] saved"),
        "'saved' is used",
    ),
    "tf-linear": (resize_11(f'<{TF_COORDINATES}, mode = "linear">'), "tf_half_pixel_for_nn"),
    "integer-erf": (unary(9, "y = Erf (x)", "int32[3]", 1), "integers"),
    "missing-attribute": (unary(11, "y = Unsqueeze (x)"), "'axes'"),
    "missing-scales": (unary(9, "y = Upsample (x)"), "scales"),
    "scan-without-body": (unary(8, 'y = Scan <num_scan_inputs = 1> ("", x)'), "body"),
    "in-a-function": (
        unary(9, "z = local.F (x) y = Identity (z)", functions=("F (v) => (y) { y = Crop (v) }",)),
        "no such operator",
    ),
}
