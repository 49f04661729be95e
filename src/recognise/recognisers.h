/* The recognisers, and what they share. */
#ifndef POOLFIX_RECOGNISE_RECOGNISERS_H
#define POOLFIX_RECOGNISE_RECOGNISERS_H

#include "recognise/site.h"
#include "target/operand.h"

typedef struct pf_search {
    pf_graph *graph;
    pf_arena *arena;   /* for what a site keeps */
    pf_arena *scratch; /* reset between nodes */
    bool guess;
    pf_map *proofs; /* of records, by the fingerprint of their nodes */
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

/* Whether dynamo's metadata names a divisor_override for the pool, and which. */
bool pf_read_divisor_override(const pf_search *search, const pf_pool *pool, int64_t *divisor);

/* ---- Surroundings (context.c) ---- */

/* Whether the tensor may go straight into a Conv whose kernel is larger than one cell. A runtime
 * may fold a Mul by a constant into such weights, though the constant varies from cell to cell. */
bool pf_feeds_spatial_convolution(const pf_value *value);

/* Whether the model says that PyTorch wrote it, in a release up to this one. */
bool pf_exported_by_torch_up_to(const pf_graph *graph, long major, long minor);

/* Gives a site that poolfix wrote a flaw, if its input no longer has its sizes (record.c). */
void pf_check_recorded_sizes(const pf_search *search, pf_site *site);

#endif
