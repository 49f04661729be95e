/* The ways in which runtimes depart from PyTorch's rule. runtimes.c says who has which. */
#ifndef POOLFIX_TARGET_QUIRK_H
#define POOLFIX_TARGET_QUIRK_H

#include <stdbool.h>
#include <stdint.h>

/* quirk.c has one sentence on each. */
typedef enum pf_quirk {
    /* The number of windows. */
    PF_MAX_KEEPS_LAST_WINDOW,
    PF_AVERAGE_KEEPS_LAST_WINDOW,
    PF_FOLLOWS_ONNX_SHAPE,
    PF_DROPS_BY_END_PAD,
    PF_VALID_IGNORES_CEIL,
    PF_IGNORES_CEIL_IN_3D,
    PF_QLINEAR_CEIL_BY_DEFAULT,
    PF_ALWAYS_ONE_WINDOW,
    PF_SMALL_INPUT_ADDS_WINDOW,

    /* The divisor. */
    PF_DIVIDES_BY_KERNEL,
    PF_DIVIDES_BY_KERNEL_BEFORE_19,
    PF_DIVIDES_BY_KERNEL_IF_BLOCKED,
    PF_DIVIDES_BY_KERNEL_IF_QUANTIZED,
    PF_DIVIDES_BY_KERNEL_IF_PADDED,
    PF_CLIPS_WITH_WRONG_PAD,
    PF_CLIPS_WITH_BEGIN_PAD,
    PF_IGNORES_COUNT_INCLUDE_PAD,
    PF_PYTORCH_COUNTS_PADS,
    PF_PYTORCH_COUNTS_PADS_BY_DEFAULT,
    PF_QLINEAR_COUNTS_PADS,
    PF_FIXED_COUNTING_IN_3D,
    PF_LP_FROM_AVERAGE,
    PF_PADS_WITH_RAW_ZERO,
    PF_QLINEAR_MISREADS_ZERO_POINT,
    PF_QLINEAR_MISREADS_UINT8_ZERO_POINT,

    /* A Pad in front. */
    PF_FUSES_PAD_INTO_MAX,
    PF_FUSES_PAD_INTO_AVERAGE,
    PF_FUSED_PAD_IS_NOT_COUNTED,
    PF_FUSES_ONLY_BEFORE_21,
    PF_FUSES_NEGATIVE_ZERO,
    PF_FUSES_DESPITE_AUTO_PAD,
    PF_GARBLES_INTEGER_PAD,
    PF_GARBLES_PAD_OF_INTEGER_INPUT,
    PF_NO_NEGATIVE_FILL,
    PF_IGNORES_PAD_ATTRIBUTE,

    /* Where the windows lie. */
    PF_IGNORES_DILATIONS,
    PF_AVERAGE_IGNORES_DILATIONS,
    PF_MIRRORS_PAD_IN_1D,
    PF_MIRRORS_PAD_IN_3D,
    PF_REPEATS_UNEVEN_PADS,
    PF_SAME_IGNORES_DILATIONS,
    PF_SAME_PADS_EVENLY,
    PF_SAME_IGNORES_STRIDE,
    PF_SAME_LOWER_ROUNDS_DOWN,
    PF_SAME_LOWER_AS_UPPER,
    PF_GARBLES_SAME,
    PF_MIXES_BATCH_IN_3D,

    /* Indices. */
    PF_INDICES_RESTART,
    PF_INDICES_RESTART_IN_BATCH,
    PF_MISREADS_STORAGE_ORDER,
    PF_INDICES_MISREAD_SAME,
    PF_INDICES_MISREAD_DYNAMIC_SAME,
    PF_GARBLES_INDICES,

    /* Refusals. */
    PF_NO_LARGE_PAD,
    PF_NO_LARGE_UNCOUNTED_PAD,
    PF_NO_UNEVEN_AVERAGE,
    PF_NO_DYNAMIC_UNEVEN_MAX,
    PF_NO_DILATIONS,
    PF_NO_SMALL_INPUT,
    PF_NO_SHORT_INPUT,
    PF_NO_LONE_WINDOW,
    PF_NO_SAME_IN_1D,
    PF_NO_AUTO_PAD_IN_3D,
    PF_NO_DYNAMIC_SAME,
    PF_NO_INDICES,
    PF_INDICES_ONLY_IN_2D,
    PF_NO_OPSET_19_KERNELS,
    PF_NO_OLD_POOLS,
    PF_NO_LP_POOL,
    PF_NO_LP_POOL_IN_3D,
    PF_NO_QLINEAR_AVERAGE_POOL,
    PF_NO_NHWC_MAX_POOL,
    PF_NO_FLOAT16,
    PF_NO_BFLOAT16,
    PF_NO_DOUBLE_AVERAGE,
    PF_NO_DOUBLE,
    PF_NO_DOUBLE_CONSTANTS,
    PF_EDGE_PAD_ONLY_IN_2D,
    PF_NO_NARROW_MAX,
    PF_NO_REDUCE_MAX_18,
    PF_NO_REDUCE_MEAN_18,
    PF_NO_DYNAMIC_REDUCE,
    PF_NO_GATHER_ND,
    PF_NO_COMPUTED_GATHER,
    PF_GARBLES_COMPUTED_GATHER,
    PF_NO_INTEGER_WHERE,
    PF_MAX_ONLY_OF_FLOATS,

    PF_QUIRK_COUNT
} pf_quirk;

/* A set of quirks, one bit each. */
typedef struct pf_quirks {
    uint64_t words[(PF_QUIRK_COUNT + 63) / 64];
} pf_quirks;

static inline void pf_quirks_add(pf_quirks *quirks, pf_quirk quirk)
{
    quirks->words[quirk / 64] |= (uint64_t)1 << quirk % 64;
}

static inline bool pf_has(pf_quirks quirks, pf_quirk quirk)
{
    return (quirks.words[quirk / 64] >> quirk % 64 & 1) != 0;
}

/* A sentence whose subject, the runtime, is left out. */
const char *pf_quirk_description(pf_quirk quirk);

#endif
