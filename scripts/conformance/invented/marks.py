"""What a fault can depend on. Each function gives the marks of one sort that a node has."""

from collections.abc import Iterator

import numpy as np

from .sites import Site

# No device lacks these altogether, though any may get some of their uses wrong.
ESSENTIAL = {"Add", "Mul", "Conv", "Reshape", "Transpose", "Cast", "Shape"}
BINARY = {"Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "And", "Or", "Equal", "Where"}
_RANK_IS_ITS_JOB = {"Reshape", "Shape", "Squeeze", "Unsqueeze", "Flatten", "ConstantOfShape"}
_FUSED_INTO = {
    "Conv",
    "ConvTranspose",
    "Gemm",
    "MatMul",
    "Pad",
    "Transpose",
    "Add",
    "Mul",
    "Resize",
}
_FUSED = _FUSED_INTO | {"Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "Softmax", "Div", "MaxPool"}
_OPTIONAL = {
    "Conv": ["B"],
    "ConvTranspose": ["B"],
    "Gemm": ["C"],
    "LayerNormalization": ["B"],
    "LSTM": ["B"],
    "GRU": ["B"],
    "Clip": ["min", "max"],
    "Pad": ["constant_value"],
    "Attention": ["attn_mask"],
}


def _is_float(site: Site) -> bool:
    return site.result.dtype.kind == "f"


def operator(site: Site) -> Iterator[str]:
    if site.op not in ESSENTIAL:
        yield site.op


def attribute(site: Site) -> Iterator[str]:
    yield from (f"{site.op}.{name}" for name in site.unusual if name != "perm")
    if site.op == "Slice" and (site.setting("steps") != 1).any():
        yield "Slice.steps"


def optional_input(site: Site) -> Iterator[str]:
    names = _OPTIONAL.get(site.op, [])
    yield from (f"{site.op}.{name}" for name in names if site.position(name) is not None)


def rank(site: Site) -> Iterator[str]:
    """Devices are built for images and matrices."""
    count = max(site.value(0).ndim, site.result.ndim)
    usual = (2, 4) if site.op != "MatMul" else (2,)
    if _is_float(site) and site.op not in _RANK_IS_ITS_JOB and count > 1 and count not in usual:
        yield f"{site.op}.{count}"


def rank_above(site: Site) -> Iterator[str]:
    yield from map(str, range(4, max(site.value(0).ndim, site.result.ndim)))


def element_type(site: Site) -> Iterator[str]:
    """Arithmetic on sizes is the compiler's own, and does not count."""
    data = site.value(1 if site.op == "Where" else 0)
    is_size = data.dtype == np.int64 and data.ndim < 2
    if site.op not in ("Cast", "Shape", "ConstantOfShape") and data.dtype != np.float32:
        yield from [] if is_size else [f"{site.op}.{data.dtype}"]
    if site.op == "Gather" and not site.is_stored(1) and site.value(1).ndim > 1:
        yield f"Gather.{site.value(1).dtype}-indices"


def broadcast(site: Site) -> Iterator[str]:
    if site.op not in BINARY or len(site.inputs) < 2 or not _is_float(site):
        return
    first, second, whole = site.value(0), site.value(len(site.inputs) - 1), site.result
    holds = {
        "first": first.size < whole.size,
        "both": max(first.size, second.size) < whole.size,
        "scalar": min(first.size, second.size) == 1 < whole.size,
        "ranks": first.ndim != second.ndim and min(first.size, second.size) > 1,
        "computed": any(
            1 < site.value(i).size < whole.size and not site.is_stored(i) for i in (0, 1)
        ),
    }
    yield from (f"{site.op}.{name}" for name, is_so in holds.items() if is_so)


def constant_first(site: Site) -> Iterator[str]:
    if site.op in ("Sub", "Div") and site.is_stored(0) and not site.is_stored(1):
        yield site.op


def fusion(site: Site) -> Iterator[str]:
    """The node alone reads what another has computed."""
    for name in site.inputs if site.op in _FUSED else ():
        before = site.view.producers.get(name)
        if before and before.op in _FUSED_INTO and site.view.readers[name] == 1 and _is_float(site):
            yield f"{before.op}.{site.op}"


def negative_axis(site: Site) -> Iterator[str]:
    yield from (f"{site.op}.{name}" for name in ("axis", "axes") if (site.setting(name) < 0).any())


def negative_index(site: Site) -> Iterator[str]:
    for name in {"Gather": ["indices"], "Slice": ["starts", "ends"]}.get(site.op, []):
        yield from [f"{site.op}.{name}"] * bool((site.setting(name) < 0).any())


def shared_constant(site: Site) -> Iterator[str]:
    for index, name in enumerate(site.inputs):
        if site.is_stored(index) and site.view.readers[name] > 1 and _is_float(site):
            yield site.op


def _of_convolution(site: Site) -> dict[str, bool]:
    kernel, pads = site.value(1).shape[2:], site.setting("pads")
    return {
        "depthwise": site.value(1).shape[1] == 1 < site.attributes.get("group", 1),
        "large-kernel": max(kernel) > 5,
        "even-kernel": any(size % 2 == 0 for size in kernel),
        "strided-and-padded": bool((site.setting("strides") > 1).any() and pads.any()),
    }


def use(site: Site) -> Iterator[str]:
    """A use of an operator that is less common than its plain one."""
    holds = {"of-constants": all(site.is_stored(i) for i, name in enumerate(site.inputs) if name)}
    if site.op in ("Conv", "ConvTranspose"):
        holds |= _of_convolution(site)
    elif site.op == "Reshape" and site.is_stored(1):
        holds["minus-one"] = bool((site.value(1) == -1).any())
    elif site.op == "Slice":
        holds["open-end"] = bool((site.setting("ends") >= 2**31).any())
    elif site.op == "Gather":
        holds["scalar-index"] = site.value(1).ndim == 0 and _is_float(site)
    elif site.op == "Concat" and _is_float(site):
        holds["many"] = len(site.inputs) > 2
        holds["with-constant"] = any(map(site.is_stored, range(len(site.inputs))))
    elif site.op == "Split":
        holds["many"] = len(site.node.output) > 2
    elif site.op == "MatMul":
        holds["two-activations"] = not (site.is_stored(0) or site.is_stored(1))
    elif site.op == "Transpose":
        holds["moves-batch"] = site.result.ndim > 2 and site.attributes.get("perm", [1])[0] != 0
    elif site.op.startswith("Reduce"):
        holds["several-axes"] = site.setting("axes").size > 1
    elif site.op in ("Softmax", "LogSoftmax"):
        holds["inner-axis"] = site.attributes.get("axis", -1) not in (-1, site.result.ndim - 1)
    yield from (f"{site.op}.{name}" for name, is_so in holds.items() if is_so)
