/* All that a target may see of a node, in the graph and in a staged patch alike. */
#ifndef POOLFIX_TARGET_QUERY_H
#define POOLFIX_TARGET_QUERY_H

#include "pool/pool.h"

#define PF_INPUT_WORDS "absent constant computed dynamic"
#define PF_ANY_WORD ""

/* The conditions of target files, which docs/targets.md defines: the key, and the words that it
 * takes in the place of numbers, or NULL. */
#define PF_FACTS(X)                                                                          \
    X(OPSET, "opset", NULL)                                                                  \
    X(TYPE, "type",                                                                          \
      "unknown float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 " \
      "uint64 bfloat16 other")                                                               \
    X(RANK, "rank", "dynamic")                                                               \
    X(BATCH, "batch", "dynamic")                                                             \
    X(CHANNELS, "channels", "dynamic")                                                       \
    X(HEIGHT, "height", "dynamic")                                                           \
    X(WIDTH, "width", "dynamic")                                                             \
    X(LEAST_WIDTH, "least_width", NULL)                                                      \
    X(DYNAMIC, "dynamic", NULL)                                                              \
    X(BROADCAST, "broadcast", NULL)                                                          \
    X(SELF_GATED, "self_gated", NULL)                                                        \
    X(INPUT_0, "input_0", PF_INPUT_WORDS)                                                    \
    X(INPUT_1, "input_1", PF_INPUT_WORDS)                                                    \
    X(INPUT_2, "input_2", PF_INPUT_WORDS)                                                    \
    X(INPUT_3, "input_3", PF_INPUT_WORDS)                                                    \
    /* Of a pool. */                                                                         \
    X(CEIL_MODE, "ceil_mode", NULL)                                                          \
    X(COUNT_INCLUDE_PAD, "count_include_pad", NULL)                                          \
    X(OVERHANG, "overhang", NULL)                                                            \
    X(SMALL_INPUT, "small_input", NULL)                                                      \
    X(DIVISOR_CANCELS, "divisor_cancels", NULL)                                              \
    X(KERNEL_HEIGHT, "kernel_height", NULL)                                                  \
    X(KERNEL_WIDTH, "kernel_width", NULL)                                                    \
    X(STRIDE_HEIGHT, "stride_height", NULL)                                                  \
    X(STRIDE_WIDTH, "stride_width", NULL)                                                    \
    X(SQUARE_KERNEL, "square_kernel", NULL)                                                  \
    X(EQUAL_STRIDES, "equal_strides", NULL)                                                  \
    X(EQUAL_PADS, "equal_pads", NULL)                                                        \
    X(SKIPS_CELLS, "skips_cells", NULL)                                                      \
    X(PAD_OVER_HALF, "pad_over_half", NULL)                                                  \
    X(DILATED, "dilated", NULL)                                                              \
    X(AUTO_PAD, "auto_pad", "none valid same_upper same_lower")                              \
    X(INDICES, "indices", "none row_major column_major")                                     \
    X(QUANTIZED, "quantized", NULL)                                                          \
    X(ZERO_POINT, "zero_point", NULL)                                                        \
    /* Of a pool or a Pad. */                                                                \
    X(PADDED, "padded", NULL)                                                                \
    X(UNEVEN_PADS, "uneven_pads", NULL)                                                      \
    X(BEGIN_PADS, "begin_pads", NULL)                                                        \
    X(LARGEST_PAD, "largest_pad", NULL)                                                      \
    X(PAD_LEFT, "pad_left", NULL)                                                            \
    X(PAD_RIGHT, "pad_right", NULL)                                                          \
    /* Of one other operator each. */                                                        \
    X(PADS_CHANNELS, "pads_channels", NULL)                                                  \
    X(CROPS, "crops", NULL)                                                                  \
    X(STRIDED, "strided", NULL)                                                              \
    X(INDEX_LIST, "index_list", NULL)                                                        \
    X(COMPUTED_INDEX, "computed_index", NULL)                                                \
    X(INFERS_SIZE, "infers_size", NULL)                                                      \
    X(DYNAMIC_MODEL, "dynamic_model", NULL)                                                  \
    X(SERVES_RESIZE, "serves_resize", NULL)                                                  \
    X(SHARES_CONSTANT, "shares_constant", NULL)                                              \
    X(REDUCES_JOIN, "reduces_join", NULL)                                                    \
    /* Of a Pad, or of the one in front of a pool. */                                        \
    X(FILL, "fill", "none zero negative-zero lowest negative positive edge computed")        \
    X(INFINITE_FILL, "infinite_fill", NULL)                                                  \
    /* Words from the model. These come last. */                                             \
    X(AFTER, "after", PF_ANY_WORD)                                                           \
    X(BEFORE, "before", PF_ANY_WORD)                                                         \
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

typedef struct pf_query {
    const pf_node *node;
    const char *operator_name; /* with its domain, unless that is the standard one */
    pf_datum facts[PF_FACT_COUNT];

    /* The rest is set unless `op` is PF_OP_NONE, as it is for a pool that cannot be read. */
    pf_operator op;
    pf_intent attributes; /* as the node states them */
    pf_operand operand;   /* what goes into the Pad in front, or else into the node */
    pf_front_pad front;
} pf_query;

typedef PF_VECTOR(pf_query) pf_queries;

/* With `any_size`, a pool's windows are judged at every size, whichever the input has. */
pf_query pf_query_of(const pf_node *node, bool any_size, pf_arena *arena);

/* An attribute as conditions see it: a number, the largest of a list, a word, or "absent". */
pf_datum pf_query_attribute(const pf_query *query, const char *name, pf_arena *arena);

/* Extends a key, so that no target can tell two nodes with equal keys apart. */
void pf_query_add_to_key(const pf_query *query, pf_text *key);

#endif
