/* Covers the failures with rules, taking each time the one that costs least for each case that it
 * explains. A fault that comes and goes thus gets one wide rule, and not many narrow ones. */
#include "probe/search.h"

enum {
    MAX_RIVALS = 3,
    FIRM_SUPPORT = 6, /* the failures from which one limit is no chance */
};

typedef struct cover {
    pf_learnt_target *learnt;
    pf_search *search;
    pf_arena *arena;
    pf_role roles[PF_KIT_MAX_CASES];
} cover;

/* Whether every node that `narrow` matches is one that `wide` matches. */
static bool implies(const pf_learnt_rule *narrow, const pf_learnt_rule *wide)
{
    size_t shared = 0;
    for (size_t i = 0; i < wide->trait_count; i++)
        for (size_t j = 0; j < narrow->trait_count; j++)
            shared += wide->traits[i] == narrow->traits[j];
    return shared == wide->trait_count && (pf_equal(wide->operators, narrow->operators) ||
                                           pf_rule_is_about(wide, narrow->operators));
}

static bool is_known(const pf_learnt_target *learnt, const pf_learnt_rule *rule)
{
    for (size_t i = 0; i < learnt->faults.count; i++)
        if (implies(rule, &learnt->faults.items[i]))
            return true;
    return false;
}

static void add_doubt(pf_learnt_target *learnt, pf_learnt_rule rule)
{
    rule.outcome = PF_UNTRIED;
    if (!is_known(learnt, &rule))
        PF_PUSH(learnt->arena, &learnt->faults, rule);
}

/* Whether a rule other than `except` calls the case broken. */
static bool is_blamed(const cover *state, const pf_case *own, const pf_learnt_rule *except)
{
    const pf_learnt_rules *faults = &state->learnt->faults;
    for (const pf_learnt_rule *rule = faults->items; rule && rule < faults->items + faults->count;
         rule++)
        if (rule != except && rule->outcome >= PF_WRONG_VALUES &&
            pf_rule_covers(rule, own, state->arena))
            return true;
    return false;
}

/* Any answer speaks against a refusal, but only a right one against a wrong result. Returns how
 * many cases are to be explained. */
static size_t cast_roles(cover *state, bool refusals, const pf_learnt_rule *except)
{
    size_t open = 0;
    for (size_t i = 0; i < state->learnt->cases.count; i++) {
        const pf_case *own = &state->learnt->cases.items[i];
        bool is_answered = own->outcome != PF_REFUSED && own->outcome != PF_UNTRIED;
        state->roles[i] = PF_BYSTANDER;
        if (refusals ? is_answered : own->outcome == PF_RIGHT)
            state->roles[i] = PF_TO_SPARE;
        else if (pf_case_failed(own) && refusals != is_answered && !own->explained &&
                 !is_blamed(state, own, except))
            state->roles[i] = PF_TO_EXPLAIN;
        open += state->roles[i] == PF_TO_EXPLAIN;
    }
    return open;
}

static void keep_cheapest(void *context, const pf_candidate *candidate)
{
    pf_candidate *best = context;
    if (best->explained == 0 ||
        candidate->cost * (double)best->explained < best->cost * (double)candidate->explained)
        *best = *candidate;
}

/* The mildest among the cases that the rule is there for. */
static pf_outcome outcome_of(const cover *state, const pf_learnt_rule *rule)
{
    pf_outcome outcome = PF_REFUSED;
    for (size_t i = 0; i < state->learnt->cases.count; i++) {
        const pf_case *own = &state->learnt->cases.items[i];
        if (state->roles[i] == PF_TO_EXPLAIN && own->outcome < outcome &&
            pf_rule_covers(rule, own, state->arena))
            outcome = own->outcome;
    }
    return outcome;
}

static bool covers_all_of(const cover *state, const pf_learnt_rule *wide,
                          const pf_learnt_rule *rule)
{
    for (size_t i = 0; i < state->learnt->cases.count; i++) {
        const pf_case *own = &state->learnt->cases.items[i];
        if (state->roles[i] == PF_TO_EXPLAIN && pf_rule_covers(rule, own, state->arena) &&
            !pf_rule_covers(wide, own, state->arena))
            return false;
    }
    return true;
}

/* Wrong values at a few sizes come from a bug, which strikes at other sizes too. So the rule is
 * widened to the kind of node. If there is no kind short of the operator, each likely trait is
 * doubted. */
static pf_learnt_rule widen_to_kind(cover *state, const pf_learnt_rule *rule)
{
    pf_learnt_rule kind = {rule->operators, .outcome = rule->outcome};
    for (size_t i = 0; i < rule->trait_count; i++)
        if (!(rule->traits[i]->uses & PF_TRAIT_OF_SIZE))
            kind.traits[kind.trait_count++] = rule->traits[i];
    if (kind.trait_count > 0 || rule->trait_count == 0)
        return kind;
    pf_fact fact = pf_equal(rule->operators, "Pad") ? PF_FACT_UNEVEN_PADS : PF_FACT_PADDED;
    kind.traits[kind.trait_count++] = pf_trait_on(&state->learnt->traits, fact);
    if (covers_all_of(state, &kind, rule))
        return kind;
    for (size_t i = 0; rule->trait_count > 1 && i < rule->trait_count; i++)
        if (rule->traits[i]->cost < PF_ODD_TRAIT)
            add_doubt(state->learnt,
                      (pf_learnt_rule){rule->operators, {rule->traits[i]}, .trait_count = 1});
    return *rule;
}

