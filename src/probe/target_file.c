/* Writes what was learnt in the format of docs/targets.md. */
#include "base/checked.h"
#include "probe/learnt.h"
#include "report/document.h"

#define FACT_KEY(id, key, words) key,
#define BEHAVIOUR_NAME(id, name, description) name,

static const char *const fact_keys[] = {PF_FACTS(FACT_KEY)};

const char *pf_rule_sentence(const pf_learnt_rule *rule, pf_arena *arena)
{
    static const char *const verbs[] = {[PF_UNTRIED] = "may not run",
                                        [PF_WRONG_VALUES] = "miscomputes",
                                        [PF_WRONG_SHAPE] = "misshapes",
                                        [PF_REFUSED] = "refuses"};
    pf_text text = {.arena = arena};
    if (!rule->behaviours)
        pf_text_format(&text, "%s ", verbs[rule->outcome]);
    pf_text_add(&text, pf_equal(rule->operators, "*") ? "nodes" : rule->operators);
    for (size_t i = 0; i < rule->trait_count; i++)
        pf_text_format(&text, "%s %s", i > 0 ? "," : "", rule->traits[i]->phrase);
    return pf_text_string(&text);
}

static pf_json object_at(pf_json parent, const char *key)
{
    return json_object_get(parent.value, key) ? pf_json_member(parent, key)
                                              : pf_json_object(parent, key);
}

static pf_json array_at(pf_json parent, const char *key)
{
    return json_object_get(parent.value, key) ? pf_json_member(parent, key)
                                              : pf_json_array(parent, key);
}

static void add_choices(pf_json parent, const char *key, const pf_condition *condition)
{
    if (condition->choices.count > 1) {
        parent = pf_json_array(parent, key);
        key = NULL;
    }
    for (size_t i = 0; i < condition->choices.count; i++) {
        const pf_datum *choice = &condition->choices.items[i];
        if (choice->word)
            pf_json_string(parent, key, choice->word);
        else
            pf_json_count(parent, key, (size_t)choice->number);
    }
}

static void add_condition(pf_json when, const pf_condition *condition)
{
    const char *key = condition->attribute ? condition->attribute : fact_keys[condition->fact];
    pf_json parent = condition->attribute ? object_at(when, "attributes") : when;
    if (condition->negated)
        add_choices(pf_json_object(parent, key), "not", condition);
    else if (condition->choices.count > 0)
        add_choices(parent, key, condition);
    else if (condition->multiple_of > 1)
        pf_json_count(object_at(parent, key), "multiple_of", (size_t)condition->multiple_of);
    else if (condition->least > INT64_MIN)
        pf_json_count(object_at(parent, key), "min", (size_t)condition->least);
    else
        pf_json_count(object_at(parent, key), "max", (size_t)condition->most);
}

static const char *evidence_for(const pf_learnt_target *learnt, const pf_learnt_rule *rule)
{
    size_t covered = 0, failed = 0;
    const pf_case *example = NULL;
    for (size_t i = 0; i < learnt->cases.count; i++) {
        const pf_case *own = &learnt->cases.items[i];
        if (own->outcome == PF_UNTRIED || !pf_rule_covers(rule, own, learnt->arena))
            continue;
        covered++;
        failed += pf_case_failed(own);
        if (!example && !own->explained && own->outcome == rule->outcome)
            example = own;
    }
    return pf_format(learnt->arena, "%zu of %zu such cases failed%s%s", failed, covered,
                     example ? ", such as " : "", example ? example->name : "");
}

static void add_clause(pf_json list, const pf_learnt_target *learnt, const pf_learnt_rule *rule)
{
    static const char *const behaviours[] = {PF_BEHAVIOURS(BEHAVIOUR_NAME)};
    static const char *const outcomes[] = {[PF_UNTRIED] = "unknown",
                                           [PF_WRONG_VALUES] = "wrong-values",
                                           [PF_WRONG_SHAPE] = "wrong-shape",
                                           [PF_REFUSED] = "refused"};
    pf_json clause = pf_json_object(list, NULL);
    for (size_t i = 0; i < rule->trait_count; i++)
        add_condition(object_at(clause, "when"), &rule->traits[i]->condition);
    if (rule->behaviours) {
        pf_json names = pf_json_array(clause, "behaves");
        for (pf_behaviour behaviour = 0; behaviour < PF_BEHAVIOUR_COUNT; behaviour++)
            if (pf_has(rule->behaviours, behaviour))
                pf_json_string(names, NULL, behaviours[behaviour]);
        return;
    }
    pf_json_string(clause, "is", outcomes[rule->outcome]);
    pf_json_string(clause, "says", pf_rule_sentence(rule, learnt->arena));
    pf_json_string(clause, "evidence", evidence_for(learnt, rule));
}

