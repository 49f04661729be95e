/* What is learnt from the answers to a kit. learn.c has the order of the steps. */
#ifndef POOLFIX_PROBE_LEARNT_H
#define POOLFIX_PROBE_LEARNT_H

#include "probe/case.h"
#include "probe/trait.h"

enum {
    PF_MAX_TRAITS = 3 /* of one rule */
};

/* A clause in the making. It has behaviours or else an outcome. */
typedef struct pf_learnt_rule {
    const char *operators; /* one of them, "pools" or "*" */
    const pf_trait *traits[PF_MAX_TRAITS];
    size_t trait_count;
    pf_behaviours behaviours;
    pf_outcome outcome;
} pf_learnt_rule;

typedef PF_VECTOR(pf_learnt_rule) pf_learnt_rules;

typedef struct pf_learnt_target {
    pf_arena *arena;
    pf_cases cases;
    double tolerance;
    pf_words operators; /* all that the kit has, in the order of the alphabet */
    pf_traits traits;

    pf_limit opset, ir_version;
    bool tries_sizes;
    pf_learnt_rules behaviours; /* with behaviours */
    pf_learnt_rules faults;     /* for the failures that those leave; and doubts, as PF_UNTRIED */
} pf_learnt_target;

/* Beyond the device's opset or IR version a case is PF_UNTRIED, which is neither. */
static inline bool pf_case_failed(const pf_case *own)
{
    return own->outcome >= PF_WRONG_VALUES;
}

/* ---- learnt target.c ---- */

/* A NaN that is wanted stands for any number. */
pf_outcome pf_judge_answer(const pf_array *got, const pf_array *wanted, double tolerance);

bool pf_rule_is_about(const pf_learnt_rule *rule, const char *op_type);
bool pf_rule_matches(const pf_learnt_rule *rule, const pf_query *query, pf_arena *scratch);
bool pf_rule_covers(const pf_learnt_rule *rule, const pf_case *own, pf_arena *scratch);

/* ---- behaviours.c ---- */

/* Finds the behaviours that reproduce most answers, and marks the failures that they explain. A
 * refusal that a fault of an earlier round covers speaks for none of them. */
void pf_learn_behaviours(pf_learnt_target *learnt);

/* ---- faults.c ---- */

/* Explains every other failure by the traits of its nodes. */
void pf_learn_faults(pf_learnt_target *learnt);

/* ---- target_file.c ---- */

const char *pf_learnt_as_file(const pf_learnt_target *learnt, const char *name);

/* Such as "refuses MaxPool with ceil_mode". One with behaviours has no verb. */
const char *pf_rule_sentence(const pf_learnt_rule *rule, pf_arena *arena);

#endif
