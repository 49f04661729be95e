/* A form, and what it writes. */
#ifndef POOLFIX_FORM_TYPES_H
#define POOLFIX_FORM_TYPES_H

#include "op/build.h"
#include "pool/pool.h"

/* A tensor on its way through a form. */
typedef struct pf_stream {
    const char *name;
    int32_t element;
    bool after_zeros;    /* a Pad that may be fused produced it */
    const char *indices; /* beside a MaxPool's output */
} pf_stream;

/* A form as written for one pool. */
typedef struct pf_draft {
    pf_patch patch;
    const pf_pool *pool;
    bool relies_on[PF_MAX_AXES]; /* the axes on which it is right at the present size only */
    bool stores_divisors, computes_divisors, is_guarded;
    bool fills_finitely, pads_evenly; /* set by a form, for every Pad that it then writes */
    bool extends_input; /* with its own cells, in the place of a Pad of the lowest value */
    bool spoils_scales; /* a Pad of floats has a fill that a quantizer cannot keep */
    bool masks_input;   /* computed divisors need no Slice, and no Pad but of zeros */
    /* If a form sets it, this writes every pool that the form asks for. */
    pf_stream (*pools_by)(struct pf_draft *draft, pf_stream input, const pf_intent *attributes);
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
