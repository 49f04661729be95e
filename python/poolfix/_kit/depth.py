"""How much of the kit each runtime gets."""

from dataclasses import dataclass, replace

from .cases import TYPES


@dataclass(frozen=True)
class Depth:
    pack: int = 1  # cases in one model
    types: tuple[str, ...] = TYPES
    dynamic: tuple[str, ...] = ("batch", "sizes")
    crosses_opsets: bool = False  # every seed and rank at every version of the operator
    is_slow: bool = False
    has_kernels: bool = False  # one for each version and type, which also fold its constants
    compares: bool = True  # so that a comparison can give a case its bools
    drops_batch: bool = False  # which it tells by the layers, so each input passes one
    drops_types: bool = False  # those that it cannot even cast are not tried further
    is_hybrid: bool = False  # a node on the CPU is no failure, so its own faults are learnt too
    takes_any_feed: bool = False  # even of a type that it leaves to the CPU in a Cast
    tolerance: float = 1e-3


FEW_TYPES = ("float", "float16", "int64", "int32", "bool")
SLOW = Depth(pack=12, types=FEW_TYPES, dynamic=(), is_slow=True)
WITH_DOUBLE = replace(SLOW, types=(*FEW_TYPES, "double"))
RUNNER = Depth(pack=12, dynamic=("sizes",), is_slow=True, drops_types=True)
DEPTHS = {
    "onnxruntime": Depth(crosses_opsets=True, has_kernels=True),
    "webgpu": Depth(types=(*FEW_TYPES, "double", "uint8"), dynamic=("sizes",), takes_any_feed=True),
    "cuda": Depth(crosses_opsets=True, has_kernels=True, takes_any_feed=True),
    "opencv": Depth(crosses_opsets=True),
    "openvino": Depth(pack=12),
    "tvm": Depth(pack=12, dynamic=("sizes",), is_slow=True),
    "tract": Depth(),
    "mnn": Depth(),
    "ncnn": replace(SLOW, types=("float",), drops_batch=True),
    "iree": WITH_DOUBLE,
    "qnn": WITH_DOUBLE,
    "rknn": replace(WITH_DOUBLE, compares=False, is_hybrid=True),
    "nncase": replace(SLOW, pack=1, types=("float", "int64", "int32", "bool")),
}
