/* What a number or a node gives away of how it came into the file. */
#ifndef POOLFIX_RESHAPE_NUMBERS_H
#define POOLFIX_RESHAPE_NUMBERS_H

#include "recognise/site.h"

enum {
    PF_LARGEST_USUAL_KERNEL = 4 /* of windows that lie side by side */
};

/* Whether it is a whole number from 2 up, within the rounding of a float. */
bool pf_read_whole(double value, int64_t *whole);

/* Whether what surrounds the node says that its operand is a literal: a hard swish, the scale of an
 * attention, or the line of source. `data` is the other operand. */
bool pf_has_literal_use(const pf_node *node, const pf_value *data, int64_t number, pf_arena *arena);

/* The same, or the number is one that people often divide by. */
bool pf_is_usual_divisor(const pf_node *node, const pf_value *data, int64_t divisor,
                         pf_arena *arena);

/* Whether the pool is written as the TorchScript exporter spells only an adaptive one. */
bool pf_lost_its_adaptive_layer(const pf_site *site);

/* Whether another pool lays windows of another size side by side on the same input. */
bool pf_is_in_a_pyramid(const pf_pool *pool);

/* Whether one of PyTorch's exporters wrote the model. */
bool pf_was_traced(const pf_graph *graph);

#endif