/* The first clause that matches decides, so the worst come first. */
static void add_clauses(pf_json operators, const pf_learnt_target *learnt,
                        const pf_learnt_rules *rules, const char *key)
{
    for (int outcome = PF_REFUSED; outcome >= PF_RIGHT; outcome--) {
        for (size_t i = 0; i < rules->count; i++) {
            const pf_learnt_rule *rule = &rules->items[i];
            if ((int)rule->outcome == outcome && pf_rule_is_about(rule, key) &&
                pf_equal(rule->operators, "*") == pf_equal(key, "*"))
                add_clause(array_at(operators, key), learnt, rule);
        }
    }
}

static bool was_right(const pf_learnt_target *learnt, const char *op_type)
{
    const pf_learnt_rule any = {.operators = op_type};
    for (size_t i = 0; i < learnt->cases.count; i++)
        if (learnt->cases.items[i].outcome == PF_RIGHT &&
            pf_rule_covers(&any, &learnt->cases.items[i], learnt->arena))
            return true;
    return false;
}

/* The kit pools floats only, and has just the plainest LpPool. */
static void add_right_pool(pf_json list, const char *op_type)
{
    pf_json clause = pf_json_object(list, NULL), when = pf_json_object(clause, "when");
    pf_json_strings(when, "type", &(pf_words){(const char *[]){"float", "unknown"}, 2, 2});
    pf_json_bool(when, "quantized", false);
    if (pf_equal(op_type, "LpPool")) {
        pf_json_bool(when, "ceil_mode", false);
        pf_json_bool(when, "padded", false);
        pf_json_bool(when, "dilated", false);
    }
    pf_json_string(clause, "is", "right");
}

static void add_operators(pf_json operators, const pf_learnt_target *learnt)
{
    pf_text right = {.arena = learnt->arena};
    pf_text_add(&right, "Constant"); /* no runtime keeps it as a node */
    add_clauses(operators, learnt, &learnt->faults, "*");
    for (size_t i = 0; i < learnt->operators.count; i++) {
        const char *op_type = learnt->operators.items[i];
        add_clauses(operators, learnt, &learnt->behaviours, op_type);
        add_clauses(operators, learnt, &learnt->faults, op_type);
        if (!was_right(learnt, op_type))
            continue;
        if (pf_rule_is_about(&(pf_learnt_rule){.operators = "pools"}, op_type))
            add_right_pool(array_at(operators, op_type), op_type);
        else
            pf_text_format(&right, " %s", op_type);
    }
    pf_json_string(pf_json_object(pf_json_array(operators, right.bytes), NULL), "is", "right");
}

static void add_limit(pf_json root, const char *key, pf_limit limit)
{
    pf_json ends = pf_json_array(root, key);
    pf_json_count(ends, NULL, (size_t)limit.least);
    pf_json_count(ends, NULL, (size_t)limit.most);
}

/* The last opset before the one that the rule starts at, or INT64_MAX. */
static int64_t opset_before(const pf_learnt_rule *rule)
{
    for (size_t i = 0; rule->outcome != PF_UNTRIED && i < rule->trait_count; i++) {
        const pf_condition *bound = &rule->traits[i]->condition;
        if (!bound->attribute && bound->fact == PF_FACT_OPSET && bound->least > 0)
            return bound->least - 1;
    }
    return INT64_MAX;
}

/* An opset that has lost a pooling operator counts as one that the device does not load. */
static void add_opsets(pf_json root, const pf_learnt_target *learnt)
{
    pf_limit limit = learnt->opset;
    int64_t best = INT64_MAX;
    for (size_t i = 0; i < learnt->faults.count; i++) {
        const pf_learnt_rule *rule = &learnt->faults.items[i];
        best = pf_min(best, opset_before(rule));
        if (rule->trait_count == 1 &&
            (pf_rule_is_about(rule, "MaxPool") || pf_rule_is_about(rule, "AveragePool")))
            limit.most = pf_max(limit.least, pf_min(limit.most, opset_before(rule)));
    }
    add_limit(root, "opset", limit);
    if (best < limit.most)
        pf_json_count(root, "best_opset", (size_t)best);
}

const char *pf_learnt_as_file(const pf_learnt_target *learnt, const char *name)
{
    pf_renderer *renderer = PF_NEW(learnt->arena, pf_renderer);
    renderer->arena = learnt->arena;
    pf_json root = pf_json_root(renderer);
    pf_json_string(root, "format", "poolfix-target/1");
    pf_json_string(root, "name", name);
    pf_json_string(root, "comment", "Learnt by poolfix " POOLFIX_VERSION " from its probe kit.");
    add_opsets(root, learnt);
    add_limit(root, "ir_version", learnt->ir_version);
    if (learnt->tries_sizes)
        pf_json_bool(root, "tries_sizes", true);
    pf_json_string(root, "unlisted", "unknown");
    add_operators(pf_json_object(root, "operators"), learnt);
    return pf_json_text(renderer);
}
