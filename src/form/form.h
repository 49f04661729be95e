/* Forms: the ways of writing an intent as nodes. */
#ifndef POOLFIX_FORM_FORM_H
#define POOLFIX_FORM_FORM_H

#include "graph/patch.h"
#include "target/predict.h"

/* A form as written for one pool. */
typedef struct pf_draft {
    pf_patch patch;
    const pf_pool *pool;
    int64_t opset;
    pf_usage usage;              /* for the prediction */
    bool relies_on[PF_MAX_AXES]; /* the axes on which it is right at the present size only */
    Onnx__NodeProto *marked;     /* carries the record */
} pf_draft;

typedef struct pf_form {
    const char *name; /* stored in records, so never changed or reused */
    /* Adds the nodes, or returns false if the form cannot express this pool. */
    bool (*write)(pf_draft *draft);
} pf_form;

typedef struct pf_recipe {
    const pf_form *form;
} pf_recipe;

#endif
