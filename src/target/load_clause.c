/* Reads the clauses of a target file. */
#include "target/item.h"

/* Each list is in the order of its enum. */
#define OUTCOMES "right fallback unknown wrong-values wrong-shape refused"
#define CAUSES                                                                          \
    "miscomputed extra-window missing-window wrong-divisor fused-pad ignored-dilation " \
    "misread-pads wrong-indices large-pad"
#define CLAUSE_KEYS "versions when is behaves finding says evidence often"
#define CURE_KEYS "operators versions when is mend says evidence"
#define BEHAVIOUR_NAME(id, name, description) name " "
#define FACT_KEY(id, key, words) key " "
#define FACT_NAME(id, key, words) key,
#define FACT_WORDS(id, key, words) words,

/* `words` is as in PF_FACTS. */
static bool read_choice(const pf_item *field, const char *words, pf_condition *condition)
{
    pf_datum choice = {.number = field->value->number};
    bool takes_numbers = !words || condition->attribute || pf_equal(words, "dynamic");
    bool is_read;
    if (takes_numbers && (!words || !pf_item_string(field)))
        is_read = pf_item_is(field, PF_TREE_FLAG) || pf_item_number(field, &choice.number);
    else
        is_read = (!*words || pf_item_choice(field, words, &(int){0})) &&
                  pf_item_text(field, &choice.word);
    PF_PUSH(field->arena, &condition->choices, choice);
    return is_read;
}

static bool read_bounds(const pf_item *field, pf_condition *condition)
{
    const pf_item least = pf_item_member(field, "min"), most = pf_item_member(field, "max"),
                  factor = pf_item_member(field, "multiple_of");
    return pf_item_check_keys(field, "min max multiple_of not") &&
           pf_item_number(&least, &condition->least) && pf_item_number(&most, &condition->most) &&
           pf_item_number(&factor, &condition->multiple_of) &&
           (condition->multiple_of > 0 || pf_item_fail(&factor, "must be positive"));
}

static bool read_test(const pf_item *field, const char *words, pf_condition *condition)
{
    const pf_item opposite = pf_item_member(field, "not");
    if (opposite.value) {
        condition->negated = !condition->negated;
        return pf_item_check_keys(field, "not") && read_test(&opposite, words, condition);
    }
    if (pf_item_is(field, PF_TREE_OBJECT))
        return read_bounds(field, condition);
    for (size_t i = 0; i < pf_item_length(field); i++) {
        const pf_item item = pf_item_at(field, i);
        if (!read_choice(&item, words, condition))
            return false;
    }
    return condition->choices.count > 0 || pf_item_fail(field, "the list is empty");
}

/* PF_FACT_COUNT for "attributes", and -1 for any other word. */
static int fact_named(const char *key)
{
    static const char *const names[] = {PF_FACTS(FACT_NAME) "attributes"};
    for (int fact = 0; fact <= PF_FACT_COUNT; fact++)
        if (pf_equal(names[fact], key))
            return fact;
    return -1;
}

static bool read_conditions(const pf_item *when, bool are_attributes, const pf_rule_files *users,
                            pf_clause *clause)
{
    static const char keys[] = PF_FACTS(FACT_KEY) "attributes";
    /* NOLINTNEXTLINE(bugprone-suspicious-missing-comma): a long list of words is two literals */
    static const char *const words[] = {PF_FACTS(FACT_WORDS)};
    bool is_read = pf_item_check_keys(when, NULL);
    for (size_t i = 0; is_read && i < pf_item_member_count(when); i++) {
        const pf_item field = pf_item_member_at(when, i);
        const char *key = field.key;
        pf_condition condition = {.least = INT64_MIN, .most = INT64_MAX, .multiple_of = 1};
        int fact = are_attributes ? -1 : fact_named(key);
        if (fact == PF_FACT_COUNT) {
            is_read = read_conditions(&field, true, users, clause);
            continue;
        }
        if (are_attributes)
            condition.attribute = key;
        else if (fact >= 0)
            condition.fact = (pf_fact)fact;
        else if (!(condition.quirk = pf_rule_file_named(PF_QUIRK_FILE, key, users)))
            return pf_item_fail(&field, "unknown key; the keys here are: %s, and quirks' names",
                                keys);
        const char *choices = are_attributes ? PF_ANY_WORD : fact < 0 ? NULL : words[fact];
        is_read = read_test(&field, choices, &condition);
        PF_PUSH(when->arena, &clause->conditions, condition);
    }
    return is_read;
}

static bool read_behaviours(const pf_item *list, pf_clause *clause)
{
    for (size_t i = 0; i < pf_item_length(list); i++) {
        const pf_item item = pf_item_at(list, i);
        int behaviour = 0;
        if (!pf_item_choice(&item, PF_BEHAVIOURS(BEHAVIOUR_NAME), &behaviour))
            return false;
        clause->behaviours |= (pf_behaviours)1 << behaviour;
    }
    return true;
}

