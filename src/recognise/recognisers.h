/* The recognisers, and what they share. */
#ifndef POOLFIX_RECOGNISE_RECOGNISERS_H
#define POOLFIX_RECOGNISE_RECOGNISERS_H

#include "recognise/site.h"

typedef struct pf_search {
    pf_graph *graph;
    pf_arena *arena;   /* for what a site keeps */
    pf_arena *scratch; /* reset between nodes */
    bool guess;
} pf_search;

/* ---- Recognisers of several nodes. Each fills an empty site, or returns false. It sets the
 * origin, the nodes, and the pool's intent, operator, node and values; the rest is derived from
 * those. ---- */

bool pf_recognise_record(const pf_search *search, pf_node *node, pf_site *site);
bool pf_recognise_adaptive_aten(const pf_search *search, pf_node *node, pf_site *site);
bool pf_recognise_adaptive_chain(const pf_search *search, pf_node *node, pf_site *site);

/* ---- Any node that those leave. `*found` stays NULL unless it is a pool. ---- */

bool pf_recognise_plain(const pf_search *search, pf_node *node, pf_site **found, pf_error *error);

/* ---- Recognisers that look again at a plain site, in this order. ---- */

bool pf_recognise_adaptive_kernel(const pf_search *search, pf_site *site); /* true ends the list */
void pf_recognise_exporter_pad(const pf_search *search, pf_site *site);
bool pf_recognise_baked_pads(const pf_search *search, pf_site *site);
void pf_recognise_divisor(const pf_search *search, pf_site *site);
void pf_recognise_quantized(const pf_search *search, pf_site *site);

/* ---- Surroundings (context.c) ---- */

/* What inference knows of a tensor with `rank` pooled axes. */
pf_operand pf_operand_of(const pf_value *value, size_t rank, bool channels_last);

/* The Pad that produces this tensor. Its fill is PF_FILL_NONE where there is none to fuse. */
pf_front_pad pf_front_pad_of(const pf_value *value, size_t rank, bool channels_last,
                             pf_arena *scratch);

/* Whether the pool is quantized, with a zero point that is not known to be 0. */
bool pf_has_zero_point(const pf_pool *pool, pf_arena *scratch);
bool pf_has_negative_zero_point(const pf_pool *pool, pf_arena *scratch);

/* Whether the tensor may go straight into a Conv whose kernel is larger than one cell. A runtime
 * may fold a Mul by a constant into such weights, though the constant varies from cell to cell. */
bool pf_feeds_spatial_convolution(const pf_value *value);

/* Whether the model says that PyTorch wrote it, in a release up to this one. */
bool pf_exported_by_torch_up_to(const pf_graph *graph, long major, long minor);

/* The usage of a site whose nodes are one pool node, perhaps with a Pad (usage.c). */
void pf_describe_pool_node(const pf_search *search, pf_site *site);

/* The usage of a site that poolfix wrote, and whether its size still holds (record.c). */
void pf_describe_record(const pf_search *search, pf_site *site);

#endif
