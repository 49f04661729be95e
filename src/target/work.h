/* What a node of any operator works on, and along which axes. */
#ifndef POOLFIX_TARGET_WORK_H
#define POOLFIX_TARGET_WORK_H

#include "graph/graph.h"

/* Data is all but constants and arithmetic on sizes, which converters work out ahead. */
typedef struct pf_data_inputs {
    bool any;
    size_t first, last; /* slots; 0 if there is none */
} pf_data_inputs;

pf_data_inputs pf_data_inputs_of(const pf_node *node);

/* Whether an input is constant, yet computed from the Shape of a dynamic tensor. */
bool pf_reads_static_size(const pf_node *node);

/* Its `axis` or `axes`, as the condition `along` names them. */
const char *pf_axes_word(const pf_node *node, pf_arena *arena);

/* Whether it works along the first axis, or puts another in its place. */
bool pf_moves_batch(const pf_node *node, pf_arena *arena);

/* Whether a layer nearby takes the first axis of its data or of its result for the batch. */
bool pf_is_batched(const pf_node *node, pf_arena *arena);

/* A stored empty tensor does not count, since that is how exporters leave out an input. */
bool pf_is_empty_data(const pf_value *value);

bool pf_has_negative_index(const pf_node *node, pf_arena *arena);

#endif
