/* The ways in which a runtime's window arithmetic departs from PyTorch's. Target files name them,
 * so a released name keeps its meaning. Each sentence lacks its subject, the runtime. */
#ifndef POOLFIX_TARGET_BEHAVIOUR_H
#define POOLFIX_TARGET_BEHAVIOUR_H

#include <stdbool.h>
#include <stdint.h>

#define PF_BEHAVIOURS(X)                                                                        \
    /* The number of windows. */                                                                \
    X(KEEPS_LAST_WINDOW, "keeps-last-window", "keeps a last window that starts in the padding") \
    X(DROPS_BY_END_PAD, "drops-by-end-pad",                                                     \
      "drops such a window only on an axis that has an end pad")                                \
    X(IGNORES_CEIL_MODE, "ignores-ceil-mode", "ignores ceil_mode")                              \
    X(ASSUMES_CEIL_MODE, "assumes-ceil-mode", "takes ceil_mode for 1")                          \
    X(ALWAYS_ONE_WINDOW, "always-one-window",                                                   \
      "computes one window of an input that is too small for any")                              \
    X(SMALL_INPUT_ADDS_WINDOW, "small-input-adds-window",                                       \
      "adds a window if the input, with its pads, is smaller than the window")                  \
    /* The divisor. */                                                                          \
    X(DIVIDES_BY_KERNEL, "divides-by-kernel",                                                   \
      "counts the cells that ceil_mode adds, whenever it counts pads")                          \
    X(DIVIDES_BY_KERNEL_IF_PADDED, "divides-by-kernel-if-padded",                               \
      "counts the cells that ceil_mode adds, if any axis has pads")                             \
    X(CLIPS_WITH_WRONG_PAD, "clips-with-wrong-pad",                                             \
      "takes an average's divisor from the wrong pad")                                          \
    X(CLIPS_WITH_BEGIN_PAD, "clips-with-begin-pad",                                             \
      "takes an average's divisor from the begin pad at both ends")                             \
    X(NEVER_COUNTS_PADS, "never-counts-pads", "takes count_include_pad for 0")                  \
    X(ALWAYS_COUNTS_PADS, "always-counts-pads", "takes count_include_pad for 1")                \
    X(COUNTS_PADS_BUT_DEPTH, "counts-pads-but-depth",                                           \
      "always counts the pads of H and W in 3-D, and never those of D")                         \
    X(NORM_FROM_AVERAGE, "norm-from-average",                                                   \
      "scales up an LpPool window that ceil_mode cuts short")                                   \
    /* A Pad in front. */                                                                       \
    X(FUSES_ZERO_PAD, "fuses-zero-pad", "fuses a zero Pad into the pool")                       \
    X(FUSES_NEGATIVE_ZERO, "fuses-negative-zero", "fuses a Pad of -0.0 as well")                \
    X(FUSES_DESPITE_AUTO_PAD, "fuses-despite-auto-pad",                                         \
      "fuses a Pad despite auto_pad, and loses it with SAME at a dynamic size")                 \
    X(FUSED_PAD_IS_NOT_COUNTED, "fused-pad-is-not-counted",                                     \
      "does not set count_include_pad when it fuses a Pad")                                     \
    /* Where the windows lie. */                                                                \
    X(IGNORES_DILATIONS, "ignores-dilations", "ignores dilations")                              \
    X(MIRRORS_BEGIN_PAD, "mirrors-begin-pad", "uses the begin pad at both ends")                \
    X(REPEATS_UNEVEN_PADS, "repeats-uneven-pads",                                               \
      "adds the begin pads again, and rounds up, if any pads are uneven")                       \
    X(SAME_IGNORES_DILATIONS, "same-ignores-dilations",                                         \
      "works out SAME pads without the dilations")                                              \
    X(SAME_PADS_EVENLY, "same-pads-evenly", "rounds SAME pads down to make them even")          \
    X(SAME_IGNORES_STRIDE, "same-ignores-stride",                                               \
      "works out SAME pads as for SAME_UPPER with a stride of 1")                               \
    X(SAME_LOWER_ROUNDS_DOWN, "same-lower-rounds-down", "rounds the size down with SAME_LOWER") \
    X(SAME_LOWER_AS_UPPER, "same-lower-as-upper", "takes SAME_LOWER for SAME_UPPER")            \
    /* Refusals that follow from the windows. */                                                \
    X(REFUSES_LARGE_PAD, "refuses-large-pad", "refuses a pad as large as the kernel")           \
    X(REFUSES_LARGE_UNCOUNTED_PAD, "refuses-large-uncounted-pad",                               \
      "refuses an average's uncounted pad as large as the window")                              \
    X(REFUSES_SMALL_INPUT, "refuses-small-input",                                               \
      "refuses an input that, with its pads, is smaller than the window")                       \
    X(REFUSES_SHORT_INPUT, "refuses-short-input",                                               \
      "refuses some inputs that end inside the first window")                                   \
    X(REFUSES_LONE_WINDOW, "refuses-lone-window",                                               \
      "refuses an axis with one window that ends short of the input")

typedef enum pf_behaviour {
#define PF_ENUMERATE(id, name, description) PF_##id,
    PF_BEHAVIOURS(PF_ENUMERATE)
#undef PF_ENUMERATE
    PF_BEHAVIOUR_COUNT
} pf_behaviour;

/* A set, one bit each. */
typedef uint64_t pf_behaviours;
_Static_assert(PF_BEHAVIOUR_COUNT <= 64, "a set of behaviours needs more bits");

static inline bool pf_has(pf_behaviours behaviours, pf_behaviour behaviour)
{
    return (behaviours >> behaviour & 1) != 0;
}

static inline const char *pf_behaviour_description(pf_behaviour behaviour)
{
#define PF_DESCRIBE(id, name, description) description,
    static const char *const descriptions[] = {PF_BEHAVIOURS(PF_DESCRIBE)};
#undef PF_DESCRIBE
    return descriptions[behaviour];
}

#endif
