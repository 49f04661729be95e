#include "target/quirk.h"

static const char *const descriptions[PF_QUIRK_COUNT] = {
    [PF_MAX_KEEPS_LAST_WINDOW] = "keeps a last MaxPool window that starts in the padding",
    [PF_AVERAGE_KEEPS_LAST_WINDOW] = "keeps a last AveragePool window that starts in the padding",
    [PF_FOLLOWS_ONNX_SHAPE] =
        "keeps or refuses a last window that starts in the padding, if static and below opset 22",
    [PF_DROPS_BY_END_PAD] = "drops such a window only on an axis that has an end pad",
    [PF_VALID_IGNORES_CEIL] = "ignores ceil_mode with auto_pad=VALID",
    [PF_IGNORES_CEIL_IN_3D] = "ignores ceil_mode in 3-D",
    [PF_QLINEAR_CEIL_BY_DEFAULT] = "takes QLinearAveragePool's ceil_mode for 1 if it is absent",
    [PF_ALWAYS_ONE_WINDOW] = "computes one window of an input that is too small for any",
    [PF_SMALL_INPUT_ADDS_WINDOW] =
        "adds a window if the input, with its pads, is smaller than the window",

    [PF_DIVIDES_BY_KERNEL] = "counts the cells that ceil_mode adds, whenever it counts pads",
    [PF_DIVIDES_BY_KERNEL_BEFORE_19] = "counts the cells that ceil_mode adds, below opset 19",
    [PF_DIVIDES_BY_KERNEL_IF_BLOCKED] =
        "counts the cells that ceil_mode adds, in 2-D with a multiple of 8 channels",
    [PF_DIVIDES_BY_KERNEL_IF_QUANTIZED] =
        "counts the cells that ceil_mode adds, in a quantized average",
    [PF_DIVIDES_BY_KERNEL_IF_PADDED] = "counts the cells that ceil_mode adds, if any axis has pads",
    [PF_CLIPS_WITH_WRONG_PAD] = "takes an average's divisor from the wrong pad, from opset 19",
    [PF_CLIPS_WITH_BEGIN_PAD] = "takes an average's divisor from the begin pad at both ends",
    [PF_IGNORES_COUNT_INCLUDE_PAD] = "ignores count_include_pad",
    [PF_PYTORCH_COUNTS_PADS] = "always counts pads if producer_name is pytorch",
    [PF_PYTORCH_COUNTS_PADS_BY_DEFAULT] =
        "counts pads if count_include_pad is absent and producer_name is pytorch",
    [PF_QLINEAR_COUNTS_PADS] = "always counts pads in QLinearAveragePool",
    [PF_FIXED_COUNTING_IN_3D] = "always counts the pads of H and W in 3-D, and never those of D",
    [PF_LP_FROM_AVERAGE] = "scales up an LpPool window that ceil_mode cuts short",
    [PF_PADS_WITH_RAW_ZERO] = "counts the pads of a quantized average as 0, not as the zero point",
    [PF_QLINEAR_MISREADS_ZERO_POINT] =
        "gives wrong values in QLinearAveragePool unless the zero point is 0",
    [PF_QLINEAR_MISREADS_UINT8_ZERO_POINT] =
        "gives wrong values in QLinearAveragePool of uint8 unless the zero point is 0",

    [PF_FUSES_PAD_INTO_MAX] = "fuses a zero Pad into MaxPool, which then overlooks the zeros",
    [PF_FUSES_PAD_INTO_AVERAGE] = "fuses a zero Pad into AveragePool",
    [PF_FUSED_PAD_IS_NOT_COUNTED] = "does not set count_include_pad when it fuses a Pad",
    [PF_FUSES_ONLY_BEFORE_21] = "fuses a Pad only below opset 21",
    [PF_FUSES_NEGATIVE_ZERO] = "fuses a Pad of -0.0 as well",
    [PF_FUSES_DESPITE_AUTO_PAD] =
        "fuses a Pad despite auto_pad, and loses it with SAME at a dynamic size",
    [PF_GARBLES_INTEGER_PAD] = "fills a Pad of integers with the wrong value",
    [PF_GARBLES_PAD_OF_INTEGER_INPUT] =
        "fills a Pad with the wrong value if it reads an integer input of the model",
    [PF_NO_NEGATIVE_FILL] = "fills a Pad of int8 with 0 in the place of a negative value",
    [PF_IGNORES_PAD_ATTRIBUTE] = "fills every Pad with zeros below opset 11",

    [PF_IGNORES_DILATIONS] = "ignores dilations",
    [PF_AVERAGE_IGNORES_DILATIONS] = "ignores AveragePool's dilations",
    [PF_MIRRORS_PAD_IN_1D] = "uses the begin pad at both ends in 1-D",
    [PF_MIRRORS_PAD_IN_3D] = "uses the begin pad at both ends in 3-D",
    [PF_REPEATS_UNEVEN_PADS] =
        "adds MaxPool's begin pads again, and rounds up, if any pads are uneven",
    [PF_SAME_IGNORES_DILATIONS] = "works out SAME pads without the dilations",
    [PF_SAME_PADS_EVENLY] = "rounds SAME pads down to make them even",
    [PF_SAME_IGNORES_STRIDE] = "works out SAME pads as for SAME_UPPER with a stride of 1",
    [PF_SAME_LOWER_ROUNDS_DOWN] = "rounds MaxPool's size down with SAME_LOWER",
    [PF_SAME_LOWER_AS_UPPER] = "takes SAME_LOWER for SAME_UPPER",
    [PF_GARBLES_SAME] = "mishandles SAME pads",
    [PF_MIXES_BATCH_IN_3D] = "gives wrong values for a batch of several in 3-D",

    [PF_INDICES_RESTART] = "numbers Indices from 0 again in each channel",
    [PF_INDICES_RESTART_IN_BATCH] = "numbers Indices from 0 again in each image of a batch",
    [PF_MISREADS_STORAGE_ORDER] = "misreads storage_order=1",
    [PF_INDICES_MISREAD_SAME] = "misplaces SAME pads when Indices are asked for",
    [PF_INDICES_MISREAD_DYNAMIC_SAME] =
        "misplaces SAME pads when Indices are asked for at a dynamic size",
    [PF_GARBLES_INDICES] = "gives wrong Indices",

    [PF_NO_LARGE_PAD] = "refuses a pad as large as the kernel",
    [PF_NO_LARGE_UNCOUNTED_PAD] = "refuses an average's uncounted pad as large as the window",
    [PF_NO_UNEVEN_AVERAGE] = "refuses an average with uneven pads",
    [PF_NO_DYNAMIC_UNEVEN_MAX] = "refuses MaxPool with uneven pads at a dynamic size",
    [PF_NO_DILATIONS] = "refuses dilations",
    [PF_NO_SMALL_INPUT] = "refuses an input that, with its pads, is smaller than the window",
    [PF_NO_SHORT_INPUT] = "refuses some inputs that end inside the first window",
    [PF_NO_LONE_WINDOW] = "refuses an axis with one window that ends short of the input",
    [PF_NO_SAME_IN_1D] = "refuses SAME pads in 1-D",
    [PF_NO_AUTO_PAD_IN_3D] = "crashes on auto_pad in 3-D",
    [PF_NO_DYNAMIC_SAME] = "refuses or mishandles SAME pads at a dynamic size",
    [PF_NO_INDICES] = "has no Indices output",
    [PF_INDICES_ONLY_IN_2D] = "gives Indices only in 2-D",
    [PF_NO_OPSET_19_KERNELS] = "has no AveragePool or Pad at opset 19",
    [PF_NO_OLD_POOLS] = "has no MaxPool below opset 12, and no LpPool below 18",
    [PF_NO_LP_POOL] = "has no LpPool",
    [PF_NO_LP_POOL_IN_3D] = "has no LpPool in 3-D",
    [PF_NO_QLINEAR_AVERAGE_POOL] = "has no QLinearAveragePool",
    [PF_NO_NHWC_MAX_POOL] = "has no NhwcMaxPool",
    [PF_NO_FLOAT16] = "cannot pool float16",
    [PF_NO_BFLOAT16] = "cannot pool bfloat16",
    [PF_NO_DOUBLE_AVERAGE] = "has no AveragePool or LpPool of double",
    [PF_NO_DOUBLE] = "cannot pool double",
    [PF_NO_DOUBLE_CONSTANTS] = "cannot read a constant of double, such as the value of a Pad",
    [PF_EDGE_PAD_ONLY_IN_2D] = "repeats the edge in a Pad only in 2-D",
    [PF_NO_NARROW_MAX] = "refuses Max of tensors that are one cell wide",
    [PF_NO_COMPUTED_DIVISORS_IN_3D] =
        "cannot run the nodes that compute an average's divisors in 3-D",
    [PF_NO_INFINITE_FILL] = "cannot load a Pad of minus infinity",
    [PF_NO_DYNAMIC_MAX_IN_1D] = "cannot compile Max of a padded batch of dynamic length in 1-D",
    [PF_NO_REDUCE_MAX_18] = "ignores the axes of ReduceMax from opset 18",
    [PF_NO_REDUCE_MEAN_18] = "ignores the axes of ReduceMean from opset 18",
    [PF_NO_DYNAMIC_REDUCE] = "cannot reduce a tensor of dynamic size",
    [PF_NO_GATHER_ND] = "cannot run the GatherND of an adaptive pool",
    [PF_NO_COMPUTED_GATHER] = "cannot gather windows that are computed from a dynamic size",
    [PF_GARBLES_COMPUTED_GATHER] = "gets wrong what an adaptive pool computes with integers",
    [PF_NO_INTEGER_WHERE] = "often fails on the indices of an adaptive pool",
    [PF_NO_TOP_K] = "cannot take a maximum with TopK",
    [PF_NO_GLOBAL_POOL_IN_3D] = "has no global pool in 3-D",
    [PF_MAX_ONLY_OF_FLOATS] = "has no MaxPool of double or of integers",
};

const char *pf_quirk_description(pf_quirk quirk)
{
    return descriptions[quirk];
}
