/* What goes into a node, seen past the nodes that optimisers remove and the calls that they inline.
 */
#ifndef POOLFIX_TARGET_OPERAND_H
#define POOLFIX_TARGET_OPERAND_H

#include "pool/pool.h"

/* `op_types` ends in NULL. */
bool pf_node_is_one_of(const pf_node *node, const char *const *op_types);

/* What inference knows of a tensor with `rank` pooled axes. */
pf_operand pf_operand_of(const pf_value *value, size_t rank, bool channels_last);

/* The value that is left of this one after optimisation. `*shared` is set if anything else reads
 * it on the way. */
const pf_value *pf_source_of(const pf_value *value, bool *shared, pf_arena *scratch);

/* The node that alone reads the value after optimisation, or NULL. */
const pf_node *pf_reader_of(const pf_value *value, pf_arena *scratch);

/* What a Pad fills with. `*number` gets its constant. */
pf_fill pf_fill_of(const pf_node *pad, pf_arena *scratch, double *number);

/* One node as a Pad of the pooled axes. The fill is PF_FILL_NONE for any other node, or NULL. */
pf_front_pad pf_as_front_pad(const pf_node *pad, size_t rank, bool channels_last,
                             pf_arena *scratch);

/* The Pad, or run of zero Pads, that a pool of this tensor may be fused with. `*unpadded` gets what
 * goes into it, or else into the pool. */
pf_front_pad pf_front_pad_of(const pf_value *value, size_t rank, bool channels_last,
                             pf_arena *scratch, pf_operand *unpadded);

#endif
