/* Takes a model to another opset of the standard domain. Other domains stay as they are. */
#ifndef POOLFIX_OPSET_CONVERSION_H
#define POOLFIX_OPSET_CONVERSION_H

#include "legalise/proposal.h"
#include "mend/mend.h"

typedef struct pf_refusal {
    const pf_node *node; /* NULL for the whole model */
    const char *reason;
} pf_refusal;

typedef struct pf_mend_use {
    const pf_mend *mend;
    const pf_node *first;
    size_t count;
} pf_mend_use;

/* After a refusal or an error the model is half converted and of no use. */
typedef struct pf_conversion {
    /* The caller sets these. */
    pf_model *model;
    const pf_target_set *targets;
    pf_arena *arena;
    int64_t opset;
    int64_t ir_version; /* the most that lowering leaves */

    pf_graph *graph;
    int64_t from;     /* the furthest opset that was converted, or 0 if none was */
    size_t rewritten; /* nodes */
    size_t inlined;   /* functions */
    PF_VECTOR(pf_refusal) refusals;
    PF_VECTOR(pf_mend_use) mends;
} pf_conversion;

/* To an opset from 19 to 22. */
bool pf_raise_opset(pf_conversion *job, pf_error *error);
/* To an opset from 11 up. What is at or below it changes only as far as the IR version needs. */
bool pf_lower_opset(pf_conversion *job, pf_error *error);

/* ---- For raise.c and lower.c ---- */

bool pf_conversion_index(pf_conversion *job, pf_error *error);
void pf_conversion_refuse(pf_conversion *job, const pf_node *node, const char *reason);
/* Refuses graphs that the index does not reach. */
void pf_conversion_check_reach(pf_conversion *job);
/* Sets the imports of the standard domain that lie on the side of the opset where `from` does. */
void pf_conversion_set_imports(const pf_conversion *job);

/* Exporters put some operators into the standard domain at any opset, always with one meaning. */
bool pf_is_unversioned(const pf_node *node);

#endif
