/* One pool in a graph: its nodes, and what they were meant to compute. */
#ifndef POOLFIX_RECOGNISE_SITE_H
#define POOLFIX_RECOGNISE_SITE_H

#include "form/form.h"

typedef enum pf_origin {
    PF_ORIGIN_PLAIN,        /* one node whose attributes are the intent */
    PF_ORIGIN_RECORD,       /* nodes that poolfix wrote */
    PF_ORIGIN_EXPORTER_PAD, /* the pool's own padding, split off into a Pad */
    PF_ORIGIN_BAKED_PADS,   /* ceil_mode, turned into end pads for the traced size */
    PF_ORIGIN_DIVISOR,      /* divisor_override, known from node metadata */
    PF_ORIGIN_ADAPTIVE,
    PF_ORIGIN_UNREADABLE, /* only `pool.node` and `reason` are set */
} pf_origin;

/* A fault of the file itself, which no runtime can get right. */
typedef enum pf_flaw {
    PF_FLAW_NONE,
    PF_FLAW_LOST_DIVISOR,
    PF_FLAW_BAKED_SIZE,    /* the exporter fixed a kernel or pads for one size of several */
    PF_FLAW_STALE_SIZE,    /* poolfix wrote it for a size that the input no longer has */
    PF_FLAW_NOT_STANDARD,  /* an ATen operator */
    PF_FLAW_EMPTY_STRIDES, /* an old exporter wrote strides=[] for PyTorch's default */
    PF_FLAW_ONE_SIZE,      /* right, but the user wants a form that holds at any size */
    PF_FLAW_BULKY,         /* right, but many nodes where few would do */
} pf_flaw;

static inline bool pf_flaw_spoils_result(pf_flaw flaw)
{
    return flaw != PF_FLAW_NONE && flaw < PF_FLAW_ONE_SIZE;
}

typedef struct pf_site {
    pf_pool pool; /* what was meant */
    pf_origin origin;
    pf_nodes nodes; /* those that compute the pool, without the constants that they read */

    /* For PF_ORIGIN_RECORD: the form, and the sizes that it relies on. */
    const pf_form *form;
    int64_t form_sizes[PF_MAX_AXES];

    pf_flaw flaw;
    const char *reason; /* the flaw in a sentence, or why the node cannot be read */

    /* What was probably meant, where the file does not settle it. If `guessed`, `pool` holds that
     * guess. Otherwise `pool` holds what the file says, and the site must stay as it is. */
    const char *guess;
    bool guessed;
    bool certain;       /* the file is certainly at fault, though the cure is a guess */
    const char *advice; /* what to do instead, where there is nothing to go on for a guess */

    const char *held; /* why the pool must stay as it is, even where a target gets it wrong */

    /* An adaptive pool that lacks a batch, or whose output size is computed, is unreadable to the
     * passes over sizes. It is judged and written through this twin, which has its values. */
    const struct pf_site *stand_in;
} pf_site;

typedef PF_VECTOR(pf_site *) pf_sites;

#endif
