/* The runtimes that poolfix knows. A target is one runtime over a range of its versions. */
#ifndef POOLFIX_TARGET_TARGET_H
#define POOLFIX_TARGET_TARGET_H

#include "base/arena.h"
#include "base/text.h"

enum {
    PF_MAX_TARGETS = 64
};

/* Bit i stands for target i. */
typedef uint64_t pf_target_set;

static inline pf_target_set pf_target_bit(size_t target)
{
    return (pf_target_set)1 << target;
}

typedef struct pf_selection {
    pf_target_set chosen;
    pf_target_set named;  /* those of `chosen` that the user asked for by name */
    pf_target_set pinned; /* those of `named` that were given with a version */
} pf_selection;

/* What a runtime sees of a model as a whole. */
typedef struct pf_model_facts {
    int64_t ir_version, opset;
    const char *producer;
} pf_model_facts;

size_t pf_target_count(void);

pf_selection pf_targets_default(poolfix_strategy strategy);

/* Adds a list such as "onnxruntime@1.20,opencv". A mistyped name fails with a suggestion. */
bool pf_targets_parse(const char *list, pf_selection *selection, pf_error *error);

/* Whether a target can load a model of this opset and IR version, and all targets that can. */
bool pf_target_loads(size_t target, const pf_model_facts *facts);
pf_target_set pf_targets_loading(const pf_model_facts *facts);

/* Such as "onnxruntime <=1.20 and openvino". A runtime goes without versions where the set holds
 * all of its targets. */
const char *pf_targets_label(pf_target_set targets, pf_arena *arena);

/* One target as --target spells it, such as "onnxruntime@1.19-1.20" or "tvm@0.25+". */
const char *pf_target_id(size_t target, pf_arena *arena);

/* Every runtime with its quirks, and which of its versions were measured. */
const char *pf_targets_as_text(pf_arena *arena);
const char *pf_targets_as_json(pf_arena *arena);

#endif
