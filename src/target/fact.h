/* The facts about a node that clauses can ask for. */
#ifndef POOLFIX_TARGET_FACT_H
#define POOLFIX_TARGET_FACT_H

#include <stdint.h>

#define PF_INPUT_WORDS "absent constant computed dynamic"
#define PF_TYPE_WORDS                                                                             \
    "unknown float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 " \
    "bfloat16 other"
#define PF_ANY_WORD ""

/* The conditions of target files, which docs/targets.md defines: the key, and the words that it
 * takes in the place of numbers, or NULL. */
#define PF_FACTS(X)                                                                   \
    X(OPSET, "opset", NULL)                                                           \
    X(TYPE, "type", PF_TYPE_WORDS)                                                    \
    X(RANK, "rank", "dynamic")                                                        \
    X(BATCH, "batch", "dynamic")                                                      \
    X(CHANNELS, "channels", "dynamic")                                                \
    X(HEIGHT, "height", "dynamic")                                                    \
    X(WIDTH, "width", "dynamic")                                                      \
    X(LEAST_WIDTH, "least_width", NULL)                                               \
    X(CELLS, "cells", "dynamic")                                                      \
    X(DYNAMIC, "dynamic", NULL)                                                       \
    X(ONLY_BATCH_VARIES, "only_batch_varies", NULL)                                   \
    X(BROADCAST, "broadcast", NULL)                                                   \
    X(DYNAMIC_SIZES, "dynamic_sizes", "same recut unproved")                          \
    X(SELF_GATED, "self_gated", NULL)                                                 \
    X(STORED_BOOL, "stored_bool", NULL)                                               \
    X(BLANK_INPUT, "blank_input", NULL)                                               \
    X(READS_INPUT, "reads_input", NULL)                                               \
    X(EMPTY, "empty", NULL)                                                           \
    X(COMPUTED_ROW, "computed_row", NULL)                                             \
    X(READS_SIZES, "reads_sizes", NULL)                                               \
    X(INPUT_0, "input_0", PF_INPUT_WORDS)                                             \
    X(INPUT_1, "input_1", PF_INPUT_WORDS)                                             \
    X(INPUT_2, "input_2", PF_INPUT_WORDS)                                             \
    X(INPUT_3, "input_3", PF_INPUT_WORDS)                                             \
    X(ON_DATA, "on_data", NULL)                                                       \
    X(SECOND_TYPE, "second_type", PF_TYPE_WORDS)                                      \
    X(OUTPUT_TYPE, "output_type", PF_TYPE_WORDS)                                      \
    X(SECOND_RANK, "second_rank", "dynamic")                                          \
    X(OUTPUT_RANK, "output_rank", "dynamic")                                          \
    X(INPUTS, "inputs", NULL)                                                         \
    X(OUTPUTS, "outputs", NULL)                                                       \
    X(FIRST_DATA, "first_data", NULL)                                                 \
    X(LAST_DATA, "last_data", NULL)                                                   \
    X(ALONG, "along", "none batch channels inner last several all")                   \
    X(MOVES_BATCH, "moves_batch", NULL)                                               \
    X(BATCHED, "batched", NULL)                                                       \
    X(READS_STATIC_SIZE, "reads_static_size", NULL)                                   \
    X(NEGATIVE_INDEX, "negative_index", NULL)                                         \
    /* Of a pool. */                                                                  \
    X(CEIL_MODE, "ceil_mode", NULL)                                                   \
    X(COUNT_INCLUDE_PAD, "count_include_pad", NULL)                                   \
    X(OVERHANG, "overhang", NULL)                                                     \
    X(SMALL_INPUT, "small_input", NULL)                                               \
    X(DIVISOR_CANCELS, "divisor_cancels", NULL)                                       \
    X(KERNEL_HEIGHT, "kernel_height", NULL)                                           \
    X(KERNEL_WIDTH, "kernel_width", NULL)                                             \
    X(STRIDE_HEIGHT, "stride_height", NULL)                                           \
    X(STRIDE_WIDTH, "stride_width", NULL)                                             \
    X(SMALLEST_KERNEL, "smallest_kernel", NULL)                                       \
    X(EVEN_KERNEL, "even_kernel", NULL)                                               \
    X(SQUARE_KERNEL, "square_kernel", NULL)                                           \
    X(EQUAL_STRIDES, "equal_strides", NULL)                                           \
    X(EQUAL_PADS, "equal_pads", NULL)                                                 \
    X(SKIPS_CELLS, "skips_cells", NULL)                                               \
    X(PAD_OVER_HALF, "pad_over_half", NULL)                                           \
    X(DILATED, "dilated", NULL)                                                       \
    X(AUTO_PAD, "auto_pad", "none valid same_upper same_lower")                       \
    X(INDICES, "indices", "none row_major column_major")                              \
    X(QUANTIZED, "quantized", NULL)                                                   \
    X(ZERO_POINT, "zero_point", NULL)                                                 \
    /* Of a pool or a Pad. */                                                         \
    X(PADDED, "padded", NULL)                                                         \
    X(UNEVEN_PADS, "uneven_pads", NULL)                                               \
    X(BEGIN_PADS, "begin_pads", NULL)                                                 \
    X(LARGEST_PAD, "largest_pad", NULL)                                               \
    X(PAD_LEFT, "pad_left", NULL)                                                     \
    X(PAD_RIGHT, "pad_right", NULL)                                                   \
    /* Of one other operator each. */                                                 \
    X(PADS_CHANNELS, "pads_channels", NULL)                                           \
    X(CROPS, "crops", NULL)                                                           \
    X(STRIDED, "strided", NULL)                                                       \
    X(INDEX_LIST, "index_list", NULL)                                                 \
    X(COMPUTED_INDEX, "computed_index", NULL)                                         \
    X(DYNAMIC_MODEL, "dynamic_model", NULL)                                           \
    X(INFERRED_AXIS, "inferred_axis", NULL)                                           \
    X(SERVES_RESIZE, "serves_resize", NULL)                                           \
    X(ROUNDS_SIZE, "rounds_size", NULL)                                               \
    X(OFF_IN_FLOAT, "off_in_float", NULL)                                             \
    X(OFF_IN_DOUBLE, "off_in_double", NULL)                                           \
    X(OFF_IF_EXACT, "off_if_exact", NULL)                                             \
    X(SHARES_CONSTANT, "shares_constant", NULL)                                       \
    X(APPENDS_CONSTANT, "appends_constant", NULL)                                     \
    X(SHARED_INDEX, "shared_index", NULL)                                             \
    X(AXES, "axes", NULL)                                                             \
    X(OUTER_REDUCED, "outer_reduced", "dynamic")                                      \
    X(OUTER_KEPT, "outer_kept", "dynamic")                                            \
    X(ALONG_LAST, "along_last", NULL)                                                 \
    X(LAST_GROWN_AXIS, "last_grown_axis", NULL)                                       \
    X(GROWS_APART, "grows_apart", NULL)                                               \
    X(UNEVEN_PARTS, "uneven_parts", NULL)                                             \
    X(CAPITALS, "capitals", NULL)                                                     \
    X(ELLIPSIS, "ellipsis", NULL)                                                     \
    X(DIAGONAL, "diagonal", NULL)                                                     \
    X(BROADCAST_STACK, "broadcast_stack", NULL)                                       \
    X(DEPTHWISE, "depthwise", NULL)                                                   \
    X(GROUP_CHANNELS, "group_channels", NULL)                                         \
    X(GROUP_FILTERS, "group_filters", NULL)                                           \
    X(RESIDUAL, "residual", "none spent reused broadcast")                            \
    /* Of a Pad, or of the one in front of a pool. */                                 \
    X(FILL, "fill", "none zero negative-zero lowest negative positive edge computed") \
    X(INFINITE_FILL, "infinite_fill", NULL)                                           \
    /* Words from the model. These come last. */                                      \
    X(AFTER, "after", PF_ANY_WORD)                                                    \
    X(BEFORE, "before", PF_ANY_WORD)                                                  \
    X(PRODUCER, "producer", PF_ANY_WORD)

typedef enum pf_fact {
#define PF_ENUMERATE(id, key, words) PF_FACT_##id,
    PF_FACTS(PF_ENUMERATE)
#undef PF_ENUMERATE
    PF_FACT_COUNT
} pf_fact;

typedef struct pf_datum {
    const char *word; /* NULL for a number */
    int64_t number;
} pf_datum;

#endif
