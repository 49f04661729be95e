/* Compares a fixed model with its original.
 *
 * Values are paired from the outputs backwards. Paired values must come from equal nodes, except
 * that the nodes of a pool may be any that the proof accepts. Only the original is searched for
 * pools, so nothing that the fixed model says about itself is believed. */
#ifndef POOLFIX_VERIFY_VERIFIER_H
#define POOLFIX_VERIFY_VERIFIER_H

#include "finding/finding.h"
#include "prove/prove.h"
#include "recognise/site.h"

typedef struct pf_pair {
    const pf_value *original, *fixed;
} pf_pair;
typedef PF_VECTOR(pf_pair) pf_pairs;

/* A pool of the original, and the values that stand for its ends in the fixed model. */
typedef struct pf_counterpart {
    const pf_site *site;
    const pf_value *input; /* NULL if it was not found */
    const pf_value *output, *indices;
    bool rewritten;
    struct pf_counterpart *next; /* the same pool, paired with other values */
} pf_counterpart;

typedef struct pf_verifier {
    pf_arena *arena;
    pf_report *report;
    const pf_graph *original, *fixed;
    const pf_sites *sites;

    /* By the id of a value of the original. */
    const pf_site **site_of;
    const pf_value **partner;
    /* By the id of a site's node. */
    pf_counterpart **counterparts;

    pf_pairs pending;
    pf_map further_pairs; /* those beyond each value's first partner */
    size_t further_count;
    pf_map paired_bodies;
    const pf_node **node_partner; /* by id: the last node that it was compared with */
    size_t changes;
} pf_verifier;

/* ---- pairs.c ---- */

/* Pairs all that the outputs depend on, and finds each pool's counterparts. */
void pf_verify_pairs(pf_verifier *verifier);
void pf_verify_pair(pf_verifier *verifier, const pf_value *original, const pf_value *fixed);
/* Reports a change outside the pools, as an error. `node` is the original's, and may be NULL. */
void pf_verify_changed(pf_verifier *verifier, const pf_node *node, const char *format, ...)
    PF_PRINTF(3, 4);

/* ---- pools.c ---- */

/* Notes that `fixed` stands for one of the site's outputs. */
void pf_verify_meet_pool(pf_verifier *verifier, const pf_site *site, pf_pair pair);
/* Proves each rewritten pool, in the original's order. */
void pf_verify_pools(pf_verifier *verifier);

/* ---- equal.c ---- */

/* NULL if the nodes are the same but for their inputs and subgraphs; else how they differ. */
const char *pf_node_difference(const pf_node *original, const pf_node *fixed, pf_arena *arena);
bool pf_is_constant(const pf_value *value);
/* For constants, and for the defaults of inputs. */
pf_likeness pf_compare_constants(const pf_value *original, const pf_value *fixed, pf_arena *arena);
pf_likeness pf_compare_sparse(pf_model *left_model, const Onnx__SparseTensorProto *left,
                              pf_model *right_model, const Onnx__SparseTensorProto *right);
/* For messages without tensors. Either may be NULL. */
bool pf_messages_equal(const void *left, const void *right, pf_arena *arena);
/* Whether both are Pads that fill with a zero, of either sign. */
bool pf_both_pad_zeros(const pf_node *original, const pf_node *fixed, pf_arena *arena);

/* ---- model.c ---- */

/* The model's own fields, and the main graph's inputs and outputs. */
void pf_verify_interface(pf_verifier *verifier);
/* What the fixed model declares about a value. */
void pf_verify_declaration(pf_verifier *verifier, pf_pair pair);

#endif
