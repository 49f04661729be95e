/* What the names of a pattern stand for in a graph. */
#ifndef POOLFIX_RULE_BINDING_H
#define POOLFIX_RULE_BINDING_H

#include "rule/optimised.h"
#include "rule/rule.h"

typedef struct pf_binding {
    pf_place place;                        /* of a tensor */
    const Onnx__AttributeProto *attribute; /* of an "@name"; NULL if it is absent with no default */
    bool is_stated;                        /* the node has it, so it is not the default */
} pf_binding;

typedef struct pf_bindings {
    const pf_rule_case *matched;
    pf_sight sight;
    int64_t opsets[2]; /* the root's, and the one that a mend writes for */
    pf_binding names[PF_MAX_PATTERN_NAMES];
    const pf_node *nodes[PF_MAX_PATTERN_NODES]; /* in the pattern's order */
} pf_bindings;

/* The tensor from which the readers of a name are found. */
static inline pf_place pf_bound_origin(const pf_bindings *bound, int name)
{
    const pf_place place = bound->names[name].place;
    return bound->matched->produced >> name & 1 ? place : pf_origin_of(&bound->sight, place);
}

#endif
