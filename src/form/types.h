/* A form, and what it writes. */
#ifndef POOLFIX_FORM_TYPES_H
#define POOLFIX_FORM_TYPES_H

#include "op/build.h"
#include "pool/pool.h"

/* A form as written for one pool. */
typedef struct pf_draft {
    pf_patch patch;
    const pf_pool *pool;
    bool relies_on[PF_MAX_AXES]; /* the axes on which it is right at the present size only */
    bool stores_divisors, computes_divisors;
    bool fills_finitely, pads_evenly; /* set by a form, for every Pad that it then writes */
    Onnx__NodeProto *marked; /* carries the record; by default, whatever gives the output */
} pf_draft;

typedef enum pf_family {
    PF_FAMILY_ATTRIBUTES, /* the pool node alone */
    PF_FAMILY_PAD,        /* no pool node has ceil_mode or pads */
    PF_FAMILY_MIXED,
} pf_family;

/* Equal pools share one proof. So a form reads nothing but the pool's fields, the nodes that
 * quantize around it, and the opset; and of the sizes, only those that it gets from
 * pf_draft_rely_on. */
typedef struct pf_form {
    const char *name;
    pf_family family;
    /* Adds the nodes, or returns false if the form cannot express this pool. */
    bool (*write)(pf_draft *draft);
} pf_form;

#endif
