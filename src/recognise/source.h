/* What dynamo's metadata says of a node's numbers (adaptive_source.c). */
#ifndef POOLFIX_RECOGNISE_SOURCE_H
#define POOLFIX_RECOGNISE_SOURCE_H

#include "pool/pool.h"

typedef enum pf_kernel_source {
    PF_KERNEL_UNTOLD,
    PF_KERNEL_LITERAL,
    PF_KERNEL_FROM_SIZE,   /* as in F.avg_pool2d(x, x.size(3) // 2) */
    PF_KERNEL_WHOLE_INPUT, /* as in F.avg_pool2d(x, x.shape[2:]) */
    /* The node is as dynamo writes an adaptive pool, and the call behind it is out of sight: in a
     * function other than `forward`, or in metadata that an optimiser has removed. */
    PF_KERNEL_HIDDEN,
} pf_kernel_source;

/* Where the kernel of a plain pool comes from. */
pf_kernel_source pf_source_of_kernel(const pf_pool *pool, pf_arena *arena);

/* Whether only its metadata keeps a plain pool's kernel from being PF_KERNEL_HIDDEN. */
bool pf_source_clears_kernel(const pf_pool *pool, pf_arena *arena);

/* Whether the node's line of source has this number in it, and reads no size. */
bool pf_source_spells(const pf_node *node, int64_t number, pf_arena *arena);

/* Whether that line reads a size, and the axis if it is only one, as in x.size(3) or x.shape[-1].
 */
bool pf_source_reads_size(const pf_node *node, pf_arena *arena);
bool pf_source_reads_axis(const pf_node *node, size_t rank, pf_arena *arena, size_t *axis);

/* Whether that line has a //, and whether the node is one. */
bool pf_source_divides(const pf_node *node, pf_arena *arena);
bool pf_source_is_floor_division(const pf_node *node);

/* Whether that line takes this number off a size, as in x.size(2) - 1. */
bool pf_source_subtracts(const pf_node *node, int64_t number, pf_arena *arena);

/* Whether that line resizes to `rank` literal sides, and to which. */
bool pf_source_resizes_to(const pf_node *node, size_t rank, pf_arena *arena, int64_t *sides);

/* Whether that line resizes to a product, as F.interpolate(x, (2 * h, 2 * w)) does. */
bool pf_source_multiplies_size(const pf_node *node, pf_arena *arena);

/* Whether that line pads as F.pad(y, (0, w, 0, h)) does, with a literal 0 at the start. */
bool pf_source_pads_end(const pf_node *node, pf_arena *arena);

/* Whether dynamo wrote the node. Its names outlast its metadata. */
bool pf_is_from_dynamo(const pf_node *node);

#endif
