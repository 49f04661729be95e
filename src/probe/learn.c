#include "probe/learn.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/checked.h"
#include "probe/kit.h"
#include "probe/learnt.h"
#include "probe/slips.h"
#include "target/trial.h"

static pf_outcome judge_case(const pf_case *own, double tolerance)
{
    pf_outcome worst = own->answers.count > 0 ? PF_RIGHT : PF_REFUSED;
    for (size_t i = 0; i < own->answers.count; i++) {
        pf_outcome outcome =
            pf_judge_answer(own->answers.items[i], own->expected.items[i], tolerance);
        worst = outcome > worst ? outcome : worst;
    }
    return worst;
}

static void widen(pf_limit *limit, int64_t version)
{
    limit->least = limit->most > 0 ? pf_min(limit->least, version) : version;
    limit->most = pf_max(limit->most, version);
}

static bool is_within(pf_limit limit, int64_t version)
{
    return version >= limit.least && version <= limit.most;
}

/* What lies beyond the versions that were answered says nothing about its nodes. */
static void judge_cases(pf_learnt_target *learnt)
{
    pf_case *first = learnt->cases.items, *end = first + learnt->cases.count;
    for (const pf_case *own = first; own < end; own++) {
        if (own->answers.count > 0) {
            widen(&learnt->opset, own->recipe.opset);
            widen(&learnt->ir_version, own->recipe.ir_version);
        }
    }
    for (pf_case *own = first; own < end; own++) {
        bool loads = is_within(learnt->opset, own->recipe.opset) &&
                     is_within(learnt->ir_version, own->recipe.ir_version);
        own->outcome = loads ? judge_case(own, learnt->tolerance) : PF_UNTRIED;
    }
    if (learnt->opset.least == PF_KIT_OLDEST_OPSET)
        learnt->opset.least = 1;
    if (learnt->ir_version.least == PF_KIT_OLDEST_IR_VERSION)
        learnt->ir_version.least = 1;
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static pf_words list_operators(const pf_cases *cases, pf_arena *arena)
{
    pf_words operators = {0};
    pf_map seen = {0};
    for (size_t i = 0; i < cases->count; i++) {
        PF_EACH_NODE(node, cases->items[i].graph->main) {
            void **slot = pf_map_slot(arena, &seen, node->proto->op_type);
            if (!*slot)
                PF_PUSH(arena, &operators, *slot = node->proto->op_type);
        }
    }
    if (operators.items)
        qsort(operators.items, operators.count, sizeof *operators.items, compare_words);
    return operators;
}

/* ---- The check of the file, as `--target` will read it ---- */

static bool is_called_broken(const pf_target *target, const pf_case *own, pf_arena *arena)
{
    const pf_trial *trial = target->tries_sizes ? pf_trial_of(own->graph, NULL, arena) : NULL;
    bool broken = trial && trial->faulty;
    for (size_t i = 0; !broken && i < own->queries.count; i++)
        broken = pf_predict(target, &own->queries.items[i], NULL, arena).outcome >= PF_WRONG_VALUES;
    return broken;
}

/* Counts the right answers that the file calls wrong. A failure that it calls right is an error. */
static bool check_target(const pf_learnt_target *learnt, const char *text, size_t *false_alarms,
                         pf_error *error)
{
    const pf_runtime *runtime = pf_runtime_load(text, strlen(text), learnt->arena, error);
    for (size_t i = 0; runtime && i < learnt->cases.count; i++) {
        const pf_case *own = &learnt->cases.items[i];
        bool broken = is_called_broken(runtime->targets.items, own, learnt->arena);
        if (pf_case_failed(own) && !broken)
            return PF_FAIL(error, POOLFIX_ERROR_LIMIT, "no target explains the case %s", own->name);
        /* A dynamic case is judged at all sizes, and was run at one. */
        *false_alarms += broken && own->outcome == PF_RIGHT && !own->recipe.any_size;
    }
    return runtime != NULL;
}

/* ---- The summary ---- */

/* Rounding spoils most averages, and by little; a fault moves some cell by more. */
static void suggest_tolerance(const pf_learnt_target *learnt, pf_text *text)
{
    static const struct {
        double tolerance;
        const char *written, *device;
    } usual[] = {{0.01, "0.01", "float16"}, {0.1, "0.1", "8 bits"}};
    size_t wrong = 0, near[PF_COUNT(usual)] = {0};
    for (const pf_case *own = learnt->cases.items; own < learnt->cases.items + learnt->cases.count;
         own++) {
        wrong += own->outcome == PF_WRONG_VALUES;
        for (size_t i = 0; own->outcome == PF_WRONG_VALUES && i < PF_COUNT(usual); i++)
            near[i] += judge_case(own, usual[i].tolerance) == PF_RIGHT;
    }
    for (size_t i = 0; i < PF_COUNT(usual); i++) {
        if (near[i] * 4 <= wrong)
            continue;
        pf_text_format(text,
                       "%zu of the wrong answers are close. If the device computes in %s, learn "
                       "again with --tolerance %s.\n",
                       near[i], usual[i].device, usual[i].written);
        return;
    }
}

static void mention_lacking_outputs(const pf_cases *cases, pf_text *text)
{
    pf_words names = {0};
    for (size_t i = 0; i < cases->count; i++)
        if (cases->items[i].lacks_an_output)
            PF_PUSH(text->arena, &names, cases->items[i].name);
    if (names.count > 0)
        pf_text_format(text,
                       "Only one of two outputs was saved in %zu of the cases, such as %s. They "
                       "count as refused.\n",
                       names.count, names.items[0]);
}

static void describe_behaviour(const pf_learnt_rule *rule, pf_text *text)
{
    for (pf_behaviour behaviour = 0; behaviour < PF_BEHAVIOUR_COUNT; behaviour++)
        if (pf_has(rule->behaviours, behaviour))
            pf_text_format(text, "  in %s, %s\n", pf_rule_sentence(rule, text->arena),
                           pf_behaviour_description(behaviour));
}

static const char *summarise(const pf_learnt_target *learnt, size_t false_alarms)
{
    size_t counts[PF_REFUSED + 1] = {0};
    for (size_t i = 0; i < learnt->cases.count; i++)
        counts[learnt->cases.items[i].outcome]++;
    pf_text text = {.arena = learnt->arena};
    pf_text_format(&text, "%zu cases: %zu right, %zu wrong values, %zu wrong shape, %zu refused\n",
                   learnt->cases.count, counts[PF_RIGHT], counts[PF_WRONG_VALUES],
                   counts[PF_WRONG_SHAPE], counts[PF_REFUSED] + counts[PF_UNTRIED]);
    pf_text_format(&text,
                   "The device\n  loads opsets %" PRId64 " to %" PRId64
                   ", and IR versions up to %" PRId64 "\n",
                   learnt->opset.least, learnt->opset.most, learnt->ir_version.most);
    if (learnt->tries_sizes)
        pf_text_add(&text, "  tries dynamic axes at made-up sizes\n");
    for (size_t i = 0; i < learnt->behaviours.count; i++)
        describe_behaviour(&learnt->behaviours.items[i], &text);
    for (size_t i = 0; i < learnt->faults.count; i++)
        pf_text_format(&text, "  %s\n", pf_rule_sentence(&learnt->faults.items[i], learnt->arena));
    if (false_alarms > 0)
        pf_text_format(
            &text,
            "The target distrusts %zu of the right cases, which resemble ones that failed.\n",
            false_alarms);
    mention_lacking_outputs(&learnt->cases, &text);
    suggest_tolerance(learnt, &text);
    return pf_text_string(&text);
}

bool pf_learn(const char *kit, const char *name, double tolerance, pf_arena *arena,
              pf_learnt *result, pf_error *error)
{
    pf_learnt_target learnt = {
        .arena = arena, .cases = pf_kit_cases(arena), .tolerance = tolerance};
    if (!pf_kit_read(&learnt.cases, kit, arena, error) ||
        !pf_rule_out_slips(&learnt.cases, kit, arena, error))
        return false;
    learnt.operators = list_operators(&learnt.cases, arena);
    learnt.traits = pf_traits_of(&learnt.operators, arena);
    judge_cases(&learnt);
    /* The second round drops the behaviours that fitted a few refusals by chance. */
    for (int round = 0; round < 2; round++) {
        pf_learn_behaviours(&learnt);
        pf_learn_faults(&learnt);
    }

    size_t false_alarms = 0;
    result->target = pf_learnt_as_file(&learnt, name);
    if (!check_target(&learnt, result->target, &false_alarms, error))
        return false;
    result->summary = summarise(&learnt, false_alarms);
    return true;
}
