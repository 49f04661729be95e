#include "probe/learnt.h"

#include <math.h>

pf_outcome pf_judge_answer(const pf_array *got, const pf_array *wanted, double tolerance)
{
    if (got->rank != wanted->rank ||
        memcmp(got->dims, wanted->dims, got->rank * sizeof *got->dims) != 0)
        return PF_WRONG_SHAPE;
    /* A device of few bits takes its steps from the range of the whole result. */
    double unit = 1;
    for (size_t i = 0; i < wanted->count; i++)
        unit =
            isfinite(wanted->cells[i]) ? fmax(unit, fabs(wanted->cells[i]) / PF_KIT_RANGE) : unit;
    for (size_t i = 0; i < got->count; i++) {
        double cell = wanted->cells[i];
        double allowed = wanted->element == PF_FLOAT ? tolerance * (unit + fabs(cell)) : 0;
        if (isfinite(cell) && !(fabs(got->cells[i] - cell) <= allowed))
            return PF_WRONG_VALUES;
    }
    return PF_RIGHT;
}

bool pf_rule_is_about(const pf_learnt_rule *rule, const char *op_type)
{
    if (pf_equal(rule->operators, "pools"))
        return pf_operator_of(&(Onnx__NodeProto){.op_type = (char *)op_type}) != PF_OP_NONE;
    return pf_equal(rule->operators, "*") || pf_equal(rule->operators, op_type);
}

bool pf_rule_matches(const pf_learnt_rule *rule, const pf_query *query, pf_arena *scratch)
{
    bool holds = pf_rule_is_about(rule, query->operator_name);
    for (size_t i = 0; holds && i < rule->trait_count; i++)
        holds = pf_condition_holds(&rule->traits[i]->condition, query, scratch);
    return holds;
}

bool pf_rule_covers(const pf_learnt_rule *rule, const pf_case *own, pf_arena *scratch)
{
    for (size_t i = 0; i < own->queries.count; i++)
        if (pf_rule_matches(rule, &own->queries.items[i], scratch))
            return true;
    return false;
}