/* A target is judged by its first version, so a clause must not begin or end inside one. */
static bool check_versions(const pf_item *field, pf_versions versions, const pf_runtime *runtime)
{
    bool begins = false, ends = false;
    for (size_t i = 0; i < runtime->targets.count; i++) {
        begins |= runtime->targets.items[i].versions.first == versions.first;
        ends |= runtime->targets.items[i].versions.last == versions.last;
    }
    return !field->value || (begins && ends) ||
           pf_item_fail(field, "must begin and end where one of the file's releases does");
}

static bool read_clause(const pf_item *field, const char *keys, const pf_runtime *runtime,
                        const pf_rule_files *users, pf_clause *clause)
{
    const pf_item versions = pf_item_member(field, "versions"),
                  when = pf_item_member(field, "when"), is = pf_item_member(field, "is"),
                  behaves = pf_item_member(field, "behaves"),
                  finding = pf_item_member(field, "finding"), says = pf_item_member(field, "says"),
                  evidence = pf_item_member(field, "evidence"),
                  often = pf_item_member(field, "often");
    int outcome = PF_RIGHT, cause = PF_CAUSE_NONE;
    clause->versions = PF_ALL_VERSIONS;
    bool is_read =
        pf_item_check_keys(field, keys) && pf_item_versions(&versions, &clause->versions) &&
        check_versions(&versions, clause->versions, runtime) &&
        read_conditions(&when, false, users, clause) && read_behaviours(&behaves, clause) &&
        pf_item_choice(&is, OUTCOMES, &outcome) && pf_item_choice(&finding, CAUSES, &cause) &&
        pf_item_text(&says, &clause->says) && pf_item_text(&evidence, &(const char *){0}) &&
        pf_item_flag(&often, &clause->only_often);
    clause->decides = is.value != NULL;
    clause->outcome = (pf_outcome)outcome;
    clause->cause = (pf_cause)cause;
    return is_read &&
           (is.value || behaves.value || pf_item_fail(field, "needs \"is\" or \"behaves\""));
}

bool pf_load_clause_list(const pf_item *list, const pf_runtime *runtime, const pf_rule_files *users,
                         pf_clauses *clauses)
{
    for (size_t i = 0; i < pf_item_length(list); i++) {
        const pf_item item = pf_item_at(list, i);
        pf_clause *clause = PF_NEW(list->arena, pf_clause);
        clause->operators = list->key;
        clause->is_learnt = pf_equal(list->parent->key, "learnt");
        if (!read_clause(&item, CLAUSE_KEYS, runtime, users, clause))
            return false;
        PF_PUSH(list->arena, clauses, clause);
    }
    return true;
}

static bool read_lists(const pf_item *lists, const pf_rule_files *users, pf_runtime *runtime)
{
    bool is_read = pf_item_is(lists, PF_TREE_PACKED) || pf_item_check_keys(lists, NULL);
    for (size_t i = 0; is_read && i < pf_item_member_count(lists); i++) {
        const pf_item list = pf_item_member_at(lists, i);
        is_read = pf_load_clause_list(&list, runtime, users, &runtime->loaded.clauses);
    }
    return is_read;
}

bool pf_load_clauses(const pf_item *operators, const pf_rule_files *users, pf_runtime *runtime)
{
    runtime->operators = operators->value;
    return read_lists(operators, users, runtime);
}

bool pf_load_learnt(const pf_item *learnt, const pf_rule_files *users, pf_runtime *runtime)
{
    runtime->learnt = learnt->value;
    return read_lists(learnt, users, runtime);
}

static bool read_required(const pf_item *object, const char *key, const char **text)
{
    const pf_item field = pf_item_member(object, key);
    return field.value ? pf_item_text(&field, text) : pf_item_fail(&field, "is missing");
}

bool pf_load_cures(const pf_item *cures, const pf_rule_files *users, pf_runtime *runtime)
{
    for (size_t i = 0; i < pf_item_length(cures); i++) {
        const pf_item item = pf_item_at(cures, i), is = pf_item_member(&item, "is");
        pf_clause *cure = PF_NEW(cures->arena, pf_clause);
        if (!pf_item_check_keys(&item, CURE_KEYS) ||
            !read_required(&item, "operators", &cure->operators) ||
            !read_required(&item, "mend", &cure->mend) ||
            !read_required(&item, "is", &(const char *){0}) ||
            !read_clause(&item, CURE_KEYS, runtime, users, cure))
            return false;
        if (cure->outcome == PF_RIGHT || cure->outcome == PF_UNTRIED)
            return pf_item_fail(&is, "must be a fault, since the rest needs no cure");
        PF_PUSH(cures->arena, &runtime->cures, cure);
    }
    return true;
}