static void explain_all(cover *state, bool refusals)
{
    while (cast_roles(state, refusals, NULL) > 0) {
        pf_candidate best = {0};
        pf_search_rules(state->search, state->roles, PF_MAX_TRAITS, 1, keep_cheapest, &best);
        best.rule.outcome = outcome_of(state, &best.rule);
        bool is_firm =
            best.rule.trait_count == 1 && best.explained >= FIRM_SUPPORT && best.spoilt == 0;
        const pf_learnt_rule rule =
            refusals || is_firm ? best.rule : widen_to_kind(state, &best.rule);
        PF_PUSH(state->learnt->arena, &state->learnt->faults, rule);
    }
}

/* A later rule may cover all that an earlier one was taken for. */
static void drop_needless(cover *state)
{
    pf_learnt_rules *faults = &state->learnt->faults;
    for (size_t i = faults->count; i-- > 0;) {
        pf_learnt_rule *rule = &faults->items[i];
        if (rule->outcome != PF_UNTRIED &&
            cast_roles(state, false, rule) + cast_roles(state, true, rule) == 0)
            memmove(rule, rule + 1, (--faults->count - i) * sizeof *rule);
    }
}

/* ---- Doubts ---- */

typedef struct rivalry {
    const pf_learnt_target *learnt;
    const pf_learnt_rule *chosen;
    pf_candidate best;
} rivalry;

static void keep_rival(void *context, const pf_candidate *candidate)
{
    rivalry *found = context;
    if (candidate->spoilt == 0 && !pf_equal(candidate->rule.operators, "*") &&
        !implies(found->chosen, &candidate->rule) && !is_known(found->learnt, &candidate->rule))
        keep_cheapest(&found->best, candidate);
}

/* The answers do not tell a rule from one that is as short and explains the same. */
static void doubt_rivals(cover *state, size_t index)
{
    pf_learnt_target *learnt = state->learnt;
    const pf_learnt_rule rule = learnt->faults.items[index];
    size_t own = cast_roles(state, rule.outcome == PF_REFUSED, &learnt->faults.items[index]);
    for (int i = 0; own > 0 && i < MAX_RIVALS; i++) {
        rivalry found = {.learnt = learnt, .chosen = &rule};
        pf_search_rules(state->search, state->roles, rule.trait_count, own, keep_rival, &found);
        if (found.best.explained == 0)
            return;
        add_doubt(learnt, found.best.rule);
    }
}

/* Whether such nodes stand only in cases that were lost to something else. */
static bool is_hidden(const cover *state, const pf_learnt_rule *kind)
{
    const pf_learnt_target *learnt = state->learnt;
    bool is_unnamed = false;
    for (const pf_case *own = learnt->cases.items; own < learnt->cases.items + learnt->cases.count;
         own++) {
        for (size_t i = 0; i < own->queries.count; i++) {
            if (!pf_rule_matches(kind, &own->queries.items[i], state->arena))
                continue;
            if (own->outcome == PF_RIGHT)
                return false;
            bool is_named = own->explained && own->queries.items[i].op != PF_OP_NONE;
            for (size_t j = 0; !is_named && j < learnt->faults.count; j++)
                is_named =
                    pf_rule_matches(&learnt->faults.items[j], &own->queries.items[i], state->arena);
            is_unnamed |= !is_named &&
                          (own->outcome != PF_UNTRIED || own->recipe.opset <= learnt->opset.most);
        }
    }
    return is_unnamed;
}

static void doubt_hidden(cover *state, const char *op_type)
{
    const pf_traits *traits = &state->learnt->traits;
    for (const pf_trait *trait = traits->items; trait < traits->items + traits->count; trait++) {
        const pf_learnt_rule kind = {op_type, {trait}, .trait_count = 1};
        if (trait->cost <= PF_COMMON_TRAIT && is_hidden(state, &kind))
            add_doubt(state->learnt, kind);
    }
}

void pf_learn_faults(pf_learnt_target *learnt)
{
    pf_arena *arena = pf_arena_child(learnt->arena);
    cover state = {.learnt = learnt, .search = pf_search_new(learnt, arena), .arena = arena};
    learnt->faults.count = 0;
    explain_all(&state, false);
    explain_all(&state, true);
    drop_needless(&state);
    for (size_t i = 0, count = learnt->faults.count; i < count; i++)
        if (learnt->faults.items[i].outcome != PF_UNTRIED)
            doubt_rivals(&state, i);
    doubt_hidden(&state, "MaxPool");
    doubt_hidden(&state, "AveragePool");
    doubt_hidden(&state, "Pad");
    pf_arena_free(arena);
}
