/* What the recognisers of adaptive pools share. */
#ifndef POOLFIX_RECOGNISE_ADAPTIVE_H
#define POOLFIX_RECOGNISE_ADAPTIVE_H

#include "recognise/recognisers.h"

/* An axis with this many windows. With 0 it keeps its size, as for None in the output size. */
static inline pf_axis pf_adaptive_axis(int64_t count)
{
    return (pf_axis){.kernel = 1, .stride = 1, .dilation = 1, .adaptive = count};
}

static inline bool pf_is_aten_domain(const char *domain)
{
    return pf_equal(domain, "org.pytorch.aten");
}

/* ---- adaptive.c ---- */

/* The input's size on a pooled axis, or PF_DYNAMIC. The input need not have a batch. */
int64_t pf_adaptive_size(const pf_pool *pool, size_t axis);

/* Whether item `item` of an integer tensor is that size on every run. */
bool pf_is_adaptive_size(const pf_pool *pool, size_t axis, const pf_value *value, size_t item);

/* Makes an axis take its number of windows from a tensor. */
void pf_adaptive_count_from(pf_pool *pool, size_t axis, const pf_value *value, bool is_list);

/* Static nodes look the same for None and for a number that equals the size. Such an axis is taken
 * for None where another axis is pooled to a different number. */
void pf_adaptive_find_nones(pf_pool *pool);

/* Completes a site that has its pool's intent, node and values, and its nodes. */
void pf_adaptive_finish(const pf_search *search, pf_site *site, pf_flaw flaw, const char *reason);

/* ---- adaptive_tables.c ---- */

/* The tensors that say what one of dynamo's chains computes. */
typedef struct pf_chain {
    const pf_value *index;    /* of the GatherND: rows, row taps, columns, column taps, 2 */
    const pf_value *masks[2]; /* true at the taps that do not count; NULL if there are fewer */
    const pf_value *divisor;  /* NULL where the chain ends in a ReduceMean */
    int64_t taps[2];          /* how many are summed on each axis, if there is a divisor */
} pf_chain;

/* Whether they make an adaptive average of the pool's input. If so, its axes are filled in. */
bool pf_read_chain(const pf_search *search, const pf_chain *chain, pf_pool *pool);

/* ---- adaptive_source.c ---- */

/* Whether dynamo's metadata says that the node comes from an adaptive pool of this kind. */
bool pf_source_is_adaptive(const pf_node *node, pf_kind kind, pf_arena *arena);

/* The output size, where the line of source spells it out. None is 0. */
bool pf_source_output_size(const pf_node *node, pf_kind kind, size_t rank, pf_arena *arena,
                           int64_t *counts);

/* Whether one line of source gave rise to both nodes. */
bool pf_same_source(const pf_node *left, const pf_node *right);

#endif
