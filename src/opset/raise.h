/* Raises a model to a newer opset of the standard domain. Other domains stay as they are. */
#ifndef POOLFIX_OPSET_RAISE_H
#define POOLFIX_OPSET_RAISE_H

#include "legalise/proposal.h"

typedef struct pf_refusal {
    const pf_node *node; /* NULL for the whole model */
    const char *reason;
} pf_refusal;

typedef struct pf_raising {
    int64_t from;     /* the lowest opset that was raised, or 0 if there was none to raise */
    size_t rewritten; /* nodes */
    PF_VECTOR(pf_refusal) refusals;
} pf_raising;

/* `opset` is from 19 to 22. After a refusal or an error the model is half raised and of no use.
 * The result lives in `arena`. */
bool pf_raise_opset(pf_model *model, int64_t opset, const pf_jury *jury, pf_arena *arena,
                    pf_raising *result, pf_error *error);

#endif
