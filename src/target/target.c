#include "target/runtimes.h"

size_t pf_runtime_first_target(const pf_runtime *runtime)
{
    size_t first = 0;
    for (const pf_runtime *before = pf_runtime_at(0); before < runtime; before++)
        first += before->era_count;
    return first;
}

size_t pf_target_count(void)
{
    const pf_runtime *last = pf_runtime_at(pf_runtime_count() - 1);
    return pf_runtime_first_target(last) + last->era_count;
}

const pf_runtime *pf_target_runtime(size_t target)
{
    const pf_runtime *runtime = pf_runtime_at(0);
    for (; target >= runtime->era_count; runtime++)
        target -= runtime->era_count;
    return runtime;
}

const pf_era *pf_target_era(size_t target)
{
    const pf_runtime *runtime = pf_target_runtime(target);
    return &runtime->eras[target - pf_runtime_first_target(runtime)];
}

pf_quirks pf_target_quirks(size_t target)
{
    const pf_runtime *runtime = pf_target_runtime(target);
    pf_version version = pf_target_era(target)->first;
    pf_quirks quirks = {0};
    for (size_t i = 0; i < runtime->quirk_count; i++)
        if (runtime->quirks[i].first <= version && version <= runtime->quirks[i].last)
            pf_quirks_add(&quirks, runtime->quirks[i].quirk);
    return quirks;
}

/* A version between two eras, such as a minor release that came out later, joins the older one. */
pf_target_set pf_runtime_targets(const pf_runtime *runtime, pf_version first, pf_version last)
{
    pf_target_set targets = 0;
    for (size_t i = 0; i < runtime->era_count; i++) {
        bool superseded = i + 1 < runtime->era_count && runtime->eras[i + 1].first <= first;
        if (!superseded && runtime->eras[i].first <= last)
            targets |= pf_target_bit(pf_runtime_first_target(runtime) + i);
    }
    return targets;
}

pf_selection pf_targets_default(poolfix_strategy strategy)
{
    if (strategy == POOLFIX_STRATEGY_OPSET19)
        return (pf_selection){.chosen = pf_opset19_targets()};
    pf_selection selection = {0};
    for (size_t i = 0; i < pf_runtime_count(); i++)
        if (pf_runtime_at(i)->by_default)
            selection.chosen |= pf_runtime_targets(pf_runtime_at(i), 0, PF_NEWEST);
    return selection;
}

bool pf_target_loads(size_t target, const pf_model_facts *facts)
{
    const pf_era *era = pf_target_era(target);
    return (era->opset == PF_ANY || facts->opset <= era->opset) &&
           (era->ir_version == PF_ANY || facts->ir_version <= era->ir_version);
}

pf_target_set pf_targets_loading(const pf_model_facts *facts)
{
    pf_target_set targets = 0;
    for (size_t target = 0, count = pf_target_count(); target < count; target++)
        if (pf_target_loads(target, facts))
            targets |= pf_target_bit(target);
    return targets;
}

static void add_version(pf_text *text, const char *prefix, pf_version version)
{
    pf_text_format(text, "%s%d.%d", prefix, version / PF_MINORS, version % PF_MINORS);
}

void pf_text_add_versions(pf_text *text, pf_version first, pf_version last)
{
    add_version(text, "", first);
    if (last == PF_NEWEST)
        pf_text_add(text, "+");
    else if (last != first)
        add_version(text, "-", last);
}

/* Eras `from` to `to` of one runtime. */
static const char *label_eras(const pf_runtime *runtime, size_t from, size_t to, pf_arena *arena)
{
    pf_version first = runtime->eras[from].first, last = runtime->eras[to].last;
    pf_text text = {.arena = arena};
    pf_text_add(&text, runtime->name);
    if (from == 0 && last == PF_NEWEST)
        return pf_text_string(&text);
    if (last == PF_NEWEST) {
        add_version(&text, " >=", first);
    } else if (from == 0 && first != last) {
        add_version(&text, " <=", last);
    } else {
        pf_text_add(&text, " ");
        pf_text_add_versions(&text, first, last);
    }
    return pf_text_string(&text);
}

const char *pf_targets_label(pf_target_set targets, pf_arena *arena)
{
    const char *parts[PF_MAX_TARGETS];
    size_t count = 0;
    for (size_t i = 0; i < pf_runtime_count(); i++) {
        const pf_runtime *runtime = pf_runtime_at(i);
        pf_target_set eras = targets >> pf_runtime_first_target(runtime);
        for (size_t era = 0; era < runtime->era_count; era++) {
            if (!(eras & pf_target_bit(era)))
                continue;
            size_t from = era;
            while (era + 1 < runtime->era_count && (eras & pf_target_bit(era + 1)))
                era++;
            parts[count++] = label_eras(runtime, from, era, arena);
        }
    }
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        pf_text_format(&text, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " and ", parts[i]);
    return pf_text_string(&text);
}

const char *pf_target_id(size_t target, pf_arena *arena)
{
    const pf_era *era = pf_target_era(target);
    pf_text text = {.arena = arena};
    pf_text_format(&text, "%s@", pf_target_runtime(target)->name);
    pf_text_add_versions(&text, era->first, era->last);
    return pf_text_string(&text);
}
