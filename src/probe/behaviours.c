/* Runs the single pools of the kit under each guess at the device's behaviours, and keeps adding
 * the guess that reproduces most of its answers. */
#include "probe/learnt.h"
#include "probe/windows.h"
#include "target/trial.h"

enum {
    /* Scores. One answer pays for a behaviour, and the simpler of two guesses wins. */
    REPRODUCED = 10,
    CONTRADICTED = -30,
    PER_BEHAVIOUR = -3,
    PER_CONTEXT = -3,
};

/* Under which windows a case has been run. Most guesses give windows that were tried before. */
typedef struct attempt {
    pf_line lines[PF_MAX_AXES];
    bool fits;
} attempt;

typedef struct baseline {
    pf_case *own;
    const pf_query *pool;
    bool is_excused;          /* a rule accounts for its refusal */
    pf_behaviours behaviours; /* by the behaviours so far */
    int score;                /* under those */
    PF_VECTOR(attempt) attempts;
} baseline;

typedef struct inquiry {
    pf_learnt_target *learnt;
    pf_arena *arena, *scratch;
    PF_VECTOR(baseline) baselines;
    pf_learnt_rule best;
    int best_gain;
} inquiry;

static const pf_target *target_with(pf_behaviours behaviours, pf_arena *arena)
{
    const pf_clause clause = {.versions = PF_ALL_VERSIONS, .behaviours = behaviours};
    pf_runtime *runtime = PF_NEW(arena, pf_runtime);
    PF_PUSH(arena, &runtime->loaded.clauses, pf_copy(arena, &clause, 1, sizeof clause));
    PF_PUSH(arena, &runtime->targets, (pf_target){.runtime = runtime});
    return runtime->targets.items;
}

static bool same_line(const pf_line *left, const pf_line *right)
{
    return pf_intent_equal(&left->rule, &right->rule) && left->before == right->before &&
           left->after == right->after && left->windows == right->windows;
}

static bool gives_the_answer(inquiry *state, baseline *asked, const pf_view *view)
{
    const pf_array *input = asked->own->inputs.items[0];
    attempt now = {0};
    for (size_t i = 0; i < view->pool.rank; i++)
        now.lines[i] = pf_view_line(view, i, input->dims[i + 2]);
    for (size_t i = 0; i < asked->attempts.count; i++) {
        size_t same = 0;
        while (same < view->pool.rank &&
               same_line(&now.lines[same], &asked->attempts.items[i].lines[same]))
            same++;
        if (same == view->pool.rank)
            return asked->attempts.items[i].fits;
    }
    const pf_array *values = pf_run_windows(view, input, state->scratch).values;
    now.fits =
        pf_judge_answer(asked->own->answers.items[0], values, state->learnt->tolerance) == PF_RIGHT;
    PF_PUSH(state->arena, &asked->attempts, now);
    return now.fits;
}

/* A failure that is not reproduced costs nothing, since it may have a cause of another kind. */
static int score_under(inquiry *state, baseline *asked, pf_behaviours behaviours)
{
    const pf_case *own = asked->own;
    if (asked->is_excused)
        return 0;
    const pf_view view = pf_view_of(behaviours, asked->pool);
    const pf_target *target = target_with(behaviours, state->scratch);
    for (size_t i = 0; i < view.pool.rank; i++)
        if (pf_target_window_count(target, asked->pool, i, own->recipe.dims[i + 2],
                                   state->scratch) < 0)
            return own->outcome == PF_REFUSED ? REPRODUCED : CONTRADICTED;
    if (own->outcome != PF_REFUSED && gives_the_answer(state, asked, &view))
        return REPRODUCED;
    return own->outcome == PF_RIGHT ? CONTRADICTED : 0;
}

static void try_guess(inquiry *state, const pf_learnt_rule *guess)
{
    int gain = PER_BEHAVIOUR * __builtin_popcountll(guess->behaviours) +
               PER_CONTEXT * (int)guess->trait_count;
    for (size_t i = 0; i < state->baselines.count; i++) {
        baseline *asked = &state->baselines.items[i];
        if (pf_rule_matches(guess, asked->pool, state->scratch))
            gain += score_under(state, asked, asked->behaviours | guess->behaviours) - asked->score;
    }
    pf_arena_reset(state->scratch);
    if (gain > state->best_gain) {
        state->best = *guess;
        state->best_gain = gain;
    }
}

/* Some behaviours show only together, such as a fused Pad and the refusal of large pads. */
static bool find_best_guess(inquiry *state, const char *op_type)
{
    const pf_traits *traits = &state->learnt->traits;
    state->best_gain = 0;
    for (pf_behaviour first = 0; first < PF_BEHAVIOUR_COUNT; first++) {
        pf_behaviours one = (pf_behaviours)1 << first;
        for (pf_behaviour second = first; second < PF_BEHAVIOUR_COUNT; second++)
            try_guess(state,
                      &(pf_learnt_rule){op_type, .behaviours = one | (pf_behaviours)1 << second});
        for (size_t i = 0; i < traits->count; i++)
            if (traits->items[i].uses & PF_TRAIT_CONTEXT)
                try_guess(state,
                          &(pf_learnt_rule){op_type, {&traits->items[i]}, 1, .behaviours = one});
    }
    return state->best_gain > 0;
}

