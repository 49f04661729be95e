#include "probe/search.h"

#include <math.h>

/* In bits. */
#define OPERATOR_COST 2.0
#define ERRATIC_COST 4.0 /* of having exceptions at all, for the kernels of pools and Pads */
#define ERRATIC_ELSEWHERE_COST 16.0
#define SPOILT_COST 0.1 /* of each false alarm, beyond naming it */

typedef struct suspect {
    size_t case_index;
    const char *op_type;
    const bool *has; /* by trait */
} suspect;

typedef PF_VECTOR(const suspect *) suspects;

struct pf_search {
    const pf_learnt_target *learnt;
    PF_VECTOR(suspect) nodes;          /* in the order of their cases */
    suspects lists[PF_MAX_TRAITS + 1]; /* those that the rule's first traits match */
    double log_factorials[PF_KIT_MAX_CASES + 1];

    const pf_role *roles;
    size_t depth, least;
    double erratic_cost;
    pf_candidate_visitor visit;
    void *context;
};

pf_search *pf_search_new(const pf_learnt_target *learnt, pf_arena *arena)
{
    pf_search *search = pf_copy(arena, &(pf_search){.learnt = learnt}, 1, sizeof *search);
    for (size_t i = 0; i < learnt->cases.count; i++) {
        const pf_queries *queries = &learnt->cases.items[i].queries;
        for (const pf_query *query = queries->items; query < queries->items + queries->count;
             query++) {
            bool *has = PF_NEW_ARRAY(arena, bool, learnt->traits.count);
            for (size_t j = 0; j < learnt->traits.count; j++)
                has[j] = pf_condition_holds(&learnt->traits.items[j].condition, query, arena);
            PF_PUSH(arena, &search->nodes, (suspect){i, query->operator_name, has});
        }
        search->log_factorials[i + 1] = search->log_factorials[i] + log2((double)i + 1);
    }
    for (size_t i = 0; i <= PF_MAX_TRAITS; i++)
        search->lists[i].items = PF_NEW_ARRAY(arena, const suspect *, search->nodes.count);
    return search;
}

static pf_candidate price(const pf_search *search, const pf_learnt_rule *rule)
{
    const suspects *matched = &search->lists[rule->trait_count];
    pf_candidate found = {.rule = *rule, .cost = OPERATOR_COST};
    for (size_t i = 0; i < matched->count; i++) {
        size_t own = matched->items[i]->case_index;
        if (i > 0 && matched->items[i - 1]->case_index == own)
            continue;
        found.explained += search->roles[own] == PF_TO_EXPLAIN;
        found.spoilt += search->roles[own] == PF_TO_SPARE;
    }
    for (size_t i = 0; i < rule->trait_count; i++)
        found.cost += rule->traits[i]->cost;
    const double *logs = search->log_factorials;
    if (found.spoilt > 0)
        found.cost += search->erratic_cost + SPOILT_COST * (double)found.spoilt +
                      logs[found.explained + found.spoilt] - logs[found.explained] -
                      logs[found.spoilt];
    return found;
}

static bool may_add(const pf_learnt_rule *rule, const pf_trait *trait)
{
    if (pf_equal(rule->operators, "*"))
        return rule->trait_count == 0 && (trait->uses & PF_TRAIT_OF_ANY_NODE);
    for (size_t i = 0; i < rule->trait_count; i++)
        if (!pf_traits_combine(rule->traits[i], trait))
            return false;
    return true;
}

/* Returns whether the rule spoils no case. */
static bool explore(pf_search *search, pf_learnt_rule rule, size_t first_trait)
{
    const pf_candidate found = price(search, &rule);
    if (found.explained < search->least)
        return false;
    if (rule.trait_count > 0 || !pf_equal(rule.operators, "*"))
        search->visit(search->context, &found);
    if (found.spoilt == 0 || rule.trait_count == search->depth)
        return found.spoilt == 0;

    const pf_traits *traits = &search->learnt->traits;
    const suspects *wider = &search->lists[rule.trait_count];
    suspects *narrower = &search->lists[rule.trait_count + 1];
    /* Of a series of bounds, one is tried for each set of nodes, and none after a clean one. */
    size_t series = SIZE_MAX, last_count = 0;
    bool is_clean = false;
    for (size_t i = first_trait; i < traits->count; i++) {
        const pf_trait *trait = &traits->items[i];
        bool goes_on = trait->series == series && trait->condition.choices.count == 0;
        if ((goes_on && (is_clean || last_count == 0)) || !may_add(&rule, trait))
            continue;
        narrower->count = 0;
        for (size_t j = 0; j < wider->count; j++)
            if (wider->items[j]->has[i])
                narrower->items[narrower->count++] = wider->items[j];
        bool is_new = narrower->count < (goes_on ? last_count : wider->count);
        series = trait->series;
        last_count = narrower->count;
        pf_learnt_rule longer = rule;
        longer.traits[longer.trait_count++] = trait;
        is_clean = is_new && explore(search, longer, i + 1);
    }
    return false;
}

static void explore_operators(pf_search *search, const char *operators)
{
    const pf_learnt_rule rule = {.operators = operators};
    suspects *all = &search->lists[0];
    all->count = 0;
    for (const suspect *node = search->nodes.items;
         node < search->nodes.items + search->nodes.count; node++)
        if (search->roles[node->case_index] != PF_BYSTANDER &&
            pf_rule_is_about(&rule, node->op_type))
            all->items[all->count++] = node;
    bool has_windows = pf_rule_is_about(&rule, "MaxPool") ||
                       pf_rule_is_about(&rule, "AveragePool") || pf_equal(operators, "Pad");
    search->erratic_cost = has_windows ? ERRATIC_COST : ERRATIC_ELSEWHERE_COST;
    explore(search, rule, 0);
}

void pf_search_rules(pf_search *search, const pf_role *roles, size_t depth, size_t least,
                     pf_candidate_visitor visit, void *context)
{
    search->roles = roles;
    search->depth = depth;
    search->least = least;
    search->visit = visit;
    search->context = context;
    const pf_words *operators = &search->learnt->operators;
    for (size_t i = 0; i < operators->count; i++)
        explore_operators(search, operators->items[i]);
    explore_operators(search, "pools");
    explore_operators(search, "*");
}