static pf_behaviours behaviours_of(const inquiry *state, const pf_query *query)
{
    const pf_learnt_rules *rules = &state->learnt->behaviours;
    pf_behaviours behaviours = 0;
    for (size_t i = 0; i < rules->count; i++)
        if (pf_rule_matches(&rules->items[i], query, state->scratch))
            behaviours |= rules->items[i].behaviours;
    return behaviours;
}

/* Returns how many answers are still not reproduced. */
static size_t score_all(inquiry *state)
{
    size_t open = 0;
    for (size_t i = 0; i < state->baselines.count; i++) {
        baseline *asked = &state->baselines.items[i];
        asked->behaviours = behaviours_of(state, asked->pool);
        asked->score = score_under(state, asked, asked->behaviours);
        open += asked->score != REPRODUCED;
    }
    return open;
}

/* A pool alone, or behind a Pad, as a recipe without a form has it and as some forms write it. */
static const pf_query *single_pool(const pf_case *own)
{
    const pf_query *last = &own->queries.items[own->queries.count - 1];
    bool is_single = own->queries.count == 1 || !own->recipe.form;
    return is_single && last->op != PF_OP_NONE && own->outcome != PF_UNTRIED ? last : NULL;
}

static bool is_refused_by_rule(const inquiry *state, const pf_case *own)
{
    const pf_learnt_rules *faults = &state->learnt->faults;
    for (size_t i = 0; own->outcome == PF_REFUSED && i < faults->count; i++)
        if (faults->items[i].outcome == PF_REFUSED &&
            pf_rule_covers(&faults->items[i], own, state->scratch))
            return true;
    return false;
}

static void adopt(pf_learnt_target *learnt, const pf_learnt_rule *guess)
{
    for (size_t i = 0; i < learnt->behaviours.count; i++) {
        pf_learnt_rule *behaviour = &learnt->behaviours.items[i];
        if (pf_equal(behaviour->operators, guess->operators) &&
            behaviour->traits[0] == guess->traits[0]) {
            behaviour->behaviours |= guess->behaviours;
            return;
        }
    }
    PF_PUSH(learnt->arena, &learnt->behaviours, *guess);
}

static void learn_behaviours_of(inquiry *state, const char *op_type)
{
    pf_learnt_target *learnt = state->learnt;
    state->baselines.count = 0;
    for (size_t i = 0; i < learnt->cases.count; i++) {
        pf_case *own = &learnt->cases.items[i];
        const pf_query *pool = single_pool(own);
        if (pool && pf_equal(pool->operator_name, op_type))
            PF_PUSH(state->arena, &state->baselines,
                    (baseline){own, pool, .is_excused = is_refused_by_rule(state, own)});
    }
    while (score_all(state) > 0 && find_best_guess(state, op_type))
        adopt(learnt, &state->best);
    for (size_t i = 0; i < state->baselines.count; i++)
        state->baselines.items[i].own->explained = state->baselines.items[i].score == REPRODUCED;
}

static bool is_predicted_broken(const inquiry *state, const pf_case *own)
{
    for (size_t i = 0; i < own->queries.count; i++) {
        const pf_query *query = &own->queries.items[i];
        const pf_target *target = target_with(behaviours_of(state, query), state->scratch);
        if (pf_predict(target, query, NULL, state->scratch).outcome >= PF_WRONG_VALUES)
            return true;
    }
    return false;
}

static bool fails_trial(const pf_case *own, pf_arena *arena)
{
    const pf_trial *trial = pf_trial_of(own->graph, NULL, arena);
    return trial && trial->faulty;
}

static bool tries_sizes(const pf_cases *cases, pf_arena *arena)
{
    bool runs_dynamic = false;
    for (size_t i = 0; i < cases->count; i++) {
        const pf_case *own = &cases->items[i];
        if (own->outcome == PF_RIGHT && fails_trial(own, arena))
            return false;
        runs_dynamic |= own->outcome == PF_RIGHT && own->recipe.any_size;
    }
    return runs_dynamic;
}

void pf_learn_behaviours(pf_learnt_target *learnt)
{
    pf_arena *arena = pf_arena_child(learnt->arena);
    inquiry state = {.learnt = learnt, .arena = arena, .scratch = pf_arena_child(arena)};
    learnt->behaviours.count = 0;
    learn_behaviours_of(&state, "MaxPool");
    learn_behaviours_of(&state, "AveragePool");
    learnt->tries_sizes = tries_sizes(&learnt->cases, arena);
    for (size_t i = 0; i < learnt->cases.count; i++) {
        pf_case *own = &learnt->cases.items[i];
        own->explained =
            ((own->explained || !single_pool(own)) && is_predicted_broken(&state, own)) ||
            (learnt->tries_sizes && fails_trial(own, arena));
    }
    pf_arena_free(arena);
}
